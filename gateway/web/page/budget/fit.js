// Which apps' tools fit in what an agent's client will take.

/** @import { Budget, Tool } from "../types.js" */

/**
 * @typedef {object} Measured
 * @property {Tool} tool
 * @property {string} fingerprint the descriptor, as JSON
 * @property {number} bytes
 */

const encoder = new TextEncoder();

/**
 * What the browser is told of a tool.
 * @param {Tool} tool
 */
export function descriptorOf({ name, title, description, inputSchema, outputSchema, annotations }) {
  return { name, title, description, inputSchema, outputSchema, annotations };
}

/**
 * @param {Tool} tool
 * @returns {Measured}
 */
export function measure(tool) {
  const fingerprint = JSON.stringify(descriptorOf(tool));
  return { tool, fingerprint, bytes: encoder.encode(fingerprint).length };
}

/**
 * Clients keep the page's origin and address with each tool. An address is ASCII.
 * @param {Measured[]} tools
 * @param {number} addressLength
 */
export const sizeOf = (tools, addressLength) => tools.reduce((sum, { bytes }) => sum + bytes + 2 * addressLength, 0);

/**
 * Adds whole apps to `taken`, in order, passing over any that does not fit.
 * @param {Measured[]} taken
 * @param {Measured[][]} apps
 * @param {Budget & {addressLength: number}} limits
 */
export function fit(taken, apps, { max_tools, max_bytes, addressLength }) {
  const fitted = [...taken];
  let size = sizeOf(fitted, addressLength);
  for (const tools of apps) {
    const added = sizeOf(tools, addressLength);
    if (fitted.length + tools.length > max_tools || size + added > max_bytes) continue;
    fitted.push(...tools);
    size += added;
  }
  return fitted;
}
