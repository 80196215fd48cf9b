// The script of an app that registers no tools in its pages.

/* global isAppFrame, start, watchForTools */

start(() => true);
if (isAppFrame) watchForTools();
