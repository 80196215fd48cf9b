// Facts about this document, and helpers for waiting.

/* exported PAGE_ORIGIN, isAppFrame, onNavigate, documentSettled, nextTask, debounceToNextTask */

/** The gateway fills this in. */
const PAGE_ORIGIN = "__PAGE_ORIGIN__";
/** Not a pop-up, nor a frame inside the app. */
const isAppFrame = window !== top && parent === top;

/** A page that never stops loading has its tools counted after this long. */
const LOAD_TIMEOUT_MS = 3_000;
/** Frameworks draw, and so register, a moment after their scripts have run. */
const FIRST_RENDER_MS = 50;

/**
 * Listens without the bridge taking that for a sign that the app has a router.
 * @param {(event: NavigateEvent) => void} listener
 */
function onNavigate(listener) {
  if (!window.navigation) return;
  EventTarget.prototype.addEventListener.call(navigation, "navigate", /** @type {EventListener} */ (listener));
}

/**
 * Resolves when the document has had its chance to register tools.
 * @type {Promise<void>}
 */
const documentSettled = new Promise((resolve) => {
  addEventListener("load", () => setTimeout(resolve, FIRST_RENDER_MS));
  setTimeout(resolve, LOAD_TIMEOUT_MS);
});

/**
 * Resolves in a later task. A timer would do, but a background tab delays those.
 * @returns {Promise<void>}
 */
function nextTask() {
  return new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => {
      port1.close();
      resolve();
    };
    port2.postMessage(null);
  });
}

/**
 * A function that runs `task` once in a later task, however often it is called until then.
 * @param {() => void} task
 */
function debounceToNextTask(task) {
  let due = false;
  return async () => {
    if (due) return;
    due = true;
    await nextTask();
    due = false;
    task();
  };
}
