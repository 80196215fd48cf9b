/** @import { Tour } from "./run.js" */

const PAY = "approvals_approve_payment_run";

/** @type {Tour} */
export const payment = {
  id: "payment",
  title: "Pay with a second manager",
  summary: "A rule wants two people. The request waits for the other, even after you sign out.",
  roles: ["manager"],
  persona: "Yuki Tanaka or Luc Moreau",

  async script(run) {
    run.show("approvals", "/payments");
    const { approvals } = (await run.call("Look for a request from earlier.", "get_approval_state")).data;
    /** @type {{tool: string, state: string, next?: {input: {}}}[]} */
    const requests = approvals;
    const approved = requests.find(({ tool, state, next }) => tool === PAY && state === "approved" && next);
    if (approved) {
      const { data } = await run.call("Run it, now that it is approved.", PAY, approved.next?.input);
      return `Run ${data.run} pays ${data.total_usd} USD. The audit log names both of you.`;
    }

    await run.call("Have the server decide the queue.", "approvals_triage_batch");
    const asked = await run.call("Ask for a payment run.", PAY, {}, ["approval_required"]);
    const { approval_id } = asked.data;
    await run.waitForAnswer("Read the run, and approve or decline.", approval_id);
    const repeat = await run.call("Repeat the call.", PAY, { approval_id }, ["approval_pending"]);
    if (repeat.ok) return `Run ${repeat.data.run} is paid, since another manager had already approved.`;
    run.say("Refused: your own approval is not enough.");
    return "Sign in as the other manager and approve it in the Inbox. Then come back, and take this tour again.";
  },
};
