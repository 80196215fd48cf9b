// What the page offers when an app leads somewhere that its frame cannot show.

/** @import { Frame } from "../frames/frame.js" */
/** @import { App } from "../types.js" */
import { linkTo, routeTo } from "../addresses.js";
import { h } from "../dom.js";
import { openDetour, prepareDetour } from "../frames/detour.js";
import { findApp } from "../surface.js";
import { icon } from "./parts.js";

/**
 * The frame stays in view, since a login on the app's own pages works there.
 * @param {App} app
 * @param {Frame} frame
 */
export function offerBanner(app, frame) {
  const offer = offerOf(app, frame);
  if (!offer) return undefined;
  const close = { class: "quiet icon-only", "aria-label": "Dismiss", onclick: () => frame.setOffer(undefined) };
  return h(
    "p",
    { class: "notice warn banner with-action", role: "status" },
    h("span", {}, h("strong", {}, `${offer.title}.`), ` ${offer.why}`),
    h("span", { class: "row" }, offer.action, app.status !== "needs_signin" && h("button", close, icon("close"))),
  );
}

/**
 * @param {App} app
 * @param {Frame} frame
 */
export function offerOf({ title, status }, frame) {
  if (status === "needs_signin") {
    const action = detourButton(frame, `Sign in to ${title}`);
    return { title: `${title} has a login of its own`, why: "Its tools appear once you sign in.", action };
  }
  if (!frame.offer) return undefined;
  const route = routeTo(frame.offer.href);
  if (frame.offer.kind === "link" && route) {
    const name = findApp(route.app ?? "")?.title ?? route.app ?? "Loggia";
    const action = link(frame, { href: linkTo(route) }, `Open ${name}`);
    return { title: `${title} leads to ${name}`, why: "An app opens another only when you ask.", action };
  }
  const { site, href, kind } = frame.offer;
  const action =
    kind === "link"
      ? link(frame, { href, target: "_blank", rel: "noreferrer" }, "Open it in a new tab")
      : detourButton(frame, "Continue in a new window");
  return { title: `${title} leads to ${new URL(site).host}`, why: "Another site cannot be shown here.", action };
}

/** @type {(frame: Frame, attributes: Record<string, string>, label: string) => Node} */
function link(frame, attributes, label) {
  const onclick = () => void (frame.state === "away" || setTimeout(() => frame.setOffer(undefined)));
  return h("a", { class: "button primary", onclick, ...attributes }, label);
}

/**
 * @param {Frame} frame
 * @param {string} label
 */
function detourButton(frame, label) {
  // In a window of its own, an app's address on the page's host is the page.
  if (frame.origin === location.origin) return undefined;
  prepareDetour();
  return h("button", { class: "primary", onclick: () => openDetour(frame) }, label);
}
