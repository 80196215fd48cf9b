// The first thing that a signed-in person sees: their apps, and what their agent can do.

/** @import { App, LockedApp, User } from "../types.js" */
import { AGENTS, linkTo } from "../addresses.js";
import { h } from "../dom.js";
import { additionsTo } from "../extension.js";
import { openInspector } from "../inspector/panel.js";
import { claimsCard } from "../sign-in.js";
import { site } from "../site.js";
import { surface } from "../surface.js";
import { counted, roleList, rolesNeeded } from "../words.js";
import { badge, note, pageHeading } from "./layout.js";
import { appIcon, HEALTH, icon } from "./parts.js";
import { webMcpAdvice, webMcpDot, webMcpHeadline } from "./webmcp.js";

/** @param {User} user */
export function home(user) {
  const { apps, locked } = surface;
  return h(
    "div",
    { class: "page home" },
    pageHeading(`Welcome, ${user.name}`, "Open an app, or ask your agent to work in any of them from here."),
    apps.length === 0 && [noApps(user), claimsCard()],
    h("ul", { class: "app-cards", "aria-label": "Your apps" }, apps.map(appCard), locked.map(lockedCard)),
    h(
      "div",
      { class: "grid" },
      additionsTo("home").map((build) => build(user)),
      site?.mcp && connectCard(),
      agentCard(),
    ),
  );
}

/** @param {User} user */
function noApps({ roles }) {
  return h(
    "div",
    { class: "card empty" },
    h("h2", {}, "No app is open to you yet"),
    h(
      "p",
      {},
      `You are signed in with: ${roleList(roles)}. Ask your administrator for a role that one of the apps needs.`,
    ),
  );
}

/** @param {App} app */
function appCard(app) {
  const { label, tone } = HEALTH[app.status];
  const tools = surface.tools.filter((tool) => tool.app === app.id).length;
  return h(
    "li",
    {},
    h(
      "a",
      { id: `card-of-${app.id}`, class: "card", href: linkTo({ app: app.id, path: "/" }) },
      appIcon(app),
      h("div", {}, h("h2", {}, app.title), note(tools > 0 ? `${counted(tools, "tool")} for your agent` : "No tools for your agent")),
      badge(tone, label),
    ),
  );
}

/** @param {LockedApp} app */
function lockedCard(app) {
  return h(
    "li",
    {},
    h(
      "div",
      { class: "card locked" },
      appIcon(app),
      h("div", {}, h("h2", {}, app.title), note(rolesNeeded(app))),
      h("span", { class: "badge" }, icon("lock"), "Locked"),
    ),
  );
}

function connectCard() {
  return h(
    "section",
    { class: "card", "aria-label": "Connect an agent" },
    h("h2", {}, "Use your own agent"),
    h("p", { class: "muted" }, "Claude, Codex, Cursor, Gemini and VS Code can use your apps' tools, with any browser."),
    h("footer", {}, h("a", { class: "button primary", href: AGENTS }, "Connect an agent")),
  );
}

function agentCard() {
  return h(
    "section",
    { class: "card", "aria-label": "Your agent" },
    h("h2", { class: "row" }, webMcpDot(), `${webMcpHeadline} in this browser`),
    webMcpAdvice(),
    h(
      "footer",
      {},
      h("span", { class: "muted" }, `${counted(surface.tools.length, "tool")} on this page`),
      h("button", { id: "see-tools", onclick: openInspector }, "See the tools"),
    ),
  );
}
