// Apps with `open = "tab"`.

/** @import { App } from "../types.js" */
import { frameAddress, frameHandoffAddress } from "../addresses.js";
import { handoffsFor, needsHandoff } from "./handoff.js";

/** @type {(app: App, path: string) => string} */
export const tabAddress = (app, path) => (needsHandoff(app) ? frameAddress : frameHandoffAddress)(app, path);

/**
 * With no opener, which the app could use to replace the page.
 * @param {App} app
 * @param {string} path
 */
export async function openTab(app, path) {
  await handoffsFor(app);
  open(tabAddress(app, path), "_blank", "noopener");
}
