// Timers, and waiting for promises.

/** @param {number} ms */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * How many milliseconds to wait before trying again. The jitter keeps every tab in the company
 * from returning at once to a gateway that has just restarted.
 * @param {number} failures in a row so far
 */
export function backoff(failures) {
  return Math.min(500 * 2 ** failures, 15_000) * (0.5 + Math.random() / 2);
}

/**
 * What `promise` resolves to, or nothing once `signal` aborts.
 * @template T
 * @param {AbortSignal} signal
 * @param {Promise<T>} promise
 * @returns {Promise<T | undefined>}
 */
export function untilAborted(signal, promise) {
  return new Promise((resolve) => {
    const giveUp = () => resolve(undefined);
    if (signal.aborted) return giveUp();
    signal.addEventListener("abort", giveUp);
    void promise.then(resolve).finally(() => signal.removeEventListener("abort", giveUp));
  });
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
