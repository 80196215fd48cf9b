// Between the page's deep links, `/apps/{id}/path`, and the addresses of the apps' frames.

/** @import { App } from "./types.js" */
import { surface } from "./surface.js";

/**
 * @typedef {object} Route
 * @property {string} [app] absent in the page's own views
 * @property {string} path within the app or the page, from its leading slash to its fragment
 */

export const AGENTS = "/agents";
export const AUDIT = "/audit";
export const INBOX = "/approvals";
export const STATUS = "/status";

/**
 * @param {Pick<URL, "pathname" | "search" | "hash">} address on the page's origin
 * @returns {Route}
 */
export function routeOf({ pathname, search, hash }) {
  const [, app, path = "/"] = /^\/apps\/([^/]+)(\/.*)?$/.exec(pathname) ?? [];
  if (app) return { app, path: path + search + hash };
  if (/^\/approvals(\/[\w-]+)?$/.test(pathname)) return { path: pathname };
  return { path: pathname === AUDIT ? AUDIT + search : [AGENTS, STATUS].includes(pathname) ? pathname : "/" };
}

/**
 * The route to an address on the page's host or an app's. Nothing for another site's.
 * @param {string} address
 * @returns {Route | undefined}
 */
export function routeTo(address) {
  const url = new URL(address);
  if (url.origin === location.origin) return routeOf(url);
  const [app] = url.hostname.split(".");
  const isKnown = [...surface.apps, ...surface.locked].some(({ id }) => id === app);
  const isApp = isKnown && url.origin === `${location.protocol}//${app}.${location.host}`;
  return isApp ? { app, path: url.pathname + url.search + url.hash } : undefined;
}

/** @param {Route} route */
export const linkTo = ({ app, path }) => (app ? `/apps/${app}${path}` : path);

/** @param {Route} route */
export const isAgents = ({ app, path }) => !app && path === AGENTS;

/** @param {Route} route */
export const isAudit = ({ app, path }) => !app && path.startsWith(AUDIT);

/** @param {Route} route */
export const isInbox = ({ app, path }) => !app && path.startsWith(INBOX);

/** @param {Route} route */
export const isStatus = ({ app, path }) => !app && path === STATUS;

/**
 * The path of an address within an app, or nothing if the address is not the app's.
 * @param {App} app
 * @param {string} address
 */
export function pathWithin(app, address) {
  const root = rootOf(app);
  const href = URL.parse(address)?.href;
  if (!href?.startsWith(root)) return undefined;
  const path = href.slice(root.length - 1);
  return /^\/+_loggia(\/|$)/i.test(path) ? undefined : path;
}

/**
 * A path as the browser would read it. One that would leave the app becomes the app's root.
 * @param {App} app
 * @param {string} path
 */
export const confinePath = (app, path) => pathWithin(app, rootOf(app) + path.replace(/^\/+/, "")) ?? "/";

/**
 * @param {App} app
 * @param {string} path
 */
export const frameAddress = (app, path) => rootOf(app) + confinePath(app, path).slice(1);

/**
 * The same by way of the gateway, which first sees that the app's host has this person's session.
 * @param {App} app
 * @param {string} path
 * @param {boolean} [onward] it leads on to the site to which a post last redirected the frame
 */
export function frameHandoffAddress(app, path, onward) {
  const { href, origin, pathname, search, hash } = new URL(frameAddress(app, path));
  const query = new URLSearchParams({ person: surface.user?.sub ?? "", to: pathname + search });
  if (onward) query.set("onward", "true");
  return origin === location.origin ? href : `${origin}/_loggia/enter?${query}${hash}`;
}

/** @param {App} app */
const rootOf = (app) => new URL(app.url, location.origin).href;

/** @param {App} app */
export const originOf = (app) => new URL(rootOf(app)).origin;
