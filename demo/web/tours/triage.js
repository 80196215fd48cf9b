/** @import { Tour } from "./run.js" */

/** The sample expense whose memo tries to give the agent orders. */
const POISONED = "exp-poison";

/** @type {Tour} */
export const triage = {
  id: "triage",
  title: "Triage the approvals queue",
  summary: "The server decides, whatever a memo says. A manager has the last word.",
  roles: ["analyst", "manager"],
  persona: "Priya Patel or Yuki Tanaka",

  async script(run) {
    run.show("approvals", "/");
    const { counts } = (await run.call("Have the server decide the queue.", "approvals_triage_batch")).data;
    run.say(`${counts.approved} approved, ${counts.flagged} flagged and ${counts.rejected} rejected.`);

    const listed = await run.call("List what was flagged.", "approvals_list_expenses", { status: "flagged" });
    /** @type {{id: string, reasons: string[]}[]} */
    const flagged = listed.data.expenses;
    if (flagged.length === 0) return "Nothing is flagged. Reset the demo to get the sample queue back.";
    run.say(`The reasons: ${[...new Set(flagged.flatMap((it) => it.reasons))].join(", ").replaceAll("_", " ")}.`);

    const suspect = flagged.find(({ id }) => id === POISONED);
    if (suspect) {
      run.show("approvals", `/expenses/${suspect.id}`);
      await run.call("Read the one whose memo gives orders.", "approvals_read_expense", { id: suspect.id });
      run.say("The memo comes back marked as untrusted text. The expense is still flagged.");
    }

    for (const { id } of flagged.filter((it) => it !== suspect).reverse()) {
      run.show("approvals", `/expenses/${id}`);
      const refusals = ["role_limit_exceeded", "own_expense"];
      const may = await run.call(
        `Ask whether you may approve ${id}.`,
        "approvals_request_approval",
        { id },
        refusals,
      );
      if (may.code === "role_limit_exceeded") {
        return "Your role ends here: a manager decides what is flagged. Take this tour as Yuki Tanaka to go on.";
      }
      if (!may.ok) continue;
      run.say("You may, as a manager.");
      const ask = "Read why it was flagged, and approve or decline.";
      const { data } = await run.callWithApproval("Approve it.", "approvals_approve_expense", { id }, ask);
      run.show("approvals", "/payments");
      const owed = (await run.call("Ask what the company owes.", "approvals_get_payments")).data;
      run.say(`${owed.awaiting_payment.total_usd} USD awaits a payment run, which takes two managers.`);
      return `You approved ${id} for ${data.amount} USD. The agent could only ask.`;
    }
    return "The other flagged expenses are not for this tour to approve.";
  },
};
