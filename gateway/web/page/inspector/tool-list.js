// The registered tools by app, and why the others are absent.

/** @import { Child } from "../dom.js" */
/** @import { Absence, App, Tool } from "../types.js" */
import { selection } from "../budget/state.js";
import { draw, h } from "../dom.js";
import { hasWebMcp, offeredTools } from "../registry.js";
import { surface } from "../surface.js";
import { GATEWAY } from "../tools.js";
import { badge, note } from "../views/layout.js";
import { withCode } from "../views/parts.js";
import { explainWebMcp } from "../views/webmcp.js";
import { counted, rolesNeeded } from "../words.js";
import { drawMeter, meter } from "./meter.js";

/** @type {Record<App["status"], string>} */
const WHY_NO_TOOLS = {
  up: "It offers you no tools now.",
  loading: "Its tools are on their way.",
  needs_signin: "Its tools appear once you sign in to it.",
  down: "It is unavailable. Its tools will return with it.",
};

const filter = h("input", { type: "search", "aria-label": "Filter tools", placeholder: "Filter tools" });
const groups = h("div", { class: "stack loose" });
export const toolList = h("div", { class: "stack" }, !hasWebMcp && withoutWebMcp(), meter, filter, groups);

/** @param {(tool: Tool) => void} choose */
export function drawToolList(choose) {
  filter.oninput = () => drawToolList(choose);
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  /** @param {{name: string, description?: string}} tool */
  const matches = ({ name, description = "" }) =>
    words.every((word) => `${name} ${description}`.toLowerCase().includes(word));
  const all = offeredTools();
  const leftOut = selection.appsLeftOut;
  drawMeter();

  draw(groups, [all, [...leftOut], surface.apps, surface.locked, words], () => {
    const byApp = Map.groupBy(all, ({ tool }) => tool.app);
    /** @type {Pick<App, "id" | "title" | "status" | "absent">[]} */
    const owners = [...surface.apps, { id: GATEWAY, title: "Loggia", status: "up" }];
    const sections = owners.flatMap(({ id, title, status, absent = [] }) => {
      const own = (byApp.get(id) ?? []).filter(({ tool }) => matches(tool));
      const tools = own.flatMap(({ tool, error }) => (error ? [] : tool));
      const refused = own.flatMap(({ tool, error }) =>
        error ? { name: tool.name, code: "refused_by_browser", message: error } : [],
      );
      const missing = [...refused, ...absent.filter(matches)];
      if (words.length > 0 && tools.length + missing.length === 0) return [];
      const listed =
        tools.length > 0
          ? h(
              "ul",
              { class: "tools" },
              tools.map((tool) => toolButton(tool, choose)),
            )
          : words.length === 0 && note(WHY_NO_TOOLS[status]);
      return section(
        title,
        counted(tools.length, "tool"),
        leftOut.has(id) && note("Not registered. An agent reaches these through call_tool."),
        listed,
        missing.length > 0 && absences(id, missing),
      );
    });
    if (words.length === 0)
      sections.push(...surface.locked.map((app) => section(app.title, "Locked", note(rolesNeeded(app)))));
    return sections.length > 0 ? sections : note("No tool matches.");
  });
}

/**
 * What a tool's annotations say, in words.
 * @param {Tool} tool
 */
export function annotationBadges({ annotations = {} }) {
  return [
    annotations.readOnlyHint
      ? badge("", "Reads")
      : badge("info", "Changes"),
    annotations.consequentialHint && badge("warn", "Needs approval"),
    annotations.untrustedContentHint && badge("", "Untrusted text"),
  ];
}

/**
 * @param {string} title
 * @param {string} summary
 * @param {Child[]} children
 */
function section(title, summary, ...children) {
  const heading = h(
    "div",
    { class: "row between" },
    h("h3", {}, title),
    h("span", { class: "muted small" }, summary),
  );
  return h("section", { class: "stack tight", "aria-label": `${title} tools` }, heading, ...children);
}

/**
 * @param {Tool} tool
 * @param {(tool: Tool) => void} choose
 */
function toolButton(tool, choose) {
  const { name, description, annotations = {} } = tool;
  const mark = annotations.consequentialHint
    ? badge("warn", "Approval")
    : !annotations.readOnlyHint && badge("info", "Changes");
  const attributes = {
    id: `tool-${name}`,
    class: "fills-row",
    title: description.replaceAll("`", ""),
    onclick: () => choose(tool),
  };
  return h("li", {}, h("button", attributes, h("code", {}, name)), mark);
}

/**
 * @param {string} app
 * @param {Absence[]} missing
 */
function absences(app, missing) {
  const byReason = Map.groupBy(missing, ({ code, message }) => `${code} ${message}`);
  return h(
    "details",
    { id: `absent-from-${app}`, class: "absent" },
    h("summary", { id: `absent-from-${app}-summary` }, `${missing.length} not offered`),
    h(
      "ul",
      { class: "list" },
      [...byReason.values()].map((tools) =>
        h(
          "li",
          {},
          h("p", {}, withCode(tools[0].message), " ", h("code", {}, `(${tools[0].code})`)),
          tools.map(({ name }) => h("div", {}, h("code", {}, name))),
        ),
      ),
    ),
  );
}

function withoutWebMcp() {
  return h(
    "div",
    { class: "notice warn small" },
    h("strong", {}, "WebMCP is off, so no agent in this browser sees these."),
    h("p", {}, "You can still run them from here."),
    h("p", {}, h("button", { class: "small", onclick: explainWebMcp }, "How to turn it on")),
  );
}
