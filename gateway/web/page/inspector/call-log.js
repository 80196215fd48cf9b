// Each call as it happens, newest first, and who made it.

/** @import { LoggedCall } from "../activity.js" */
/** @import { Caller, Result } from "../types.js" */
import { activity } from "../activity.js";
import { draw, h } from "../dom.js";
import { badge } from "../views/layout.js";
import { clock } from "../words.js";

/** @type {Record<Caller, string>} */
const CALLERS = {
  agent: "Agent",
  person: "You, in the app",
  inspector: "You, in the inspector",
  script: "A script",
};

const list = h("ol", { class: "calls", "aria-label": "Calls" });
const empty = h(
  "div",
  { class: "empty" },
  h("h3", {}, "No calls yet"),
  h(
    "p",
    {},
    "Each call appears here, whether an agent of yours makes it or you press a button in an app.",
  ),
);
export const callLog = h("div", {}, empty, list);

/**
 * Rows are kept, so that one being read stays open while others arrive.
 * @type {Map<LoggedCall, ReturnType<typeof row>>}
 */
const rows = new Map();

export function drawCallLog() {
  empty.hidden = activity.length > 0;
  const kept = new Set(activity);
  for (const [entry, { element }] of rows) {
    if (kept.has(entry)) continue;
    element.remove();
    rows.delete(entry);
  }
  for (const entry of activity) {
    const shown = rows.get(entry) ?? row(entry);
    if (!rows.has(entry)) list.prepend(shown.element);
    rows.set(entry, shown);
    shown.update();
  }
}

/** @param {Result} result */
export function resultBadge({ ok, code = "" }) {
  return ok ? badge("ok", "ok") : badge("danger", code);
}

/** @param {unknown} value */
export const json = (value) => h("pre", {}, JSON.stringify(value, null, 2));

/** @param {LoggedCall} entry */
function row(entry) {
  const summary = h("summary");
  const body = h("div", { class: "stack tight" });
  const details = h("details", { ontoggle: update }, summary, body);

  function update() {
    const { name, input, by, client, startedAt, outcome } = entry;
    draw(summary, Boolean(outcome), () => [
      h(
        "code",
        {},
        name === "call_tool" && typeof input?.tool === "string" ? `call_tool → ${input.tool}` : name,
      ),
      h(
        "span",
        { class: "muted" },
        h("span", { class: `caller ${by}` }, client ? h("bdi", {}, `Agent: ${client}`) : CALLERS[by]),
        ` · ${clock(startedAt)}`,
        outcome && ` · ${Math.round(outcome.ms)} ms`,
      ),
      outcome ? resultBadge(outcome.result) : badge("info", "running"),
    ]);
    if (!details.open) return;
    draw(body, Boolean(outcome), () => [
      input && label("Input"),
      input && json(input),
      outcome && label("Result"),
      outcome && json(outcome.result),
    ]);
  }

  return { element: h("li", {}, details), update };
}

/** @param {string} text */
const label = (text) => h("p", { class: "eyebrow" }, text);
