// What a person sees before the workspace: the wait for the gateway, and sign-in.

/** @import { Site } from "../types.js" */
import { linkTo } from "../addresses.js";
import { byId, draw, h } from "../dom.js";
import { route } from "../router.js";
import { followDeepLink, isAskingConsent, signInAddress } from "../sign-in.js";
import { site } from "../site.js";
import { isLoaded, surface } from "../surface.js";
import { roleList } from "../words.js";
import { pageHeading, waiting } from "./layout.js";
import { avatar, icon } from "./parts.js";
import { webMcpButton } from "./webmcp.js";

export function drawSignInScreen() {
  followDeepLink(site);
  const screen = byId("sign-in-screen");
  const known = isLoaded() ? site : undefined;
  screen.hidden = Boolean(surface.user);
  draw(
    screen,
    [screen.hidden, known, route],
    () => !screen.hidden && (known ? [brandPanel(), signIn(known)] : waiting("Loading…")),
  );
  if (known && !surface.user) document.title = "Sign in · Loggia";
}

function brandPanel() {
  return h(
    "div",
    { class: "brand-panel" },
    h(
      "p",
      { class: "brand" },
      h("img", { src: "/_loggia/icon.svg", alt: "", width: "28", height: "28" }),
      "Loggia",
    ),
    h(
      "div",
      { class: "stack" },
      h("p", { class: "motto" }, "All your apps, under one roof."),
      h(
        "p",
        { class: "muted" },
        "Sign in once. Work by hand, or let your agent use the tools that your roles allow.",
      ),
    ),
    h("div", { class: "arcade" }, h("span"), h("span"), h("span")),
  );
}

/** @param {Site} site */
function signIn({ personas, provider }) {
  const advice = isAskingConsent()
    ? "An agent asks to connect. You can allow or deny it once you have signed in."
    : provider
    ? "Your roles at work decide which apps and tools you get."
    : "Choose a persona. Each has its own roles, and so its own apps and tools.";
  return h(
    "div",
    { class: "sign-in stack loose" },
    pageHeading("Sign in", advice),
    provider && h("a", { class: "button primary provider", href: signInAddress() }, `Sign in with ${provider}`),
    h(
      "form",
      { class: "personas", method: "post", action: "/_loggia/signin/demo", hidden: personas.length === 0 },
      h("input", { type: "hidden", name: "next", value: isAskingConsent() ? location.href : linkTo(route) }),
      personas.map(personaButton),
    ),
    webMcpButton("sign-in-webmcp"),
  );
}

/** @param {Site["personas"][number]} persona */
function personaButton({ id, name, roles }) {
  const labels = { "aria-label": `Sign in as ${name}`, "aria-describedby": `roles-of-${id}` };
  const button = h("button", { class: "fills-row", name: "persona", value: id, ...labels }, name);
  return h(
    "div",
    { class: "persona" },
    avatar(name),
    h("span", { class: "who" }, button, h("small", { id: `roles-of-${id}` }, roleList(roles))),
    icon("forward"),
  );
}
