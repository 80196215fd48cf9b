// Tells an agent, in its results, which tools it can use although they are not in its list. The
// gateway cannot: only the page knows what it has registered.

/** @import { Input, Result } from "../types.js" */
/** @import { Measured } from "./fit.js" */
/** @import { ToolSelection } from "./selection.js" */
import { isPassedThrough } from "../results.js";
import { unwrapCall } from "../tools.js";

const MESSAGE =
  "These tools are not in your list, because a client takes only so many tools and changes. " +
  "They still work: find_tools gives their input schemas, and call_tool runs them.";

/**
 * @param {{name: string, input: Input}} call
 * @param {Result} result
 * @param {Measured[]} offered
 * @param {ToolSelection} selection
 * @returns {Result}
 */
export function advise(call, result, offered, { selected, appsLeftOut }) {
  const listed = new Set(selected.map(({ tool }) => tool.name));
  const unlisted = offered.map(({ tool }) => tool).filter((tool) => !listed.has(tool.name));
  if (unlisted.length === 0 || isPassedThrough(result)) return result;

  const { name, input } = unwrapCall(call);
  const isExplanation = name === "explain_missing_tool" && result.ok;
  const isAboutAll = isExplanation ? !String(input.name ?? "").trim() : name === "get_signin_status";
  const mentioned = new Set(mentionedIn(name, result));
  const tools = isAboutAll
    ? [...new Set(unlisted.map(({ app, name }) => (appsLeftOut.has(app) ? `${app}_*` : name)))]
    : unlisted.map(({ name }) => name).filter((name) => mentioned.has(name));
  if (tools.length === 0) return result;

  const note = { tools, message: MESSAGE };
  if (!isExplanation) return { ...result, not_listed: note };
  const next = !isAboutAll && tools.length === 1 ? { next: { tool: "call_tool", input: { tool: tools[0] } } } : {};
  const withheld = [{ code: "not_listed", ...note, ...next }, ...result.data.withheld];
  return { ...result, data: { ...result.data, withheld } };
}

/**
 * The tools that a result leads the agent to.
 * @param {string} name of the tool that gave it
 * @param {Result} result
 */
function mentionedIn(name, { ok, data, next, tools_added = [] }) {
  if (ok && name === "explain_missing_tool") return data.available ?? [];
  if (ok && name === "find_tools") return data.tools.map((/** @type {{name: string}} */ tool) => tool.name);
  return [...tools_added, next?.tool];
}
