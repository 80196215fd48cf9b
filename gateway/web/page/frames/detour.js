// The pop-up in which the person goes through another site, mostly to pass an app's own login. What it
// achieves is in the app's cookies or in the address that it returns to, so the frame then loads again.
// The other end is ../../frame/windows.js.

/** @import { Frame } from "./frame.js" */
import { frameHandoffAddress, pathWithin } from "../addresses.js";
import { h } from "../dom.js";
import { sessionEnded } from "../surface.js";
import { sleep } from "../wait.js";

/** An app may look signed in for a moment before its script finds out otherwise. */
const SETTLING_MS = 3_000;
/** After this long, a visit from another site is no longer taken for the person's return. */
const LIFETIME_MS = 600_000;

/** @type {{frame: Frame, openedAt: number, window?: Window | null} | undefined} */
let popup;
/** A pop-up may navigate a top-level window that opened it, so an empty frame opens it instead. */
const launcher = h("iframe", { hidden: true });

/** A click lets only those frames open a pop-up that were there before it. */
export function prepareDetour() {
  if (!launcher.isConnected) document.body.append(launcher);
}

/** @param {Frame} frame */
export function openDetour(frame) {
  popup?.window?.close();
  const { kind, href } = frame.offer ?? {};
  const address = href && kind !== "link" ? href : frameHandoffAddress(frame.app, frame.path);
  const name = kind === "detour" ? `loggia-detour-${Math.random()}` : "_blank";
  const opened = launcher.contentWindow?.open(address, name, "popup,width=520,height=680");
  popup = { frame, openedAt: Date.now(), window: opened };
}

export function watchDetours() {
  sessionEnded.listen(() => popup?.window?.close());
  addEventListener("message", (event) => {
    if (!popup || event.source !== popup.window || event.origin !== popup.frame.origin) return;
    const { type, href } = event.data ?? {};
    if (type === "visited" && popup.frame.tools?.needsSignIn) void retry();
    else if (type === "visited" || type === "returned") finish(pathWithin(popup.frame.app, String(href)));
  });
  // A provider that isolates its windows cuts the pop-up off from the page.
  addEventListener("focus", () => {
    if (popup?.frame.tools?.needsSignIn) void retry();
    else if (popup?.frame.state === "away") popup.frame.retry();
  });
}

/**
 * A window that was cut off has come back to the app.
 * @param {Frame} frame
 */
export function onVisited(frame) {
  if (popup?.frame === frame && popup.window?.closed && Date.now() - popup.openedAt < LIFETIME_MS) finish(undefined);
}

/** @param {string | undefined} path */
function finish(path) {
  popup?.window?.close();
  popup?.frame.setOffer(undefined);
  popup?.frame.retry(path ?? popup.frame.path);
  popup = undefined;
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
  if (!tools.needsSignIn && tools.json === "[]") await sleep(SETTLING_MS);
  isRetrying = false;
  if (popup !== tried) return;
  if (tools.needsSignIn) return isRetryQueued ? retry() : undefined;
  tried.window?.close();
  tried.frame.setOffer(undefined);
  popup = undefined;
}
