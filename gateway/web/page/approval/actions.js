// Where a live request stands, and the buttons that move it on. The tray and the inbox share these.

/** @import { Approval } from "./types.js" */
import { request } from "../api.js";
import { call } from "../calls.js";
import { h } from "../dom.js";
import { badge } from "../views/layout.js";
import { withCode } from "../views/parts.js";
import { reopenRequest } from "./dialog.js";
import { refreshInbox } from "./inbox.js";
import { outcomesChanged, problemWith, setProblem } from "./outcomes.js";

/** Requests that are being run or revoked. Their buttons may be redrawn meanwhile. */
const busy = new Set();

/**
 * Everything that `stateBadge` and `actions` read, for `draw`.
 * @param {Approval} approval
 */
export function stateOf({ id, state, can_approve, approvers }) {
  return [id, state, can_approve, approvers, busy.has(id), problemWith(id)];
}

/** @param {Approval} approval */
export function stateBadge({ state, can_approve }) {
  const [label, tone] = {
    pending: can_approve ? ["Waiting for you", "warn"] : ["Waiting for someone else", "info"],
    approved: ["Approved, not yet run", "ok"],
    forwarded: ["Sent, no answer yet", "info"],
  }[state];
  return badge(tone, label);
}

/** @param {Approval} approval */
export function problem({ id }) {
  const text = problemWith(id);
  return !!text && h("p", { class: "notice danger small" }, withCode(text));
}

/**
 * @param {Approval} approval
 * @param {string} place keeps the buttons' ids apart
 */
export function actions(approval, place) {
  const { id, state, asker, can_approve, can_run, tool, arguments: input } = approval;
  /**
   * @param {string} name
   * @param {() => unknown} onclick
   */
  const button = (name, onclick, kind = "primary") => {
    const attributes = { id: `${place}${name.replace(" ", "-")}-${id}`, "aria-busy": busy.has(id) && "true" };
    return h("button", { ...attributes, class: `small ${kind}`, onclick }, name);
  };
  const run = () => whileBusy(id, call({ name: tool, input: { ...input, approval_id: id }, by: "person" }));
  const revoke = () => reject(approval, "revoke");
  const sent = state === "forwarded";
  if (can_approve) return [button("Review", () => reopenRequest(approval))];
  if (asker) return [!sent && button("Decline", () => reject(approval, "decline"), "")];
  if (state === "pending") return [button("Withdraw", revoke, "")];
  return [can_run && button(sent ? "Send again" : "Run now", run), button(sent ? "Give up" : "Revoke", revoke, "")];
}

/**
 * @param {Approval} approval
 * @param {"decline" | "revoke"} answer
 */
export function reject({ id }, answer) {
  return whileBusy(id, request(`approvals/${id}/${answer}`, {}).catch((error) => setProblem(id, error.message)));
}

/**
 * @param {string} id
 * @param {Promise<unknown>} work
 */
async function whileBusy(id, work) {
  busy.add(id);
  outcomesChanged.announce();
  await work;
  await refreshInbox();
  busy.delete(id);
  outcomesChanged.announce();
}
