// `document.modelContext` as Chrome 160 has it, with the older spellings that published apps use.

/* global nextTask, addTool, expectTools, sharedRegistry, invoke, ownTools, removeTool */
/* exported installModelContext, announceActivation, messageOf */

const HINTS = ["consequentialHint", "debugging", "readOnlyHint", "untrustedContentHint"];

/**
 * The tools that a script may remove by name: not the forms.
 * @type {WeakSet<Registered>}
 */
const scripted = new WeakSet();

class ModelContext extends EventTarget {
  /**
   * @param {any} tool
   * @param {{signal?: AbortSignal} | null} [options]
   */
  async registerTool(tool, options = undefined) {
    const signal = signalOf(options);
    const descriptor = describeTool(tool);
    signal?.throwIfAborted();
    const registered = addScriptTool(descriptor, tool.execute);
    signal?.addEventListener("abort", () => removeTool(registered));
    await nextTask();
    signal?.throwIfAborted();
  }

  /** @param {unknown} promise */
  waitForToolsUntil(promise) {
    expectTools(promise);
  }

  async getTools() {
    await nextTask();
    const tools = [...sharedRegistry.tools].sort((a, b) => (a.name < b.name ? -1 : 1));
    // Chrome 159 renamed `window` to `source`.
    return tools.map(({ json, window }) => ({ outputSchema: null, ...JSON.parse(json), origin, source: window, window }));
  }

