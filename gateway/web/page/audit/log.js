// Reading the audit log from the gateway.

/** @import { Activity, Page, Report, Status, Suggestions } from "./types.js" */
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

/** @returns {Promise<Status>} */
export const chainStatus = () => read("status");

/**
 * Has every entry hashed again.
 * @param {(done: number) => void} onProgress
 * @returns {Promise<Report>}
 */
export async function verify(onProgress) {
  const { body } = await send("verification", { method: "POST" });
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
 * @param {string} path
 * @param {AbortSignal} [signal]
 */
const read = async (path, signal) => (await send(path, { signal })).json().catch(unreachable);

/**
 * @param {string} path
 * @param {RequestInit} options
 */
async function send(path, options) {
  const response = await fetch(`/_loggia/audit/${path}`, options).catch(unreachable);
  if (response.ok) return response;
  const { result } = await response.json().catch(unreachable);
  if (result) throw new Error(messageFor(result));
  return unreachable();
}

/** @returns {never} */
function unreachable() {
  throw new Error("Loggia cannot be reached.");
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
