// Stands in for WebMCP in the documents of an app with `tools = "page"`.
//
// It has to run before the app's first script, which a module cannot. So this folder holds classic
// scripts, which the gateway concatenates into one private scope. It lists them, and the globals that
// it copies before an app can replace them, in its `script.rs`.

/* global trackCookiePaths, watchForms, installModelContext, ignoreOtherApps, watchSignIn, reportToPage */

// A framework that hydrates the whole document expects only its own elements.
document.currentScript?.remove();

ignoreOtherApps();
installModelContext();
watchForms();
trackCookiePaths();
watchSignIn();
reportToPage();
