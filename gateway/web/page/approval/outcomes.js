// How each request ended. The page shows that itself, whoever ran the request: the app's document
// that asked may be long gone, and an agent may not say.

/** @import { Result } from "../types.js" */
/** @import { Approval, Settled } from "./types.js" */
import { request } from "../api.js";
import { callFinished } from "../calls.js";
import { Topic } from "../events.js";
import { messageFor } from "../messages.js";
import { findApp } from "../surface.js";
import { backoff, sleep } from "../wait.js";
import { inbox, inboxChanged } from "./inbox.js";

/** Outcomes that need attention do not count, and stay until they are dismissed. */
const MAX_ROUTINE_OUTCOMES = 3;

/**
 * @typedef {object} Tracked
 * @property {Approval} approval
 * @property {string} [problem] why the person's last try to run or revoke it failed
 * @property {Result} [pageResult] of a page tool, which the gateway never sees
 * @property {Settled & {at: number}} [settled]
 */

/** @type {Map<string, Tracked>} */
const live = new Map();
/**
 * Requests that have left the inbox, oldest first, until their cards are dismissed.
 * @type {Map<string, Tracked>}
 */
const ended = new Map();
export const outcomesChanged = new Topic();

export function trackOutcomes() {
  inboxChanged.listen(compareWithInbox);
  callFinished.listen(({ name, input, by, result, ranInPage }) => {
    const id = String(input.approval_id);
    const tracked = live.get(id) ?? ended.get(id);
    if (tracked?.approval.tool !== name) return;
    if (ranInPage) tracked.pageResult = result;
    const isFine = result.ok || result.code === "approval_pending";
    if (by === "person") tracked.problem = isFine ? undefined : messageFor(result);
    outcomesChanged.announce();
  });
}

/** @param {string} id of a live request */
export const problemWith = (id) => live.get(id)?.problem;

/**
 * @param {string} id of a live request
 * @param {string} problem
 */
export function setProblem(id, problem) {
  const tracked = live.get(id);
  if (tracked) tracked.problem = problem;
}

export function outcomes() {
  return [...ended.values()].flatMap(({ approval, settled, pageResult }) =>
    settled ? { approval, at: settled.at, ...describe(approval, settled, pageResult) } : [],
  );
}

/** @param {string} id */
export function dismiss(id) {
  if (ended.delete(id)) outcomesChanged.announce();
}

function compareWithInbox() {
  for (const approval of inbox.approvals) {
    if (live.has(approval.id)) continue;
    live.set(approval.id, { approval });
    // An earlier success could be taken for this request's.
    for (const earlier of outcomes()) {
      if (earlier.approval.app === approval.app && !earlier.needsAttention) ended.delete(earlier.approval.id);
    }
  }
  const ids = new Set(inbox.approvals.map(({ id }) => id));
  for (const [id, tracked] of live) {
    if (ids.has(id)) continue;
    live.delete(id);
    if (tracked.approval.asker) continue;
    ended.set(id, tracked);
    void fetchOutcome(tracked);
  }
  const routine = outcomes().filter(({ needsAttention }) => !needsAttention);
  for (const { approval } of routine.slice(0, -MAX_ROUTINE_OUTCOMES)) ended.delete(approval.id);
}

/** @param {Tracked} tracked */
async function fetchOutcome(tracked) {
  const { id } = tracked.approval;
  for (let failures = 0; ended.has(id); failures++) {
    try {
      tracked.settled = { ...(await request(`approvals/${id}`)), at: Date.now() };
      return outcomesChanged.announce();
    } catch (error) {
      if (/** @type {Error} */ (error).cause === "unknown_approval") return dismiss(id);
      await sleep(backoff(failures));
    }
  }
}

/** By state. The person's own decisions need no attention. */
const NOT_RUN = {
  declined: { label: "Declined", tone: "", needsAttention: false },
  revoked: { label: "Revoked", tone: "", needsAttention: false },
  expired: { label: "Lapsed", tone: "warn", needsAttention: true },
  outdated: { label: "Lapsed", tone: "warn", needsAttention: true },
  abandoned: { label: "Check this", tone: "danger", needsAttention: true },
};

/**
 * @param {{app: string}} approval
 * @param {Settled} settled
 * @param {Result | undefined} pageResult
 */
export function describe({ app }, { state, refusal, declined_by }, pageResult) {
  if (declined_by) {
    return { label: "Declined", tone: "danger", needsAttention: true, message: messageFor({ data: { declined_by } }) };
  }
  if (state !== "done") return { ...NOT_RUN[state], message: messageFor({ code: `approval_${state}` }) };
  const failure = refusal ?? (pageResult?.ok === false ? pageResult : undefined);
  if (failure?.code === "awaiting_person") {
    return { label: "Your turn", tone: "info", needsAttention: false, message: "Check the form, and submit it." };
  }
  if (failure) {
    const label = failure.code === "outcome_unknown" ? "Check this" : "Refused";
    return { label, tone: "danger", needsAttention: true, message: messageFor(failure) };
  }
  return findApp(app)?.tools === "page" && !pageResult
    ? { label: "Sent", tone: "info", needsAttention: false, message: "The app's page is running it." }
    : { label: "Done", tone: "ok", needsAttention: false, message: "" };
}
