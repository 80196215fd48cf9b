// Which app is showing, and the address that says so. The page keeps the history: going back or
// forward moves the frame, and a frame that moves by itself is mirrored in the address.

/** @import { Route } from "./addresses.js" */
import { confinePath, linkTo, routeOf } from "./addresses.js";
import { openRequested } from "./calls.js";
import { Topic } from "./events.js";
import { closeFrame, frames, framesChanged, openFrame } from "./frames/manager.js";
import { claimEntry, fullAddress, setAddress } from "./history.js";
import { findApp, hasSessionEnded, surface, surfaceChanged } from "./surface.js";

/** Browsers ignore a page that rewrites its address too often, and a frame must not cause that. */
const MIRROR_INTERVAL_MS = 150;

/** @type {Route} */
export let route = routeOf(fullAddress());
export const routeChanged = new Topic();
/** The route changed, or only the address did, to follow a frame. */
export const addressChanged = new Topic();

let mirrorPause = 0;

export function startRouter() {
  openRequested.listen(({ app, path }) => open(app, path));
  surfaceChanged.listen(() => (claimEntry() ? go(routeOf(fullAddress())) : show()));
  framesChanged.listen(mirror);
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
  if (frame && (frame.path !== route.path || frame.state === "failed")) frame.navigate(route.path);
  show();
}

function show() {
  if (hasSessionEnded) return;
  for (const app of surface.apps) {
    if (app.status === "down" || app.open === "never" || frames.has(app.id)) continue;
    if (app.id === route.app) openFrame(app, route.path);
    else if (app.tools === "page") openFrame(app, "/");
  }
  mirror();
  addressChanged.announce();
  routeChanged.announce();
}

function mirror() {
  const frame = frames.get(route.app ?? "");
  if (!frame) return;
  route = { app: route.app, path: frame.path };
  if (mirrorPause || isAddress(route)) return;
  setAddress(frame.followedLink ? "pushState" : "replaceState", linkTo(route));
  frame.followedLink = false;
  addressChanged.announce();
  mirrorPause = setTimeout(() => {
    mirrorPause = 0;
    mirror();
  }, MIRROR_INTERVAL_MS);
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
  if (!target.app) return visit(target);
  // A link to an app's root returns to where the person was; from inside the app, to its start.
  const resume = target.path === "/" && target.app !== route.app;
  open(target.app, resume ? undefined : target.path);
}
