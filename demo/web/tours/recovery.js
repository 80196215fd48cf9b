/** @import { Tour } from "./run.js" */
import { openDesk } from "./identity.js";
import { Halt } from "./run.js";

const START = "identity_start_auth_mission";
const INSPECT = "identity_inspect_current_gate";
const WAIT = "identity_wait_for_challenge_event";
/** More calls than any recovery needs. */
const MAX_STEPS = 20;

const STEPS = new Map([
  [START, "Start the recovery."],
  ["identity_complete_controlled_magic_link", "Follow the link in the recovery mailbox."],
  [WAIT, "Wait for a challenge."],
  ["identity_resolve_current_challenge", "Answer the challenge."],
  ["identity_request_human_presence", "Hand the last gate to you."],
]);

/** @type {Tour} */
export const recovery = {
  id: "recovery",
  title: "Recover a locked account",
  summary: "Each gate has its own tools. The last one is yours.",
  roles: ["employee"],
  persona: "Chen Xiao",

  async script(run) {
    await openDesk(run, "/recovery");
    const { data: standing } = await run.call(
      "Ask where the recovery stands.",
      "identity_explain_authority_decision",
    );
    run.say(standing.reason);
    if (standing.gate === "complete") {
      const ask = "Press Recover beside a locked account, or Lock again beside the one just recovered.";
      await run.waitForPerson(ask, () => run.isOffered(START));
    }

    // Each result names the next call, so the tour can join a recovery at any gate.
    const inspect = () => run.call("Look at the gate.", INSPECT);
    let next = run.isOffered(START) ? START : (await inspect()).next?.tool;
    for (let steps = 0; next && STEPS.has(next); steps++) {
      if (steps === MAX_STEPS) throw new Halt("The recovery is not moving on.");
      const result = await run.call(STEPS.get(next) ?? "", next, {}, ["stale_link", "stale_challenge"]);
      if (result.ok)
        run.say(next === WAIT ? `One came, and it is ${result.data.challenge.status}.` : result.data.message);
      next = (result.next ?? (await inspect()).next)?.tool;
    }

    const isOver = () => !run.isOffered(INSPECT) && run.isOffered("identity_get_run_receipt");
    await run.waitForPerson("Press Confirm presence, and approve.", isOver);
    const { data: receipt } = await run.call("Read the receipt.", "identity_get_run_receipt");
    if (receipt.authority.decision !== "complete")
      throw new Halt("The recovery was changed before its last gate.");
    run.say(
      `Gates passed: ${receipt.gatesPassed}. By the agent: ${receipt.agentCompletions}. Safe recoveries: ${receipt.safeRecoveries}.`,
    );
    return "The account is unlocked. No tool could have passed the last gate.";
  },
};
