// The registered tools, script and form alike, and how one is run.

/* global isAppFrame, nextTask */
/* exported family, ownTools, addTool, removeTool, announceChange, expectTools, invoke */

/** As in Chrome, an app that announces tools is waited for this long. */
const READINESS_TIMEOUT_MS = 10_000;
const FAMILY = Symbol.for("loggia.tools");

/** @type {Family} */
const family = parentsFamily() ?? { tools: new Set(), pending: new Set(), changes: new EventTarget() };
Object.defineProperty(window, FAMILY, { value: family });

/** @type {Map<string, Registered>} */
const ownTools = new Map();

addEventListener("pagehide", ({ persisted }) => {
  if (!persisted && !isAppFrame) ownTools.forEach(removeTool);
});

/** @returns {Family | undefined} */
function parentsFamily() {
  return frameElement ? Reflect.get(parent, FAMILY) : undefined;
}

/**
 * @param {Descriptor} descriptor
 * @param {Registered["run"]} run
 */
function addTool(descriptor, run) {
  const { name } = descriptor;
  if (ownTools.has(name)) throw new DOMException("Duplicate tool name", "InvalidStateError");
  if (!/^[\w.-]{1,128}$/.test(name)) throw new DOMException("Invalid tool name", "InvalidStateError");
  /** @type {Registered} */
  const tool = { name, json: JSON.stringify(descriptor), window, run };
  ownTools.set(name, tool);
  family.tools.add(tool);
  announceChange();
  return tool;
}

/**
 * A tool that has gone takes no successor of the same name with it.
 * @param {Registered | undefined} tool
 */
function removeTool(tool) {
  if (!tool || !family.tools.delete(tool)) return;
  ownTools.delete(tool.name);
  announceChange();
}

const announceChange = () => void family.changes.dispatchEvent(new Event("change"));

/** @param {unknown} promise settles when the app has registered the tools that are still to come */
function expectTools(promise) {
  const timeout = new Promise((resolve) => setTimeout(resolve, READINESS_TIMEOUT_MS));
  const wait = Promise.race([Promise.allSettled([promise]), timeout]).then(() => {
    family.pending.delete(wait);
    family.changes.dispatchEvent(new Event("readiness"));
  });
  family.pending.add(wait);
  family.changes.dispatchEvent(new Event("readiness"));
}

/**
 * Rejects with what the tool threw, or with the signal's reason.
 * @param {Registered} tool
 * @param {string} json the input
 * @param {Invocation} invocation
 * @returns {Promise<Output>}
 */
async function invoke(tool, json, { signal, reach }) {
  signal.throwIfAborted();
  const cancelled = Promise.withResolvers();
  const finished = new AbortController();
  // The tool's own signal does not carry the caller's reason.
  const lifetime = new AbortController();
  const cancel = () => {
    cancelled.reject(signal.reason);
    lifetime.abort();
  };
  signal.addEventListener("abort", cancel, { signal: finished.signal });
  const running = nextTask().then(() => {
    signal.throwIfAborted();
    return tool.run(JSON.parse(json), { signal: lifetime.signal, reach });
  });
  return outputOf(await Promise.race([running, cancelled.promise]).finally(() => finished.abort()));
}

/**
 * @param {unknown} value
 * @returns {Output}
 */
function outputOf(value) {
  if (value === undefined || typeof value === "function") return {};
  if (typeof value !== "object" && typeof value !== "boolean" && !Number.isFinite(value)) {
    return { text: String(value) };
  }
  const json = JSON.stringify(value);
  // A date, say, keeps its quotes.
  return json?.startsWith('"') ? { text: json } : { json };
}
