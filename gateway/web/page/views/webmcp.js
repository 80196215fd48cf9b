// Says whether this browser has WebMCP, and how to turn it on.

import { h, showDialog } from "../dom.js";
import { hasWebMcp } from "../registry.js";
import { site } from "../site.js";

export const webMcpHeadline = hasWebMcp ? "WebMCP is on" : "WebMCP is off";

export const webMcpDot = () => h("span", { class: hasWebMcp ? "dot ok" : "dot warn" });

/** @param {string} id */
export function webMcpButton(id) {
  return h(
    "button",
    { id, class: "quiet", "aria-haspopup": "dialog", onclick: explainWebMcp },
    webMcpDot(),
    webMcpHeadline,
  );
}

export function explainWebMcp() {
  showDialog(
    `${webMcpHeadline} in this browser`,
    webMcpAdvice(),
    !hasWebMcp && site?.mcp && h("p", {}, "An agent outside the browser needs none of this. Use “Connect an agent” in the sidebar."),
    h("div", { class: "actions" }, h("button", {}, "Close")),
  );
}

export function webMcpAdvice() {
  if (hasWebMcp) {
    return [
      h(
        "p",
        { class: "muted" },
        "An agent in this browser can use your apps' tools from this one page. It gets only what your roles allow, and the list follows your work.",
      ),
    ];
  }
  return [
    h(
      "p",
      { class: "muted" },
      "An agent in this browser cannot see your apps' tools. Everything still works by hand. To turn WebMCP on in Chrome:",
    ),
    h(
      "ol",
      { class: "stack tight" },
      h("li", {}, "Open ", h("code", { class: "setting" }, "chrome://flags/#enable-webmcp-testing"), "."),
      h("li", {}, "Choose Enabled, and relaunch the browser."),
    ),
    h(
      "p",
      { class: "muted" },
      "Or start Chrome or Chromium with ",
      h("code", { class: "setting" }, "--enable-features=WebMCP"),
      ".",
    ),
  ];
}
