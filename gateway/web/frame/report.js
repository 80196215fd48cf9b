// Tells the page which tools there are, and runs those that it asks for. The other end is
// page/frame-tools.js.

/* global syncForms, messageOf, needsSignIn, signInChanges, coalesced, documentSettled, isAppFrame, nextTask,
   onNavigate, PAGE_ORIGIN, family, invoke */
/* exported reportToPage */

/** @type {Map<number, AbortController>} */
const runningCalls = new Map();
/** @type {{type: "tools", json: string, needsSignIn: boolean, expectsMore: boolean} | undefined} */
let lastReport;
/** A navigation to another document has begun. */
let isLeaving = false;

/** @param {object} message */
const tell = (message) => parent.postMessage(message, PAGE_ORIGIN);

function reportToPage() {
  if (!isAppFrame) return;
  // Until then the page keeps the last document's tools, so that those that stay are not withdrawn.
  void documentSettled.then(() => {
    syncForms();
    reportTools();
    const reportSoon = coalesced(reportTools);
    family.changes.addEventListener("change", reportSoon);
    family.changes.addEventListener("readiness", reportSoon);
    signInChanges.addEventListener("change", reportSoon);
  });
  onNavigate(({ destination }) => (isLeaving = !destination.sameDocument));
  window.navigation?.addEventListener("currententrychange", () => (isLeaving = false));

  addEventListener("message", (event) => {
    if (event.source !== parent || event.origin !== PAGE_ORIGIN) return;
    const { type, id, name, json } = event.data;
    if (type === "run") void runForPage(id, name, json);
    else if (type === "cancel") runningCalls.get(id)?.abort();
    else if (type === "read_linked_data") tell({ type: "result", id, json: linkedData() });
    // The page drops the tools of a document that is slow to answer.
    else if (type === "roll-call" && lastReport) return tell(lastReport);
    else return;
    event.stopImmediatePropagation();
  });
}

/** Of two frames' tools with one name, the first. */
const offeredTools = () => [...Map.groupBy(family.tools, (tool) => tool.name).values()].map(([first]) => first);

function reportTools() {
  const json = `[${offeredTools().map((tool) => tool.json)}]`;
  const [signIn, expectsMore] = [needsSignIn(), family.pending.size > 0];
  if (lastReport?.json === json && lastReport.needsSignIn === signIn && lastReport.expectsMore === expectsMore) return;
  lastReport = { type: "tools", json, needsSignIn: signIn, expectsMore };
  tell(lastReport);
}

/**
 * @param {number} id
 * @param {string} name
 * @param {string} json
 */
async function runForPage(id, name, json) {
  // The last document's call, which the page has given up on.
  if (!lastReport) return;
  const tool = offeredTools().find((tool) => tool.name === name);
  if (!tool) return tell({ type: "result", id, missing: true });

  const caller = new AbortController();
  runningCalls.set(id, caller);
  isLeaving = false;
  const pendingBefore = new Set(family.pending);
  /** @param {Stage} stage */
  const reach = (stage) => tell({ type: "progress", id, stage });
  /** @type {Output & {error?: string}} */
  const output = await invoke(tool, json, { signal: caller.signal, reach }).catch((error) => ({
    error: messageOf(error),
  }));
  runningCalls.delete(id);
  tell({ type: "result", id, ...output });

  // What the call set in motion, such as a render and then its effects, may change the tools.
  for (let turn = 0; turn < 3; turn++) await nextTask();
  await Promise.all([...family.pending].filter((wait) => !pendingBefore.has(wait)));
  syncForms();
  reportTools();
  if (!isLeaving) tell({ type: "at_rest", id });
}

/** The result of a call that navigated here: the document's JSON-LD. */
function linkedData() {
  const scripts = [...document.querySelectorAll('script[type="application/ld+json"]')];
  const values = scripts.flatMap(({ textContent }) => {
    try {
      return [JSON.parse(textContent)];
    } catch {
      return [];
    }
  });
  return JSON.stringify(values);
}
