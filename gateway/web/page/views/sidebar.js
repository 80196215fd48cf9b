// The apps and their health, the agent's controls, and who is signed in.

/** @import { App, LockedApp, User } from "../types.js" */
/** @import { Child } from "../dom.js" */
import { AGENTS, AUDIT, INBOX, isAgents, isAudit, isInbox, isStatus, linkTo, STATUS } from "../addresses.js";
import { inbox, inboxChanged } from "../approval/inbox.js";
import { showPasskeys } from "../approval/passkeys.js";
import { byId, draw, fill, h } from "../dom.js";
import { additionsTo } from "../extension.js";
import { inspectorToggle } from "../inspector/panel.js";
import { route } from "../router.js";
import { site } from "../site.js";
import { surface } from "../surface.js";
import { roleList } from "../words.js";
import { badge } from "./layout.js";
import { appIcon, avatar, HEALTH, icon } from "./parts.js";
import { webMcpButton } from "./webmcp.js";

export function startSidebar() {
  const toggle = byId("menu-toggle");
  /** @param {boolean} open */
  const setMenu = (open) => toggle.setAttribute("aria-expanded", String(open));
  const isOpen = () => toggle.getAttribute("aria-expanded") === "true";
  const close = () => {
    if (!isOpen()) return;
    setMenu(false);
    toggle.focus();
  };
  toggle.addEventListener("click", () => setMenu(!isOpen()));
  byId("sidebar").addEventListener("keydown", (event) => event.key === "Escape" && close());
  byId("menu").addEventListener(
    "click",
    (event) => event.target instanceof Element && event.target.closest("a, button") && close(),
    { capture: true },
  );
  inboxChanged.listen(drawSidebar);
  byId("skip").addEventListener("click", () => byId("stage").focus());
  fill(
    byId("agent-controls"),
    h("p", { class: "eyebrow" }, "Agent"),
    webMcpButton("sidebar-webmcp"),
    inspectorToggle,
    h(
      "button",
      { class: "quiet", onclick: showPasskeys },
      icon("key"),
      h("span", { class: "label" }, "Passkeys"),
    ),
  );
}

export function drawSidebar() {
  const { user, apps, locked, operator } = surface;
  const health = apps.map(({ id, title, status, replicas }) => [id, title, status, replicas]);
  const waiting = inbox.approvals.filter((it) => it.can_approve).length;
  draw(byId("app-links"), [health, waiting, locked, operator, site?.mcp, route.app ?? route.path], () => [
    h(
      "ul",
      {},
      pageLink({ id: "home-link", href: "/", isCurrent: !route.app && route.path === "/" }, "home", "Home"),
      pageLink({ id: "inbox-link", href: INBOX, isCurrent: isInbox(route) }, "inbox", "Inbox", waiting),
      site?.mcp && pageLink({ id: "agents-link", href: AGENTS, isCurrent: isAgents(route) }, "plug", "Connect an agent"),
      pageLink({ id: "audit-link", href: AUDIT, isCurrent: isAudit(route) }, "log", "Audit log"),
      operator && pageLink({ id: "status-link", href: STATUS, isCurrent: isStatus(route) }, "pulse", "Status"),
    ),
    apps.length + locked.length > 0 && h("p", { class: "eyebrow" }, "Apps"),
    h("ul", {}, apps.map(appLink), locked.map(lockedLink)),
  ]);
  draw(byId("account"), user, () => user && account(user));
  const additions = additionsTo("sidebar");
  draw(
    byId("sidebar-additions"),
    [user, additions.length],
    () => user && additions.map((build) => build(user)),
  );
}

/**
 * @param {{id: string, href: string, isCurrent: boolean}} view one of the page's own
 * @param {Parameters<typeof icon>[0]} iconName
 * @param {string} label
 */
function pageLink({ id, href, isCurrent }, iconName, label, count = 0) {
  const content = [icon(iconName), h("span", { class: "label" }, label), count > 0 && badge("warn", String(count))];
  return h("li", {}, h("a", { id, href, "aria-current": isCurrent && "page" }, content));
}

const SHORT_STATUS_LABELS = { down: "Down", loading: "Slow", needs_signin: "Sign in" };

/** @param {App} app */
function appLink(app) {
  const { label, tone } = HEALTH[app.status];
  const { replicas } = app;
  const note = app.status === "up" && replicas && `Working on ${replicas.up} of ${replicas.total} servers`;
  const health =
    app.status === "up"
      ? h("span", { class: `dot ${note ? "warn" : tone}` })
      : h("span", { class: `badge ${tone}`, "aria-hidden": "true" }, SHORT_STATUS_LABELS[app.status]);
  const name = h("span", { class: "label" }, app.title, note && h("small", { class: "muted" }, note));
  return link(app.id, { title: label }, appIcon(app), name, health);
}

/** @param {LockedApp} app */
function lockedLink(app) {
  return link(
    app.id,
    { class: "locked", title: "Locked" },
    appIcon(app),
    h("span", { class: "label" }, app.title),
    icon("lock"),
  );
}

/**
 * @param {string} app
 * @param {Record<string, string | false>} attributes
 * @param {Child[]} children
 */
function link(app, attributes, ...children) {
  const own = { id: `link-to-${app}`, href: linkTo({ app, path: "/" }), "aria-current": app === route.app && "page" };
  return h("li", {}, h("a", { ...own, ...attributes }, ...children));
}

/** @param {User} user */
function account({ name, roles }) {
  return [
    avatar(name),
    h("span", { class: "who" }, h("strong", {}, name), h("small", { title: roleList(roles) }, roleList(roles))),
    h(
      "form",
      { method: "post", action: "/_loggia/signout" },
      h("button", { class: "quiet icon-only", "aria-label": "Sign out", title: "Sign out" }, icon("signOut")),
    ),
  ];
}
