// One app's frame: where it is, and whether the app is really in it.

/** @import { App } from "./types.js" */
import { confine, frameAddress, frameEntrance, rootOf } from "./addresses.js";
import { h } from "./dom.js";
import { FrameTools } from "./frame-tools.js";
import { refresh } from "./surface.js";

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
const GREETING_PATIENCE_MS = 1_500;

export class Frame {
  /** The next move is to a new page, which deserves an entry in the history. */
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
  #greeted = false;
  #onGreeting = () => {};
  #changedAt = -Infinity;
  /** From a document's greeting until the app's health is known after its load. */
  #settling = false;
  /** The app went down while this document loaded, so its scripts and styles may be missing. */
  #incomplete = false;
  #allowance = MESSAGE_BURST;
  #lastMessageAt = performance.now();
  #onChange;
  /** The last path that the page asked for, wherever the app went from there. */
  #askedFor;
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
    this.path = confine(app, path);
    this.#askedFor = this.path;
    this.#onChange = onChange;
    this.tools = app.tools === "page" ? new FrameTools((message) => this.#post(message)) : undefined;
    this.element = h("iframe", {
      title: app.title,
      sandbox: SANDBOX,
      // An app has these when it stands alone.
      allow: "clipboard-write; fullscreen",
      // The gateway lets only the page and the app itself navigate this frame.
      referrerpolicy: "strict-origin",
      src: frameEntrance(app, path),
      onload: () => this.#loaded(),
    });
  }

  /** @param {string} path */
  navigate(path) {
    this.path = confine(this.app, path);
    this.#askedFor = this.path;
    this.tools?.prompt();
    this.followedLink = false;
    this.#destination = undefined;
    this.#incomplete ||= !this.#available;
    this.element.contentWindow?.location.replace(frameAddress(this.app, path));
  }

  /** @param {string | undefined} path */
  followLink(path) {
    this.followedLink = true;
    this.#destination = path;
    this.#incomplete ||= !this.#available;
  }

  /** Loads a new document where the page last asked for one, even if that differs only after `#`. */
  retry() {
    this.tools?.prompt();
    this.tools?.expectDocument();
    this.element.contentWindow?.location.replace(frameEntrance(this.app, this.#askedFor));
  }

  /** The bridge spoke from a new document. */
  greet() {
    this.#hasBridge = true;
    this.#greeted = true;
    this.#destination = undefined;
    this.#onGreeting();
    this.tools?.expectDocument();
    this.#settling = true;
    this.#incomplete = !this.#available;
    this.#become("ready");
    this.#tellLastChange();
  }

  /** The document that is in the frame now has the bridge, however late it says so. */
  notePresent() {
    this.#onGreeting();
    this.#become("ready");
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
    if (!available && this.#settling) this.#incomplete = true;
    if (available && !this.#available && (this.state === "failed" || this.#incomplete)) {
      this.state = "loading";
      this.#incomplete = false;
      this.#askedFor = this.#destination ?? this.path;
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
    if (this.#hasBridge) this.#tellLastChange();
  }

  /** Counts one message. Ignoring a flood would still cost the page its time, so the frame is removed. */
  admitMessage() {
    const now = performance.now();
    const earned = ((now - this.#lastMessageAt) / 1000) * MESSAGES_PER_SECOND;
    this.#allowance = Math.min(this.#allowance + earned, MESSAGE_BURST) - 1;
    this.#lastMessageAt = now;
    if (this.#allowance >= 0) return true;
    this.element.remove();
    this.tools?.clear();
    this.#become("stopped");
    return false;
  }

  /** The page cannot see into the frame. Where no bridge has spoken, the app's health is the only clue. */
  async #loaded() {
    let answered = false;
    if (!this.#greeted && (this.#hasBridge || this.tools)) {
      // A small document's load can overtake its greeting, or an earlier document's load can have
      // taken that greeting for its own. So the document is asked.
      this.#post({ type: "roll-call" });
      answered = await new Promise((resolve) => {
        this.#onGreeting = () => resolve(true);
        setTimeout(() => resolve(false), GREETING_PATIENCE_MS);
      });
    }
    const greeted = this.#greeted || answered;
    this.#greeted = false;
    if (!greeted) this.tools?.clear();
    // An error page has no bridge to report its address, and a reload must try the same link again.
    if (!greeted && this.#destination) this.moved(this.#destination, "");
    this.#become(greeted || !this.#hasBridge ? "ready" : "failed");
    await refresh();
    this.#settling = this.#greeted;
    if (!this.#hasBridge && !this.#available) this.#become("failed");
  }

  /** A document that was on its way missed the change, and can tell that from its own age. */
  #tellLastChange() {
    this.#post({ type: "changed", age: performance.now() - this.#changedAt });
  }

  /** @param {object} message */
  #post(message) {
    this.element.contentWindow?.postMessage(message, this.origin);
  }

  /** @param {Frame["state"]} state */
  #become(state) {
    if (state === this.state || this.state === "stopped") return;
    this.state = state;
    this.#onChange();
  }
}
