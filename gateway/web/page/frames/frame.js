// One app's frame: where it is, and whether the app is really in it.

/** @import { App } from "../types.js" */
/** @import { Entry } from "./app-history.js" */
import { confinePath, frameAddress, frameHandoffAddress, rootOf } from "../addresses.js";
import { h } from "../dom.js";
import { refresh } from "../surface.js";
import { AppHistory } from "./app-history.js";
import { FrameTools } from "./frame-tools.js";
import { entryAddress, handoffsFor, needsHandoff } from "./handoff.js";

/**
 * The frame keeps its origin, and cannot navigate the page. Its pop-ups are not sandboxed: a site
 * that isolates its windows, as sign-in providers do, would refuse to load in one.
 */
const SANDBOX =
  "allow-scripts allow-same-origin allow-forms allow-downloads allow-modals allow-popups " +
  "allow-popups-to-escape-sandbox";
/** An app has these when it stands alone, and they reveal nothing. */
const DEFAULT_FEATURES = ["clipboard-write", "fullscreen"];
/** A frame may send this many messages at once, and this many a second after that. */
const MESSAGE_BURST = 1_000;
const MESSAGES_PER_SECOND = 200;
const HELLO_TIMEOUT_MS = 1_500;
/** How long a report of another site may precede word of the load that it is about. */
const REPORT_LIFETIME_MS = 10_000;

/**
 * A load that has begun in the frame.
 * @typedef {object} Destination
 * @property {string} path
 * @property {boolean} [byApp] the app's own document began it, and is where the frame can return to
 * @property {boolean} [byPerson]
 * @property {boolean} [isPost]
 * @property {boolean} [wasRefused] the page is asking again for where it led
 * @property {unknown} [left] what the entry that it leaves has saved, if it makes a new one
 */

/**
 * Where the app wanted to go, and the frame could not.
 * @typedef {object} Offer
 * @property {string} site
 * @property {string} href
 * @property {"link" | "detour" | "replay"} kind a `detour` comes back, and a `replay` starts in the app again
 */

export class Frame {
  title = "";
  /**
   * `failed`: what loaded is not the app, so probably an error. `away`: the app sent the frame elsewhere,
   * and has no document to return to. `stopped`: it flooded the page.
   * @type {"loading" | "ready" | "failed" | "away" | "stopped"}
   */
  state = "loading";
  /** @type {Offer | undefined} */
  offer;
  /** Whether the app, and the gateway before it, are believed to answer. */
  #available = true;
  /** Whether any document has had the bridge. */
  #hadBridge = false;
  /**
   * Open while the present document has the bridge.
   * @type {MessagePort | undefined}
   */
  #lifeline;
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
  #container;
  /** The last path that the page asked for, wherever the app went from there. */
  #requestedPath;
  /** @type {Destination | undefined} */
  #destination;
  /**
   * The same, from a document's hello until it says where it is.
   * @type {Destination | undefined}
   */
  #arrival;
  /** The origin of another site, to which the load may have been redirected. */
  #foreignSite = "";
  #foreignAt = 0;
  /** Whether that report is known to be about this frame. */
  #isForeignCertain = false;
  #reloadedOnDoubtAt = -Infinity;
  #foreignTimer = 0;
  /** @type {Entry | undefined} */
  #leftEntry;

