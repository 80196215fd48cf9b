// For each persona, something worth asking an agent.

/** @import { Page } from "../../gateway/web/page/extension.js" */
/** @import { User } from "../../gateway/web/page/types.js" */

const PROMPTS = new Map([
  [
    "chen",
    "Using this page's tools, start an expense report called “Client visit” under project FALCON. Add a 20.00 USD taxi ride today with City Cabs. Check it against the policy, fix anything that blocks it, and submit it for my signature. Then tell me where my money is.",
  ],
  [
    "ruiz",
    "Using this page's tools, list the submitted expense reports and check that the day book's chain is intact. Then search the audit log for what agents have changed, and tell me who approved it.",
  ],
  [
    "patel",
    "Using this page's tools, triage the approvals queue. Tell me how many items were approved and why each of the others was flagged. Then find out whether I may approve a flagged one, and who can if I may not.",
  ],
  [
    "tanaka",
    "Using this page's tools, triage the approvals queue, reject the duplicates once I confirm, and tell me what we owe. Then recover my locked account, and stop where you need me.",
  ],
  [
    "moreau",
    "Using this page's tools, look at my security issues and fix the most urgent one once I approve. Then recover my locked account, and show me the receipt of what you did and what I did.",
  ],
]);

/**
 * @param {Page} page
 * @param {User} user
 */
export function promptCard({ h }, user) {
  const prompt = PROMPTS.get(user.sub);
  if (!prompt) return undefined;
  const quote = h("blockquote", {}, prompt);
  const status = h("span", { class: "muted", role: "status" }, "Paste it into your browser's agent.");

  const copy = async () => {
    try {
      await navigator.clipboard.writeText(prompt);
      status.textContent = "Copied.";
    } catch {
      getSelection()?.selectAllChildren(quote);
      status.textContent = "Selected. Copy it with your keyboard.";
    }
  };

  return h(
    "section",
    { class: "card", "aria-label": "A prompt to try" },
    h("h2", {}, "A prompt to try"),
    quote,
    h(
      "footer",
      {},
      status,
      h("button", { id: "copy-prompt", class: "primary", onclick: copy }, "Copy prompt"),
    ),
  );
}
