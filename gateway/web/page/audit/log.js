// Reading the audit log from the gateway.

/** @import { Activity, ChainStatus, Page, Report, Suggestions } from "./types.js" */
import { request, send } from "../api.js";
import { messageFor } from "../messages.js";

/**
 * The newest stories that match, or those before an earlier page's `next`.
 * @param {URLSearchParams} filter
 * @param {number | null} before
 * @param {AbortSignal} signal
 * @returns {Promise<Page>}
 */
export async function search(filter, before, signal) {
  const query = new URLSearchParams(filter);
  if (before) query.set("before", String(before));
  /** @type {Page} */
  const page = await read(`stories?${query}`, signal);
  // The gateway bounds each request, so a rare match may take several.
  return page.stories.length === 0 && page.next ? search(filter, page.next, signal) : page;
}

/**
 * @param {URLSearchParams} filter
 * @param {AbortSignal} signal
 * @returns {Promise<Activity>}
 */
export const countActivity = (filter, signal) => read(`activity?${filter}`, signal);

/**
 * @param {string} person what has been typed of a name
 * @param {AbortSignal} signal
 * @returns {Promise<Suggestions>}
 */
export const suggest = (person, signal) => read(`suggestions?${new URLSearchParams({ person })}`, signal);

/** @returns {Promise<ChainStatus>} */
export const chainStatus = () => read("status");

/**
 * Has every entry hashed again.
 * @param {(done: number) => void} onProgress
 * @returns {Promise<Report>}
 */
export async function verify(onProgress) {
  const { body } = await send("audit/verification", { method: "POST" });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  const nextText = async () => (await reader?.read().catch(() => undefined))?.value;
  let rest = "";
  for (let text = await nextText(); text !== undefined; text = await nextText()) {
    const lines = (rest + text).split("\n");
    rest = lines.pop() ?? "";
    for (const { done, report, error } of lines.map((line) => JSON.parse(line))) {
      if (report) return { ...report, at: new Date().toJSON() };
      if (error) throw new Error(messageFor(error));
      onProgress(done);
    }
  }
  throw new Error("The connection to Loggia was lost.");
}

/**
 * With no time limit, since a search of a large log can be slow. The view cancels what it no longer needs.
 * @param {string} path
 */
const read = (path, signal = new AbortController().signal) => request(`audit/${path}`, undefined, signal);
