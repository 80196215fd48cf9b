// The tools that apps register in their frames. The gateway validates each list before any of it is
// offered, and keeps none, so a call that concerns these tools brings the lists along.

/** @import { Answer, Result, SurfacePart } from "../types.js" */
/** @import { FrameTools } from "./frame-tools.js" */
import { REQUEST_TIMEOUT_MS } from "../api.js";
import { selection } from "../budget/state.js";
import { Topic } from "../events.js";
import { notRun } from "../results.js";
import { setFramedPart, surface, surfaceChanged } from "../surface.js";
import { backoff, untilAborted } from "../wait.js";

export const CONTENT_TYPE = "application/vnd.loggia.frames+json";
/** Between two requests for lists that keep changing. */
const VALIDATE_INTERVAL_MS = 100;
/** How long a call waits for frames that are loading: for its own app's, or for all of them. */
const OWN_FRAME_TIMEOUT_MS = 8_000;
const ALL_FRAMES_TIMEOUT_MS = 1_500;
/** The gateway's own tools that need every frame's list. */
const CROSS_APP_TOOLS = ["find_tools", "explain_missing_tool", "get_signin_status"];

/** @type {Map<string, FrameTools>} */
const sources = new Map();
/**
 * For each frame, the policy and the report that were last validated.
 * @type {WeakMap<FrameTools, string>}
 */
const validated = new WeakMap();
/** @type {Promise<void> | undefined} */
let validation;
let cooldown = 0;
let failures = 0;
let revision = "";

/** `areFrameToolsExpected` may answer differently. */
export const frameToolsChanged = new Topic();

surfaceChanged.listen(() => {
  if (revision !== surface.revision) queueMicrotask(validateSoon);
  revision = surface.revision;
});

/**
 * @param {string} app
 * @param {FrameTools} tools
 */
export function addSource(app, tools) {
  sources.set(app, tools);
  let last = tools.json;
  tools.changed.listen(() => {
    if (last !== tools.json && last !== "[]" && !tools.isChangeExpected) selection.noteUnprompted(app);
    last = tools.json;
    validateSoon();
    frameToolsChanged.announce();
  });
  frameToolsChanged.announce();
}

/** Whether a frame is still loading, has said that more tools will come, or has a list that is not validated yet. */
export const areFrameToolsExpected = () =>
  [...sources.values()].some((tools) => tools.expectsMore || validated.get(tools) !== versionOf(tools));

/** @param {string} app */
export function removeSource(app) {
  sources.get(app)?.clear();
  if (sources.delete(app)) setFramedPart(app, undefined);
  frameToolsChanged.announce();
}

/**
 * The `frames` of a call's envelope, if it needs one.
 * @param {{name: string, app: string}} target
 * @returns {Promise<string | undefined>}
 */
export async function framesFor({ name, app }) {
  const isCrossApp = CROSS_APP_TOOLS.includes(name);
  const wanted = [...sources].filter(([id]) => isCrossApp || id === app);
  if (wanted.length === 0) return undefined;
  const timeout = AbortSignal.timeout(isCrossApp ? ALL_FRAMES_TIMEOUT_MS : OWN_FRAME_TIMEOUT_MS);
  await untilAborted(timeout, Promise.all(wanted.map(([, tools]) => tools.loaded)));
  return framesJson(wanted);
}

/** The `frames` of an envelope with every frame's list as it is now. */
export const allFrames = () => framesJson([...sources]);

/**
 * Runs a call that the gateway has permitted. The tools that it adds are offered when it returns.
 * @param {NonNullable<Answer["run"]>} permitted
 * @param {Parameters<FrameTools["run"]>[1]} options
 * @returns {Promise<Result>}
 */
export async function runInFrame(permitted, options) {
  const tools = sources.get(permitted.app);
  if (!tools) return notRun("cancelled", "The app's page was closed");
  const result = await tools.run(permitted, options);
  await untilAborted(options.deadline, Promise.resolve(validation).then(validate));
  return result;
}

/** @param {FrameTools} tools */
const reportOf = ({ json, needsSignIn }) => `{"tools":${json},"needs_signin":${needsSignIn}}`;

/** @param {[string, FrameTools][]} entries */
const framesJson = (entries) => `{${entries.map(([id, tools]) => `"${id}":${reportOf(tools)}`)}}`;

/** @param {FrameTools} tools */
const versionOf = (tools) => surface.revision + tools.fault + reportOf(tools);

function validateSoon() {
  if (!cooldown) void validate();
}

/** One request is in flight at a time, for every frame that has changed. */
function validate() {
  if (validation) return validation;
  const due = [...sources].filter(([, tools]) => validated.get(tools) !== versionOf(tools));
  if (due.length === 0) return Promise.resolve();
  clearTimeout(cooldown);
  return (validation = requestValidation(due)
    .then(() => ((failures = 0), VALIDATE_INTERVAL_MS))
    .catch(() => backoff(failures++))
    .then((wait) => {
      validation = undefined;
      frameToolsChanged.announce();
      cooldown = setTimeout(() => ((cooldown = 0), validate()), wait);
    }));
}

/** @param {[string, FrameTools][]} due */
async function requestValidation(due) {
  const versions = due.map(([, tools]) => versionOf(tools));
  const response = await fetch("/_loggia/surface", {
    method: "POST",
    headers: { "Content-Type": CONTENT_TYPE },
    body: `{"frames":${framesJson(due)}}`,
    signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
  });
  if (!response.ok) throw new Error(`The gateway answered ${response.status}.`);
  /** @type {SurfacePart} */
  const part = await response.json();
  const byApp = Map.groupBy(part.tools, (tool) => tool.app);
  due.forEach(([id, tools], at) => {
    validated.set(tools, versions[at]);
    const app = part.apps.find((app) => app.id === id);
    if (!app || sources.get(id) !== tools) return;
    if (tools.fault) app.absent?.push({ name: `${id}_*`, code: "dropped", message: tools.fault });
    setFramedPart(id, { app, tools: byApp.get(id) ?? [] });
  });
}
