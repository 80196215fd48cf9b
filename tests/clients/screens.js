// Every screen and dialog of the demo. Each walk calls `visit(name, frame)` as it arrives at one.

import { createHash } from "node:crypto";
import { get } from "node:http";

const RECEIPT = { name: "taxi.pdf", mimeType: "application/pdf", buffer: Buffer.from("%PDF-1.7\n") };

/** A person at the page. */
export class Visitor {
  constructor(page, address, visit) {
    Object.assign(this, { page, address, visit });
  }

  async signIn(name) {
    await this.page.context().clearCookies();
    await this.page.goto(this.address);
    await this.press(`Sign in as ${name}`);
    await this.page.locator("#stage h1").waitFor();
  }

  press(name, within = this.page) {
    return within.getByRole("button", { name }).first().click();
  }

  /** Visits the page itself, once `selector` is on it. */
  async see(name, selector) {
    await this.page.locator(selector).first().waitFor();
    await this.visit(name, this.page.mainFrame());
  }

  async seeDialog(button, selector = "dialog[open] button") {
    await this.press(button);
    await this.see(`dialog ${button}`, selector);
    await this.page.keyboard.press("Escape");
    await this.page.locator("dialog").waitFor({ state: "detached" });
  }

  /** Opens an app from the sidebar, and visits each path in its frame. */
  async seeApp(app, paths) {
    const link = this.page.locator(`#link-to-${app}`);
    // From inside the app, its link would begin a navigation that races with those below.
    if (!(await link.getAttribute("aria-current"))) await link.click();
    const element = await this.page.locator("iframe:not([inert])").elementHandle();
    const frame = await element.contentFrame();
    await frame.locator("h1").waitFor();
    for (const path of paths) {
      await frame.goto(new URL(path, frame.url()).href);
      await this.visit(`${app} ${path}`, frame);
    }
    return frame;
  }

  /** Follows the frame's first link whose address contains `part`. */
  async follow(frame, part) {
    const href = await frame.locator(`a[href*="${part}"]`).first().getAttribute("href");
    await frame.goto(new URL(href, frame.url()).href);
    await this.visit(href, frame);
  }

  /** Visits what the page shows while its requests to `path` hang, or fail. */
  async seeWhileBlocked(name, selector, path, { fail, act }) {
    const block = ([path, fail]) => {
      const { fetch } = window;
      const blocked = new Promise((resolve) => (window.unblock = () => resolve((window.fetch = fetch))));
      const hold = (...request) => (fail ? Promise.reject(new TypeError()) : blocked.then(() => fetch(...request)));
      window.fetch = (url, options) => (url === path ? hold : fetch)(url, options);
    };
    await this.page.evaluate(block, [path, fail]);
    await act();
    await this.see(name, selector);
    await this.page.evaluate("void unblock()");
  }

  /** Calls a tool at `/mcp`, as a connected agent. */
  async callOverMcp(token, name, input) {
    const post = async ([token, body]) => {
      const types = { "Content-Type": "application/json", Accept: "application/json, text/event-stream" };
      const headers = { ...types, Authorization: `Bearer ${token}`, "MCP-Protocol-Version": "2025-06-18" };
      return (await fetch("/mcp", { method: "POST", headers, body, credentials: "omit" })).json();
    };
    const message = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: input } };
    const answer = await this.page.evaluate(post, [token, JSON.stringify(message)]);
    if (answer.result?.isError !== false) throw new Error(`${name}: ${JSON.stringify(answer)}`);
  }

  /** Only a refusal with the `expected` code is no failure. */
  async call(tool, input, expected) {
    const post = async ([tool, body]) => {
      const headers = { "Content-Type": "application/json" };
      return (await fetch(`/_loggia/call/${tool}`, { method: "POST", headers, body })).json();
    };
    const { result } = await this.page.evaluate(post, [tool, JSON.stringify(input)]);
    if (!result.ok && result.code !== expected) throw new Error(`${tool}: ${result.message}`);
    return result.data;
  }
}

