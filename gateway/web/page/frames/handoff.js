// Gives an app's host the person's cookie before any of its documents loads. A frame mostly does that
// by redirects. But a service worker could answer those itself, with the last person's data, and an app
// that another one calls may never be navigated to. No worker of an app's sees the page's own requests.

/** @import { App } from "../types.js" */
import { frameAddress, frameHandoffAddress, originOf } from "../addresses.js";
import { REQUEST_TIMEOUT_MS } from "../api.js";
import { surface, surfaceChanged } from "../surface.js";
import { backoff, sleep } from "../wait.js";

/** Any app can name another in `called_from`, and must not keep it from loading. */
const CALLED_TIMEOUT_MS = 5_000;
/** The hosts on which this browser may have a worker, which stays when the config no longer allows one. */
const WORKER_HOSTS = "loggia-worker-hosts";

/** @type {Map<string, Promise<void>>} */
const handoffs = new Map();
/** @type {Set<string>} */
const cleared = new Set();

export function startHandoffs() {
  surfaceChanged.listen(() => {
    if (!surface.user) return;
    const apps = [...surface.apps, ...surface.locked].filter(({ allow }) => allow?.includes("service-workers"));
    const hosts = new Set([...workerHosts(), ...apps.flatMap(({ url = "" }) => URL.parse(url)?.origin ?? [])]);
    if (hosts.size > 0) localStorage.setItem(WORKER_HOSTS, [...hosts].join(" "));
    for (const app of surface.apps) if (needsHandoff(app)) void handOff(app);
    // Where this person has no access, the first step still removes what the last one left.
    for (const origin of hosts) {
      if (handoffs.has(origin) || cleared.has(origin)) continue;
      cleared.add(origin);
      step(firstStep(origin)).catch(() => cleared.delete(origin));
    }
  });
}

const workerHosts = () => localStorage.getItem(WORKER_HOSTS)?.split(" ") ?? [];

/** @param {App} app */
export const needsHandoff = (app) => Boolean(app.called_from) || workerHosts().includes(originOf(app));

/**
 * Where a new frame or tab starts.
 * @type {(app: App, path: string) => string}
 */
export const entryAddress = (app, path) => (needsHandoff(app) ? frameAddress : frameHandoffAddress)(app, path);

/**
 * Pending until the app, and each that it calls, can be loaded. Nothing if there is nothing to wait for.
 * @param {App} app
 */
export function handoffsFor(app) {
  const called = surface.apps.filter((it) => it.called_from?.includes(app.id));
  if (called.length === 0 && !needsHandoff(app)) return undefined;
  const timeout = sleep(CALLED_TIMEOUT_MS);
  return Promise.all([needsHandoff(app) && handOff(app), Promise.race([Promise.all(called.map(handOff)), timeout])]);
}

/** @param {App} app */
function handOff(app) {
  const origin = originOf(app);
  const handoff = handoffs.get(origin) ?? retryHandoff(origin);
  handoffs.set(origin, handoff);
  return handoff;
}

/** @param {string} origin */
async function retryHandoff(origin) {
  for (let failures = 0; ; failures++) {
    try {
      for (let next = await step(firstStep(origin)); next; ) next = await step(next);
      return;
    } catch {
      await sleep(backoff(failures));
    }
  }
}

/** @param {string} origin */
const firstStep = (origin) => `${origin}/_loggia/enter?${new URLSearchParams({ person: surface.user?.sub ?? "" })}`;

/**
 * @param {string} address
 * @returns {Promise<string | null>} the next step's
 */
async function step(address) {
  const headers = { Accept: "application/json" };
  const response = await fetch(address, { headers, credentials: "include", signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
  if (!response.ok) throw new Error(`The gateway answered ${response.status}.`);
  return (await response.json()).next;
}
