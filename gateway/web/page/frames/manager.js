// The apps' frames. Each lives until the session ends. A page app's is made at once, since its tools
// are in it, and any other when its app is first opened.

/** @import { App } from "../types.js" */
import { Topic } from "../events.js";
import { pagesChanged } from "../live.js";
import { findApp, reachable, sessionEnded, surfaceChanged } from "../surface.js";
import { watchDetours } from "./detour.js";
import { Frame } from "./frame.js";
import { startHandoffs } from "./handoff.js";
import { addSource, removeSource } from "./page-tools.js";
import { handleMessage, handleMisplaced } from "./requests.js";

/** @type {Map<string, Frame>} */
export const frames = new Map();
/** A frame moved, loaded or stopped. */
export const framesChanged = new Topic();

export function startFrames() {
  addEventListener("message", receive);
  addEventListener("securitypolicyviolation", noteForeignRequest);
  startHandoffs();
  watchDetours();
  sessionEnded.listen(() => [...frames.keys()].forEach(closeFrame));
  surfaceChanged.listen(() => {
    for (const [id, frame] of frames) {
      const app = findApp(id);
      if (app && settingsOf(app) === settingsOf(frame.app)) frame.setAvailable(reachable && app.status !== "down");
      else closeFrame(id);
    }
  });
  pagesChanged.listen((app) => {
    for (const [id, frame] of frames) if (!app || app === id) frame.connection.notifyChanged();
  });
}

/** @param {App} app */
const settingsOf = ({ url, tools, open, allow }) => JSON.stringify([url, tools, open, allow]);

/**
 * @param {App} app
 * @param {string} path
 */
export function openFrame(app, path) {
  const frame = new Frame(app, path, () => framesChanged.announce());
  frames.set(app.id, frame);
  if (frame.tools) addSource(app.id, frame.tools);
  frame.setAvailable(reachable);
  return frame;
}

/** @param {string} id */
export function closeFrame(id) {
  frames.get(id)?.close();
  frames.delete(id);
  removeSource(id);
}

/**
 * The page's `frame-src` only reports, since to enforce it would also stop `mailto:` and redirected
 * downloads. A report does not say which frame it is about.
 * @param {SecurityPolicyViolationEvent} event
 */
function noteForeignRequest({ effectiveDirective, blockedURI }) {
  if (effectiveDirective !== "frame-src" || !/^https?:\/\//.test(blockedURI)) return;
  const navigating = [...frames.values()].filter((frame) => frame.isNavigating);
  for (const frame of frames.values()) frame.onForeignRequest(new URL(blockedURI).origin, navigating.length === 1);
}

/**
 * A message counts only for the frame whose window and origin it came from. Its data is not
 * touched until then, since reading it is what makes the browser decode it.
 * @param {MessageEvent} event
 */
function receive(event) {
  const frame = frameContaining(/** @type {Window | null} */ (event.source));
  if (!frame?.admitMessage() || event.source !== frame.element.contentWindow) return;
  if (event.origin === frame.origin) void handleMessage(frame, event.data, event.ports[0]);
  else handleMisplaced(frame, event);
}

/**
 * The app's frame that is, or holds, this window: messages from nested frames count against the app's limit.
 * @param {Window | null} source
 */
function frameContaining(source) {
  while (source && source.parent !== window && source.parent !== source) source = source.parent;
  return source ? [...frames.values()].find((frame) => frame.element.contentWindow === source) : undefined;
}
