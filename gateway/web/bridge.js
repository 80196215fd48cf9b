// Lets an app's page call its own tools. The other end is page/frames/requests.js.
(() => {
  "use strict";

  // A page app gets this injected, and may load it again itself.
  if (typeof window.loggia?.call === "function") return;

  // An app's own `var parent` would replace it.
  const { parent } = window;
  /** The gateway fills this in. */
  const pageOrigin = "__PAGE_ORIGIN__";
  /** Only the page's own children may speak to it: not a pop-up, nor a frame inside an app. */
  const inPage = window !== top && parent === top && (location.ancestorOrigins?.[0] ?? pageOrigin) === pageOrigin;

  window.loggia = {
    async call(name, input = {}) {
      if (inPage) return ask({ type: "call", name, json: JSON.stringify(input) });
      return { ok: false, code: "no_page", message: `Open this app from ${pageOrigin} to do that.` };
    },
    async registeredTools() {
      return inPage ? ask({ type: "registered_tools" }) : { native: false, names: [] };
    },
  };
  // For frame/windows.js, which takes an app in a tab of its own to the page.
  dispatchEvent(new Event("loggia:bridge"));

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
})();
