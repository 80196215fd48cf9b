// Keeps other apps' messages from this app's listeners.
//
// Alone, an app has no neighbours. Here every frame can post to every other, and some WebMCP
// libraries run a tool for whoever asks, which no rule, approval or log would see.

/* global PAGE_ORIGIN */
/* exported ignoreOtherApps */

const APP_HOSTS = `.${new URL(PAGE_ORIGIN).host}`;

function ignoreOtherApps() {
  addEventListener("message", (event) => isWelcome(event) || event.stopImmediatePropagation(), true);
}

/** @param {MessageEvent} event */
function isWelcome({ isTrusted, origin: sender, source }) {
  if (!isTrusted || sender === origin || sender === PAGE_ORIGIN) return true;
  const from = /** @type {Window | null} */ (source);
  // A provider's pop-up posts and closes, and then no longer says who opened it.
  if (!from?.top) return sender !== "null" && !sender.endsWith(APP_HOSTS);
  return wasMadeByTheApp(from);
}

/**
 * Whether a window is inside the app or was opened from it, at any remove.
 * @param {Window | null} other
 */
function wasMadeByTheApp(other) {
  /** @type {Window} */
  let outermost = window;
  while (outermost.frameElement?.ownerDocument.defaultView) {
    outermost = outermost.frameElement.ownerDocument.defaultView;
  }
  // Windows can be each other's openers.
  const seen = new Set();
  while (other && other !== outermost && !seen.has(other)) {
    seen.add(other);
    other = other.parent === other ? other.opener : other.parent;
  }
  return other === outermost;
}
