// Facts about this document, its messages to and from the page, and helpers for waiting.

/* exported PAGE_ORIGIN, APP_HOSTS, isAppFrame, fromGateway, postToPage, onPageMessage, onNavigate, documentSettled,
   nextTask, debounceToNextTask */

/** The gateway fills this in. */
const PAGE_ORIGIN = "__PAGE_ORIGIN__";
/** How every app's origin ends. */
const APP_HOSTS = `.${new URL(PAGE_ORIGIN).host}`;
/** Not a pop-up, nor a frame inside an app. */
const isAppFrame = window !== top && parent === top && (location.ancestorOrigins?.[0] ?? PAGE_ORIGIN) === PAGE_ORIGIN;
/**
 * `posted` if this document answers a POST, `refused` if it is the gateway's refusal of another origin's
 * request, and `calls`, the origins whose `called_from` names this app.
 */
const fromGateway = { ...document.currentScript?.dataset };

// A framework that hydrates the whole document expects only its own elements.
document.currentScript?.remove();

/** A page that never stops loading counts as settled after this long. */
const LOAD_TIMEOUT_MS = 3_000;
/** Frameworks draw, and so register, a moment after their scripts have run. */
const FIRST_RENDER_MS = 50;

/** @type {[string, (message: any) => unknown][]} */
const pageListeners = [];

/** @type {(message: object, transfer?: Transferable[]) => void} */
const postToPage = (message, transfer = []) => parent.postMessage(message, PAGE_ORIGIN, transfer);

/** @type {(type: string, listener: (message: any) => unknown) => void} */
const onPageMessage = (type, listener) => void pageListeners.push([type, listener]);

addEventListener("message", receiveFromPage, true);

/**
 * The app's own listeners do not get the page's messages, which they would not expect.
 * @param {MessageEvent} event
 */
function receiveFromPage(event) {
  if (event.source !== parent || event.origin !== PAGE_ORIGIN) return;
  for (const [, listener] of pageListeners.filter(([type]) => type === event.data?.type)) {
    event.stopImmediatePropagation();
    listener(event.data);
  }
}

/**
 * Listens without history.js taking that for a sign that the app has a router.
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
