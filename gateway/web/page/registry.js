// Keeps the browser's WebMCP registry equal to the tools on offer, as far as the budget allows. Without
// WebMCP it keeps the same list, for the inspector. Only `registerTool` and its signal are relied on:
// some clients have no more.

/** @import { Caller, Input, Result, Tool } from "./types.js" */
/** @import { Call } from "./calls.js" */
/** @import { Measured } from "./budget/fit.js" */
import { shortenAddressFor } from "./budget/address.js";
import { advise } from "./budget/advice.js";
import { descriptorOf, measure } from "./budget/fit.js";
import { isLifted, limitChanged, selection } from "./budget/state.js";
import { call } from "./calls.js";
import { Topic } from "./events.js";
import { areFrameToolsExpected, frameToolsChanged } from "./frames/page-tools.js";
import { forAgent } from "./results.js";
import { isLoaded, surface, surfaceChanged } from "./surface.js";
import { GATEWAY } from "./tools.js";
import { afterThisTask } from "./wait.js";

/**
 * @typedef {object} Registration
 * @property {Tool} tool
 * @property {string} fingerprint
 * @property {AbortController} lifetime
 * @property {number} running calls whose results are not yet delivered
 * @property {string} [error] why the browser refused it
 */

/**
 * A call that the page has itself handed to the browser. It comes back looking like an agent's.
 * @typedef {{name: string, json: string, by: Caller, result?: Promise<Result>}} PageCall
 */

const modelContext = document.modelContext ?? navigator.modelContext;
export const hasWebMcp = Boolean(modelContext);
export const registryChanged = new Topic();

/** @type {Map<string, Registration>} */
const registrations = new Map();
/** @type {Measured[]} */
let offered = [];
/** @type {Measured[]} */
let steady = [];
/** @type {string | undefined} */
let openApp;
/**
 * The tools that the budget has room for.
 * @type {Map<string, Measured>}
 */
let selected = new Map();
/**
 * Settles when the browser has taken every registration made so far.
 * @type {Promise<unknown>}
 */
let settled = Promise.resolve();
/** @type {Set<PageCall>} */
const pageCalls = new Set();
/**
 * Pending while the browser has been told that tools are still to come.
 * @type {PromiseWithResolvers<unknown> | undefined}
 */
let readiness;

export function startRegistry() {
  surfaceChanged.listen(() => {
    offered = surface.tools.map(measure);
    steady = surface.steady.map(measure);
    update();
    // The frames of page apps are made by a later listener.
    queueMicrotask(reportReadiness);
  });
  limitChanged.listen(update);
  frameToolsChanged.listen(reportReadiness);
  reportReadiness();
}

/** @param {string | undefined} app that is showing at the page's new address */
export function followAddress(app) {
  openApp = app;
  update();
}

/** The tools on offer, each with the browser's reason if it refused it. */
export function offeredTools() {
  return offered.map(({ tool }) => ({ tool, error: registrations.get(tool.name)?.error }));
}

/** The registered names, from the browser itself where it will tell. */
export async function registeredNames() {
  await settled;
  const tools = await modelContext?.getTools?.().catch(() => undefined);
  if (tools) return { native: true, names: tools.map((tool) => tool.name) };
  return { native: false, names: [...selected.keys()].filter((name) => !registrations.get(name)?.error) };
}

/**
 * Runs a tool as an agent would: through the browser's registry where there is one.
 * @param {string} name
 * @param {Input} input
 * @param {Caller} by
 * @returns {Promise<Result>}
 */
export async function runAsAgent(name, input, by) {
  /** @type {PageCall} */
  const own = { name, json: JSON.stringify(input), by };
  try {
    const tool = (await modelContext?.getTools?.())?.find((tool) => tool.name === name);
    pageCalls.add(own);
    if (tool) await modelContext?.executeTool?.(tool, input);
  } catch {
    // Browsers disagree on these two methods. `own.result` says whether the tool was reached.
  }
  pageCalls.delete(own);
  return own.result ?? callAndAdvise({ name, input, by });
}

function update() {
  const budget = isLifted() ? { ...surface.budget, max_changes: 0 } : surface.budget;
  const fixed = selection.isFinal ? selection.selected : offered.filter(({ tool }) => tool.app === GATEWAY);
  if (modelContext) shortenAddressFor(fixed);
  const limits = { ...budget, addressLength: location.href.length };
  selection.update({ offered, steady, apps: surface.apps, openApp, limits });
  selected = new Map(selection.selected.map((entry) => [entry.tool.name, entry]));
  reconcile();
  registryChanged.announce();
}

/** Keeps an agent from reading the list while it is incomplete. The browser bounds the wait. */
function reportReadiness() {
  const isIncomplete =
    !isLoaded() || surface.apps.some((app) => app.status === "loading") || areFrameToolsExpected();
  if (!isIncomplete) {
    readiness?.resolve(settled);
    readiness = undefined;
  } else if (!readiness) {
    readiness = Promise.withResolvers();
    modelContext?.waitForToolsUntil?.(readiness.promise);
  }
}

function reconcile() {
  for (const [name, registration] of registrations) {
    // Some browsers lose the result of a tool that is withdrawn while it runs.
    if (registration.running > 0 || isCurrent(registration)) continue;
    registration.lifetime.abort();
    registrations.delete(name);
  }
  const pending = [];
  for (const [name, { tool, fingerprint }] of selected) {
    if (registrations.has(name)) continue;
    const registration = { tool, fingerprint, lifetime: new AbortController(), running: 0 };
    registrations.set(name, registration);
    pending.push(register(registration));
  }
  if (pending.length > 0) settled = Promise.all([settled, ...pending]).then(() => {});
}

/** @param {Registration} registration */
const isCurrent = ({ tool, fingerprint }) => selected.get(tool.name)?.fingerprint === fingerprint;

/** @param {Registration} registration */
async function register(registration) {
  if (!modelContext) return;
  try {
    await modelContext.registerTool(
      {
        ...descriptorOf(registration.tool),
        execute: (input, options) => execute(registration, input ?? {}, options?.signal),
      },
      { signal: registration.lifetime.signal },
    );
  } catch (error) {
    registration.error = String(error);
    registryChanged.announce();
  }
}

/**
 * @param {Registration} registration
 * @param {Input} input
 * @param {AbortSignal} [signal]
 */
async function execute(registration, input, signal) {
  const { name, app } = registration.tool;
  const own = [...pageCalls].find(
    (own) => !own.result && own.name === name && own.json === JSON.stringify(input),
  );
  if (!own) selection.isCounting = true;
  selection.prefer(app);
  registration.running++;
  const running = callAndAdvise({ name, input, by: own?.by ?? "agent", signal });
  if (own) own.result = running;

  const result = await running;
  // The tools that this call added must be there when the agent looks.
  await settled;
  afterThisTask(() => {
    registration.running--;
    if (!isCurrent(registration)) reconcile();
  });
  return forAgent(result);
}

/** @param {Call} request */
async function callAndAdvise(request) {
  const result = await call(request);
  return advise(request, result, offered, selection);
}
