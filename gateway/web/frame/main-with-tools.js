// The script of an app with `tools = "page"`, which also stands in for WebMCP.

/* global ignoreOtherApps, installModelContext, needsSignIn, reportToPage, start, watchForms, watchSignIn */

ignoreOtherApps();
start(() => !needsSignIn());
installModelContext();
watchForms();
watchSignIn();
reportToPage();