  /**
   * @param {App} app
   * @param {string} path
   * @param {Element} container
   * @param {() => void} onChange
   */
  constructor(app, path, container, onChange) {
    this.app = app;
    this.origin = new URL(rootOf(app)).origin;
    this.history = new AppHistory(confinePath(app, path));
    this.#requestedPath = this.path;
    this.#container = container;
    this.#onChange = onChange;
    this.tools = app.tools === "page" ? new FrameTools((message) => this.#post(message)) : undefined;
    this.element = this.#createElement();
  }

  get path() {
    return this.history.current.path;
  }

  get isNavigating() {
    return Boolean(this.#destination);
  }

  get hasBridge() {
    return Boolean(this.#lifeline);
  }

  get #mayHoldAnotherSite() {
    return Boolean(this.#foreignSite) && !this.#lifeline;
  }

  /**
   * Shows a path, as a new entry unless it is the current one.
   * @param {string} path
   */
  navigate(path) {
    const confined = confinePath(this.app, path);
    if (confined !== this.path) this.history.push(confined);
    this.#request();
    this.#load(frameAddress(this.app, this.path));
  }

  /**
   * Shows the entry that its history has gone back or forward to.
   * @param {Entry | undefined} from
   * @param {number} [delta] if the step may be between entries of the frame's own
   */
  traverse(from, delta) {
    const { path, saved } = this.history.current;
    const href = frameAddress(this.app, path);
    this.#leftEntry = from;
    this.#request();
    if (this.#lifeline && "navigation" in window) this.#post({ type: "traverse", href, saved, delta });
    else this.#load(href);
  }

  /**
   * @param {string | undefined} path
   * @param {unknown} saved by the bridge, as it obeys `traverse`
   */
  onLeft(path, saved) {
    if (this.#leftEntry && this.#leftEntry.path === path) this.#leftEntry.saved = saved;
    this.#leftEntry = undefined;
  }

  /** @param {Destination} destination */
  onLeaving(destination) {
    const site = performance.now() - this.#foreignAt < REPORT_LIFETIME_MS ? this.#foreignSite : "";
    this.#expect(destination);
    this.#foreignSite = site;
    if (destination.byPerson) this.setOffer(undefined);
  }

  /**
   * Loads a new document, even if its address differs only after `#`.
   * @param {string} path by default, where the page last asked for one
   */
  retry(path = this.#requestedPath) {
    // A worker would answer the hand-off's address itself.
    if (needsHandoff(this.app) || this.#mayHoldAnotherSite) this.#removeElement();
    this.#requestedPath = path;
    this.#expect({ path });
    this.tools?.prompt();
    this.tools?.expectDocument();
    this.#load(frameHandoffAddress(this.app, path));
  }

  /** @param {Offer | undefined} offer */
  setOffer(offer) {
    if (offer === this.offer) return;
    this.offer = offer;
    this.#onChange();
  }

  /**
   * A new document's bridge has announced itself.
   * @param {MessagePort | undefined} lifeline carries one message, when the document goes
   */
  onHello(lifeline) {
    this.#setLifeline(lifeline);
    this.#hadBridge = true;
    this.#saidHello = true;
    this.#arrival = this.#destination;
    this.#expect(undefined);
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
    if (this.#mayHoldAnotherSite) return;
    clearTimeout(this.#foreignTimer);
    this.#setState("ready");
  }

  /**
   * @param {string} path
   * @param {string} title
   * @param {{how?: unknown, left?: unknown}} change `how` the frame's own history changed, and what the last
   *   entry has saved if the change stands in for a push
   */
  moved(path, title, { how, left = this.#arrival?.left }) {
    const { current } = this.history;
    this.#arrival = undefined;
    // Back also returns each frame to the document that it had when the tab left that entry. That is
    // the one after the entry's own, since a link replaces the document before the page hears of it.
    if (how === "traverse" && !this.history.moveToNearest(path)) return this.traverse(undefined);
    if (left) {
      current.saved = left;
      this.history.push(path, { isNew: true });
    } else if (how === "push") {
      this.history.push(path, { tabKey: current.tabKey });
    } else {
      this.history.current.path = path;
    }
    // A load that the page asked for needed no new document.
    if (path === this.#destination?.path && !this.#destination.byApp) this.#expect(undefined);
    this.title = title;
    this.#onChange();
  }

  /**
   * A frame was redirected to another site, and it may be this one. If that ends in a download, the app's
   * document stays. If not, what takes its place must not be shown under the page's address.
   * @param {string} site
   * @param {boolean} isOneNavigating
   */
  onForeignRequest(site, isOneNavigating) {
    if (!this.element.isConnected || (this.#isForeignCertain && !this.#lifeline)) return;
    this.#foreignSite = site;
    this.#foreignAt = performance.now();
    this.#isForeignCertain = this.isNavigating && (isOneNavigating || Boolean(this.#destination?.byApp));
    if (!this.#lifeline) this.#coverUntilHello();
  }

  /**
   * Another site has sent the frame back with no `Referer`, as a provider that knows the person does. The
   * gateway cannot tell that from another app's request, but the page can, and asks again itself.
   * @param {string} path
   * @param {boolean} isPost
   */
  onRefused(path, isPost) {
    const destination = this.#destination;
    if (!destination || !this.#foreignSite) return;
    if (isPost || destination.wasRefused) return this.#evictForeign();
    this.#expect({ ...destination, wasRefused: true });
    this.#load(frameAddress(this.app, path));
  }

  /**
   * A redirect has put another app's document in the frame, or the gateway's refusal of it.
   * @param {string} href
   */
  onMisplaced(href) {
    this.#evict({ site: new URL(href).origin, href, kind: "link" }, false);
  }

  /**
   * An app that comes back keeps its document, and what was typed there, unless that is broken.
   * @param {boolean} available
   */
  setAvailable(available) {
    if (!available && this.#isLoadUnconfirmed) this.#needsReload = true;
    const isBack = available && !this.#available;
    this.#available = available;
    if (isBack && (this.state === "failed" || this.#needsReload)) {
      this.state = "loading";
      this.#needsReload = false;
      this.retry(this.#destination?.path ?? this.path);
    }
  }

  /** The frame has the keyboard again, and the browser has forgotten which control had it. */
  refocus() {
    this.#post({ type: "refocus" });
  }

  notifyChanged() {
    this.#changedAt = performance.now();
    if (this.#hadBridge) this.#sendLastChange();
  }

  /** Counts one message. Ignoring a flood would still cost the page its time, so the frame is removed. */
  countMessage() {
    const now = performance.now();
    const earned = ((now - this.#lastMessageAt) / 1000) * MESSAGES_PER_SECOND;
    this.#messageTokens = Math.min(this.#messageTokens + earned, MESSAGE_BURST) - 1;
    this.#lastMessageAt = now;
    if (this.#messageTokens >= 0) return true;
    this.close();
    this.tools?.clear();
    this.#onChange();
    return false;
  }

  close() {
    this.#removeElement();
    this.state = "stopped";
  }

  #createElement() {
    const features = [...DEFAULT_FEATURES, ...(this.app.allow ?? [])].filter((it) => it !== "service-workers");
    const element = h("iframe", {
      title: this.app.title,
      sandbox: SANDBOX,
      allow: features.join("; "),
      // The gateway lets only the page and the app itself navigate this frame.
      referrerpolicy: "strict-origin",
      inert: true,
      src: entryAddress(this.app, this.#requestedPath),
      onload: () => this.#onLoad(),
    });
    this.#expect({ path: this.#requestedPath });
    const append = () => void (this.element === element && this.state === "loading" && this.#container.append(element));
    const handoffs = handoffsFor(this.app);
    if (handoffs) void handoffs.then(append);
    else this.#container.append(element);
    return element;
  }

  #removeElement() {
    this.element.remove();
    this.#setLifeline(undefined);
    this.#expect(undefined);
    this.#saidHello = false;
  }

  #request() {
    if (this.#mayHoldAnotherSite) this.#removeElement();
    this.#requestedPath = this.path;
    this.#expect({ path: this.path });
    this.offer = undefined;
    this.tools?.prompt();
  }

  /** @param {string} address */
  #load(address) {
    if (this.element.isConnected) return this.element.contentWindow?.location.replace(address);
    if (this.state === "stopped") return;
    this.state = "loading";
    this.tools?.expectDocument();
    this.element = this.#createElement();
    this.#onChange();
  }

  /** @param {Destination | undefined} destination */
  #expect(destination) {
    this.#destination = destination;
    this.#foreignSite = "";
    this.#isForeignCertain = false;
    clearTimeout(this.#foreignTimer);
    if (destination) this.#needsReload ||= !this.#available;
  }

  /** @param {MessagePort | undefined} lifeline */
  #setLifeline(lifeline) {
    this.#lifeline?.close();
    this.#lifeline = lifeline;
    if (!lifeline) return;
    lifeline.onmessage = () => {
      this.#setLifeline(undefined);
      if (this.#foreignSite) this.#coverUntilHello();
    };
  }

  /** A document that never finishes fires no `load`, so time decides. The other site may also redirect back. */
  #coverUntilHello() {
    this.#setState("loading");
    clearTimeout(this.#foreignTimer);
    this.#foreignTimer = setTimeout(() => {
      const isStillBlank = this.element.contentDocument?.URL === "about:blank" || !this.element.isConnected;
      const wasJustReloaded = performance.now() - this.#reloadedOnDoubtAt < REPORT_LIFETIME_MS;
      if (isStillBlank) return this.#coverUntilHello();
      if (this.#isForeignCertain || wasJustReloaded) return this.#evictForeign();
      // It may be an image of the app's own. If not, loading it again brings another report.
      this.#reloadedOnDoubtAt = performance.now();
      this.retry(this.#destination?.path ?? this.path);
    }, HELLO_TIMEOUT_MS);
  }

  #evictForeign() {
    const { path = this.path, isPost } = this.#destination ?? {};
    // A post is not repeated. The gateway has kept the address that it led to.
    const href = frameHandoffAddress(this.app, isPost ? this.path : path, isPost);
    this.#evict({ site: this.#foreignSite, href, kind: "replay" }, true);
  }

  /**
   * Removes a document that is not the app's, and returns to the one before it if that would stay.
   * @param {Offer} offer
   * @param {boolean} mayBeLogin
   */
  #evict(offer, mayBeLogin) {
    const { byApp, byPerson } = this.#destination ?? {};
    const canReturn = byApp && (byPerson || !this.offer);
    this.#removeElement();
    this.offer = offer;
    this.tools?.clear(mayBeLogin && !canReturn && Boolean(byApp || !this.#hadBridge));
    if (canReturn) this.retry(this.path);
    else this.state = "away";
    this.#onChange();
  }

  /** The page cannot see into the frame. Without a bridge, the app's health is the only sign of an error page. */
  async #onLoad() {
    const { element } = this;
    if (this.#mayHoldAnotherSite) return this.#coverUntilHello();
    this.#saidHello &&= !this.#foreignSite;
    const destination = this.#destination;
    if (!this.#hadBridge && !this.tools) this.#setState("ready");
    let answered = false;
    if (!this.#saidHello) {
      // `load` can fire before the hello arrives, or an earlier `load` can have consumed it. So ask.
      this.#post({ type: "roll-call" });
      answered = await new Promise((resolve) => {
        this.#onBridgeMessage = () => resolve(true);
        setTimeout(() => resolve(false), HELLO_TIMEOUT_MS);
      });
    }
    const hasBridge = this.#saidHello || answered;
    if (element !== this.element || !element.isConnected) return;
    if (!hasBridge && this.#foreignSite) return this.#coverUntilHello();
    this.#saidHello = false;
    if (!hasBridge) this.tools?.clear();
    // An image or an error page cannot report its address, and a reload must try the same link again.
    if (!hasBridge && destination && destination === this.#destination) {
      this.#expect(undefined);
      this.moved(destination.path, "", { left: destination.left });
    }
    this.#setState(hasBridge || !this.#hadBridge ? "ready" : "failed");
    await refresh();
    this.#isLoadUnconfirmed = this.#saidHello;
    if (!this.#hadBridge && !this.#available && this.state === "ready") this.#setState("failed");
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
