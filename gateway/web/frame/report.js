// Tells the page which tools there are, and runs those that it asks for. The other end is
// page/frames/frame-tools.js.

/* global syncForms, messageOf, needsSignIn, signInChanges, debounceToNextTask, documentSettled, isAppFrame, nextTask,
   onNavigate, onPageMessage, postToPage, sharedRegistry, invoke */
/* exported reportToPage */

/** @type {Map<number, AbortController>} */
const runningCalls = new Map();
/** @type {{type: "tools", json: string, needsSignIn: boolean, expectsMore: boolean} | undefined} */
let lastReport;
/** A navigation to another document has begun. */
let isLeaving = false;

function reportToPage() {
  if (!isAppFrame) return;
  // Until then the page keeps the last document's tools, so that those that stay are not withdrawn.
  void documentSettled.then(() => {
    syncForms();
    reportTools();
    const reportSoon = debounceToNextTask(reportTools);
    sharedRegistry.changes.addEventListener("change", reportSoon);
    sharedRegistry.changes.addEventListener("readiness", reportSoon);
    signInChanges.addEventListener("change", reportSoon);
  });
  onNavigate(({ destination }) => (isLeaving = !destination.sameDocument && destination.url.startsWith(`${origin}/`)));
  window.navigation?.addEventListener("currententrychange", () => (isLeaving = false));

  onPageMessage("run", ({ id, name, json }) => runForPage(id, name, json));
  onPageMessage("cancel", ({ id }) => runningCalls.get(id)?.abort());
  onPageMessage("read_linked_data", ({ id }) => postToPage({ type: "result", id, json: linkedData() }));
  // The page drops the tools of a document that is slow to answer.
  onPageMessage("ping", () => lastReport && postToPage(lastReport));
}

/** Of two frames' tools with one name, the first. */
const offeredTools = () => [...Map.groupBy(sharedRegistry.tools, (tool) => tool.name).values()].map(([first]) => first);

function reportTools() {
  const json = `[${offeredTools().map((tool) => tool.json)}]`;
  const [signIn, expectsMore] = [needsSignIn(), sharedRegistry.pending.size > 0];
  if (lastReport?.json === json && lastReport.needsSignIn === signIn && lastReport.expectsMore === expectsMore) return;
  lastReport = { type: "tools", json, needsSignIn: signIn, expectsMore };
  postToPage(lastReport);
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
  if (!tool) return postToPage({ type: "result", id, missing: true });

  const caller = new AbortController();
  runningCalls.set(id, caller);
  isLeaving = false;
  const pendingBefore = new Set(sharedRegistry.pending);
  /** @param {Stage} stage */
  const onStage = (stage) => postToPage({ type: "progress", id, stage });
  /** @type {Output & {error?: string}} */
  const output = await invoke(tool, json, { signal: caller.signal, onStage }).catch((error) => ({
    error: messageOf(error),
  }));
  runningCalls.delete(id);
  postToPage({ type: "result", id, ...output });

  // What the call set in motion, such as a render and then its effects, may change the tools.
  for (let turn = 0; turn < 3; turn++) await nextTask();
  await Promise.all([...sharedRegistry.pending].filter((wait) => !pendingBefore.has(wait)));
  syncForms();
  reportTools();
  if (!isLeaving) postToPage({ type: "tools_settled", id });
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