  /**
   * @param {{name: string, source?: Window, window?: Window}} handle
   * @param {unknown} input
   * @param {{signal?: AbortSignal} | null} [options]
   */
  async executeTool(handle, input = {}, options) {
    const source = handle?.source ?? handle?.window;
    if (!source) throw new TypeError("The tool must be one that getTools() returned.");
    // Chrome 149 to 152 took the input as JSON, and callers that try both expect this to throw.
    if (Object(input) !== input) throw new TypeError("invalid input object: value is not an object");
    const json = JSON.stringify(input);
    const signal = signalOf(options) ?? new AbortController().signal;
    const tool = [...sharedRegistry.tools].find((it) => it.name === handle.name && it.window === source);
    signal.throwIfAborted();
    if (!tool) throw new DOMException(`There is no tool named ${handle.name}.`, "NotFoundError");
    if (!/^[{[]/.test(json)) throw new DOMException("The input is not an object as JSON.", "DataError");
    try {
      const output = await invoke(tool, json, { signal, onStage() {} });
      return output.json ?? (output.text === "" ? "Operation succeeded" : String(output.text));
    } catch (error) {
      signal.throwIfAborted();
      throw new DOMException(messageOf(error), "OperationError");
    }
  }

  /** @param {string | {name: string}} tool */
  unregisterTool(tool) {
    const registered = ownTools.get(typeof tool === "object" ? tool.name : tool);
    if (registered && scripted.has(registered)) removeTool(registered);
  }

  /** @param {{tools?: any[]}} [context] */
  provideContext({ tools = [] } = {}) {
    const descriptors = tools.map(describeTool);
    this.clearContext();
    descriptors.forEach((descriptor, at) => addScriptTool(descriptor, tools[at].execute));
  }

  clearContext() {
    ownTools.forEach((tool) => this.unregisterTool(tool));
  }

  get [Symbol.toStringTag]() {
    return "ModelContext";
  }
}

const modelContext = new ModelContext();

/**
 * Early Chrome's way to list and run tools. Older polyfills bring it, but not when they find
 * `navigator.modelContext` here and step aside.
 */
class ModelContextTesting extends EventTarget {
  /** @type {(() => void) | undefined} */
  #onChange;

  constructor() {
    super();
    modelContext.addEventListener("toolchange", () => {
      this.dispatchEvent(new Event("toolchange"));
      this.#onChange?.();
    });
  }

  listTools() {
    return [...ownTools.values()].map(({ json }) => {
      const { name, description, inputSchema } = JSON.parse(json);
      return { name, description, inputSchema: JSON.stringify(inputSchema) };
    });
  }

  /** @type {(name: string, json: string, options?: {signal?: AbortSignal}) => Promise<string>} */
  executeTool = async (name, json, options) => modelContext.executeTool({ name, window }, JSON.parse(json), options);

  /** @param {() => void} callback */
  registerToolsChangedCallback(callback) {
    this.#onChange = callback;
  }
}

function installModelContext() {
  // A polyfill that assigns its own without looking is ignored, and the app goes on using this one.
  const property = { configurable: true, enumerable: true, get: () => modelContext, set() {} };
  Object.defineProperty(Document.prototype, "modelContext", property);
  Object.defineProperty(Navigator.prototype, "modelContext", property);
  const testing = new ModelContextTesting();
  Object.defineProperty(Navigator.prototype, "modelContextTesting", { ...property, get: () => testing });
  Object.defineProperty(window, "ModelContext", { configurable: true, writable: true, value: ModelContext });
  ["toolchange", "toolactivated", "toolcancel"].forEach(addHandlerProperty);
  mimicNative();
  reportToolsAsAllowed();

  const changed = () => nextTask().then(() => modelContext.dispatchEvent(new Event("toolchange")));
  sharedRegistry.changes.addEventListener("change", changed);
  addEventListener("pagehide", ({ persisted }) => {
    if (!persisted) sharedRegistry.changes.removeEventListener("change", changed);
  });
}

/** A script that takes this for someone's polyfill may replace it, or copy only the methods that it can list. */
function mimicNative() {
  for (const name of /** @type {const} */ (["registerTool", "getTools", "executeTool"])) {
    Object.defineProperty(ModelContext.prototype, name, { enumerable: true });
    ModelContext.prototype[name].toString = () => `function ${name}() { [native code] }`;
  }
}

/** The frame is denied the browser's own API, and a library that sees so would not use this one. */
function reportToolsAsAllowed() {
  const policy = Reflect.get(document, "permissionsPolicy") ?? Reflect.get(document, "featurePolicy");
  if (!policy) return;
  const methods = Object.getPrototypeOf(policy);
  const { allowsFeature } = methods;
  methods.allowsFeature = function (/** @type {unknown[]} */ ...question) {
    return question[0] === "tools" || allowsFeature.apply(this, question);
  };
  for (const name of ["features", "allowedFeatures"]) {
    const list = methods[name];
    methods[name] = function () {
      return [...new Set([...list.call(this), "tools"])];
    };
  }
}

/**
 * Fires `toolactivated` now, and `toolcancel` if the call is cancelled.
 * @param {string} toolName
 * @param {AbortSignal} signal
 * @param {EventTarget[]} others who hears of it besides `document.modelContext`
 */
function announceActivation(toolName, signal, ...others) {
  /** @param {string} type */
  const fire = (type) => {
    for (const target of [modelContext, ...others]) {
      target.dispatchEvent(Object.assign(new Event(type), { toolName }));
    }
  };
  fire("toolactivated");
  signal.addEventListener("abort", () => fire("toolcancel"));
}

/** @param {any} thrown */
function messageOf(thrown) {
  try {
    return String(thrown?.message || (typeof thrown === "object" ? JSON.stringify(thrown) : thrown));
  } catch {
    return "It gave no reason.";
  }
}

/**
 * @param {Descriptor} descriptor
 * @param {(input: unknown, options: object) => unknown} execute
 */
function addScriptTool(descriptor, execute) {
  /** @type {(input: unknown, invocation: Invocation) => Promise<unknown>} */
  const run = async (input, { signal, onStage }) => {
    const options = Object.defineProperty({ signal }, "requestUserInteraction", {
      value: async (/** @type {() => unknown} */ interact) => interact(),
    });
    onStage("runs");
    try {
      return execute(input, options);
    } finally {
      announceActivation(descriptor.name, signal);
    }
  };
  const tool = addTool(descriptor, run);
  scripted.add(tool);
  return tool;
}

/**
 * @param {any} tool
 * @returns {Descriptor}
 */
function describeTool(tool) {
  const { name, title = "", description, inputSchema, outputSchema, annotations, execute } = tool;
  if (name === undefined || description === undefined || typeof execute !== "function") {
    throw new TypeError("A tool needs a name, a description and an execute function.");
  }
  for (const [key, schema] of Object.entries({ inputSchema, outputSchema })) {
    const isValid = schema === undefined || (Object(schema) === schema && JSON.stringify(schema));
    if (!isValid) throw new TypeError(`A tool's ${key} must be an object.`);
  }
  if (typeof (annotations ?? {}) !== "object") throw new TypeError("A tool's annotations must be an object.");
  if (description === "") throw new DOMException("Description is required", "InvalidStateError");
  const hints = HINTS.map((hint) => [hint, Boolean(annotations?.[hint])]);
  return {
    name: String(name),
    title: String(title),
    description: String(description),
    inputSchema,
    outputSchema,
    annotations: annotations === undefined ? undefined : Object.fromEntries(hints),
  };
}

/** @param {{signal?: AbortSignal} | null | undefined} options */
function signalOf(options) {
  const signal = options?.signal;
  if (signal === undefined || typeof signal?.throwIfAborted === "function") return signal;
  throw new TypeError("The signal must be an AbortSignal.");
}

/** @param {string} type */
function addHandlerProperty(type) {
  /** @type {Function | null} */
  let handler = null;
  /** @param {Event} event */
  const listener = (event) => handler?.call(modelContext, event);
  Object.defineProperty(ModelContext.prototype, `on${type}`, {
    configurable: true,
    enumerable: true,
    get: () => handler,
    set(value) {
      handler = typeof value === "function" ? value : null;
      modelContext.addEventListener(type, listener);
    },
  });
}
