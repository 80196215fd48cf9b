// Tells the page that the app is in its frame. The other end is page/frames/connection.js.

/* global onPageMessage, postToPage */
/* exported announcePresence */

function announcePresence() {
  announceArrival();
  onPageMessage("ping", () => postToPage({ type: "pong" }));
  onPageMessage("changed", ({ age }) => age <= performance.now() && announceOutdated());

  /** @type {HTMLElement | undefined} */
  let lastFocused;
  addEventListener("focusin", (event) => (lastFocused = /** @type {HTMLElement} */ (event.composedPath()[0])), true);
  onPageMessage("refocus", () => lastFocused?.focus({ preventScroll: true }));
}

/** A message that is posted during unload may have no `source`, so the page gets a channel for that one. */
function announceArrival() {
  const { port1, port2 } = new MessageChannel();
  postToPage({ type: "hello" }, [port2]);
  addEventListener("pagehide", ({ persisted }) => persisted || port1.postMessage(null));
}

/** The app's scripts may not be listening until the document has loaded. */
function announceOutdated() {
  dispatchEvent(new Event("loggia:changed"));
  if (document.readyState !== "complete") addEventListener("load", announceOutdated);
}
