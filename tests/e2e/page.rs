//! The page, as a person uses it.

mod double_clicks;
mod outcomes;
mod sessions;

use loggia_tests::{Browser, Stack, Tab, button, eventually_eq, field, link, role};
use serde_json::json;

use crate::{
    approval::{ask, press},
    filing::{ADD_LINE, CREATE, report},
};

const ITEM: &str = "/apps/approvals/expenses/exp-poison";

async fn wait_for_address(tab: &Tab, path: &str) {
    eventually_eq("the address", path, async || tab.wait_for("location.pathname").await).await;
}

/// Waits until the approvals app is what the person sees, at `path` within it.
async fn wait_for_approvals_at(tab: &Tab, path: &str) {
    wait_for_address(tab, &format!("/apps/approvals{path}")).await;
    tab.frame(|url| url.contains("approvals") && url.ends_with(path)).await;
    tab.wait_for("document.querySelector('iframe:not([inert])')?.title === 'Approvals'").await;
}

async fn create_a_report_in_the_inspector(tab: &Tab) {
    tab.click(button("Inspector")).await;
    tab.click(button(CREATE)).await;
    tab.fill(field("title"), "<b>Lisbon</b> workshop").await;
    tab.fill(field("project"), "FALCON").await;
    tab.click(button("Run")).await;
    tab.wait_for_text("tools_added").await;
    tab.app("expense").await.wait_for_text("<b>Lisbon</b> workshop").await;
}

on_both_layouts!(a_deep_link_survives_sign_in_reload_and_back);
async fn a_deep_link_survives_sign_in_reload_and_back(stack: Stack) {
    let browser = Browser::start().await;
    let tab = browser.open(&format!("{}{ITEM}", stack.url)).await;
    tab.click(button("Sign in as Priya Patel")).await;
    wait_for_approvals_at(&tab, "/expenses/exp-poison").await;
    tab.wait_for_tool("approvals_triage_batch").await;

    tab.app("approvals").await.click(link("Policy")).await;
    wait_for_approvals_at(&tab, "/policy").await;
    tab.reload().await;
    wait_for_approvals_at(&tab, "/policy").await;

    tab.click(link("Expenses")).await;
    wait_for_address(&tab, "/apps/expense/").await;
    tab.app("expense").await;
    tab.back().await;
    wait_for_approvals_at(&tab, "/policy").await;
    tab.back().await;
    wait_for_approvals_at(&tab, "/expenses/exp-poison").await;
    tab.forward().await;
    wait_for_approvals_at(&tab, "/policy").await;
    browser.assert_no_errors();
}

#[tokio::test]
async fn a_link_to_a_locked_or_unknown_app_says_why() {
    let stack = Stack::demo(&[]).await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", ITEM).await;
    tab.wait_for_text("Needs the analyst or manager role").await;
    assert!(tab.frames().is_empty());

    tab.goto(&format!("{}/apps/payroll/", stack.url)).await;
    tab.wait_for_text("There is no").await;
}

#[tokio::test]
async fn errors_are_worded_for_a_person() {
    let stack = Stack::demo(&[]).await;
    let browser = Browser::start().await;
    let tab = browser.open(&format!("{}/_loggia/approvals", stack.url)).await;
    tab.wait_for_text("You are not signed in.").await;

    let tab = stack.open_as(&browser, "chen", "/").await;
    for (path, expected) in [
        ("/apps/", "There is nothing at this address."),
        ("/audit?since=yesterday", "“since” is not valid"),
        ("/audit?person=ruiz", "The log cannot be shown"),
    ] {
        tab.goto(&format!("{}{path}", stack.url)).await;
        tab.wait_for_text(expected).await;
        assert!(!tab.text().await.contains('`'), "{path}");
    }
    tab.click(button("Inspector")).await;
    tab.click(button(CREATE)).await;
    tab.fill(field("title"), " ").await;
    tab.fill(field("project"), "NONE").await;
    tab.click(button("Run")).await;
    assert!(!tab.text_of("[aria-label=Result] > p").await.contains('`'));
}

#[tokio::test]
async fn a_link_that_is_clicked_while_its_app_is_down_opens_when_it_is_back() {
    let mut stack = Stack::with_apps(&["expense"], "").await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/apps/expense/").await;
    let app = tab.app("expense").await;
    stack.process("expense").kill();
    tab.wait_for_text("is unavailable").await;
    app.click(link("Policy")).await;
    tab.wait_for_text("It will appear here by itself").await;
    wait_for_address(&tab, "/apps/expense/policy").await;

    stack.restart("expense").await;
    app.wait_for("location.pathname === '/policy' && typeof loggia === 'object'").await;
    tab.back().await;
    app.wait_for("location.pathname === '/'").await;
}

