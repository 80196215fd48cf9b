// What a person reads before approving. Everything here came from an app or an agent, and is text.

/** @import { Approval, Review } from "./types.js" */
import { h } from "../dom.js";
import { findApp, surface } from "../surface.js";
import { factList, notice } from "../views/layout.js";
import { withCode } from "../views/parts.js";
import { anyOf, visible } from "../words.js";
import { msLeft } from "./inbox.js";

/** @param {{review: {title: string} | null, tool: string}} approval */
export const titleOf = ({ review, tool }) => review?.title || `Run ${tool}`;

/** @param {{app: string}} approval */
export const appTitle = ({ app }) => (findApp(app) ?? surface.locked.find(({ id }) => id === app))?.title ?? app;

/** @param {Approval} approval */
export function askedBy(approval) {
  const { caller, from_this_session, asker, approvers, client_name } = approval;
  if (asker) return `${asker.name} asks`;
  if (client_name) return `Your agent asks: ${clientName(approval)}`;
  const who = caller === "agent" ? "Your agent asks" : "A button on its page asks";
  return from_this_session || approvers ? who : `${who}, in another browser`;
}

/** @param {Approval} approval */
const clientName = ({ client_name, is_verified }) => (is_verified ? `${client_name}` : `“${client_name}” (unverified name)`);

/**
 * Whose approval a request with approvers has, and whose it lacks.
 * @param {Approval} approval
 */
export function progress({ approvers, asker }) {
  if (!approvers) return undefined;
  const { asker_approved, rules } = approvers;
  const own = asker_approved ? `Approved by ${asker?.name ?? "you"}` : `Needs ${asker ? `${asker.name}’s own` : "your"} approval`;
  const others = rules.map(({ roles, approved_by }) =>
    approved_by ? `Approved by ${approved_by}` : `Needs a second person with the ${anyOf(roles)} role`,
  );
  const steps = new Set(asker_approved === null ? others : [own, ...others]);
  return h("ul", { class: "small", "aria-label": "Who approves" }, [...steps].map((step) => h("li", {}, step)));
}

/** @param {Approval} approval */
function whoAsks(approval) {
  const { asker, caller, client_name } = approval;
  if (!asker) return undefined;
  const inBrowser = `Their browser, which says that it was ${caller === "agent" ? "an agent" : "a button"}`;
  const how = client_name ? `An agent: ${clientName(approval)}` : inBrowser;
  return factList([
    ["Asked by", [h("bdi", {}, asker.name), !!asker.email && ` (${asker.email})`]],
    ["Through", how],
  ]);
}

/**
 * @param {Approval} approval
 * @param {Node} [steps] from `progress`
 */
export function details(approval, steps) {
  const { review, description, reasons, tool, arguments: input } = approval;
  const summary = review ? review.summary : withCode(description);
  return [
    whoAsks(approval),
    !!summary && h("p", {}, summary),
    reasons.length > 0 && notice("info", "Why you are asked", reasons.map((reason) => h("p", {}, reason)), steps),
    !!review?.facts.length && factList(review.facts.map(({ label, value }) => [label, value])),
    review?.table && table(review.table),
    h(
      "section",
      { class: "stack tight" },
      h("p", { class: "small muted" }, "The exact call: ", h("code", {}, tool)),
      h("pre", { class: "exact" }, visible(JSON.stringify(input, null, 2))),
    ),
  ];
}

/** @param {NonNullable<Review["table"]>} content */
function table({ columns, rows }) {
  /** @param {string[]} cells */
  const row = (cells) =>
    cells.map((cell, at) =>
      h("td", { class: cell.length <= 12 && "nowrap", "data-label": columns[at] }, cell),
    );
  const head = columns.map((column) => h("th", {}, column));
  const body = rows.map((cells) => h("tr", {}, row(cells)));
  return h(
    "div",
    { class: "table-wrap", tabindex: "0", role: "region", "aria-label": "Details" },
    h("table", { class: columns.length > 1 && "stacked" }, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)),
  );
}

/**
 * A countdown, which `updateCountdowns` keeps current.
 * @param {string} id
 */
export const timeLeft = (id) => h("span", { class: "time-left", role: "timer", "data-approval": id });

export function updateCountdowns() {
  for (const timer of document.querySelectorAll(".time-left")) {
    const seconds = Math.ceil(msLeft(timer.getAttribute("data-approval") ?? "") / 1000);
    const minutes = Math.floor(seconds / 60);
    timer.textContent =
      minutes < 60
        ? `${minutes}:${String(seconds % 60).padStart(2, "0")} left`
        : `${Math.floor(minutes / 60)} h ${minutes % 60} min left`;
  }
}
