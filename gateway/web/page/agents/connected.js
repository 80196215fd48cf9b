// The person's connected agents. The list is fetched only while something needs it.

import { request } from "../api.js";
import { Topic } from "../events.js";
import { agentsChanged } from "../live.js";
import { site } from "../site.js";
import { surface } from "../surface.js";
import { backoff } from "../wait.js";

/**
 * @typedef {object} Agent
 * @property {string} id
 * @property {string} name
 * @property {boolean} is_verified
 * @property {string} redirect_uri
 * @property {string[] | null} apps
 * @property {boolean} read_only
 * @property {number} allowed_ms
 * @property {number | null} used_ms
 * @property {boolean} from_this_session
 */

/** @type {Agent[] | undefined} */
export let agents;
export const agentsFetched = new Topic();

/** @type {(() => boolean)[]} */
const needs = [];
let latest = 0;
let failures = 0;
let retry = 0;

agentsChanged.listen(refreshAgents);

/** @param {() => boolean} isNeeded */
export const keepAgentsFresh = (isNeeded) => needs.push(isNeeded);

export async function refreshAgents() {
  clearTimeout(retry);
  if (!surface.user || (site && !site.mcp) || !needs.some((isNeeded) => isNeeded())) return;
  const sequence = ++latest;
  const fetched = await request("agents").catch(() => undefined);
  if (sequence < latest) return;
  if (!fetched) return void (retry = setTimeout(refreshAgents, backoff(failures++)));
  [agents, failures] = [fetched.agents, 0];
  agentsFetched.announce();
}
