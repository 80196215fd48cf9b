// Puts the demo's apps back as they began.

/** @import { Page } from "../../gateway/web/page/extension.js" */

/** @param {Page} page */
export function resetButton(page) {
  return page.h(
    "button",
    { class: "quiet", "aria-haspopup": "dialog", onclick: () => confirmReset(page) },
    page.icon("restart"),
    "Reset demo",
  );
}

/** @param {Page} page */
function confirmReset({ h, showDialog, restart }) {
  const problem = h("p", { class: "notice danger", role: "alert" });
  const confirm = h("button", { type: "button", class: "danger primary", onclick: reset }, "Reset");
  showDialog(
    "Reset the demo?",
    h(
      "p",
      { class: "muted" },
      "Every persona's reports, decisions, recoveries, open requests and passkeys are deleted, pauses are lifted, and the sample data returns.",
    ),
    problem,
    h("div", { class: "actions" }, h("button", {}, "Cancel"), confirm),
  );

  async function reset() {
    const response = await fetch("/_loggia/demo/reset", { method: "POST" }).catch(() => undefined);
    // The frames, and the agent's contexts, point at things that no longer exist.
    if (response?.ok) return restart();
    problem.textContent = response
      ? `The reset failed with status ${response.status}.`
      : "The demo did not answer. Is it still running?";
  }
}
