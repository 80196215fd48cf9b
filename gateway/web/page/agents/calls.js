// What this tab does for the session's connected agents: it shows their calls, tells the gateway
// which page tools it has, and runs those.

/** @import { Input, Result } from "../types.js" */
import { record } from "../activity.js";
import { request } from "../api.js";
import { call, openRequested } from "../calls.js";
import { allFrames, frameToolsChanged } from "../frames/page-tools.js";
import { agentMessage, pagesChanged } from "../live.js";
import { forAgent, refusal } from "../results.js";
import { findTool, surface } from "../surface.js";
import { isChanging } from "../tools.js";
import { backoff, sleep } from "../wait.js";
import { agents, agentsFetched, keepAgentsFresh } from "./connected.js";

/** The first tab to ask gets a call. A hidden tab, or one that lacks the tool, waits before it asks. */
const HIDDEN_DELAY_MS = 150;
const WITHOUT_TOOL_DELAY_MS = 1_200;
const REPORT_INTERVAL_MS = 250;

/**
 * By a running call's id, the function that records its end in Activity.
 * @type {Map<string, (result: Result, ms: number) => void>}
 */
const finishers = new Map();
/** The ids of the calls that this tab is running. */
const running = new Set();
let reported = "";
let isReporting = false;

export function serveAgents() {
  keepAgentsFresh(() => surface.apps.some((app) => app.tools === "page"));
  for (const topic of [agentsFetched, frameToolsChanged]) topic.listen(keepReporting);
  agentMessage.listen((message) => {
    if (message.type === "agent_activity") show(message);
    else if (message.type === "agent_open") openRequested.announce(message.open);
    else void run(message);
  });
  addEventListener("pagehide", () => {
    const advice = "The call may or may not have run. Read the state before repeating it.";
    const body = JSON.stringify(outcomeOf(refusal("outcome_unknown", `The tab closed before it answered. ${advice}`)));
    for (const id of running) navigator.sendBeacon(`/_loggia/agents/calls/${id}/result`, body);
  });
}

/**
 * A call that went through another gateway comes once, as it ends, and without its input or output.
 * @param {{id: string, name: string, client: string, input?: Input, result?: Result, output?: unknown, ms: number}} message
 */
function show({ id, name, client, input, result, output, ms }) {
  const finish = finishers.get(id) ?? record({ name, input, by: "agent", client });
  if (!result) return void finishers.set(id, finish);
  finishers.delete(id);
  const isWhole = typeof Object(output).ok === "boolean" && Object(output).ok === result.ok;
  finish(isWhole ? /** @type {Result} */ (output) : { ...result, data: output }, ms);
  // An app with no stream of changes causes no push.
  const tool = findTool(name);
  if (result.ok && tool && isChanging(tool)) pagesChanged.announce(tool.app);
}

/** @param {{id: string, name: string}} offer */
async function run({ id, name }) {
  const delay = (findTool(name) ? 0 : WITHOUT_TOOL_DELAY_MS) + (document.hidden ? HIDDEN_DELAY_MS : 0);
  if (delay) await sleep(delay);
  const taken = await request(`agents/calls/${id}/take`, {}).catch(() => undefined);
  if (!taken) return;
  running.add(id);
  const outcome = outcomeOf(await call({ ...taken, by: "agent", agentCall: id }));
  // So that the tools which the call added are listed by the time that the agent asks.
  if (isReportDue()) await reportTools();
  await request(`agents/calls/${id}/result`, outcome).catch(() => {});
  running.delete(id);
}

/** @param {Result} result */
function outcomeOf(result) {
  const output = forAgent(result);
  const text = typeof output === "string" ? output : JSON.stringify(output ?? null);
  return { text, code: result.ok ? undefined : result.code };
}

/** Sends one report at a time, with a wait after each, however often the tools change. */
async function keepReporting() {
  if (isReporting) return;
  isReporting = true;
  for (let failures = 0; isReportDue(); ) {
    failures = (await reportTools()) ? 0 : failures + 1;
    await sleep(failures ? backoff(failures) : REPORT_INTERVAL_MS);
  }
  isReporting = false;
}

const isReportDue = () => agents?.some((agent) => agent.from_this_session) && allFrames() !== reported;

async function reportTools() {
  const frames = allFrames();
  const isSent = await request("agents/frames", { frames: JSON.parse(frames) }).catch(() => false);
  if (isSent) reported = frames;
  return isSent;
}
