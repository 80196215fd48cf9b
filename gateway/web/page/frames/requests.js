// What a frame may ask of the page. The other end is bridge.js and ../../frame/, but any script in the
// app can write these messages, so nothing in one is taken on trust.

/** @import { Route } from "../addresses.js" */
/** @import { Frame } from "./frame.js" */
/** @import { Result } from "../types.js" */
import { frameHandoffAddress, pathWithin, routeTo } from "../addresses.js";
import { request } from "../api.js";
import { runWithApproval } from "../approval/button.js";
import { call } from "../calls.js";
import { Topic } from "../events.js";
import { registeredNames } from "../registry.js";
import { refusal } from "../results.js";
import { findTool } from "../surface.js";
import { GATEWAY } from "../tools.js";
import { onVisited } from "./detour.js";

const MAX_INPUT_LENGTH = 256 * 1024;
const MAX_ADDRESS_LENGTH = 8 * 1024;
const MAX_TITLE_LENGTH = 120;
/** A browser opens six connections to the gateway, and one frame must not hold them all. */
const MAX_RUNNING = 3;
const MAX_WAITING = 64;
const MAX_BLOCKED_REPORTS = 64;

/**
 * An app's script has called `history.go`.
 * @type {Topic<{frame: Frame, delta: number}>}
 */
export const traversalRequested = new Topic();
/**
 * The person has followed an app's link to another app, or to the page.
 * @type {Topic<Route>}
 */
export const linkFollowed = new Topic();

/** @type {Set<string>} */
const reportedBlocks = new Set();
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
      return frame.onHello(reply);
    case "pong":
      return frame.onPong();
    case "leaving":
      return noteLeaving(frame, message);
    case "location":
      return noteLocation(frame, message);
    case "refused":
      return noteRefusal(frame, message);
    case "left":
      return frame.history.onLeft(pathOf(frame, message.href), message.left);
    case "go":
      if (!frame.connection.isOpen || !Number.isInteger(message.delta)) return;
      return traversalRequested.announce({ frame, delta: Number(message.delta) });
    case "elsewhere":
      return goElsewhere(frame, message);
    case "visited":
      return onVisited(frame);
    case "blocked":
      return reportBlocked(frame, message.what);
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
 * A document of another app's, or of the gateway's, has loaded in the frame and says where it is.
 * @param {Frame} frame
 * @param {MessageEvent} event
 */
export function handleMisplaced(frame, event) {
  if (!URL.canParse(event.origin) || !routeTo(event.origin)) return;
  const url = ["location", "refused"].includes(event.data?.type) ? webAddress(event.data.href) : undefined;
  if (url?.origin === event.origin) moveOut(frame, url);
}

/**
 * @param {Frame} frame
 * @param {Record<string, unknown>} message
 */
function noteRefusal(frame, { href, isPost }) {
  const [path, url] = [pathOf(frame, href), webAddress(href)];
  if (path) frame.onRefused(path, isPost === true);
  else if (url?.origin === frame.origin) moveOut(frame, url);
}

/**
 * @param {Frame} frame
 * @param {URL} url
 */
function moveOut(frame, url) {
  const wasAsked = isInUse(frame);
  frame.onMisplaced(url.href);
  if (wasAsked) followToRoute(frame, url);
}

/**
 * @param {Frame} frame
 * @param {Record<string, unknown>} message
 */
function noteLeaving(frame, { href, left, isPost, byPerson }) {
  const path = pathOf(frame, href) ?? frame.path;
  frame.onLeaving({ path, left, byApp: true, isPost: isPost === true, byPerson: byPerson === true && isInUse(frame) });
}

/**
 * @param {Frame} frame
 * @param {Record<string, unknown>} message
 */
function noteLocation(frame, { href, title, how, left }) {
  const path = pathOf(frame, href);
  if (path && typeof title === "string") frame.onLocation(path, title.slice(0, MAX_TITLE_LENGTH), { how, left });
}

/**
 * @param {Frame} frame
 * @param {Record<string, unknown>} message
 */
function goElsewhere(frame, { href, comesBack, isPost }) {
  const url = webAddress(href);
  if (!url) return;
  const site = url.origin;
  if (isPost) frame.setOffer({ site, href: frameHandoffAddress(frame.app, frame.path), kind: "replay" });
  else if (routeTo(url.href) && isInUse(frame)) followToRoute(frame, url);
  else frame.setOffer({ site, href: url.href, kind: comesBack && !routeTo(url.href) ? "detour" : "link" });
}

/**
 * @param {Frame} frame
 * @param {URL} url
 */
function followToRoute(frame, url) {
  const route = routeTo(url.href);
  if (frame.state !== "away") frame.setOffer(undefined);
  if (route) linkFollowed.announce(route);
}

/**
 * Whether the person has just acted in this frame. An app moves the page, or another app, at no other time.
 * @param {Frame} frame
 */
const isInUse = ({ element }) => navigator.userActivation.isActive && !element.inert && document.activeElement === element;

/** @param {unknown} href */
function webAddress(href) {
  const url = typeof href === "string" && href.length <= MAX_ADDRESS_LENGTH ? URL.parse(href) : null;
  return url && /^https?:$/.test(url.protocol) ? url : undefined;
}

/**
 * @param {Frame} frame
 * @param {unknown} what
 */
function reportBlocked({ app }, what) {
  if (typeof what !== "string" || !/^[a-z-]{1,40}$/.test(what)) return;
  const key = `${app.id} ${what}`;
  if (reportedBlocks.has(key) || reportedBlocks.size >= MAX_BLOCKED_REPORTS) return;
  reportedBlocks.add(key);
  request("blocked", { app: app.id, what }).catch(() => {});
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
