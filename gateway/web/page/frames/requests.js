// What a frame may ask of the page. The other end is bridge.js, but any script in the app can write
// these messages, so nothing in one is taken on trust.

/** @import { Frame } from "./frame.js" */
/** @import { Result } from "../types.js" */
import { pathWithin } from "../addresses.js";
import { runWithApproval } from "../approval/button.js";
import { call } from "../calls.js";
import { registeredNames } from "../registry.js";
import { refusal } from "../results.js";
import { findTool } from "../surface.js";
import { GATEWAY } from "../tools.js";

const MAX_INPUT_LENGTH = 256 * 1024;
const MAX_ADDRESS_LENGTH = 8 * 1024;
const MAX_TITLE_LENGTH = 120;
/** A browser opens six connections to the gateway, and one frame must not hold them all. */
const MAX_RUNNING = 3;
const MAX_WAITING = 64;

/** @type {WeakMap<Frame, {running: number, waiting: (() => void)[]}>} */
const queues = new WeakMap();

/**
 * @param {Frame} frame
 * @param {Record<string, unknown> | null | undefined} message
 * @param {MessagePort | undefined} reply
 */
export async function handleMessage(frame, message, reply) {
  switch (message?.type) {
    case "hello":
      return frame.onHello();
    case "present":
      return frame.onPresent();
    case "leaving":
      return frame.followLink(pathOf(frame, message.href));
    case "location":
      return follow(frame, message.href, message.title);
    case "tools":
    case "progress":
    case "result":
    case "tools_settled":
      return frame.tools?.receive(message);
    case "call":
      return reply?.postMessage(await callOwnTool(frame, message.name, message.json));
    case "registered_tools":
      return reply?.postMessage(await ownRegisteredTools(frame));
  }
}

/**
 * @param {Frame} frame
 * @param {unknown} href
 * @param {unknown} title
 */
function follow(frame, href, title) {
  const path = pathOf(frame, href);
  if (path && typeof title === "string") frame.moved(path, title.slice(0, MAX_TITLE_LENGTH));
}

/**
 * @param {Frame} frame
 * @param {unknown} href
 */
function pathOf(frame, href) {
  return typeof href === "string" && href.length <= MAX_ADDRESS_LENGTH ? pathWithin(frame.app, href) : undefined;
}

/**
 * The page adds the prefix, so a frame has no way to name another app's tool.
 * @param {Frame} frame
 * @param {unknown} ownName
 * @param {unknown} json
 * @returns {Promise<Result>}
 */
async function callOwnTool(frame, ownName, json) {
  const wellFormed = typeof ownName === "string" && /^[\w-]{1,63}$/.test(ownName);
  const name = wellFormed && `${frame.app.id}_${ownName}`;
  if (!name || findTool(name)?.app === GATEWAY) {
    return refusal("unknown_tool", "An app's page calls its own tools, by their names without a prefix.");
  }
  if (typeof json === "string" && json.length > MAX_INPUT_LENGTH) {
    return refusal("too_large", "The arguments are over 256 KiB.");
  }
  const input = parseObject(json);
  if (!input) return refusal("invalid_arguments", "The arguments must be a JSON object.");
  // Waiting for the person does not count as a running call.
  return runWithApproval(input, (input) => enqueue(frame, () => call({ name, input, by: "person" })));
}

/** @param {unknown} json */
function parseObject(json) {
  try {
    return typeof json === "string" && json.startsWith("{") ? JSON.parse(json) : undefined;
  } catch {
    return undefined;
  }
}

/**
 * @param {Frame} frame
 * @param {() => Promise<Result>} run
 */
async function enqueue(frame, run) {
  const queue = queues.get(frame) ?? { running: 0, waiting: [] };
  queues.set(frame, queue);
  if (queue.waiting.length >= MAX_WAITING) {
    return refusal(
      "too_many_calls",
      `${MAX_WAITING} calls from this page are already waiting. This one did not run.`,
    );
  }
  if (queue.running < MAX_RUNNING) queue.running++;
  else await new Promise((resolve) => queue.waiting.push(() => resolve(undefined)));

  // What waited while the session ended must not run as the next person.
  const result = frame.element.isConnected ? await run() : refusal("cancelled", "The app's page was closed.");
  const next = queue.waiting.shift();
  if (next) next();
  else queue.running--;
  return result;
}

/** @param {Frame} frame */
async function ownRegisteredTools({ app }) {
  const prefix = `${app.id}_`;
  const { native, names } = await registeredNames();
  const own = names.filter((name) => name.startsWith(prefix) && findTool(name)?.app !== GATEWAY);
  return { native, names: own.map((name) => name.slice(prefix.length)) };
}
