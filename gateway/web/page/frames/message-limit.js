// A token bucket for the messages that one frame sends to the page.

const BURST = 1_000;
const PER_SECOND = 200;

export class MessageLimit {
  #tokens = BURST;
  #lastAt = performance.now();

  /** Counts one message, and says whether it is within the limit. */
  take() {
    const now = performance.now();
    const earned = ((now - this.#lastAt) / 1000) * PER_SECOND;
    this.#tokens = Math.min(this.#tokens + earned, BURST) - 1;
    this.#lastAt = now;
    return this.#tokens >= 0;
  }
}
