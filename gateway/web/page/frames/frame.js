// One app's frame: its navigations, and the state that the page shows for it.

/** @import { App } from "../types.js" */
/** @import { Destination, FrameState, HistoryEntry, Offer } from "./types.js" */
import { confinePath, frameAddress, frameHandoffAddress, originOf } from "../addresses.js";
import { byId } from "../dom.js";
import { refresh } from "../surface.js";
import { AppHistory } from "./app-history.js";
import { Connection } from "./connection.js";
import { ForeignSite } from "./foreign-site.js";
import { FrameTools } from "./frame-tools.js";
import { handoffsFor, needsHandoff } from "./handoff.js";
import { createIframe, isBlank } from "./iframe.js";
import { OutageTracker } from "./outage.js";
import { TokenBucket } from "./token-bucket.js";

const MESSAGE_LIMIT = { burst: 1_000, perSecond: 200 };
const FOCUS_LIMIT = { burst: 20, perSecond: 0.1 };

export class Frame {
  title = "";
  /** @type {FrameState} */
  state = "loading";
  /** @type {Offer | undefined} */
  offer;
  connection = new Connection(
    (message) => this.post(message),
    () => this.#foreign.origin && this.#foreign.waitForBridge(),
  );
  #foreign = new ForeignSite({
    isBlank: () => isBlank(this.element),
    cover: () => this.#setState("loading"),
    reload: () => this.#reload(),
    evict: () => this.#evictForeign(),
  });
  #outage = new OutageTracker();
  #messageLimit = new TokenBucket(MESSAGE_LIMIT);
  #focusLimit = new TokenBucket(FOCUS_LIMIT);
  #onChange;
  /** The last path that the page asked for, wherever the app went from there. */
  #requestedPath;
  /** @type {Destination | undefined} */
  #destination;
  /** `left` of the last destination, kept from the new document's hello until it reports its address. @type {unknown} */
  #left;

  /**
   * @param {App} app
   * @param {string} path
   * @param {() => void} onChange
   */
  constructor(app, path, onChange) {
    this.app = app;
    this.origin = originOf(app);
    this.history = new AppHistory(confinePath(app, path));
    this.#requestedPath = this.path;
    this.#onChange = onChange;
    this.tools = app.tools === "page" ? new FrameTools((message) => this.post(message)) : undefined;
    this.element = this.#createElement();
  }

  get path() {
    return this.history.current.path;
  }

  get isNavigating() {
    return Boolean(this.#destination);
  }

  get #mayHoldAnotherSite() {
    return Boolean(this.#foreign.origin) && !this.connection.isOpen;
  }

  // What the page asks of the frame

  /**
   * Shows a path, as a new history entry unless it is the current one.
   * @param {string} path
   */
  navigate(path) {
    const confined = confinePath(this.app, path);
    if (confined !== this.path) this.history.push(confined);
    this.#beginNavigation();
    this.#load(frameAddress(this.app, this.path));
  }

  /**
   * Shows the entry that its history has gone back or forward to.
   * @param {HistoryEntry | undefined} from
   * @param {number} [delta] lets the bridge use the frame's own history, if the entry is there
   */
  traverse(from, delta) {
    const href = frameAddress(this.app, this.path);
    const { saved } = this.history.current;
    this.history.leaving = from;
    this.#beginNavigation();
    if (this.connection.isOpen && "navigation" in window) this.post({ type: "traverse", href, saved, delta });
    else this.#load(href);
  }

  /**
   * Loads a new document, even if its address differs only after `#`.
   * @param {string} path by default, where the page last asked for one
   */
  retry(path = this.#requestedPath) {
    // A service worker would answer the hand-off's address itself.
    if (needsHandoff(this.app) || this.#mayHoldAnotherSite) this.#removeElement();
    this.#requestedPath = path;
    this.#expect({ path });
    this.tools?.expectChange();
    this.tools?.expectDocument();
    this.#load(frameHandoffAddress(this.app, path));
  }

  /** @param {Offer | undefined} offer */
  setOffer(offer) {
    if (offer === this.offer) return;
    this.offer = offer;
    this.#onChange();
  }

  /** @param {boolean} isAvailable */
  setAvailable(isAvailable) {
    if (!this.#outage.update(isAvailable, this.state === "failed")) return;
    this.state = "loading";
    this.#reload();
  }

  /** @param {object} message for the bridge */
  post(message) {
    this.element.contentWindow?.postMessage(message, this.origin);
  }

  close() {
    this.#removeElement();
    this.state = "stopped";
  }

  // What the bridge and the browser report

  /** Counts one message. Ignoring a flood would still cost the page its time, so the frame is removed. */
  admitMessage() {
    if (this.#messageLimit.take()) return true;
    this.#stop();
    return false;
  }

  /** It took the keyboard while hidden. Taking that back again and again would still let it read some keys. */
  countStolenFocus() {
    if (!this.tools?.wasJustCalledByAgent && !this.#focusLimit.take()) this.#stop();
  }

  #stop() {
    this.close();
    this.tools?.clear();
    this.#onChange();
  }

  /** @param {MessagePort | undefined} port */
  onHello(port) {
    this.connection.onHello(port);
    this.#left = this.#destination?.left;
    this.#expect(undefined);
    this.tools?.expectDocument();
    this.#outage.onDocument();
    this.#setState("ready");
  }

  /** The document that is in the frame now has the bridge, however late it says so. */
  onPong() {
    this.connection.onPong();
    if (this.#mayHoldAnotherSite) return;
    this.#foreign.stopWaiting();
    this.#setState("ready");
  }

  /** @param {Destination} destination */
  onLeaving(destination) {
    this.#expect(destination, { keepReport: true });
    if (destination.byPerson) this.setOffer(undefined);
  }

  /**
   * @param {string} path
   * @param {string} title
   * @param {{how?: unknown, left?: unknown}} change see `AppHistory.follow`
   */
  onLocation(path, title, { how, left = this.#left }) {
    this.#left = undefined;
    if (!this.history.follow(path, how, left)) return this.traverse(undefined);
    // The page's navigation needed no new document.
    if (path === this.#destination?.path && !this.#destination.byApp) this.#expect(undefined);
    this.title = title;
    this.#onChange();
  }

  /**
   * Some frame was redirected to another site. If that ends in a download, the app's document stays.
   * @param {string} origin
   * @param {boolean} isOneNavigating whether exactly one of the page's frames is navigating
   */
  onForeignRequest(origin, isOneNavigating) {
    const { isOpen } = this.connection;
    if (!this.element.isConnected || (this.#foreign.isCertain && !isOpen)) return;
    this.#foreign.report(origin, this.isNavigating && (isOneNavigating || Boolean(this.#destination?.byApp)));
    if (!isOpen) this.#foreign.waitForBridge();
  }

  /**
   * Another site sent the frame back with no `Referer`, as a provider that knows the person does. The
   * gateway cannot tell that from another app's request, and refused. The page can, and asks again itself.
   * @param {string} path
   * @param {boolean} isPost
   */
  onRefused(path, isPost) {
    const destination = this.#destination;
    if (!destination || !this.#foreign.origin) return;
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

  /** The page cannot see into the frame. Without a bridge, the app's health is the only sign of an error page. */
  async #onLoad() {
    const { element, connection } = this;
    if (this.#mayHoldAnotherSite) return this.#foreign.waitForBridge();
    connection.hasNewHello &&= !this.#foreign.origin;
    const destination = this.#destination;
    if (!connection.wasEverOpen && !this.tools) this.#setState("ready");
    // `load` can fire before the hello arrives, or an earlier `load` can have consumed it. So ask.
    const hasBridge = connection.hasNewHello || (await connection.ping()) || connection.hasNewHello;
    if (element !== this.element || !element.isConnected) return;
    if (!hasBridge && this.#foreign.origin) return this.#foreign.waitForBridge();
    connection.hasNewHello = false;
    if (!hasBridge) this.tools?.clear();
    // An image or an error page cannot report its address, and a reload must try the same link again.
    if (!hasBridge && destination && destination === this.#destination) {
      this.#expect(undefined);
      this.onLocation(destination.path, "", { left: destination.left });
    }
    this.#setState(hasBridge || !connection.wasEverOpen ? "ready" : "failed");
    await refresh();
    this.#outage.isLoadUnconfirmed = connection.hasNewHello;
    if (!connection.wasEverOpen && !this.#outage.isAvailable && this.state === "ready") this.#setState("failed");
  }

  // Loading and removing documents

  #createElement() {
    const element = createIframe(this.app, this.#requestedPath, () => this.#onLoad());
    this.#expect({ path: this.#requestedPath });
    const append = () => byId("frames").append(element);
    const handoffs = handoffsFor(this.app);
    if (handoffs) void handoffs.then(() => this.element === element && this.state === "loading" && append());
    else append();
    return element;
  }

  #removeElement() {
    this.element.remove();
    this.connection.close();
    this.#expect(undefined);
  }

  #beginNavigation() {
    if (this.#mayHoldAnotherSite) this.#removeElement();
    this.#requestedPath = this.path;
    this.#expect({ path: this.path });
    this.offer = undefined;
    this.tools?.expectChange();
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

  #reload() {
    this.retry(this.#destination?.path ?? this.path);
  }

  /** @param {Destination | undefined} destination */
  #expect(destination, { keepReport = false } = {}) {
    this.#destination = destination;
    this.#foreign.reset(keepReport);
    if (destination) this.#outage.onNavigation();
  }

  #evictForeign() {
    const { path = this.path, isPost } = this.#destination ?? {};
    // A post is not repeated. The gateway has kept the address that it led to.
    const href = frameHandoffAddress(this.app, isPost ? this.path : path, isPost);
    this.#evict({ site: this.#foreign.origin, href, kind: "replay" }, true);
  }

  /**
   * Removes a document that is not the app's. The one before it returns, unless it would only leave again.
   * @param {Offer} offer
   * @param {boolean} mayBeLogin
   */
  #evict(offer, mayBeLogin) {
    const { byApp, byPerson } = this.#destination ?? {};
    const canReturn = byApp && (byPerson || !this.offer);
    this.#removeElement();
    this.offer = offer;
    this.tools?.clear(mayBeLogin && !canReturn && Boolean(byApp || !this.connection.wasEverOpen));
    if (canReturn) this.retry(this.path);
    else this.state = "away";
    this.#onChange();
  }

  /** @param {FrameState} state */
  #setState(state) {
    if (state === this.state || this.state === "stopped") return;
    this.state = state;
    this.#onChange();
  }
}
