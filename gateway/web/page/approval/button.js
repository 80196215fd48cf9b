// A call that the person began. If it needs approval, the page waits for them and then repeats it.
// It does not wait for an approver, who may take hours.

/** @import { Input, Result } from "../types.js" */
import { forPerson } from "../messages.js";
import { reopenRequest } from "./dialog.js";
import { answered, findApproval, refreshInbox } from "./inbox.js";

/** Approvals that a button in this tab is about to run, and so need no Run button of their own. */
export const awaited = new Set();

/**
 * @param {Input} input
 * @param {(input: Input) => Promise<Result>} run
 * @returns {Promise<Result>} the final result, or why the call did not run
 */
export async function runWithApproval(input, run) {
  const first = await run(input);
  const id = first.code === "approval_required" && first.data?.approval_id;
  if (!id) return forPerson(first);
  // The person may be taking up a request of their agent's that they had put aside.
  const known = findApproval(id);
  if (known?.caller === "agent" && !awaited.has(id)) reopenRequest(known);
  awaited.add(id);
  await answered(id);
  const result = await run({ ...input, approval_id: id });
  awaited.delete(id);
  // If the answer was lost, its card offers to send it again.
  void refreshInbox();
  return forPerson(result);
}
