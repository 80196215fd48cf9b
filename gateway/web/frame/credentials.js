// Adds `credentials: "include"` to this app's requests to other apps. The gateway needs its cookie on each,
// and an app that was written for a token, or for no login, would send none.

/* exported sendCookiesTo */

/** @param {string[]} origins of the apps whose `called_from` names this one */
function sendCookiesTo(origins) {
  /** @type {(address: string | URL) => boolean} */
  const isCalled = (address) => origins.includes(URL.parse(address, document.baseURI)?.origin ?? "");
  const { fetch, EventSource } = window;
  const { open, send } = XMLHttpRequest.prototype;
  const calling = new WeakSet();

  window.fetch = (input, options) => {
    const address = input instanceof Request ? input.url : input;
    return isCalled(address) ? fetch(new Request(input, options), { credentials: "include" }) : fetch(input, options);
  };
  XMLHttpRequest.prototype.open = function (/** @type {any[]} */ ...request) {
    Reflect.apply(open, this, request);
    if (isCalled(request[1])) calling.add(this);
    else calling.delete(this);
  };
  // Libraries set `withCredentials` themselves, after opening.
  XMLHttpRequest.prototype.send = function (body) {
    if (calling.has(this)) this.withCredentials = true;
    send.call(this, body);
  };
  window.EventSource = class extends EventSource {
    /** @param {ConstructorParameters<typeof EventSource>} source */
    constructor(...[url, options]) {
      super(url, isCalled(url) ? { withCredentials: true } : options);
    }
  };
}
