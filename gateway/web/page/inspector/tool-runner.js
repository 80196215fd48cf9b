// Runs one tool from a form, and shows what an agent would get back.

/** @import { Input, Result, Tool } from "../types.js" */
import { draw, fill, h } from "../dom.js";
import { runAsAgent } from "../registry.js";
import { findTool } from "../surface.js";
import { icon, withCode } from "../views/parts.js";
import { json, resultBadge } from "./call-log.js";
import { schemaForm } from "./schema-form.js";
import { annotationBadges } from "./tool-list.js";

/**
 * @param {Tool} tool
 * @param {Input} initial values for the form
 * @param {(tool: Tool | undefined, input?: Input) => void} goTo another tool, or the list
 */
export function toolRunner(tool, initial, goTo) {
  const fields = schemaForm(tool.inputSchema ?? {}, initial);
  const heading = h("h3", { class: "tool-name", tabindex: "-1" }, tool.name);
  const run = h("button", { class: "primary" }, "Run");
  const withdrawn = h("p", { class: "notice small" });
  const output = h("div", { class: "stack tight", role: "status", "aria-label": "Result" });

  /** @param {SubmitEvent} event */
  async function submit(event) {
    event.preventDefault();
    const input = fields.read();
    if (!input || run.ariaBusy) return;
    run.ariaBusy = "true";
    fill(output);
    const result = await runAsAgent(tool.name, input, "inspector");
    run.ariaBusy = null;
    fill(output, outcome(result, goTo));
    output.scrollIntoView({ block: "nearest" });
    if (result.code === "invalid_arguments") fields.markInvalid(result.data?.field);
  }

  return {
    name: tool.name,
    element: h(
      "div",
      { class: "stack" },
      h("button", { class: "quiet small back", onclick: () => goTo(undefined) }, icon("back"), "All tools"),
      h(
        "div",
        { class: "stack tight" },
        heading,
        h("div", { class: "row" }, annotationBadges(tool)),
        h("p", { class: "muted small" }, withCode(tool.description)),
      ),
      h(
        "form",
        { class: "stack", "aria-label": `Run ${tool.name}`, onsubmit: submit },
        fields.elements,
        withdrawn,
        run,
      ),
      output,
      h("details", { class: "small" }, h("summary", {}, "Input schema"), json(tool.inputSchema ?? {})),
    ),
    focus: () => heading.focus(),
    draw() {
      const gone = !findTool(tool.name);
      draw(withdrawn, gone, () => gone && "This tool is no longer offered.");
    },
  };
}

/**
 * @param {Result} result
 * @param {(tool: Tool, input?: Input) => void} goTo
 */
function outcome(result, goTo) {
  const next = findTool(result.next?.tool);
  return [
    h("div", { class: "row between" }, h("h4", {}, "Result"), resultBadge(result)),
    !result.ok && h("p", { class: "small" }, withCode(result.message ?? "")),
    json(result),
    next &&
      h(
        "button",
        { class: "small next", onclick: () => goTo(next, result.next?.input) },
        "Next: ",
        h("code", {}, next.name),
      ),
  ];
}
