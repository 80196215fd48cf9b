// One app's history, as it would be in a tab of its own. The tab's history has other apps' entries in
// between, and none of those that the app made while it was not on screen.

const MAX_ENTRIES = 50;

/**
 * @typedef {object} Entry
 * @property {number} id
 * @property {string} path
 * @property {string} [tabKey] the Navigation API's key for the tab's entry that last showed it
 * @property {unknown} [saved] the bridge's `SavedEntry`
 * @property {boolean} [isNew] it is yet to get an entry of the tab's
 */

export class AppHistory {
  /** @type {Entry[]} */
  #entries;
  #index = 0;

  /** @param {string} path */
  constructor(path) {
    this.#entries = [{ id: Math.random(), path }];
  }

  get current() {
    return this.#entries[this.#index];
  }

  /**
   * @param {number} delta
   * @returns {Entry | undefined}
   */
  at(delta) {
    return this.#entries[this.#index + delta];
  }

  /**
   * @param {string} path
   * @param {Pick<Entry, "isNew" | "tabKey">} [inTab]
   */
  push(path, inTab) {
    this.#entries = [...this.#entries.slice(0, this.#index + 1), { id: Math.random(), path, ...inTab }].slice(-MAX_ENTRIES);
    this.#index = this.#entries.length - 1;
  }

  /** @param {Entry} entry */
  moveTo(entry) {
    this.#index = this.#entries.indexOf(entry);
  }

  /**
   * Follows the browser between entries of the frame's own, which share one of the tab's.
   * @param {string} path
   * @returns {boolean} whether there is such an entry
   */
  moveToNearest(path) {
    const distance = (/** @type {Entry} */ entry) => Math.abs(this.#entries.indexOf(entry) - this.#index);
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
   * @param {Entry} last
   * @returns {Entry[]}
   */
  upTo(last) {
    return this.#entries.slice(0, this.#entries.indexOf(last) + 1).map(({ id, path, tabKey }) => ({ id, path, tabKey }));
  }

  /** @param {Entry[]} kept from `upTo`, by the tab's current entry */
  restore(kept) {
    const known = this.#entries.find(({ id }) => id === kept.at(-1)?.id);
    if (!known) this.#entries = structuredClone(kept);
    this.moveTo(known ?? this.#entries[kept.length - 1]);
    this.current.tabKey = window.navigation?.currentEntry?.key;
  }
}
