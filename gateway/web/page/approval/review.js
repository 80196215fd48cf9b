// What a person reads before approving. Everything here came from an app or an agent, and is text.

/** @import { Approval, Review } from "./types.js" */
import { h } from "../dom.js";
import { findApp } from "../surface.js";
import { withCode } from "../views/parts.js";
import { msLeft } from "./inbox.js";

/** Characters that draw nothing, or reorder their neighbours. */
const INVISIBLE_CHARACTERS = /[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Zl}\p{Zp}\u007f-\u009f]/gu;

/** @param {Approval} approval */
export const titleOf = ({ review, tool }) => review?.title || `Run ${tool}`;

/** @param {Approval} approval */
export const appTitle = ({ app }) => findApp(app)?.title ?? app;

/** @param {Approval} approval */
export function askedBy({ caller, from_this_session }) {
  const who = caller === "agent" ? "Your agent asks" : "A button on its page asks";
  return from_this_session ? who : `${who}, in another browser`;
}

/** @param {Approval} approval */
export function details({ review, description, reasons, tool, arguments: input }) {
  const summary = review ? review.summary : withCode(description);
  return [
    !!summary && h("p", {}, summary),
    reasons.length > 0 &&
      h(
        "div",
        { class: "notice info" },
        h("strong", {}, "Why you are asked"),
        reasons.map((reason) => h("p", {}, reason)),
      ),
    !!review?.facts.length &&
      h(
        "dl",
        { class: "facts" },
        review.facts.flatMap(({ label, value }) => [h("dt", {}, label), h("dd", {}, value)]),
      ),
    review?.table && table(review.table),
    h(
      "section",
      { class: "stack tight" },
      h("p", { class: "small muted" }, "The exact call: ", h("code", {}, tool)),
      h("pre", { class: "exact" }, visibleJson(input)),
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
 * JSON in which every character can be seen.
 * @param {unknown} value
 */
function visibleJson(value) {
  /** @param {string} unit */
  const escape = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value, null, 2).replace(INVISIBLE_CHARACTERS, (found) => found.split("").map(escape).join(""));
}

/**
 * A countdown, which `tick` keeps current.
 * @param {string} id
 */
export const timeLeft = (id) => h("span", { class: "time-left", role: "timer", "data-approval": id });

export function tick() {
  for (const timer of document.querySelectorAll(".time-left")) {
    const seconds = Math.ceil(msLeft(timer.getAttribute("data-approval") ?? "") / 1000);
    timer.textContent = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")} left`;
  }
}
