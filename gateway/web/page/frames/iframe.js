// The element in which an app runs, and what the browser lets the app do there.

/** @import { App } from "../types.js" */
import { h } from "../dom.js";
import { entryAddress } from "./handoff.js";

/**
 * The frame keeps its origin, and cannot navigate the page. Its pop-ups are not sandboxed: a site
 * that isolates its windows, as sign-in providers do, would refuse to load in one.
 */
const SANDBOX =
  "allow-scripts allow-same-origin allow-forms allow-downloads allow-modals allow-popups " +
  "allow-popups-to-escape-sandbox";
/** An app has these when it stands alone, and they reveal nothing. */
const DEFAULT_FEATURES = ["clipboard-write", "fullscreen"];

/**
 * @param {App} app
 * @param {string} path
 * @param {() => void} onload
 */
export function createIframe(app, path, onload) {
  const features = [...DEFAULT_FEATURES, ...(app.allow ?? [])].filter((it) => it !== "service-workers");
  return h("iframe", {
    title: app.title,
    sandbox: SANDBOX,
    allow: features.join("; "),
    // The gateway lets only the page and the app itself navigate this frame.
    referrerpolicy: "strict-origin",
    inert: true,
    src: entryAddress(app, path),
    onload,
  });
}

/**
 * Whether no document has arrived in the frame yet.
 * @param {HTMLIFrameElement} element
 */
export const isBlank = (element) => !element.isConnected || element.contentDocument?.URL === "about:blank";
