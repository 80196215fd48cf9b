// For an app with a login of its own, which mostly cannot run in a frame.

/* global isAppFrame, sharedRegistry */
/* exported signInChanges, needsSignIn, watchSignIn */

/** `needsSignIn` may answer differently. */
const signInChanges = new EventTarget();
let wasSentElsewhere = false;

function needsSignIn() {
  const [load] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
  const asksForPassword = document.querySelectorAll("input[type=password]").length === 1;
  return sharedRegistry.tools.size === 0 && (wasSentElsewhere || load?.responseStatus === 401 || asksForPassword);
}

function watchSignIn() {
  if (!isAppFrame) return;
  navigation?.addEventListener("currententrychange", () => setTimeout(announceSignInChange, 100));
  addEventListener("loggia:elsewhere", () => {
    wasSentElsewhere = true;
    announceSignInChange();
  });
}

const announceSignInChange = () => signInChanges.dispatchEvent(new Event("change"));
