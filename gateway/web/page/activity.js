// The latest calls made in this tab or by a connected agent. Recording one touches no DOM.

/** @import { Caller, Input, Result } from "./types.js" */
import { Topic } from "./events.js";

const KEPT = 200;

/**
 * @typedef {object} LoggedCall
 * @property {string} name
 * @property {Input} [input]
 * @property {Caller} by
 * @property {string} [client] the name of a connected agent
 * @property {number} startedAt milliseconds since the epoch
 * @property {{result: Result, ms: number}} [outcome] absent while the call runs
 */

/**
 * Oldest first.
 * @type {LoggedCall[]}
 */
export const activity = [];
export const activityChanged = new Topic();

/**
 * Notes that a call began, and returns the function that notes its end.
 * @param {Pick<LoggedCall, "name" | "input" | "by" | "client">} call
 * @returns {(result: Result, ms?: number) => void}
 */
export function record({ name, input, by, client }) {
  /** @type {LoggedCall} */
  const entry = { name, input, by, client, startedAt: Date.now() };
  const began = performance.now();
  if (activity.push(entry) > KEPT) activity.shift();
  activityChanged.announce();
  return (result, ms = performance.now() - began) => {
    entry.outcome = { result, ms };
    activityChanged.announce();
  };
}
