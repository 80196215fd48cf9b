// One app's history, as it would be in a tab of its own. The tab's history has other apps' entries in
// between, and none of those that the app made while it was not on screen.

/** @import { HistoryEntry } from "./types.js" */

const MAX_ENTRIES = 50;

export class AppHistory {
  /** @type {HistoryEntry[]} */
  #entries;
  #index = 0;
  /**
   * The entry that a traversal is leaving, until the bridge has sent its state.
   * @type {HistoryEntry | undefined}
   */
  leaving;

  /** @param {string} path */
  constructor(path) {
    this.#entries = [{ id: Math.random(), path }];
  }

  get current() {
    return this.#entries[this.#index];
  }

  /**
   * @param {number} delta
   * @returns {HistoryEntry | undefined}
   */
  at(delta) {
    return this.#entries[this.#index + delta];
  }

  /**
   * @param {string} path
   * @param {Pick<HistoryEntry, "isNew" | "tabKey">} [inTab]
   */
  push(path, inTab) {
    this.#entries = [...this.#entries.slice(0, this.#index + 1), { id: Math.random(), path, ...inTab }].slice(-MAX_ENTRIES);
    this.#index = this.#entries.length - 1;
  }

  /** @param {HistoryEntry} entry */
  moveTo(entry) {
    this.#index = this.#entries.indexOf(entry);
  }

  /**
   * Records that the frame has moved by itself.
   * @param {string} path
   * @param {unknown} how the Navigation API's `navigationType`
   * @param {unknown} left the saved state of the entry that it left, if it replaced that in place of a push
   * @returns {boolean} false if the browser took the frame to an entry that is not in this history
   */
  follow(path, how, left) {
    const from = this.current;
    // The tab's Back button also restores each frame's document, and restores the wrong one if a link had
    // replaced it before the page added its entry.
    if (how === "traverse" && !this.#moveToNearest(path)) return false;
    if (left) {
      from.saved = left;
      this.push(path, { isNew: true });
    } else if (how === "push") {
      this.push(path, { tabKey: from.tabKey });
    } else {
      this.current.path = path;
    }
    return true;
  }

  /**
   * Keeps the state that the bridge saved as it left an entry.
   * @param {string | undefined} path
   * @param {unknown} saved
   */
  onLeft(path, saved) {
    if (this.leaving && this.leaving.path === path) this.leaving.saved = saved;
    this.leaving = undefined;
  }

  /**
   * Moves among the entries that the frame made itself, which all share one entry of the tab's.
   * @param {string} path
   * @returns {boolean} whether there is such an entry
   */
  #moveToNearest(path) {
    const distance = (/** @type {HistoryEntry} */ entry) => Math.abs(this.#entries.indexOf(entry) - this.#index);
    const candidates = this.#entries.filter((entry) => entry.path === path && entry.tabKey === this.current.tabKey);
    const [nearest] = candidates.sort((a, b) => distance(a) - distance(b));
    if (nearest) this.moveTo(nearest);
    return Boolean(nearest);
  }

  /** The entries, up to the current one, that the tab's history lacks. Each is returned once. */
  takeNew() {
    const taken = this.#entries.slice(0, this.#index + 1).filter((entry) => entry.isNew);
    for (const entry of this.#entries) entry.isNew = false;
    return taken;
  }

  /**
   * What the tab keeps with its entry, so that it outlasts a reload.
   * @param {HistoryEntry} last
   * @returns {HistoryEntry[]}
   */
  upTo(last) {
    return this.#entries.slice(0, this.#entries.indexOf(last) + 1).map(({ id, path, tabKey }) => ({ id, path, tabKey }));
  }

  /** @param {HistoryEntry[]} kept from `upTo`, by the tab's current entry */
  restore(kept) {
    const known = this.#entries.find(({ id }) => id === kept.at(-1)?.id);
    if (!known) this.#entries = structuredClone(kept);
    this.moveTo(known ?? this.#entries[kept.length - 1]);
    this.current.tabKey = window.navigation?.currentEntry?.key;
  }
}
