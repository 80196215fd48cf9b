// The pop-up in which the person passes an app's own login. What it achieves is in the app's
// cookies, so the page learns of it only by loading the frame again.

/** @import { Frame } from "./frame.js" */
import { frameHandoffAddress } from "../addresses.js";
import { h } from "../dom.js";
import { sessionEnded, surface, surfaceChanged } from "../surface.js";

/** An app may look signed in for a moment before its script finds out otherwise. */
const SETTLING_MS = 3_000;

/** @type {{frame: Frame, window?: Window | null} | undefined} */
let popup;
/** A pop-up may navigate a top-level window that opened it, so an empty frame opens it instead. */
const launcher = h("iframe", { hidden: true });

/** @param {Frame} frame */
export function openLoginPopup(frame) {
  popup?.window?.close();
  const address = frameHandoffAddress(frame.app, frame.path);
  popup = { frame, window: launcher.contentWindow?.open(address, "_blank", "popup,width=520,height=680") };
}

export function watchLoginPopups() {
  sessionEnded.listen(() => popup?.window?.close());
  // A click lets only those frames open a pop-up that were there before it.
  surfaceChanged.listen(() => {
    const isNeeded = surface.apps.some((app) => app.status === "needs_signin");
    if (isNeeded && !launcher.isConnected) document.body.append(launcher);
  });
  addEventListener("message", ({ source, origin }) => {
    if (popup && source === popup.window && origin === popup.frame.origin) void retry();
  });
  // A provider that isolates its windows cuts the pop-up off from the page.
  addEventListener("focus", () => void retry());
}

let isRetrying = false;
let isRetryQueued = false;

/** @returns {Promise<void>} */
async function retry() {
  const tried = popup;
  const tools = tried?.frame.tools;
  if (!tried || !tools) return;
  isRetryQueued = isRetrying;
  if (isRetrying) return;
  isRetrying = true;
  if (tools.needsSignIn) tried.frame.retry();
  await tools.loaded;
  if (!tools.needsSignIn && tools.json === "[]") await new Promise((done) => setTimeout(done, SETTLING_MS));
  isRetrying = false;
  if (popup !== tried) return;
  if (tools.needsSignIn) return isRetryQueued ? retry() : undefined;
  tried.window?.close();
  popup = undefined;
}
