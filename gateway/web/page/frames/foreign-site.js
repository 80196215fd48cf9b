// Decides whether a frame has been redirected to another site, whose document must not show under the
// page's address. The browser reports such a request, but not which frame made it.

import { HELLO_TIMEOUT_MS } from "./connection.js";

/** A report can arrive this long before the app's message about the same navigation. */
const REPORT_LIFETIME_MS = 10_000;

export class ForeignSite {
  /** The origin that was last reported, or "" if the frame is under no suspicion. */
  origin = "";
  /** Whether that report is known to be about this frame. */
  isCertain = false;
  #reportedAt = 0;
  #reloadedAt = -Infinity;
  #timer = 0;
  #frame;

  /** @param {{isBlank(): boolean, cover(): void, reload(): void, evict(): void}} frame */
  constructor(frame) {
    this.#frame = frame;
  }

  /**
   * @param {string} origin
   * @param {boolean} isCertain
   */
  report(origin, isCertain) {
    this.origin = origin;
    this.isCertain = isCertain;
    this.#reportedAt = performance.now();
  }

  /** @param {boolean} keepRecent whether a recent report may be about the navigation that now begins */
  reset(keepRecent) {
    if (!keepRecent || !isRecent(this.#reportedAt)) this.origin = "";
    this.isCertain = false;
    this.stopWaiting();
  }

  /**
   * Covers the frame, and waits for the app's bridge: the other site may redirect back. A timer ends
   * the wait, since a document that never finishes fires no `load`.
   */
  waitForBridge() {
    this.#frame.cover();
    this.stopWaiting();
    this.#timer = setTimeout(() => this.#onTimeout(), HELLO_TIMEOUT_MS);
  }

  stopWaiting() {
    clearTimeout(this.#timer);
  }

  #onTimeout() {
    if (this.#frame.isBlank()) return this.waitForBridge();
    if (this.isCertain || isRecent(this.#reloadedAt)) return this.#frame.evict();
    // The frame may show one of the app's own images, which has no bridge. If not, a reload is reported again.
    this.#reloadedAt = performance.now();
    this.#frame.reload();
  }
}

/** @param {number} time */
const isRecent = (time) => performance.now() - time < REPORT_LIFETIME_MS;
