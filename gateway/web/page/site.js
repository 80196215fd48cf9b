// What the gateway says of itself to anyone: how to sign in, and whether it is the demo.

/** @import { Site } from "./types.js" */
import { request } from "./api.js";
import { backoff, sleep } from "./wait.js";

/** @type {Site | undefined} */
export let site;

/**
 * Tries until the gateway answers.
 * @returns {Promise<Site>}
 */
export async function loadSite() {
  for (let failures = 0; !site; failures++) {
    site = await request("site").catch(() => undefined);
    if (!site) await sleep(backoff(failures));
  }
  return site;
}
