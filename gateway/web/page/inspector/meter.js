// How much of the budget the registered tools use.

import { sizeOf } from "../budget/fit.js";
import { isLifted, selection, setLifted } from "../budget/state.js";
import { draw, h } from "../dom.js";
import { surface } from "../surface.js";
import { note } from "../views/layout.js";
import { counted } from "../words.js";

export const meter = h("section", { class: "budget stack tight", "aria-label": "Budget" });

export function drawMeter() {
  const { selected, changes, isCounting, isFinal } = selection;
  const [tools, bytes, lifted] = [selected.length, sizeOf(selected, location.href.length), isLifted()];
  const { max_tools, max_bytes, max_changes } = surface.budget;
  const leftOut = selection.appsLeftOut.size;
  draw(meter, [tools, bytes, changes, isCounting, isFinal, lifted, surface.budget, leftOut], () => [
    h(
      "dl",
      {},
      gauge("Tools", tools, max_tools, `${tools} of ${max_tools}`),
      gauge("Size", bytes, max_bytes, `${kibibytes(bytes)} of ${kibibytes(max_bytes)} KiB`),
      max_changes === 0 || lifted
        ? gauge("List changes", 0, 1, `${changes}, no limit`)
        : gauge("List changes", changes, max_changes, `${changes} of ${max_changes}`),
    ),
    isFinal && note("The changes are used up, so the list now also holds the tools that need another step first."),
    leftOut > 0 &&
      note(`There is no room for ${counted(leftOut, "app")}.${isFinal ? "" : " Opening one makes room for it."}`),
    max_changes > 0 && !lifted && !isCounting && note("Changes count from an agent's first call."),
    max_changes > 0 &&
      (isCounting || lifted) &&
      h(
        "button",
        { id: "change-limit", class: "small", onclick: () => setLifted(!lifted) },
        lifted ? "Restore the limit on changes" : "Lift the limit on changes",
      ),
  ]);
}

/**
 * @param {string} label
 * @param {number} used
 * @param {number} limit
 * @param {string} text
 */
function gauge(label, used, limit, text) {
  const bar = h("progress", { value: String(used), max: String(limit), "aria-hidden": "true" });
  return h(
    "div",
    { class: used >= 0.85 * limit ? "warn" : "accent" },
    h("dt", {}, label),
    h("dd", {}, text, bar),
  );
}

/** @param {number} bytes */
const kibibytes = (bytes) => Math.round(bytes / 102.4) / 10;
