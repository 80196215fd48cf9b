// The tools that one frame says it has, and the calls that are running in it. The other end is
// ../../frame/report.js, but any script in the app can write its messages.

/** @import { Result } from "../types.js" */
import { Topic } from "../events.js";
import { notRun, passedThrough, refusal } from "../results.js";
import { untilAborted } from "../wait.js";

const MAX_LIST_BYTES = 256 * 1024;
const MAX_RESULT_LENGTH = 4 * 1024 * 1024;
const MAX_ERROR_LENGTH = 2_000;
/** How long a result is held for the tools that its call changed. */
const SETTLE_TIMEOUT_MS = 4_000;
/** A change of the list this soon after a call or a navigation counts as caused by it. */
const EXPECTED_CHANGE_MS = 3_000;

/**
 * @typedef {object} Run
 * @property {Stage | "sent" | "navigated" | "answered"} stage
 * @property {(result: Result) => void} answer
 * @property {() => void} settle the frame has reported whatever the call changed
 * @property {() => void} onWaiting
 */

export class FrameTools {
  /** The descriptors, as a JSON array. */
  json = "[]";
  needsSignIn = false;
  /** Why none of the frame's tools is offered. */
  fault = "";
  /** The document is loading, or has called `waitForToolsUntil`. */
  expectsMore = true;
  /** The frame has reported or begun to load, whether or not anything is different. */
  changed = new Topic();
  /** Pending while a document loads. Until then `json` is the last document's. */
  #loaded = Promise.withResolvers();
  #isLoading = true;
  /** The document has yet to register the tools that it announced as it loaded. */
  #isStarting = false;
  /** @type {Map<unknown, Run>} */
  #runs = new Map();
  #lastId = 0;
  #calledAt = -Infinity;
  #changeExpectedAt = performance.now();
  #post;

  /** @param {(message: object) => void} post */
  constructor(post) {
    this.#post = post;
  }

  get loaded() {
    return this.#loaded.promise;
  }

  /** Whether a change of the list now would be the work of a call, the page or the person. */
  get isChangeExpected() {
    const isRecent = performance.now() - this.#changeExpectedAt < EXPECTED_CHANGE_MS;
    return isRecent || this.#isStarting || this.#runs.size > 0 || navigator.userActivation.isActive;
  }

  get wasJustCalledByAgent() {
    return performance.now() - this.#calledAt < EXPECTED_CHANGE_MS;
  }

  expectChange() {
    this.#changeExpectedAt = performance.now();
  }

  /** The frame's document has been replaced, or is about to be. */
  expectDocument() {
    if (!this.#isLoading) this.#loaded = Promise.withResolvers();
    this.#isLoading = true;
    this.expectsMore = true;
    this.changed.announce();
  }

  /**
   * The frame has no document that could register tools.
   * @param {boolean} [needsSignIn]
   */
  clear(needsSignIn = false) {
    this.expectsMore = false;
    this.#setTools("[]", needsSignIn, "");
    for (const run of this.#runs.values()) {
      run.answer(outcomeUnknown("The app's page went away before it answered."));
      run.settle();
    }
  }

  /** @param {Record<string, unknown>} message */
  receive({ type, id, ...message }) {
    if (type === "tools") {
      const isFirstReport = this.#isLoading;
      this.expectsMore = message.expectsMore === true;
      this.#onList(message.json, message.needsSignIn === true);
      this.#isStarting = (isFirstReport || this.#isStarting) && this.expectsMore;
      return;
    }
    const run = this.#runs.get(id);
    if (!run) return;
    if (type === "tools_settled") run.settle();
    else if (type === "result") run.answer(resultOf(message, run.stage));
    else if (message.stage === "runs" || message.stage === "navigates") run.stage = message.stage;
    else if (message.stage === "waits" && run.stage === "runs") {
      run.stage = "waits";
      run.onWaiting();
    }
  }

  /**
   * Always answers, at the latest when `deadline` aborts.
   * @param {{name: string, input: object}} call under the app's own name
   * @param {{deadline: AbortSignal, signal?: AbortSignal, onWaiting: () => void, by: string}} options
   * @returns {Promise<Result>}
   */
  async run({ name, input }, { deadline, signal, onWaiting, by }) {
    const stop = AbortSignal.any(signal ? [signal, deadline] : [deadline]);
    if (stop.aborted) return notRun("cancelled", "The call ended before the app got it");
    const id = ++this.#lastId;
    // A frame can make the other kind of call itself.
    if (by === "agent") this.#calledAt = performance.now();
    /** @type {PromiseWithResolvers<Result>} */
    const answered = Promise.withResolvers();
    /** @type {PromiseWithResolvers<void>} */
    const toolsSettled = Promise.withResolvers();
    /** @type {Run} */
    const run = { stage: "sent", answer: answered.resolve, settle: toolsSettled.resolve, onWaiting };
    this.#runs.set(id, run);
    this.#post({ type: "run", id, name, json: JSON.stringify(input) });

    const result = await untilAborted(stop, answered.promise);
    // A filled form stays the agent's, so the app sees it as such when the person submits it.
    if (!result && (signal?.aborted || run.stage !== "waits")) this.#post({ type: "cancel", id });
    const { stage } = run;
    run.stage = "answered";
    if (result) await untilAborted(AbortSignal.any([stop, AbortSignal.timeout(SETTLE_TIMEOUT_MS)]), toolsSettled.promise);
    this.#runs.delete(id);
    this.expectChange();
    return result ?? unanswered(stage, signal);
  }

  /**
   * @param {unknown} json
   * @param {boolean} needsSignIn
   */
  #onList(json, needsSignIn) {
    const isNewDocument = this.#isLoading;
    const fits = typeof json === "string" && json.length <= MAX_LIST_BYTES && new Blob([json]).size <= MAX_LIST_BYTES;
    if (fits && Array.isArray(parse(json)?.value)) this.#setTools(json, needsSignIn, "");
    else this.#setTools("[]", false, "Its tools are not a list of at most 256 KiB.");
    if (isNewDocument) this.#runs.forEach((run, id) => this.#followNavigation(run, id));
  }

