// Tool calls. An agent's call, a button's and the inspector's all pass through `call`.

/** @import { Answer, Caller, Input, Result } from "./types.js" */
import { record } from "./activity.js";
import { contextFor, setContext } from "./contexts.js";
import { Topic } from "./events.js";
import { CONTENT_TYPE, framesFor, runInFrame } from "./frames/page-tools.js";
import { pagesChanged } from "./live.js";
import { keepDigits, refusal, wasNotRun } from "./results.js";
import { applyPart, findTool, hasSessionEnded, refresh } from "./surface.js";
import { isChanging, unwrapCall } from "./tools.js";
import { untilAborted } from "./wait.js";

/** Agent clients give up at 20 seconds or soon after. */
const DEADLINE_MS = 19_500;
/** Refusals which show that this tab's surface is out of date. */
const STALE_SURFACE_CODES = new Set([
  "not_signed_in",
  "app_forbidden",
  "unknown_tool",
  "app_unavailable",
  "outcome_unknown",
]);

/**
 * @typedef {object} Call
 * @property {string} name as registered
 * @property {Input} input
 * @property {Caller} by
 * @property {AbortSignal} [signal] the caller no longer wants the result
 * @property {string} [agentCall] the id of a connected agent's call, which this tab has taken
 */

/**
 * An answer asked the page to show an app.
 * @type {Topic<{app: string, path?: string}>}
 */
export const openRequested = new Topic();

/**
 * With `call_tool` unwrapped. `ranInPage` says that the result is a page tool's own.
 * @type {Topic<Call & {result: Result, ranInPage: boolean}>}
 */
export const callFinished = new Topic();

/**
 * Runs a tool. The result is returned, never thrown: a browser hides what a tool throws.
 * @param {Call} request
 * @returns {Promise<Result>}
 */
export async function call(request) {
  const finish = request.agentCall ? undefined : record(request);
  const target = targetOf(request);
  const deadline = AbortSignal.timeout(DEADLINE_MS);
  const answer = await send(request, target, deadline);
  const { run } = answer;
  if (run) {
    const onWaiting = () => openRequested.announce({ app: run.app });
    answer.result = await runInFrame(run, { deadline, signal: request.signal, onWaiting, by: request.by });
    if (run.approval_id) await untilAborted(deadline, report(run.approval_id, answer.result));
  } else if (!hasSessionEnded) {
    applyAnswer(answer, request, target);
  }
  finish?.(answer.result);
  callFinished.announce({ ...request, ...unwrapCall(request), result: answer.result, ranInPage: Boolean(run) });
  return answer.result;
}

/** @param {Call} request */
function targetOf(request) {
  const { name } = unwrapCall(request);
  const tool = findTool(name);
  return { name, app: tool?.app ?? name.split("_")[0], changing: isChanging(tool) };
}

/**
 * @param {Call} request
 * @param {ReturnType<typeof targetOf>} target
 * @param {AbortSignal} deadline
 * @returns {Promise<Answer>}
 */
async function send({ name, input, by, signal, agentCall }, target, deadline) {
  const { app, changing } = target;
  const frames = await framesFor(target);
  // The browser may already hold the next person's cookie.
  if (hasSessionEnded) return { result: refusal("cancelled", "The session ended, so nothing ran.") };
  /** @type {Record<string, string>} */
  const headers = { "Content-Type": frames ? CONTENT_TYPE : "application/json" };
  const context = contextFor(app);
  if (by === "person") headers["X-Loggia-Caller"] = "person";
  else if (context) headers["X-Loggia-Context"] = context;
  if (agentCall) headers["X-Loggia-Agent-Call"] = agentCall;
  // The browser itself sends a POST again when its connection drops.
  if (changing) headers["Idempotency-Key"] = crypto.randomUUID();

  try {
    const json = JSON.stringify(input);
    const response = await fetch(`/_loggia/call/${encodeURIComponent(name)}`, {
      method: "POST",
      headers,
      body: frames ? `{"frames":${frames},"input":${json}}` : json,
      // Cancelling cannot undo a change, so the page stays to learn what happened.
      signal: signal && !changing ? AbortSignal.any([signal, deadline]) : deadline,
    });
    // A button's result goes on to a frame, and a number that is kept as text cannot be posted.
    const answer = JSON.parse(await response.text(), by === "person" ? undefined : keepDigits);
    return typeof answer.result.ok === "boolean" ? answer : lostAnswer(changing, signal);
  } catch {
    return lostAnswer(changing, signal);
  }
}

/**
 * @param {boolean} changing
 * @param {AbortSignal} [signal]
 * @returns {Answer}
 */
function lostAnswer(changing, signal) {
  if (changing) {
    const advice = "It may or may not have run. Read the state before repeating it.";
    return { result: refusal("outcome_unknown", `The answer to this call was lost. ${advice}`) };
  }
  if (signal?.aborted) return { result: refusal("cancelled", "The caller cancelled this call.") };
  return { result: refusal("app_unavailable", "The gateway did not answer. Nothing changed; try again.") };
}

/**
 * Does what an answer asks of the page.
 * @param {Answer} answer
 * @param {Call} request
 * @param {ReturnType<typeof targetOf>} target
 */
function applyAnswer({ result, surface, context, open }, { by, signal }, { app, changing }) {
  const agentSawIt = by !== "person" && !signal?.aborted;
  if (context && agentSawIt) setContext(context);
  if (surface) applyPart(surface);
  else if (result.code && STALE_SURFACE_CODES.has(result.code)) void refresh();
  if (open) openRequested.announce(open);
  // An app with no stream of changes causes no push.
  if (changing && result.ok) pagesChanged.announce(app);
}

/**
 * Until it hears what became of an approved page tool, the gateway says that it may or may not have run.
 * @param {string} approvalId
 * @param {Result} result
 */
async function report(approvalId, result) {
  const hasRun = result.ok || ["tool_failed", "too_large", "awaiting_person"].includes(result.code ?? "");
  if (!hasRun && !wasNotRun(result)) return;
  await fetch(`/_loggia/approvals/${approvalId}/${hasRun ? "ran" : "not-run"}`, { method: "POST" }).catch(() => {});
}
