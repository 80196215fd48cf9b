// This tab's copy of the person's live approvals, from all of their sessions, and of other people's that
// they may approve.

/** @import { Inbox } from "./types.js" */
import { request } from "../api.js";
import { Topic } from "../events.js";
import { approvalsChanged } from "../live.js";
import { hasSessionEnded, surface } from "../surface.js";
import { backoff } from "../wait.js";

/** @type {Inbox} */
export let inbox = { approvals: [], more: 0, method: "passkey", has_passkey: false };
export const inboxChanged = new Topic();

let fetchedAt = 0;
let failures = 0;
let retry = 0;
/** Counts fetches, so that a slow answer cannot replace a later one. */
let lastStarted = 0;
let lastApplied = 0;

approvalsChanged.listen(refreshInbox);

export async function refreshInbox() {
  clearTimeout(retry);
  if (!surface.user) return;
  const sequence = ++lastStarted;
  const fetched = await request("approvals").catch(() => undefined);
  if (sequence < lastApplied || hasSessionEnded) return;
  if (!fetched) {
    retry = setTimeout(refreshInbox, backoff(failures++));
    return;
  }
  [inbox, lastApplied, fetchedAt, failures] = [fetched, sequence, Date.now(), 0];
  inboxChanged.announce();
}

/** @param {string | undefined} id */
export const findApproval = (id) => inbox.approvals.find((approval) => approval.id === id);

/**
 * Counted from the gateway's answer, so this machine's clock may be wrong.
 * @param {string | undefined} id
 */
export function msLeft(id) {
  return Math.max(0, (findApproval(id)?.expires_in_ms ?? 0) - (Date.now() - fetchedAt));
}

/**
 * Resolves once a request that has just been made no longer waits for this person.
 * @param {string} id
 * @returns {Promise<void>}
 */
export function answered(id) {
  const asked = lastStarted;
  return new Promise((resolve) => {
    const check = () => {
      if (lastApplied <= asked || findApproval(id)?.can_approve) return;
      stop();
      resolve();
    };
    const stop = inboxChanged.listen(check);
    void refreshInbox();
  });
}
