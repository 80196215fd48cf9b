// The middle of the page: home, an app's frame, or the reason that there is none.

/** @import { Child } from "../dom.js" */
/** @import { Frame } from "../frames/frame.js" */
/** @import { App } from "../types.js" */
import { isAgents, isAudit, isInbox, isStatus, linkTo } from "../addresses.js";
import { agentsView } from "../agents/view.js";
import { inboxView } from "../approval/view.js";
import { AuditView } from "../audit/view.js";
import { byId, draw, fill, h } from "../dom.js";
import { additionsTo } from "../extension.js";
import { entryAddress } from "../frames/handoff.js";
import { frames } from "../frames/manager.js";
import { openTab } from "../frames/tabs.js";
import { reopen, route } from "../router.js";
import { site } from "../site.js";
import { statusView } from "../status/view.js";
import { findApp, refresh, surface } from "../surface.js";
import { roleList, rolesNeeded } from "../words.js";
import { home } from "./home.js";
import { waiting } from "./layout.js";
import { offerBanner, offerOf } from "./offer.js";

const SLOW_LOAD_MS = 3_000;

/** @type {AuditView | undefined} */
let audit;

export function drawStage() {
  const { user } = surface;
  const view = byId("stage-view");
  const app = route.app ? findApp(route.app) : undefined;
  const frame = app && frames.get(app.id);
  const visible = app && frame && shouldShow(app, frame) ? frame : undefined;

  // A frame that is not displayed would lose its scroll position, so the others are only invisible.
  for (const other of frames.values()) other.element.inert = other !== visible;
  byId("stage").classList.toggle("framed", Boolean(visible));

  if (!user) return;
  if (app) {
    draw(view, [app.id, app.title, app.status, app.open, frame?.state, frame?.offer, app.open && route.path], () =>
      visible
        ? [h("h1", { class: "visually-hidden" }, app.title), offerBanner(app, visible) || outageBanner(app)]
        : withoutFrame(app, frame),
    );
    setTitle(frame?.title.includes(app.title) ? [frame.title] : [frame?.title, app.title]);
  } else if (route.app) {
    const locked = surface.locked.find(({ id }) => id === route.app);
    const [title, why] = locked
      ? [`${locked.title} is locked`, `${rolesNeeded(locked)} You have: ${roleList(user.roles)}.`]
      : ["There is no such app", "The link may be mistyped, or the app may have been removed."];
    draw(view, [title, why], () => emptyState(title, why, h("a", { class: "button", href: "/" }, "Go to Home")));
    setTitle([title]);
  } else if (isAgents(route)) {
    draw(view, ["agents", site], () => site && agentsView(site.mcp));
    setTitle(["Connect an agent"]);
  } else if (isAudit(route)) {
    draw(view, ["audit", user], () => (audit = new AuditView()).element);
    audit?.show(route.path);
    setTitle(["Audit log"]);
  } else if (isInbox(route)) {
    draw(view, "inbox", () => inboxView);
    setTitle(["Inbox"]);
  } else if (isStatus(route)) {
    draw(view, ["status", user], statusView);
    setTitle(["Status"]);
  } else {
    draw(view, [surface, site, additionsTo("home").length], () => home(user));
    setTitle(["Home"]);
  }
}

/**
 * A page that loaded before its app went down stays, with whatever was typed into it.
 * @param {App} app
 * @param {Frame} frame
 */
const shouldShow = (app, { state }) => state === "ready" || (state === "failed" && app.status !== "down");

/** @param {App} app */
function outageBanner({ title, status }) {
  const advice = "What you see may be out of date. It will catch up by itself.";
  return (
    status === "down" &&
    h(
      "p",
      { class: "notice warn banner", role: "status" },
      h("strong", {}, `${title} is unavailable.`),
      ` ${advice}`,
    )
  );
}

/**
 * @param {App} app
 * @param {Frame | undefined} frame
 */
function withoutFrame(app, frame) {
  const { title, status, open } = app;
  if (open === "tab" && status !== "down") {
    const { path } = route;
    const onclick = (/** @type {Event} */ event) => (event.preventDefault(), openTab(app, path));
    const link = { class: "button primary", href: entryAddress(app, path), target: "_blank", rel: "noopener", onclick };
    const why = "Keep this page open too, for your agent and your other apps.";
    return emptyState(`${title} opens in a tab of its own`, why, h("a", link, `Open ${title}`));
  }
  if (open === "never" && status !== "down") {
    const why = "It offers tools only. Your agent can use them from any page here.";
    return emptyState(`${title} has no pages`, why, h("a", { class: "button", href: "/" }, "Go to Home"));
  }
  if (frame?.state === "stopped") {
    const why = "It flooded this page with messages, or kept taking the keyboard. Your other apps are not affected.";
    return emptyState(`${title} was stopped`, why, h("button", { onclick: reopen }, "Open it again"));
  }
  if (status === "down") {
    const why = "It will appear here by itself when it is back. Your other apps are not affected.";
    return emptyState(`${title} is unavailable`, why, h("button", { onclick: refresh }, "Check now"));
  }
  const offer = frame?.state === "away" && offerOf(app, frame);
  if (offer) return emptyState(offer.title, offer.why, offer.action);
  return opening(app);
}

/**
 * A browser tells the page nothing when a frame's address turns out to be a download, so a long wait
 * may be over already.
 * @param {App} app
 */
function opening({ id, title }) {
  const element = h("div", { class: "opening" }, waiting(`Opening ${title}…`));
  const why = "If this link is to a file, look in your browser's downloads. If not, the page will appear when it is ready.";
  const start = h("a", { class: "button", href: linkTo({ app: id, path: "/" }) }, `Go to the start of ${title}`);
  setTimeout(() => route.path !== "/" && fill(element, emptyState(`${title} has not shown a page`, why, start)), SLOW_LOAD_MS);
  return element;
}

/**
 * @param {string} title
 * @param {string} why
 * @param {Child} action
 */
const emptyState = (title, why, action) =>
  h("div", { class: "empty" }, h("h1", {}, title), h("p", {}, why), action);

/** @param {(string | undefined)[]} parts */
function setTitle(parts) {
  document.title = [...parts, "Loggia"].filter(Boolean).join(" · ");
}
