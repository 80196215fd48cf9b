// Results that the page makes itself.

/** @import { Result } from "./types.js" */

/** @type {WeakSet<Result>} */
const pageToolResults = new WeakSet();

/**
 * @param {string} code
 * @param {string} message
 * @returns {Result}
 */
export const refusal = (code, message) => ({ ok: false, code, message });

/** @type {WeakSet<Result>} */
const neverRun = new WeakSet();

/**
 * The refusal of a page tool's call that certainly did not run.
 * @param {string} code
 * @param {string} cause
 */
export function notRun(code, cause) {
  const result = refusal(code, `${cause}, so nothing ran.`);
  neverRun.add(result);
  return result;
}

/** @param {Result} result */
export const wasNotRun = (result) => neverRun.has(result);

/**
 * What a page tool returned, in the shape that the rest of the page knows.
 * @param {unknown} data
 * @returns {Result}
 */
export function passedThrough(data) {
  const result = { ok: true, data };
  pageToolResults.add(result);
  return result;
}

/** @param {Result} result */
export const isPassedThrough = (result) => pageToolResults.has(result);

/**
 * An agent gets a page tool's result as the tool gave it.
 * @param {Result} result
 */
export const forAgent = (result) => (isPassedThrough(result) ? result.data : result);

/**
 * A reviver for `JSON.parse`. A number that a double would round is written out again as it came.
 * @param {string} _key
 * @param {unknown} value
 * @param {{source?: string}} [parsed]
 */
export function keepDigits(_key, value, { source = "" } = {}) {
  const isRounded = typeof value === "number" && /[\d.]{17}|\d{16}|e/i.test(source) && String(value) !== source;
  return isRounded ? /** @type {any} */ (JSON).rawJSON(source) : value;
}
