/**
 * An event with its listeners.
 * @template [T=void]
 */
export class Topic {
  /** @type {Set<(value: T) => void>} */
  #listeners = new Set();

  /**
   * @param {(value: T) => void} listener
   * @returns {() => void} stops listening
   */
  listen(listener) {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /**
   * A listener that throws is reported, and harms neither the others nor the call that announced.
   * @param {T} value
   */
  announce(value) {
    for (const listener of this.#listeners) {
      try {
        listener(value);
      } catch (error) {
        reportError(error);
      }
    }
  }
}

/**
 * How many milliseconds to wait before trying again. The jitter keeps every tab in the company
 * from returning at once to a gateway that has just restarted.
 * @param {number} failures in a row so far
 */
export function backoff(failures) {
  return Math.min(500 * 2 ** failures, 15_000) * (0.5 + Math.random() / 2);
}

/** @type {(() => void)[]} */
const waiting = [];
/** One for the page's life: making a channel costs more than a tool call's other work here. */
const channel = new MessageChannel();
channel.port1.onmessage = () => waiting.shift()?.();

/**
 * Runs `task` once the present task and its promises are done. A timer would do, but a background
 * tab delays those by a second or more.
 * @param {() => void} task
 */
export function afterThisTask(task) {
  waiting.push(task);
  channel.port2.postMessage(null);
}
