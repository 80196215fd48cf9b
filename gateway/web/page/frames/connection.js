// Whether the document in a frame has the bridge, the script that the gateway injects. The page cannot
// see into the frame, so it goes by what the bridge says. The other end is ../../frame/presence.js.

export const HELLO_TIMEOUT_MS = 1_500;

export class Connection {
  /** Whether any document in the frame has had the bridge. */
  wasEverOpen = false;
  /** A document has said hello, and its `load` event is yet to be handled. */
  hasNewHello = false;
  /** @type {MessagePort | undefined} */
  #port;
  #onPong = () => {};
  #changedAt = -Infinity;
  #post;
  #onUnload;

  /**
   * @param {(message: object) => void} post
   * @param {() => void} onUnload the document that had the bridge has gone
   */
  constructor(post, onUnload) {
    this.#post = post;
    this.#onUnload = onUnload;
  }

  get isOpen() {
    return Boolean(this.#port);
  }

  /** @param {MessagePort | undefined} port carries one message, as the document unloads */
  onHello(port) {
    this.#setPort(port);
    this.wasEverOpen = this.hasNewHello = true;
    this.#onPong();
    this.#sendLastChange();
  }

  onPong() {
    this.#onPong();
  }

  /**
   * Resolves to whether the bridge answers in time.
   * @returns {Promise<boolean>}
   */
  ping() {
    this.#post({ type: "ping" });
    return new Promise((resolve) => {
      this.#onPong = () => resolve(true);
      setTimeout(() => resolve(false), HELLO_TIMEOUT_MS);
    });
  }

  /** Tells the app that what it shows may be out of date. */
  notifyChanged() {
    this.#changedAt = performance.now();
    if (this.wasEverOpen) this.#sendLastChange();
  }

  close() {
    this.#setPort(undefined);
    this.hasNewHello = false;
  }

  /** @param {MessagePort | undefined} port */
  #setPort(port) {
    this.#port?.close();
    this.#port = port;
    if (!port) return;
    port.onmessage = () => {
      this.#setPort(undefined);
      this.#onUnload();
    };
  }

  /** A document that was still loading missed the event. It compares `age` with its own to find out. */
  #sendLastChange() {
    this.#post({ type: "changed", age: performance.now() - this.#changedAt });
  }
}
