// This tab's copy of the surface: who is signed in, their apps and their tools.

/** @import { App, Surface, SurfacePart, Tool } from "./types.js" */
import { REQUEST_TIMEOUT_MS } from "./api.js";
import { Topic } from "./events.js";
import { GATEWAY } from "./tools.js";
import { backoff } from "./wait.js";

/** @type {Surface} */
export let surface = {
  user: null,
  revision: "",
  apps: [],
  locked: [],
  tools: [],
  steady: [],
  budget: { max_tools: 0, max_bytes: 0, max_changes: 0 },
};
/** Whether the gateway answered the last time that it was asked. */
export let reachable = true;

/** `surface` or `reachable` is different. */
export const surfaceChanged = new Topic();
/** Announced once. The surface no longer changes after it, and a new document replaces this one. */
export const sessionEnded = new Topic();
export let hasSessionEnded = false;

/** The surface as the gateway has it, without the frames' tools. */
let served = surface;
/** @type {Map<string, {app: App, tools: Tool[]}>} */
const framed = new Map();
let isMergeDue = false;
let loaded = false;
let etag = "";
let failures = 0;
let retry = 0;
/** @type {Promise<void> | undefined} */
let fetching;
/** @type {Promise<void> | undefined} */
let queued;
/**
 * Parts that calls have brought since the fetch in flight began, and which it may predate.
 * @type {SurfacePart[]}
 */
let newerParts = [];

/** @param {string} id */
export const findApp = (id) => surface.apps.find((app) => app.id === id);

/** @param {unknown} name */
export const findTool = (name) => surface.tools.find((tool) => tool.name === name);

/**
 * Resolves after a fetch that began no earlier than now. However many ask, one fetch is in flight
 * and one waits.
 * @returns {Promise<void>}
 */
export function refresh() {
  if (!fetching) return (fetching = fetchSurface().finally(() => (fetching = undefined)));
  return (queued ??= fetching.then(() => {
    queued = undefined;
    return refresh();
  }));
}

export function endSession() {
  if (hasSessionEnded) return;
  hasSessionEnded = true;
  sessionEnded.announce();
}

/**
 * Takes the part that came with a call's answer.
 * @param {SurfacePart} part
 */
export function applyPart(part) {
  if (fetching) newerParts.push(part);
  etag = "";
  replace(withPart(served, part));
  // Answers can overtake each other, so fetch the current surface too.
  void refresh();
}

/**
 * Takes what the gateway made of a frame's tools. Parts that come together are one change.
 * @param {string} id
 * @param {{app: App, tools: Tool[]} | undefined} part
 */
export function setFramedPart(id, part) {
  if (part) framed.set(id, part);
  else framed.delete(id);
  if (isMergeDue) return;
  isMergeDue = true;
  queueMicrotask(() => {
    isMergeDue = false;
    replace(served);
  });
}

async function fetchSurface() {
  clearTimeout(retry);
  newerParts = [];
  try {
    const response = await fetch("/_loggia/surface", {
      cache: "no-store",
      headers: etag ? { "If-None-Match": etag } : {},
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    });
    if (response.status !== 304) await accept(response);
    failures = 0;
  } catch {
    retry = setTimeout(refresh, backoff(failures++));
  }
  if (reachable !== (failures === 0) && !hasSessionEnded) {
    reachable = !reachable;
    surfaceChanged.announce();
  }
}

/** @param {Response} response */
async function accept(response) {
  if (!response.ok) throw new Error(`The gateway answered ${response.status}.`);
  /** @type {Surface} */
  const fetched = { locked: [], ...(await response.json()) };
  const samePerson = fetched.user?.sub === surface.user?.sub;
  etag = newerParts.length > 0 ? "" : (response.headers.get("ETag") ?? "");
  if (!samePerson && surface.user) endSession();
  replace(samePerson ? newerParts.reduce(withPart, fetched) : fetched);
}

/** @param {Surface} fromGateway */
function replace(fromGateway) {
  if (hasSessionEnded) return;
  served = fromGateway;
  const parts = served.apps.flatMap((app) => {
    const part = app.tools === "page" && app.status === "up" && framed.get(app.id);
    return part ? { ...part, app: { ...app, status: part.app.status, absent: part.app.absent } } : [];
  });
  const [apps, tools] = [parts.map(({ app }) => app), parts.flatMap(({ tools }) => tools)];
  const next = withPart(served, { apps, tools, steady: [] });
  if (loaded && JSON.stringify(next) === JSON.stringify(surface)) return;
  loaded = true;
  surface = next;
  surfaceChanged.announce();
}

/** Whether the gateway has answered yet. Until then nobody knows who is signed in. */
export const isLoaded = () => loaded;

/**
 * A part never adds an app: one that the person has lost since the call stays lost.
 * @param {Surface} whole
 * @param {SurfacePart} part
 * @returns {Surface}
 */
function withPart(whole, part) {
  const changed = new Map(part.apps.map((app) => [app.id, app]));
  const before = Map.groupBy(whole.tools, (tool) => tool.app);
  const after = Map.groupBy(part.tools, (tool) => tool.app);
  const owners = new Set([GATEWAY, ...whole.apps.map((app) => app.id)]);
  return {
    ...whole,
    apps: whole.apps.map((app) => changed.get(app.id) ?? app),
    tools: [...owners].flatMap((id) => (changed.has(id) ? after : before).get(id) ?? []),
    steady: [...owners].flatMap((id) => (changed.has(id) ? part : whole).steady.filter((tool) => tool.app === id)),
  };
}