#[tokio::test]
async fn the_inspector_runs_tools_explains_absences_and_says_who_called() {
    let stack = Stack::demo(&[]).await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/apps/expense/").await;
    create_a_report_in_the_inspector(&tab).await;
    let invoked = tab.events("WebMCP.toolInvoked");
    assert_eq!(invoked[0]["toolName"], CREATE, "it ran through the browser's registry");

    tab.click(button("All tools")).await;
    tab.click("#absent-from-expense summary").await;
    let expenses = tab.text_of(role("region", "Expenses tools")).await;
    for expected in ["12 tools", ADD_LINE, "expense_get_day_book", "auditor", "not_clean"] {
        assert!(expenses.contains(expected), "{expected:?} is not in: {expenses}");
    }
    assert!(tab.text_of(role("region", "Approvals tools")).await.contains("analyst"));

    tab.call(ADD_LINE, json!({})).await;
    tab.click(role("tab", "Activity")).await;
    tab.wait_for_text("invalid_arguments").await;
    let callers = "[...document.querySelectorAll('.calls .caller')].map((it) => it.textContent)";
    assert_eq!(tab.eval(callers).await, json!(["Agent", "You, in the inspector"]));
    browser.assert_no_errors();
}

#[tokio::test]
async fn without_webmcp_it_says_so_and_everything_works_by_hand() {
    let stack = Stack::demo(&[]).await;
    let browser = Browser::without_webmcp().await;
    let tab = browser.open(&stack.url).await;
    tab.click(button("WebMCP is off")).await;
    tab.wait_for_text("chrome://flags/#enable-webmcp-testing").await;
    tab.press("Escape").await;

    tab.click(button("Sign in as Chen Xiao")).await;
    tab.click(link("Expenses")).await;
    create_a_report_in_the_inspector(&tab).await;

    let patel = stack.open_as(&browser.new_profile().await, "patel", "/apps/approvals/").await;
    patel.app("approvals").await.click(button("Triage")).await;
    let script = stack.client("patel").await;
    eventually_eq("the flagged items", 6, async || {
        script.call_ok("approvals_list_expenses", json!({"status": "flagged"})).await["total"]
            .take()
    })
    .await;
    browser.assert_no_errors();
}

#[tokio::test]
async fn a_second_tab_follows_the_work_the_sign_out_and_the_next_person() {
    let stack = Stack::demo(&[]).await;
    let browser = Browser::start().await;
    let first = stack.open_as(&browser, "chen", "/").await;
    let second = browser.open(&format!("{}/apps/expense/", stack.url)).await;
    let app = second.app("expense").await;
    second.eval("window.neverReloaded = true").await;
    second.wait_for_tool_count("expense_", 5).await;

    first.wait_for_tool(CREATE).await;
    first.call_ok(CREATE, report("Lisbon workshop")).await;
    second.wait_for_tool_count("expense_", 12).await;
    app.wait_for_text("Lisbon workshop").await;
    assert_eq!(second.eval("window.neverReloaded").await, true);

    first.click(button("Sign out")).await;
    second.wait_for_tool_count("", 2).await;
    second.wait_for_text("Sign in").await;
    eventually_eq("the number of frames", 0, async || second.frames().len()).await;

    second.click(button("Sign in as Luc Moreau")).await;
    second.wait_for_tool("approvals_approve_expense").await;
    second.click(link("Expenses")).await;
    assert!(!second.app("expense").await.text().await.contains("Lisbon workshop"));
    browser.assert_no_errors();
}

#[tokio::test]
async fn a_reset_reaches_everybodys_open_pages() {
    let stack = Stack::demo(&[]).await;
    let browser = Browser::start().await;
    let chen = stack.open_as(&browser, "chen", "/apps/expense/").await;
    chen.wait_for_tool(CREATE).await;
    chen.call_ok(CREATE, report("Lisbon workshop")).await;
    chen.app("expense").await.wait_for_text("Lisbon workshop").await;

    let ruiz = stack.open_as(&browser.new_profile().await, "ruiz", "/").await;
    ruiz.click(button("Reset demo")).await;
    ruiz.click(button("Reset")).await;

    chen.wait_for_tool_count("expense_", 5).await;
    chen.app("expense").await.wait_for_no_text("Lisbon workshop").await;
    chen.call_ok(CREATE, report("A fresh start")).await;
    browser.assert_no_errors();
}

#[tokio::test]
async fn a_reset_ends_open_requests_and_frees_a_persona_who_lost_a_passkey() {
    let stack = Stack::demo(&[]).await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/").await;
    let device = tab.add_authenticator().await;
    tab.click(button("Passkeys")).await;
    tab.click(button("Add a passkey")).await;
    tab.wait_for_text("Reset demo in the sidebar removes them").await;
    tab.click(button("Close")).await;
    tab.send("WebAuthn.removeVirtualAuthenticator", json!({"authenticatorId": device})).await;

    let chen = stack.client("chen").await;
    let (change, issue) = ("identity_perform_sensitive_change", json!({"issue_id": "account-mfa"}));
    let old = ask(&chen, change, issue.clone()).await;
    tab.click(button("Later")).await;
    tab.click(button("Reset demo")).await;
    tab.eval("window.isOld = true").await;
    tab.click(button("Reset")).await;
    tab.wait_for("!window.isOld").await;
    assert_eq!(press(&chen, &old, "approve").await.refusal(), (409, "approval_outdated"));

    ask(&chen, change, issue).await;
    tab.click(button("Approve")).await;
    tab.wait_for_text("Approved, not yet run").await;
    browser.assert_no_errors();
}
