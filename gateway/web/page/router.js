// Which app is showing, and the address that says so. The page keeps the history: going back or
// forward moves the frame, and a frame that moves by itself is mirrored in the address.

/** @import { Route } from "./addresses.js" */
/** @import { Frame } from "./frames/frame.js" */
import { confinePath, linkTo, routeOf } from "./addresses.js";
import { openRequested } from "./calls.js";
import { Topic } from "./events.js";
import { closeFrame, frames, framesChanged, openFrame } from "./frames/manager.js";
import { linkFollowed, traversalRequested } from "./frames/requests.js";
import { openTab } from "./frames/tabs.js";
import { appEntries, claimEntry, fullAddress, setAddress } from "./history.js";
import { findApp, hasSessionEnded, surface, surfaceChanged } from "./surface.js";

/** Browsers ignore a page that rewrites its address too often, and a frame must not cause that. */
const MIRROR_INTERVAL_MS = 150;
const MAX_ENTRIES_AT_ONCE = 5;

/** @type {Route} */
export let route = routeOf(fullAddress());
export const routeChanged = new Topic();
/** The route changed, or only the address did, to follow a frame. */
export const addressChanged = new Topic();

let mirrorCooldown = 0;

export function startRouter() {
  openRequested.listen(({ app, path }) => open(app, path));
  surfaceChanged.listen(() => (claimEntry() ? go(routeOf(fullAddress())) : show()));
  framesChanged.listen(mirror);
  linkFollowed.listen((target) => follow(target, false));
  traversalRequested.listen(traverse);
  addEventListener("popstate", () => {
    claimEntry();
    go(routeOf(fullAddress()));
  });
  document.addEventListener("click", followLink);
}

/**
 * Shows an app, or home. Without a path, an app is shown where the person left it.
 * @param {string} [id]
 * @param {string} [path]
 */
export function open(id, path) {
  const app = id ? findApp(id) : undefined;
  visit({ app: id, path: app && path ? confinePath(app, path) : (frames.get(id ?? "")?.path ?? "/") });
}

/** @param {Route} next */
export function visit(next) {
  if (!isAddress(next)) setAddress("pushState", linkTo(next));
  go(next);
}

/** Starts the app that is showing afresh, where it was. */
export function reopen() {
  if (route.app) closeFrame(route.app);
  show();
}

/** @param {Route} next */
function go(next) {
  route = next;
  const frame = frames.get(route.app ?? "");
  if (frame) moveFrame(frame);
  clearTimeout(mirrorCooldown);
  mirrorCooldown = 0;
  show();
}

/** @param {Frame} frame */
function moveFrame(frame) {
  const [from, kept] = [frame.history.current, appEntries()];
  // What it did while it was not on screen is no part of the tab's history.
  frame.history.takeNew();
  if (kept) frame.history.restore(kept);
  if (frame.history.current.id !== from.id) frame.traverse(from);
  else if ((!kept && frame.path !== route.path) || frame.state === "failed") frame.navigate(kept ? frame.path : route.path);
}

/**
 * Where the tab's history has the app's entry at that distance, the tab goes there. Otherwise, as after
 * a visit to another app, only the frame does. So an app never takes the page to what is not its own.
 * @param {{frame: Frame, delta: number}} request
 */
function traverse({ frame, delta }) {
  const [from, to] = [frame.history.current, frame.history.at(delta)];
  if (!to) return;
  const tab = window.navigation;
  const there = tab?.entries()[(tab.currentEntry?.index ?? NaN) + delta];
  if (frame.app.id === route.app && !from.isNew && there && there.key === to.tabKey) {
    return void tab.traverseTo(there.key).finished?.catch(() => {});
  }
  frame.history.moveTo(to);
  frame.traverse(from, delta);
  mirror();
}

function show() {
  if (hasSessionEnded) return;
  for (const app of surface.apps) {
    if (app.status === "down" || app.open || frames.has(app.id)) continue;
    if (app.id === route.app) {
      const { history } = openFrame(app, route.path);
      history.restore(appEntries() ?? [history.current]);
    } else if (app.tools === "page") {
      openFrame(app, "/");
    }
  }
  mirror();
  addressChanged.announce();
  routeChanged.announce();
}

function mirror() {
  const frame = frames.get(route.app ?? "");
  if (!frame) return;
  route = { app: route.app, path: frame.path };
  const { current } = frame.history;
  if (mirrorCooldown || (isAddress(route) && appEntries()?.at(-1)?.id === current.id)) return;
  const pushed = frame.history.takeNew().slice(-MAX_ENTRIES_AT_ONCE);
  for (const entry of new Set([...pushed, current])) {
    const method = pushed.includes(entry) ? "pushState" : "replaceState";
    setAddress(method, linkTo({ app: route.app, path: entry.path }), frame.history.upTo(entry));
    entry.tabKey = window.navigation?.currentEntry?.key;
  }
  addressChanged.announce();
  mirrorCooldown = setTimeout(
    () => {
      mirrorCooldown = 0;
      mirror();
    },
    MIRROR_INTERVAL_MS * Math.max(pushed.length, 1),
  );
}

/** @param {Route} candidate */
const isAddress = (candidate) => location.origin + linkTo(candidate) === fullAddress().href;

/** @param {MouseEvent} event */
function followLink(event) {
  const link = event.target instanceof Element ? event.target.closest("a") : null;
  if (!link || link.origin !== location.origin || link.target || link.download) return;
  if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  const target = routeOf(link);
  if (!target.app && target.path === "/" && link.pathname !== "/") return;
  event.preventDefault();
  // A link to an app's root returns to where the person was; from inside the app, to its start.
  follow(target, target.path === "/" && target.app !== route.app);
}

/**
 * Goes where the person has clicked.
 * @param {Route} target
 * @param {boolean} resume
 */
function follow(target, resume) {
  const app = findApp(target.app ?? "");
  if (app?.open === "tab") void openTab(app, target.path);
  else if (target.app) open(target.app, resume ? undefined : target.path);
  else visit(target);
}
