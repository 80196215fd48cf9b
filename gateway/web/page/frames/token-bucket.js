// A limit on how often a frame may do something.

export class TokenBucket {
  #burst;
  #perSecond;
  #tokens;
  #lastAt = performance.now();

  /** @param {{burst: number, perSecond: number}} limit */
  constructor({ burst, perSecond }) {
    this.#burst = burst;
    this.#perSecond = perSecond;
    this.#tokens = burst;
  }

  /** Counts one more time, and says whether it is within the limit. */
  take() {
    const now = performance.now();
    const earned = ((now - this.#lastAt) / 1000) * this.#perSecond;
    this.#tokens = Math.min(this.#tokens + earned, this.#burst) - 1;
    this.#lastAt = now;
    return this.#tokens >= 0;
  }
}
