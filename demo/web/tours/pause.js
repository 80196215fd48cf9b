/** @import { Tour } from "./run.js" */

const LIST = "expense_list_expense_reports";

/** @type {Tour} */
export const pause = {
  id: "pause",
  title: "Try a rule, and pause every agent",
  summary: "An observed rule counts calls and stops none. A pause stops them at once.",
  roles: ["auditor"],
  persona: "Elena Ruiz",

  async script(run) {
    run.showPage("/status");
    const first = await run.call("List the reports.", LIST, {}, ["paused"]);
    if (first.ok) {
      await run.call("List them again.", LIST);
      await run.call("And a third time within a minute.", LIST);
      run.say("It ran. Under Observed rules, Status counts it as a call that a limit would have stopped.");
      await run.waitForPerson("Press Pause, give a reason, and pause every agent.", areAgentsPaused);
      await run.call("List the reports.", LIST, {}, ["paused"]);
    }
    await run.waitForPerson("Press Resume.", async () => !(await areAgentsPaused()));
    await run.call("List the reports.", LIST);
    return "The pause stopped the agent and told it why. The audit log has the pause, the refusal and the resume.";
  },
};

async function areAgentsPaused() {
  const status = await fetch("/_loggia/status").then((response) => response.json());
  /** @type {{tools: string | null}[]} */
  const pauses = status.pauses ?? [];
  return pauses.some(({ tools }) => tools === null);
}
