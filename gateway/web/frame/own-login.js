// For an app with a login of its own, which mostly cannot run in a frame.

/* global documentSettled, isAppFrame, onNavigate, PAGE_ORIGIN, sharedRegistry */
/* exported signInChanges, needsSignIn, watchSignIn */

/** `needsSignIn` may answer differently. */
const signInChanges = new EventTarget();
let wasSentElsewhere = false;

function needsSignIn() {
  const [load] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
  const asksForPassword = document.querySelectorAll("input[type=password]").length === 1;
  return wasSentElsewhere || (sharedRegistry.tools.size === 0 && (load?.responseStatus === 401 || asksForPassword));
}

function watchSignIn() {
  if (isAppFrame) {
    onNavigate(stayInTheApp);
    window.navigation?.addEventListener("currententrychange", () => setTimeout(announceSignInChange, 100));
  } else if (window === top && opener) {
    // In the page's pop-up, any document of the app's may be the one that follows the sign-in.
    const report = () => needsSignIn() || opener?.top?.postMessage({ type: "visited" }, PAGE_ORIGIN);
    void documentSettled.then(report);
    window.navigation?.addEventListener("currententrychange", report);
  }
}

const announceSignInChange = () => signInChanges.dispatchEvent(new Event("change"));

/**
 * The page frames no other site. Where the person chose to go, they get a new tab; where the app
 * sends them by itself, it is taken to be a login.
 * @param {NavigateEvent} event
 */
function stayInTheApp(event) {
  const to = new URL(event.destination.url);
  if (!to.protocol.startsWith("http") || to.origin === location.origin || !event.cancelable) return;
  event.preventDefault();
  if (navigator.userActivation.isActive && !event.formData) return void open(to, "_blank", "noopener");
  wasSentElsewhere = true;
  announceSignInChange();
}
