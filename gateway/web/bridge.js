// Runs in an app's document and connects it to the page. The other end is page/frames/requests.js.
(() => {
  "use strict";

  // A page app gets this injected, and may load it again itself.
  if (typeof window.loggia?.call === "function") return;

  // An app's own `var parent` would replace it.
  const { parent, performance } = window;
  /** The gateway fills this in. */
  const pageOrigin = "__PAGE_ORIGIN__";
  /** Only the page's own children may speak to it: not a pop-up, nor a frame inside the app. */
  const inPage = window !== top && parent === top;

  window.loggia = {
    async call(name, input = {}) {
      if (inPage) return ask({ type: "call", name, json: JSON.stringify(input) });
      return { ok: false, code: "no_page", message: `Open this app from ${pageOrigin} to do that.` };
    },
    async registeredTools() {
      return inPage ? ask({ type: "registered_tools" }) : { native: false, names: [] };
    },
  };

  if (inPage) {
    parent.postMessage({ type: "hello" }, pageOrigin);
    reportLocation();
    if (window.navigation) delegateHistoryToPage(window.navigation);
    /** @type {HTMLElement | undefined} */
    let lastFocused;
    addEventListener("focusin", (event) => (lastFocused = /** @type {HTMLElement} */ (event.composedPath()[0])), true);
    addEventListener("message", ({ source, origin, data }) => {
      if (source !== parent || origin !== pageOrigin) return;
      if (data?.type === "changed" && data.age <= performance.now()) announceChange();
      else if (data?.type === "roll-call") parent.postMessage({ type: "present" }, pageOrigin);
      else if (data?.type === "refocus") lastFocused?.focus({ preventScroll: true });
    });
  } else if (window === top && !opener && location.origin !== pageOrigin) {
    const app = location.hostname.split(".")[0];
    location.replace(`${pageOrigin}/apps/${app}${location.pathname}${location.search}${location.hash}`);
  }

  /** The app's scripts may not be listening until the document has loaded. */
  function announceChange() {
    dispatchEvent(new Event("loggia:changed"));
    if (document.readyState !== "complete") addEventListener("load", announceChange);
  }

  /**
   * Each request has a channel of its own, so an answer never reaches a later document.
   * @param {object} request
   * @returns {Promise<any>}
   */
  function ask(request) {
    return new Promise((resolve) => {
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = ({ data }) => {
        port1.close();
        resolve(data);
      };
      parent.postMessage(request, pageOrigin, [port2]);
    });
  }

  /**
   * A frame's own history entries die when the page reloads, and Back then does nothing. So a plain
   * link replaces the frame's entry, and the page adds one of its own. An app that handles
   * `navigate` is left to do so: it would find the event already cancelled.
   * @param {Navigation} navigation
   */
  function delegateHistoryToPage(navigation) {
    let appRoutes = false;
    navigation.addEventListener("navigate", (event) => appRoutes || navigation.onnavigate || replaceEntry(event));
    Object.defineProperty(navigation, "addEventListener", {
      configurable: true,
      writable: true,
      value: (/** @type {Parameters<EventTarget["addEventListener"]>} */ ...listening) => {
        appRoutes ||= listening[0] === "navigate";
        EventTarget.prototype.addEventListener.apply(navigation, listening);
      },
    });
  }

  /** @param {NavigateEvent} event */
  function replaceEntry(event) {
    const { navigationType, destination, formData, downloadRequest } = event;
    const plain = navigationType === "push" && !formData && downloadRequest === null;
    const withinApp = destination.url.startsWith(`${location.origin}/`);
    if (!plain || !withinApp || destination.sameDocument || !event.cancelable) return;
    event.preventDefault();
    parent.postMessage({ type: "leaving", href: destination.url }, pageOrigin);
    location.replace(destination.url);
  }

  /** Keeps the page's address and title in step with this document's. */
  function reportLocation() {
    let reported = "";
    const report = () => {
      const now = `${location.href} ${document.title}`;
      if (now === reported) return;
      reported = now;
      parent.postMessage({ type: "location", href: location.href, title: document.title }, pageOrigin);
    };
    report();
    addEventListener("popstate", report);
    addEventListener("hashchange", report);
    window.navigation?.addEventListener("currententrychange", report);
    new MutationObserver(report).observe(document.head ?? document.documentElement, {
      childList: true,
      subtree: true,
      characterData: true,
    });
  }
})();
