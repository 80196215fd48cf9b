// What a tool's name and annotations mean.

/** @import { Input, Tool } from "./types.js" */

/** The `app` of the gateway's own tools. */
export const GATEWAY = "loggia";

/**
 * The call that `call_tool` stands for. Any other call stands for itself.
 * @param {{name: string, input: Input}} call
 * @returns {{name: string, input: Input}}
 */
export function unwrapCall({ name, input }) {
  if (name !== "call_tool" || typeof input.tool !== "string") return { name, input };
  return unwrapCall({ name: input.tool, input: Object(input.input) });
}

/**
 * The gateway's rule. An unknown tool may change something.
 * @param {Tool | undefined} tool
 */
export const isChanging = (tool) => !tool?.annotations?.readOnlyHint || Boolean(tool.annotations.consequentialHint);
