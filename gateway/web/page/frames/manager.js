// The apps' frames. Each lives until the session ends. A page app's is made at once, since its tools
// are in it, and any other when its app is first opened.

/** @import { App } from "../types.js" */
import { byId } from "../dom.js";
import { Topic } from "../events.js";
import { pagesChanged } from "../live.js";
import { findApp, reachable, sessionEnded, surfaceChanged } from "../surface.js";
import { Frame } from "./frame.js";
import { watchLoginPopups } from "./login-popup.js";
import { addSource, removeSource } from "./page-tools.js";
import { handleMessage } from "./requests.js";

/** @type {Map<string, Frame>} */
export const frames = new Map();
/** A frame moved, loaded or stopped. */
export const framesChanged = new Topic();

export function startFrames() {
  addEventListener("message", receive);
  watchLoginPopups();
  sessionEnded.listen(() => [...frames.keys()].forEach(closeFrame));
  surfaceChanged.listen(() => {
    for (const [id, frame] of frames) {
      const app = findApp(id);
      const isSame = app?.url === frame.app.url && app.tools === frame.app.tools && app.open === frame.app.open;
      if (isSame) frame.setAvailable(reachable && app.status !== "down");
      else closeFrame(id);
    }
  });
  pagesChanged.listen((app) => {
    for (const [id, frame] of frames) if (!app || app === id) frame.notifyChanged();
  });
}

/**
 * @param {App} app
 * @param {string} path
 */
export function openFrame(app, path) {
  const frame = new Frame(app, path, () => framesChanged.announce());
  frames.set(app.id, frame);
  if (frame.tools) addSource(app.id, frame.tools);
  byId("frames").append(frame.element);
  frame.setAvailable(reachable);
  return frame;
}

/** @param {string} id */
export function closeFrame(id) {
  frames.get(id)?.element.remove();
  frames.delete(id);
  removeSource(id);
}

/**
 * A message counts only for the frame whose window and origin it came from. Its data is not
 * touched until then, since reading it is what makes the browser decode it.
 * @param {MessageEvent} event
 */
function receive(event) {
  const frame = frameContaining(/** @type {Window | null} */ (event.source));
  if (
    frame?.countMessage() &&
    event.source === frame.element.contentWindow &&
    event.origin === frame.origin
  ) {
    void handleMessage(frame, event.data, event.ports[0]);
  }
}

/**
 * The app's frame that is, or holds, this window: messages from nested frames count against the app's limit.
 * @param {Window | null} source
 */
function frameContaining(source) {
  while (source && source.parent !== window && source.parent !== source) source = source.parent;
  return source ? [...frames.values()].find((frame) => frame.element.contentWindow === source) : undefined;
}
