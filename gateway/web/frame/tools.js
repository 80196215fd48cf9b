// The registered tools, script and form alike, and how one is run.

/* global isAppFrame, nextTask */
/* exported sharedRegistry, ownTools, addTool, removeTool, announceChange, expectTools, invoke */

/** As in Chrome, an app that announces tools is waited for this long. */
const READINESS_TIMEOUT_MS = 10_000;
const SHARED_REGISTRY = Symbol.for("loggia.tools");

/** @type {SharedRegistry} */
const sharedRegistry = parentRegistry() ?? { tools: new Set(), pending: new Set(), changes: new EventTarget() };
Object.defineProperty(window, SHARED_REGISTRY, { value: sharedRegistry });

/** @type {Map<string, Registered>} */
const ownTools = new Map();

addEventListener("pagehide", ({ persisted }) => {
  if (!persisted && !isAppFrame) ownTools.forEach(removeTool);
});

/** @returns {SharedRegistry | undefined} */
function parentRegistry() {
  return frameElement ? Reflect.get(parent, SHARED_REGISTRY) : undefined;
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
  sharedRegistry.tools.add(tool);
  announceChange();
  return tool;
}

/**
 * Removing a tool twice must not remove a later one of the same name.
 * @param {Registered | undefined} tool
 */
function removeTool(tool) {
  if (!tool || !sharedRegistry.tools.delete(tool)) return;
  ownTools.delete(tool.name);
  announceChange();
}

const announceChange = () => void sharedRegistry.changes.dispatchEvent(new Event("change"));

/** @param {unknown} promise settles when the app has registered the tools that are still to come */
function expectTools(promise) {
  const timeout = new Promise((resolve) => setTimeout(resolve, READINESS_TIMEOUT_MS));
  const wait = Promise.race([Promise.allSettled([promise]), timeout]).then(() => {
    sharedRegistry.pending.delete(wait);
    sharedRegistry.changes.dispatchEvent(new Event("readiness"));
  });
  sharedRegistry.pending.add(wait);
  sharedRegistry.changes.dispatchEvent(new Event("readiness"));
}

/**
 * Rejects with what the tool threw, or with the signal's reason.
 * @param {Registered} tool
 * @param {string} json the input
 * @param {Invocation} invocation
 * @returns {Promise<Output>}
 */
async function invoke(tool, json, { signal, onStage }) {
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
    return tool.run(JSON.parse(json), { signal: lifetime.signal, onStage });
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