export const WALKS = {
  async page(you) {
    await you.page.context().clearCookies();
    await you.page.goto(you.address);
    await you.see("sign-in", ".persona");
    await you.signIn("Chen Xiao");
    await you.see("home", ".tour-card");
    for (const button of ["WebMCP is", "Guided tours", "Reset demo"]) await you.seeDialog(button);
    await you.seeDialog("Passkeys", "dialog[open] .add-passkey");
    await you.page.setViewportSize({ width: 390, height: 860 });
    await you.press("Menu");
    await you.see("the narrow menu", "#menu a");
    await you.page.locator("#link-to-approvals").click();
    await you.see("a locked app", "#stage .empty");
    await you.press("Inspector");
    await you.page.locator("#inspector summary", { hasText: "not offered" }).first().click();
    await you.see("the inspector", "#inspector code");
    await you.press("expense_list_expense_reports");
    await you.press(/^Run$/);
    await you.see("a tool's result", "[aria-label=Result] pre");
    await you.page.getByRole("tab", { name: "Activity" }).click();
    await you.see("activity", "#inspector summary:visible");
    await you.press("Close the inspector");
    const act = () => you.page.evaluate("dispatchEvent(new Event('online'))");
    await you.seeWhileBlocked("a lost connection", "#connection .banner", "/_loggia/surface", { fail: true, act });
    await you.page.goto(new URL("/status", you.address).href);
    await you.see("status, refused", ".status [role=alert] p");
    await you.page.goto(new URL("/_loggia/missing", you.address).href);
    await you.see("the gateway's error page", "h1");
    await you.page.getByRole("link", { name: "Back to Loggia" }).click();
    await you.page.locator("#stage h1", { hasText: "Welcome" }).waitFor();
  },

  async agents(you) {
    await you.signIn("Chen Xiao");
    // The first leads back to the page. The second is only shown.
    const redirect_uris = [`http://127.0.0.1:${new URL(you.address).port}/`, "https://agent.example/"];
    const [redirect_uri] = redirect_uris;
    const post = async ([path, json, form]) => {
      const body = json ? JSON.stringify(json) : new URLSearchParams(form);
      return (await fetch(`/_loggia/oauth/${path}`, { method: "POST", body })).json();
    };
    const { client_id } = await you.page.evaluate(post, ["register", { client_name: "Codex", redirect_uris }]);
    const code_verifier = "v".repeat(43);
    const code_challenge = createHash("sha256").update(code_verifier).digest("base64url");
    const authorize = (more) => {
      const query = new URLSearchParams({ client_id, response_type: "code", ...more });
      return you.page.goto(new URL(`/_loggia/oauth/authorize?${query}`, you.address).href);
    };
    await authorize({ redirect_uri: redirect_uris[1] });
    await you.see("an agent that cannot connect", "h1:text('cannot connect')");
    await authorize({ redirect_uri, code_challenge, code_challenge_method: "S256" });
    await you.see("consent", ".consent button:not([aria-disabled])");
    const answered = you.page.waitForResponse(/consent$/);
    await you.press("Allow");
    const code = new URL((await answered).headers().location).searchParams.get("code");
    await you.page.locator("#stage h1").waitFor();
    await you.page.goto(new URL("/agents", you.address).href);
    const grant = { grant_type: "authorization_code", client_id, redirect_uri, code, code_verifier };
    const { access_token } = await you.page.evaluate(post, ["token", null, grant]);
    await you.see("connected agents", "[id^=disconnect-]");
    await you.callOverMcp(access_token, "expense_create_expense_report", { title: "Porto", project: "FALCON" });
    await you.page.getByText("last used").waitFor();
    await you.press("Inspector");
    await you.page.getByRole("tab", { name: "Activity" }).click();
    await you.page.locator("#inspector summary", { hasText: "Codex" }).click();
    await you.see("a connected agent's call", "#inspector details[open] pre");
    await you.page.goto(new URL("/audit?front_end=mcp", you.address).href);
    await you.see("one's own audit log, with a call over MCP", ".audit td :text('over MCP')");
  },

  async expense(you) {
    await you.signIn("Chen Xiao");
    await you.press("Guided tours");
    await you.press("File an expense report", you.page.getByRole("dialog"));
    await you.see("approval", "dialog.approval");
    await you.press("Later");
    await you.see("an approval put aside", "#approval-tray .card");
    await you.press("Review");
    await you.press(/^Approve$/);
    await you.see("a finished tour", "#tour .notice.ok");
    await you.press("Close the tour");
    const frame = await you.seeApp("expense", ["/receipts", "/policy", "/missing", "/"]);
    await you.follow(frame, "/reports/");
    await frame.goto(new URL("/receipts", frame.url()).href);
    await frame.locator("input[type=file]").setInputFiles(RECEIPT);
    await you.press(/^Upload$/, frame);
    await frame.locator("tbody a").waitFor();
    await you.visit("a list of receipts", frame);
    await you.follow(frame, "/receipts/");
    const { report_id } = await you.call("expense_create_expense_report", { title: "Lisbon", project: "FALCON" });
    const report = `/reports/${report_id}`;
    const line = { date: "2020-01-01", merchant: "City Cabs", category: "transport", amount: 200 };
    await you.call("expense_add_expense_line", { report_id, ...line });
    await you.seeApp("expense", [report, `${report}/lines/new`]);
  },

  async approvals(you) {
    await you.signIn("Yuki Tanaka");
    await you.call("approvals_triage_batch", {});
    let frame = await you.seeApp("approvals", ["/policy", "/disclosures", "/"]);
    await you.follow(frame, "/expenses/");
    await you.seeApp("approvals", ["/?status=flagged"]);
    await you.follow(frame, "/expenses/");
    await you.seeApp("approvals", ["/payments"]);
    await you.press("Review a payment run", frame);
    await you.see("a payment run's approval", "dialog.approval");
    await you.press(/^Approve$/);
    await you.see("waiting for a second person", "#approval-tray .badge.info");
    await you.signIn("Luc Moreau");
    await you.page.goto(new URL("/approvals", you.address).href);
    await you.see("an approver's inbox", ".inbox li");
    await you.press("Review");
    await you.see("someone else's request", "dialog.approval");
    await you.press(/^Approve$/);
    await you.page.getByText("Nothing waits for you").waitFor();
    await you.signIn("Yuki Tanaka");
    await you.press("Run now");
    await you.press("Dismiss");
    await you.page.goto(new URL("/approvals", you.address).href);
    await you.see("an ended request", ".inbox li");
    frame = await you.seeApp("approvals", ["/payments"]);
    const file = await frame.getByText("Download CSV").getAttribute("href");
    await you.follow(frame, "/payments/1");
    await you.page.goto(new URL(`/apps/approvals${file}`, you.address).href);
    await you.see("a deep link to a download", "#stage h1:text('has not shown a page')");
    await you.page.getByRole("link", { name: "Go to the start" }).click();
    await you.page.locator("#stage.framed").waitFor();
    await you.call("approvals_approve_expense", { id: "exp-poison" }, "approval_required");
    await you.see("a manager's approval", "dialog.approval");
    await you.press(/^Approve$/);
    await you.see("approved, not yet run", "#approval-tray .badge.ok");
  },

  async identity(you) {
    await you.signIn("Priya Patel");
    await you.seeApp("identity", ["/"]);
    await you.see("the page around an app", "#stage.framed");
    await (await you.seeApp("identity", [])).evaluate(() => {
      parent.postMessage({ type: "elsewhere", href: "https://files.example/" }, "*");
    });
    await you.see("an offer to open another site", "#stage .banner a");
    await you.press("Dismiss");
    const frame = await you.seeApp("identity", ["/scholarship"]);
    await you.press("Start an application", frame);
    await frame.locator("button.claim").first().waitFor();
    await you.visit("an application", frame);
    await you.call("identity_start_auth_mission", {});
    await you.call("identity_complete_controlled_magic_link", {});
    await you.seeApp("identity", ["/recovery", "/lab"]);
    await you.press("Load", frame);
    await frame.getByRole("button", { name: "Unload" }).waitFor();
    await you.visit("a loaded pack", frame);
    await you.press("Unload", frame);
    await frame.getByText("No pack is loaded").waitFor();
    await you.seeApp("identity", ["/security"]);
    await you.press("Review the change", frame);
    await you.see("a button's approval", "dialog.approval");
    await you.press("Decline");
    await frame.getByText("You declined").waitFor();
    await you.visit("a refusal beside its button", frame);
  },

  async auditor(you) {
    await you.signIn("Elena Ruiz");
    await you.page.locator("#audit-link").click();
    await you.page.getByText("Chain verified").waitFor();
    await you.see("the audit log", ".audit:has(tbody button) .audit-bars");
    const act = () => you.press("Verify now");
    await you.seeWhileBlocked("the full check", ".audit-chain progress", "/_loggia/audit/verification", { act });
    await you.page.goto(`${you.address}/audit?kind=approval`);
    await you.press("Entry ");
    await you.page.locator("dialog summary").first().click();
    await you.see("a story", "dialog details[open]");
    await you.page.keyboard.press("Escape");
    for (let count = 0; count < 3; count++) await you.call("expense_list_expense_reports", {});
    // A client with no browser is refused, and Status names the setting for it.
    const { host, port } = new URL(you.address);
    get({ host: "127.0.0.1", port, path: "/apps/expense/metrics", headers: { host } }, (answer) => answer.resume());
    await you.page.locator("#status-link").click();
    await you.page.getByText("may need the setting").first().waitFor();
    await you.press("Pause…");
    await you.see("the pause dialog", "dialog[open] input");
    await you.page.getByRole("textbox", { name: "Tools" }).fill("expense_add_expense_lines");
    await you.page.getByRole("textbox", { name: "Reason" }).fill("Checking a fault in the totals.");
    await you.press("Pause these tools");
    await you.page.getByText("Rate limited").waitFor();
    await you.see("a pause", "[aria-label=Pauses] .between");
    await you.press("Resume");
    await you.see("status", "#stage .card");
    await you.seeApp("expense", ["/signed", "/day-book"]);
  },
};
