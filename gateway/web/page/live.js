// Keeps the surface fresh: by the gateway's push, and by asking whenever a push may have been missed.

import { Topic } from "./events.js";
import { endSession, hasSessionEnded, refresh, sessionEnded, surface, surfaceChanged } from "./surface.js";
import { backoff } from "./wait.js";

/** A socket that lasted this long worked, and the next one need not wait. */
const STABLE_MS = 5_000;

/**
 * What an app's pages show may differ. Without an id, any app's.
 * @type {Topic<string | undefined>}
 */
export const pagesChanged = new Topic();
/** The person's approval requests may differ. */
export const approvalsChanged = new Topic();
/** The person's connected agents may differ. */
export const agentsChanged = new Topic();
/**
 * A connected agent made a call, or wants something of this tab.
 * @type {Topic<any>}
 */
export const agentMessage = new Topic();

/** @type {WebSocket | undefined} */
let socket;
let failures = 0;
let retry = 0;

export function startLiveUpdates() {
  surfaceChanged.listen(connect);
  sessionEnded.listen(disconnect);

  // A signed-out tab has no socket, so it hears of a sign-in from the tab where it happened.
  const otherTabs = new BroadcastChannel("loggia-page-loaded");
  otherTabs.onmessage = recheck;
  otherTabs.postMessage(null);

  // An open socket would keep the page out of the back/forward cache.
  addEventListener("pagehide", disconnect);
  addEventListener("pageshow", (event) => event.persisted && resume());
  document.addEventListener("visibilitychange", () => document.hidden || recheck());
  addEventListener("online", () => {
    // The old socket may look open and lead nowhere.
    disconnect();
    void recheck();
  });
  void refresh();
}

async function recheck() {
  await refresh();
  connect();
}

/** A document from the back/forward cache may be an earlier person's. */
async function resume() {
  document.documentElement.hidden = true;
  await recheck();
  document.documentElement.hidden = hasSessionEnded;
}

function connect() {
  if (socket || !surface.user || hasSessionEnded) return;
  clearTimeout(retry);
  let openedAt = Infinity;
  socket = new WebSocket(`${location.origin.replace("http", "ws")}/_loggia/live`);
  socket.onopen = () => {
    openedAt = performance.now();
    void catchUp(undefined);
  };
  socket.onmessage = ({ data }) => receive(JSON.parse(data));
  socket.onclose = () => {
    socket = undefined;
    if (performance.now() - openedAt > STABLE_MS) failures = 0;
    retry = setTimeout(recheck, backoff(failures++));
  };
}

function disconnect() {
  clearTimeout(retry);
  if (!socket) return;
  socket.onclose = null;
  socket.close();
  socket = undefined;
}

/** @param {{type: string, app?: string}} message */
function receive(message) {
  const { type, app } = message;
  switch (type) {
    case "tools":
    case "everything":
      return catchUp(app);
    case "pages":
      return pagesChanged.announce(app);
    case "approvals":
      return approvalsChanged.announce();
    case "agents":
      return agentsChanged.announce();
    case "agent_activity":
    case "agent_call":
    case "agent_open":
      return agentMessage.announce(message);
    case "signed_out":
      return endSession();
  }
}

/**
 * The tools come first, so that a page which asks what is registered gets the new answer.
 * @param {string | undefined} app
 */
async function catchUp(app) {
  await refresh();
  pagesChanged.announce(app);
  if (!app) for (const topic of [approvalsChanged, agentsChanged]) topic.announce();
}
