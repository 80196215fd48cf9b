/** @import { Story } from "../../../gateway/web/page/audit/types.js" */
/** @import { Tour } from "./run.js" */

const SEARCH = "search_audit_log";

/** @type {Tour} */
export const audit = {
  id: "audit",
  title: "Find out who did what",
  summary: "The log has names, approvals and arguments, for an auditor and for their agent.",
  roles: ["auditor"],
  persona: "Elena Ruiz",

  async script(run) {
    const changes = { changes: true, caller: "agent" };
    const { data } = await run.call("Search for what agents have changed.", SEARCH, changes);
    /** @type {Story | undefined} */
    const latest = data.stories[0];
    if (!latest?.person) return "No agent has changed anything yet. Take another tour as Chen Xiao, then come back.";
    const person = latest.person.name ?? latest.person.sub;
    run.say(`The latest: ${latest.tool}, for ${person}.`);

    const theirs = await run.call(`Search by name, for ${person}.`, SEARCH, { ...changes, person });
    /** @type {Story[]} */
    const stories = theirs.data.stories;
    const approved = stories.filter(({ answers }) => answers?.some(({ answer }) => answer === "approved"));
    run.say(`Changes: ${stories.length}. With a person's approval: ${approved.length}.`);
    run.showPage(`/audit?${new URLSearchParams({ person, caller: "agent", kind: "intent" })}`);
    return "This is the same search on the page. Details has a call's arguments and each of its entries.";
  },
};