  /**
   * @param {string} json
   * @param {boolean} needsSignIn
   * @param {string} fault
   */
  #setTools(json, needsSignIn, fault) {
    Object.assign(this, { json, needsSignIn, fault });
    this.#isLoading = false;
    this.#loaded.resolve(undefined);
    this.changed.announce();
  }

  /**
   * As in Chromium, a call that outlives its document gets the next one's JSON-LD as its result.
   * @param {Run} run
   * @param {unknown} id
   */
  #followNavigation(run, id) {
    run.settle();
    if (run.stage === "answered") return;
    if (run.stage === "waits") {
      run.answer(notRun("cancelled", "The app's page was left before the form was submitted"));
    } else if (run.stage === "sent" || this.needsSignIn) {
      run.answer(outcomeUnknown("The app went to another page before it answered."));
    } else {
      if (run.stage === "runs") run.stage = "navigated";
      this.#post({ type: "read_linked_data", id });
    }
  }
}

/**
 * @param {Record<string, unknown>} message
 * @param {Run["stage"]} stage
 * @returns {Result}
 */
function resultOf({ json, text, error, missing }, stage) {
  if (missing) return notRun("unknown_tool", "The app has just withdrawn this tool");
  if (typeof error === "string") return refusal("tool_failed", error.slice(0, MAX_ERROR_LENGTH));
  // A script may have left on purpose or been cut short, and an empty page does not say which.
  if (stage === "navigated" && json === "[]") return outcomeUnknown("The app went to another page before it answered.");
  const output = json ?? text;
  if (output === undefined) return passedThrough(undefined);
  if (typeof output !== "string" || output.length > MAX_RESULT_LENGTH) {
    return refusal("too_large", "The tool ran, and its result is not text of at most 4 MiB.");
  }
  const parsed = json === undefined ? { value: output } : parse(output);
  return parsed ? passedThrough(parsed.value) : refusal("tool_failed", "The tool ran, and its result is not JSON.");
}

/**
 * @param {Run["stage"]} stage
 * @param {AbortSignal} [signal]
 */
function unanswered(stage, signal) {
  if (signal?.aborted) return refusal("cancelled", "The caller cancelled this call, and the app was told.");
  if (stage !== "waits") return outcomeUnknown("The app did not answer in time.");
  return refusal("awaiting_person", "The form is filled in and on screen. Ask the person to check and submit it.");
}

/** @param {string} what happened */
const outcomeUnknown = (what) =>
  refusal("outcome_unknown", `${what} The call may or may not have run. Read the state before repeating it.`);

/** @param {string} json */
function parse(json) {
  try {
    const value = JSON.parse(json);
    // What nests too deep to be written again would fail later, in the inspector or the browser.
    JSON.stringify(value);
    return { value };
  } catch {
    return undefined;
  }
}
