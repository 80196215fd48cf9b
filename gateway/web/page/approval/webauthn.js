// WebAuthn: has the person's authenticator make a passkey, or sign with one.

import { request } from "../api.js";
import { site } from "../site.js";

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
 * @param {boolean} hasOne which must then sign for the new one
 */
export async function addPasskey(name, hasOne) {
  const proof = hasOne ? { assertion: await assertion("passkeys/challenge") } : {};
  const options = await request("passkeys/invitation", proof);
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
