// Decides whether a frame must load again after its app was down. Mostly it need not, and keeps what was
// typed there. But a document that loaded during the outage may be an error page, or lack its scripts.

export class OutageTracker {
  /** Whether the app, and the gateway in front of it, are believed to answer. */
  isAvailable = true;
  /** True from a document's hello until the app's health has been checked after its load. */
  isLoadUnconfirmed = false;
  #loadedDuringOutage = false;

  onNavigation() {
    this.#loadedDuringOutage ||= !this.isAvailable;
  }

  onDocument() {
    this.isLoadUnconfirmed = true;
    this.#loadedDuringOutage = !this.isAvailable;
  }

  /**
   * @param {boolean} isAvailable
   * @param {boolean} hasFailed whether the frame shows something other than the app
   * @returns {boolean} whether to load it again now
   */
  update(isAvailable, hasFailed) {
    if (!isAvailable && this.isLoadUnconfirmed) this.#loadedDuringOutage = true;
    const mustReload = isAvailable && !this.isAvailable && (hasFailed || this.#loadedDuringOutage);
    this.isAvailable = isAvailable;
    if (mustReload) this.#loadedDuringOutage = false;
    return mustReload;
  }
}
