// The log's codes in words.

/** @import { Line, Named, Story } from "./types.js" */

export const KINDS = new Map([
  ["intent", "Change"],
  ["call", "Call"],
  ["refusal", "Refused call"],
  ["repeat", "Repeated call"],
  ["approval", "Approval"],
  ["connection", "Agent's connection"],
  ["passkey", "Passkey"],
  ["signin", "Sign-in"],
  ["signout", "Sign-out"],
  ["config", "Config"],
  ["tool", "Tool's definition"],
  ["command", "Operator's command"],
  ["tally", "Calls only counted"],
]);

/** @type {Map<string, [label: string, tone: string]>} */
const OUTCOMES = new Map([
  ["call ok", ["Done", "ok"]],
  ["call permitted", ["Run in the page", "ok"]],
  ["call abandoned", ["Caller left", ""]],
  ["repeat ok", ["Already done", "ok"]],
  ["intent forwarding", ["Sent, no answer", "warn"]],
  ["refusal approval_required", ["Approval asked for", "info"]],
  ["refusal denied_by_policy", ["Denied by a rule", "danger"]],
  ["approval pending", ["Awaiting approval", "info"]],
  ["approval approved", ["Approved, not run", "info"]],
  ["approval forwarded", ["Sent, no answer", "warn"]],
  ["approval abandoned", ["Sent, no answer", "warn"]],
  ["approval done", ["Answered by the app", ""]],
  ["approval declined", ["Declined", "warn"]],
  ["approval approver_approved", ["Approved", "ok"]],
  ["approval approver_declined", ["Declined", "warn"]],
  ["command pause", ["Paused", "warn"]],
  ["command resume", ["Resumed", "ok"]],
  ["command audit_erased", ["Name and arguments erased", ""]],
  ["signin ok", ["Signed in", "ok"]],
  ["signout ok", ["Signed out", ""]],
]);

const WOULD = new Map([
  ["deny", "would deny it"],
  ["confirm", "would ask for approval"],
  ["rate_limit", "would limit it"],
]);

/** @param {Pick<Story, "kind" | "outcome">} story */
export function outcomeOf({ kind = "", outcome = "unreadable" }) {
  const tone = kind === "refusal" || !kind ? "danger" : kind === "call" || kind === "repeat" ? "warn" : "";
  return OUTCOMES.get(`${kind} ${outcome}`) ?? [capitalised(outcome.replaceAll("_", " ")), tone];
}

/** @param {Named} person */
export const nameOf = ({ sub, name, email }) => name || email || sub.replace(/^service:/, "Service ");

/**
 * Through what the person asked. A client's name can be its own claim, so it is quoted.
 * @param {Story} story
 */
export function meansOf({ caller, front_end, client, client_name }) {
  if (front_end === "mcp") return `${caller ? "Agent " : ""}“${client_name || client}”, over MCP`;
  return caller && (caller === "person" ? "With a button" : "Agent on the page");
}

/** @param {NonNullable<Story["answers"]>[number]} answer */
export const answerOf = ({ by, answer, method }) => `${capitalised(answer)} by ${nameOf(by)}${withA(method)}`;

/** @param {Story} story */
export const rulesOf = ({ rules = [], observed = [] }) => [
  ...rules.map((rule) => ({ rule, effect: "" })),
  ...observed.map(({ rule, would }) => ({ rule, effect: ` ${WOULD.get(would) ?? would} (observed)` })),
];

/**
 * What a pause or a resumption was of, and why.
 * @param {Story} story
 */
export function pauseOf({ kind, entries }) {
  const { tools, reason, user } = entries[0]?.entry.detail ?? {};
  if (kind !== "command" || !Array.isArray(tools)) return undefined;
  return [tools.join(", ") || "Every agent", reason && `“${reason}”`, user && `by ${user}`].filter(Boolean).join(" · ");
}

/**
 * What one entry of a story adds to it.
 * @param {Line} line
 */
export function stepOf({ entry, person }) {
  const { kind = "", outcome = "", sub = "", caller, detail } = entry;
  if (kind === "intent") return `About to be sent${by(caller)}`;
  if (kind === "refusal" && outcome === "approval_required") return "Held until it is approved";
  if (kind !== "approval") return `${KINDS.get(kind) ?? "Damaged entry"}${by(caller)}: ${outcomeOf(entry)[0].toLowerCase()}`;
  const name = nameOf({ sub, ...person });
  // In an entry without `asked_by`, `caller` is who asked, and not who took this step.
  const actor = detail?.asked_by ? caller : undefined;
  switch (outcome) {
    case "pending":
      return `Approval asked for${by(caller)}`;
    case "approved":
      return detail?.answered_in ? `Approved by ${name}${withA(detail.method)}` : "Approved by everyone it needed";
    case "asker_approved":
    case "approver_approved":
      return `Approved by ${name}${withA(detail?.method)}`;
    case "approver_declined":
      return `Declined by ${name}`;
    case "declined":
    case "revoked":
      return detail?.declined_by ? "Ended by an approver's refusal" : `${capitalised(outcome)} by ${name}`;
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
      return `Failed attempt to approve: ${outcome}`;
  }
}

/** @param {string | undefined} caller */
const by = (caller) => (caller ? ` by ${caller === "person" ? "the person, with a button" : "the agent"}` : "");

/** @param {string | undefined} method */
const withA = (method) => (method ? `, with a ${method}` : "");

/** @param {string} text */
const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
