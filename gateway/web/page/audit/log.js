// Reading the audit log from the gateway.

import { messageFor } from "../messages.js";

/**
 * @typedef {object} Entry
 * @property {string} [at]
 * @property {string} [kind]
 * @property {string} [outcome]
 * @property {string} [sub]
 * @property {string} [app]
 * @property {string} [tool]
 * @property {string} [caller]
 * @property {number} [intent]
 * @property {{asked_by?: string, method?: string}} [detail]
 */
/** @typedef {{seq: number, hash: string, entry: Entry}} Line */
/** @typedef {{entries: Line[], next: number | null, everyone: boolean}} Page */
/** @typedef {{first: number, verified: number, head: {seq: number, hash: string}, fault: {message: string} | null}} Report */

/**
 * The newest entries that match, or those before an earlier page's `next`.
 * @param {URLSearchParams} filter
 * @param {number | null} before
 * @param {AbortSignal} signal
 * @returns {Promise<Page>}
 */
export async function search(filter, before, signal) {
  const query = new URLSearchParams(filter);
  if (before) query.set("before", String(before));
  /** @type {Page} */
  const page = await read(`entries?${query}`, signal);
  // The gateway bounds each request, so a rare match may take several.
  return page.entries.length === 0 && page.next ? search(filter, page.next, signal) : page;
}

/** @returns {Promise<Report>} */
export const verify = () => read("verification");

/**
 * @param {string} path
 * @param {AbortSignal} [signal]
 */
async function read(path, signal) {
  const response = await fetch(`/_loggia/audit/${path}`, { signal }).catch(() => undefined);
  const body = await response?.json().catch(() => undefined);
  if (response?.ok && body) return body;
  throw new Error(body?.result ? messageFor(body.result) : "Loggia cannot be reached.");
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
