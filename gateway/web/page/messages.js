// The gateway words its refusals for an agent. These are the same refusals for a person.

/** @import { Result } from "./types.js" */

const MAY_HAVE_RUN = "It was sent and no answer came, so it may have run. Check in the app.";

const MESSAGES = new Map([
  ["already_approved", "This is already approved."],
  ["already_sent", "You have already approved this, and it has been sent."],
  ["another_approval_open", "The same request is already open. Answer, run or revoke it first."],
  ["app_forbidden", "Your roles no longer allow you to use this app."],
  ["approval_abandoned", MAY_HAVE_RUN],
  ["approval_declined", "You declined, so nothing was done."],
  ["approval_expired", "The time ran out, so nothing was done."],
  ["approval_outdated", "Something changed after you were asked, so nothing was done."],
  ["approval_pending", "This is still waiting for your approval."],
  ["approval_revoked", "You revoked the approval, so nothing was done."],
  ["not_signed_in", "You are no longer signed in."],
  ["outcome_unknown", MAY_HAVE_RUN],
  ["too_many_approvals", "You have too many unfinished requests. Answer, run or revoke some first."],
  ["unknown_approval", "This request no longer exists."],
  ["unknown_tool", "The app does not offer this action now, so nothing was done."],
]);

/** @param {{code?: string, message?: string, data?: any}} refusal */
export function messageFor({ code = "", message = "", data }) {
  if (data?.declined_by) return `${data.declined_by} declined, so nothing was done.`;
  if (code === "approval_pending" && data?.waits_for_person === false) {
    return "This now waits for a second person. Once they approve, run it from your inbox.";
  }
  if (code === "paused") return `An operator has paused this for now.${data?.reason ? ` Reason: ${data.reason}` : ""}`;
  if (code === "no_change" && data?.approval_id) return "This has already run.";
  return MESSAGES.get(code) ?? (code === "denied_by_policy" ? message.replaceAll("`", "") : message);
}

/**
 * The person wants to know what happened, whichever tab's call was the one that ran.
 * @param {Result} result
 * @returns {Result}
 */
export function forPerson(result) {
  if (result.ok) return result;
  const recorded = result.code === "no_change" && result.data?.approval_id && result.data.result;
  return recorded || { ...result, message: messageFor(result) };
}
