// Apps with `open = "tab"`.

/** @import { App } from "../types.js" */
import { entryAddress, handoffsFor } from "./handoff.js";

/**
 * With no opener, which the app could use to replace the page.
 * @param {App} app
 * @param {string} path
 */
export async function openTab(app, path) {
  await handoffsFor(app);
  open(entryAddress(app, path), "_blank", "noopener");
}
