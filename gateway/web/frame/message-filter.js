// Keeps other apps' messages from this app's listeners.
//
// Every frame on the page can post to every other. Some WebMCP libraries run a tool for any sender,
// which would bypass the rules, approval and the audit log.

/* global APP_HOSTS, PAGE_ORIGIN */
/* exported ignoreOtherApps */

function ignoreOtherApps() {
  addEventListener("message", (event) => isAllowedSender(event) || event.stopImmediatePropagation(), true);
}

/** @param {MessageEvent} event */
function isAllowedSender({ isTrusted, origin: sender, source }) {
  if (!isTrusted || sender === origin || sender === PAGE_ORIGIN) return true;
  const from = /** @type {Window | null} */ (source);
  // A provider's pop-up posts and closes, and then no longer says who opened it.
  if (!from?.top) return sender !== "null" && !sender.endsWith(APP_HOSTS);
  // Only an app that `called_from` names can embed this one.
  return from === parent || wasMadeByTheApp(from);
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
