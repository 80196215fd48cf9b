// Fits a document into the page. Every app in a frame gets this.
//
// It has to run before the app's first script, which a module cannot. So this folder holds classic
// scripts, which the gateway concatenates into one private scope. It lists them, and the globals that
// it copies before an app can replace them, in its `script.rs`.

/* global PAGE_ORIGIN, announcePresence, awaitDetours, fromGateway, isAppFrame, keepTargetsInApp, offerEmbeddedPdfs,
   postToPage, reportFromWindow, routeNavigations, sendCookiesTo, shareHistory, trackCookiePaths, watchForBlocks */
/* exported start */

/** @param {() => boolean} isSignedIn whether this document is past the app's own login */
function start(isSignedIn) {
  // A document that the app has sandboxed has no cookies, and cannot speak for the app.
  if (origin === "null") return;
  if (fromGateway.refused) {
    if (isAppFrame) postToPage({ type: "refused", href: location.href, isPost: Boolean(fromGateway.posted) });
    return;
  }
  trackCookiePaths();
  if (fromGateway.calls) sendCookiesTo(fromGateway.calls.split(" "));
  if (window === top) return reportFromWindow(isSignedIn);
  if (isAppFrame || [...(location.ancestorOrigins ?? [])].includes(PAGE_ORIGIN)) offerEmbeddedPdfs();
  if (!isAppFrame) return;
  announcePresence();
  shareHistory();
  routeNavigations();
  keepTargetsInApp(window);
  awaitDetours();
  watchForBlocks();
}
