// The tab's history entries. Each records whose it is, and the whole address if the bar shows less.

/** @import { HistoryEntry } from "./frames/types.js" */
import { isLoaded, surface } from "./surface.js";

export const fullAddress = () => new URL(history.state?.address ?? location.href);

/**
 * The history of the app that this entry shows, up to this entry.
 * @returns {HistoryEntry[] | undefined}
 */
export const appEntries = () => history.state?.entries;

/**
 * @param {"pushState" | "replaceState"} method
 * @param {string} address
 * @param {HistoryEntry[]} [entries]
 */
export function setAddress(method, address, entries) {
  history[method]({ person: surface.user?.sub, entries }, "", address);
}

/**
 * Shows less in the address bar. Reload and Back still lead to the whole address.
 * @param {string} path
 */
export function abbreviateAddress(path) {
  history.replaceState({ ...history.state, address: fullAddress().href }, "", location.origin + path);
}

/**
 * Marks the current entry as this person's. A page cannot delete entries, so one that Back or a
 * restored tab brings from an earlier person is replaced by Home.
 * @returns {boolean} whether the address changed
 */
export function claimEntry() {
  const [owner, person] = [history.state?.person, surface.user?.sub];
  if (!isLoaded() || owner === person) return false;
  if (owner) setAddress("replaceState", "/");
  else history.replaceState({ person, address: history.state?.address }, "");
  return Boolean(owner);
}
