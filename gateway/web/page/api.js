// Requests to the gateway's JSON endpoints. What these throw has a message for the person, and the code
// of any refusal as its `cause`.

import { messageFor } from "./messages.js";

export const REQUEST_TIMEOUT_MS = 15_000;

/**
 * Gets `path`, or posts `body` to it.
 * @param {string} path below /_loggia/
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export async function request(path, body, signal = AbortSignal.timeout(REQUEST_TIMEOUT_MS)) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return (await send(path, { ...post, signal })).json().catch(unreachable);
}

/**
 * For an answer that is read as a stream.
 * @param {string} path below /_loggia/
 * @param {RequestInit} options
 */
export async function send(path, options) {
  const response = await fetch(`/_loggia/${path}`, options).catch(unreachable);
  if (response.ok) return response;
  const refusal = (await response.json().catch(unreachable))?.result ?? unreachable();
  throw new Error(messageFor(refusal), { cause: refusal.code });
}

/** @returns {never} */
function unreachable() {
  throw new Error("Loggia cannot be reached. Try again.");
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
