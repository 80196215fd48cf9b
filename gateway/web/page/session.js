// One document serves one session. When that ends, the tab starts a new document at the page's root,
// so that no dialog, text, address or tool of one person's is left for the next.

import { hasSessionEnded, sessionEnded } from "./surface.js";

/** How long this tab's own sign-out may take to load its next document. */
const SIGN_OUT_TIMEOUT_MS = 10_000;

let isSigningOut = false;

export function restartWhenSessionEnds() {
  addEventListener("submit", ({ target, submitter }) => {
    const action = submitter?.getAttribute("formaction") ?? /** @type {Element} */ (target).getAttribute("action");
    isSigningOut ||= action === "/_loggia/signout";
  });
  sessionEnded.listen(() => {
    document.documentElement.hidden = true;
    document.title = "Loggia";
    sessionStorage.clear();
    // Navigating now would cancel the sign-out on its way to the sign-in provider.
    if (isSigningOut) setTimeout(restart, SIGN_OUT_TIMEOUT_MS);
    else restart();
  });
  addEventListener("pageshow", ({ persisted }) => persisted && hasSessionEnded && restart());
}

/** Starts a new document, with nothing that the tab has stored. */
export function restart() {
  sessionStorage.clear();
  location.replace("/");
}
