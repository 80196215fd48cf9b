// Tells the page what the frame kept the app from doing, so that Status can name the setting for it.

/* global postToPage */
/* exported watchForBlocks, watchForTools */

/** @type {[RegExp, string][]} */
const BLOCKED_ERRORS = [
  [/permission to navigate the target frame/, "top"],
  [/Blocked a frame with origin|Permission denied to access property/, "parent"],
  [/SharedArrayBuffer/, "shared-memory"],
];

/** @param {string} what */
const reportBlocked = (what) => postToPage({ type: "blocked", what });

function watchForBlocks() {
  /** @param {unknown} message */
  const check = (message) => {
    for (const [pattern, what] of BLOCKED_ERRORS) if (pattern.test(String(message))) reportBlocked(what);
  };
  addEventListener("error", ({ message }) => check(message));
  addEventListener("unhandledrejection", ({ reason }) => check(reason?.message));
  if (!window.ReportingObserver) return;
  const observer = new ReportingObserver(
    (reports) => new Set(reports.map(({ body }) => Reflect.get(body ?? {}, "featureId"))).forEach(reportBlocked),
    { types: ["permissions-policy-violation"] },
  );
  observer.observe();
}

/** The browser reports no refusal of its own WebMCP. */
function watchForTools() {
  const methods = Reflect.get(window, "ModelContext")?.prototype;
  const registerTool = methods?.registerTool;
  if (!registerTool) return;
  methods.registerTool = function (/** @type {unknown[]} */ ...given) {
    reportBlocked("tools");
    return registerTool.apply(this, given);
  };
}
