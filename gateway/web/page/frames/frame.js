// One app's frame: where it is, and whether the app is really in it.

/** @import { App } from "../types.js" */
import { confinePath, frameAddress, frameHandoffAddress, rootOf } from "../addresses.js";
import { h } from "../dom.js";
import { refresh } from "../surface.js";
import { FrameTools } from "./frame-tools.js";

/**
 * The frame keeps its origin, and cannot navigate the page. Its pop-ups are not sandboxed: a site
 * that isolates its windows, as sign-in providers do, would refuse to load in one.
 */
const SANDBOX =
  "allow-scripts allow-same-origin allow-forms allow-downloads allow-modals allow-popups " +
  "allow-popups-to-escape-sandbox";
/** A frame may send this many messages at once, and this many a second after that. */
const MESSAGE_BURST = 1_000;
const MESSAGES_PER_SECOND = 200;
const HELLO_TIMEOUT_MS = 1_500;

export class Frame {
  /** The next change of path comes from a link, so it gets a history entry. */
  followedLink = false;
  title = "";
  /**
   * `failed`: what loaded is not the app, so probably an error. `stopped`: it flooded the page.
   * @type {"loading" | "ready" | "failed" | "stopped"}
   */
  state = "loading";
  /** Whether the app, and the gateway before it, are believed to answer. */
  #available = true;
  #hasBridge = false;
  #saidHello = false;
  #onBridgeMessage = () => {};
  #changedAt = -Infinity;
  /** True from a document's hello until the app's health has been checked after its load. */
  #isLoadUnconfirmed = false;
  /** The app was down while this document loaded, so it may be an error page or lack its scripts. */
  #needsReload = false;
  #messageTokens = MESSAGE_BURST;
  #lastMessageAt = performance.now();
  #onChange;
  /** The last path that the page asked for, wherever the app went from there. */
  #requestedPath;
  /**
   * Where a link in the frame leads, until a document with the bridge has loaded there.
   * @type {string | undefined}
   */
  #destination;

  /**
   * @param {App} app
   * @param {string} path
   * @param {() => void} onChange
   */
  constructor(app, path, onChange) {
    this.app = app;
    this.origin = new URL(rootOf(app)).origin;
    this.path = confinePath(app, path);
    this.#requestedPath = this.path;
    this.#onChange = onChange;
    this.tools = app.tools === "page" ? new FrameTools((message) => this.#post(message)) : undefined;
    this.element = h("iframe", {
      title: app.title,
      sandbox: SANDBOX,
      // An app has these when it stands alone.
      allow: "clipboard-write; fullscreen",
      // The gateway lets only the page and the app itself navigate this frame.
      referrerpolicy: "strict-origin",
      src: frameHandoffAddress(app, path),
      onload: () => this.#onLoad(),
    });
  }

  /** @param {string} path */
  navigate(path) {
    this.path = confinePath(this.app, path);
    this.#requestedPath = this.path;
    this.tools?.prompt();
    this.followedLink = false;
    this.#destination = undefined;
    this.#needsReload ||= !this.#available;
    this.element.contentWindow?.location.replace(frameAddress(this.app, path));
  }

  /** @param {string | undefined} path */
  followLink(path) {
    this.followedLink = true;
    this.#destination = path;
    this.#needsReload ||= !this.#available;
  }

  /** Loads a new document where the page last asked for one, even if that differs only after `#`. */
  retry() {
    this.tools?.prompt();
    this.tools?.expectDocument();
    this.element.contentWindow?.location.replace(frameHandoffAddress(this.app, this.#requestedPath));
  }

  /** A new document's bridge has announced itself. */
  onHello() {
    this.#hasBridge = true;
    this.#saidHello = true;
    this.#destination = undefined;
    this.#onBridgeMessage();
    this.tools?.expectDocument();
    this.#isLoadUnconfirmed = true;
    this.#needsReload = !this.#available;
    this.#setState("ready");
    this.#sendLastChange();
  }

  /** The document that is in the frame now has the bridge, however late it says so. */
  onPresent() {
    this.#onBridgeMessage();
    this.#setState("ready");
  }

  /**
   * @param {string} path
   * @param {string} title
   */
  moved(path, title) {
    this.path = path;
    this.title = title;
    this.#onChange();
  }

  /**
   * An app that comes back keeps its document, and what was typed there, unless that is broken.
   * @param {boolean} available
   */
  setAvailable(available) {
    if (!available && this.#isLoadUnconfirmed) this.#needsReload = true;
    if (available && !this.#available && (this.state === "failed" || this.#needsReload)) {
      this.state = "loading";
      this.#needsReload = false;
      this.#requestedPath = this.#destination ?? this.path;
      this.retry();
    }
    this.#available = available;
  }

  /** The frame has the keyboard again, and the browser has forgotten which control had it. */
  refocus() {
    this.#post({ type: "refocus" });
  }

  notifyChanged() {
    this.#changedAt = performance.now();
    if (this.#hasBridge) this.#sendLastChange();
  }

  /** Counts one message. Ignoring a flood would still cost the page its time, so the frame is removed. */
  countMessage() {
    const now = performance.now();
    const earned = ((now - this.#lastMessageAt) / 1000) * MESSAGES_PER_SECOND;
    this.#messageTokens = Math.min(this.#messageTokens + earned, MESSAGE_BURST) - 1;
    this.#lastMessageAt = now;
    if (this.#messageTokens >= 0) return true;
    this.element.remove();
    this.tools?.clear();
    this.#setState("stopped");
    return false;
  }

  /** The page cannot see into the frame. Without a bridge, the app's health is the only sign of an error page. */
  async #onLoad() {
    let answered = false;
    if (!this.#saidHello && (this.#hasBridge || this.tools)) {
      // `load` can fire before the hello arrives, or an earlier `load` can have consumed it. So ask.
      this.#post({ type: "roll-call" });
      answered = await new Promise((resolve) => {
        this.#onBridgeMessage = () => resolve(true);
        setTimeout(() => resolve(false), HELLO_TIMEOUT_MS);
      });
    }
    const hasBridge = this.#saidHello || answered;
    this.#saidHello = false;
    if (!hasBridge) this.tools?.clear();
    // An error page has no bridge to report its address, and a reload must try the same link again.
    if (!hasBridge && this.#destination) this.moved(this.#destination, "");
    this.#setState(hasBridge || !this.#hasBridge ? "ready" : "failed");
    await refresh();
    this.#isLoadUnconfirmed = this.#saidHello;
    if (!this.#hasBridge && !this.#available) this.#setState("failed");
  }

  /** A document that was still loading missed the event. It compares `age` with its own to find out. */
  #sendLastChange() {
    this.#post({ type: "changed", age: performance.now() - this.#changedAt });
  }

  /** @param {object} message */
  #post(message) {
    this.element.contentWindow?.postMessage(message, this.origin);
  }

  /** @param {Frame["state"]} state */
  #setState(state) {
    if (state === this.state || this.state === "stopped") return;
    this.state = state;
    this.#onChange();
  }
}
