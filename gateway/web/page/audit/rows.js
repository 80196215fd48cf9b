// One entry of the log, as a row and in full.

/** @import { Entry, Line } from "./log.js" */
import { AUDIT } from "../addresses.js";
import { h, showDialog } from "../dom.js";
import { dayAndClock } from "../words.js";

/** @type {Record<string, string>} */
export const KINDS = {
  call: "Call",
  refusal: "Refused call",
  intent: "Change about to be sent",
  repeat: "Repeated call",
  approval: "Approval",
  passkey: "Passkey",
  signin: "Sign-in",
  signout: "Sign-out",
  config: "Config",
  tool: "Tool's definition",
  command: "Operator's command",
  tally: "Calls only counted",
};
const CALLS = ["call", "refusal", "repeat"];

/** @param {boolean} everyone */
export function headings(everyone) {
  const names = ["Entry", "Time", ...(everyone ? ["Person"] : []), "What", "Outcome"];
  return h("tr", {}, ...names.map((name) => h("th", { scope: "col" }, name)));
}

/**
 * @param {Line} line
 * @param {boolean} everyone
 */
export function row(line, everyone) {
  const { at, sub, outcome = "unreadable" } = line.entry;
  const open = { class: "quiet small mono", "aria-label": `Entry ${line.seq}`, onclick: () => showEntry(line) };
  const person = sub ? h("a", { href: `${AUDIT}?${new URLSearchParams({ person: sub })}` }, sub) : "—";
  return h(
    "tr",
    {},
    h("td", { "data-label": "Entry" }, h("button", open, `#${line.seq}`)),
    h("td", { "data-label": "Time", class: "nowrap" }, h("time", { datetime: at }, timeOf(at))),
    everyone && h("td", { "data-label": "Person" }, person),
    h("td", { "data-label": "What" }, what(line.entry)),
    h("td", { "data-label": "Outcome" }, h("span", { class: `badge ${toneOf(line.entry)}` }, String(outcome))),
  );
}

/** @param {Entry} entry */
function what(entry) {
  const { kind = "", tool, app, caller } = entry;
  const label = KINDS[kind] ?? String(kind);
  if (!tool && !caller) return h("div", {}, label);
  const name = tool ? h("code", {}, tool) : `An unlisted tool${app ? ` of ${app}` : ""}`;
  const step = kind === "approval" ? approvalStep(entry) : `${label}${by(caller)}`;
  return h("div", {}, name, h("small", { class: "muted" }, step));
}

/** @param {string | undefined} caller */
const by = (caller) => (caller ? ` by ${caller === "person" ? "the person, with a button" : "the agent"}` : "");

/** @param {Entry} entry */
function approvalStep({ outcome, caller, detail }) {
  // In an entry without `asked_by`, `caller` is who asked, and not who took this step.
  const actor = detail?.asked_by ? caller : undefined;
  switch (outcome) {
    case "pending":
      return `Approval asked for${by(caller)}`;
    case "approved":
      return `Approved by the person, with a ${detail?.method === "passkey" ? "passkey" : "click"}`;
    case "declined":
      return `Declined${by("person")}`;
    case "revoked":
      return `Revoked${by("person")}`;
    case "forwarded":
      return `Approved call sent${by(actor)}`;
    case "not_sent":
      return "Approved call did not reach its app";
    case "done":
      return `Approved call completed${by(actor)}`;
    case "abandoned":
      return `Unanswered call given up${by(actor)}`;
    case "expired":
      return "Approval lapsed";
    case "outdated":
      return "Approval withdrawn by the gateway";
    default:
      return "Failed attempt to approve";
  }
}

/** @param {Entry} entry */
function toneOf({ kind = "", outcome }) {
  if (outcome === "ok" || outcome === "approved" || outcome === "permitted") return "ok";
  if (!CALLS.includes(kind) || outcome === "abandoned") return "";
  return kind === "refusal" && outcome !== "approval_required" ? "danger" : "warn";
}

/** @param {string | undefined} at */
function timeOf(at) {
  const time = Date.parse(at ?? "");
  return Number.isNaN(time) ? "" : dayAndClock(time);
}

/** @param {Line} line */
function showEntry({ seq, hash, entry }) {
  const fields = Object.entries({ ...(typeof entry === "object" ? entry : { text: entry }), hash });
  const facts = fields.flatMap(([name, value]) => [
    h("dt", {}, name),
    h("dd", {}, typeof value === "string" ? value : JSON.stringify(value, null, 2)),
  ]);
  showDialog(
    `Entry ${seq}`,
    h("dl", { class: "facts audit-facts" }, facts),
    h("div", { class: "actions" }, h("button", {}, "Close")),
  ).classList.add("wide");
}
