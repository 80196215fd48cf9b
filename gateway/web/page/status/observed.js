// What each rule with `observe` would have stopped.

/** @import { ObservedRule } from "./types.js" */
import { AUDIT } from "../addresses.js";
import { h } from "../dom.js";
import { withCode } from "../views/parts.js";
import { counted, dayAndClock, grouped } from "../words.js";
import { header, table } from "./cards.js";

const WOULD = { deny: "Denied", confirm: "Held for approval", rate_limit: "Rate limited" };

/** @param {ObservedRule[] | null} rules */
export function observedCard(rules) {
  const none = rules
    ? "No rule is observed. Add `observe = true` to one to try it on real calls without stopping any."
    : "The counts are in the database, which is not answering.";
  return [header("Observed rules"), ...(rules?.length ? rules.flatMap(rule) : [h("p", { class: "muted" }, withCode(none))])];
}

/** @param {ObservedRule} observed */
function rule({ rule, effect, calls, first, tools }) {
  const total = first
    ? `Would have stopped ${counted(calls, "call")} since ${dayAndClock(new Date(first))}.`
    : "Would have stopped no call so far.";
  const entries = `${AUDIT}?${new URLSearchParams({ rule })}`;
  const heading = h(
    "div",
    { class: "row between" },
    h("div", {}, h("h3", { class: "row" }, rule, h("span", { class: "badge" }, effect)), h("p", { class: "muted" }, total)),
    calls > 0 && h("a", { href: entries, "aria-label": `See the calls that ${rule} would have stopped` }, "See the calls"),
  );
  const rows = tools.map(({ tool, would, calls, last }) => [
    h("code", {}, tool),
    WOULD[would],
    grouped(calls),
    dayAndClock(new Date(last)),
  ]);
  return calls > 0 ? [heading, table(["Tool", "Would have been", "Calls", "Latest"], rows, "")] : [heading];
}
