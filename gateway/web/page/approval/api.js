// Requests to the approval and passkey endpoints, and to the person's authenticator.

import { messageFor } from "../messages.js";
import { site } from "../site.js";

const DEADLINE_MS = 15_000;

/**
 * Gets `path`, or posts `body` to it. What it throws has a message for the person, and the
 * code of any refusal as its `cause`.
 * @param {string} path below /_loggia/
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export async function request(path, body) {
  const post = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const signal = AbortSignal.timeout(DEADLINE_MS);
  const response = await fetch(`/_loggia/${path}`, { ...post, signal }).catch(() => undefined);
  const answer = await response?.json().catch(() => undefined);
  if (response?.ok && answer) return answer;
  if (!answer?.result) throw new Error("Loggia did not answer. Try again.");
  throw new Error(messageFor(answer.result), { cause: answer.result.code });
}

/**
 * Has one of the person's passkeys answer the challenge that `path` issues.
 * @param {string} path
 * @param {AbortSignal} [signal]
 */
export async function assertion(path, signal) {
  const publicKey = PublicKeyCredential.parseRequestOptionsFromJSON(await request(path, {}));
  return navigator.credentials.get({ publicKey, signal }).catch((error) => explain(error, lostPasskeyAdvice()));
}

export const lostPasskeyAdvice = () =>
  site?.demo
    ? "If you have lost your passkeys, Reset demo in the sidebar removes them."
    : "If you have lost your passkeys, ask your administrator to reset them.";

/**
 * @param {string} name
 * @param {boolean} hasOne which must then vouch for the new one
 */
export async function addPasskey(name, hasOne) {
  const vouched = hasOne ? { assertion: await assertion("passkeys/challenge") } : {};
  const options = await request("passkeys/invitation", vouched);
  const publicKey = PublicKeyCredential.parseCreationOptionsFromJSON(options);
  const credential = await navigator.credentials.create({ publicKey }).catch(explain);
  await request("passkeys", { name, credential });
}

/** @param {string} id */
export async function removePasskey(id) {
  await request(`passkeys/${id}/remove`, { assertion: await assertion(`passkeys/${id}/challenge`) });
}

/**
 * @param {DOMException} error
 * @returns {never}
 */
function explain(error, advice = "") {
  if (error.name === "InvalidStateError") throw new Error("This device already has a passkey for you.");
  if (error.name === "NotAllowedError") throw new Error(`The passkey was not used. Try again. ${advice}`);
  throw error;
}
