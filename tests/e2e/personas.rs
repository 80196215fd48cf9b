//! One page holds the tools of every app that a person may enter, and no others.

use loggia_tests::{APPS, Browser, Stack, eventually_eq};
use serde_json::json;

const SIGNED_OUT: &[&str] = &["explain_missing_tool", "get_signin_status"];
const SIGNED_IN: &[&str] =
    &["call_tool", "find_tools", "get_approval_state", "open_app", "search_audit_log"];
const EMPLOYEE: &[&str] = &[
    "expense_create_expense_report",
    "expense_get_expense_policy",
    "expense_get_session_scope",
    "expense_list_expense_reports",
    "expense_open_expense_report",
    "identity_explain_authority_decision",
    "identity_get_run_receipt",
    "identity_get_scholarship_status",
    "identity_inspect_security_issues",
    "identity_perform_sensitive_change",
    "identity_start_auth_mission",
];
const AUDITOR: &[&str] = &[
    "expense_get_day_book",
    "expense_get_expense_policy",
    "expense_get_open_report",
    "expense_get_report",
    "expense_get_session_scope",
    "expense_list_expense_reports",
];
const ANALYST: &[&str] = &[
    "approvals_list_expenses",
    "approvals_read_expense",
    "approvals_request_approval",
    "approvals_triage_batch",
];
const MANAGER: &[&str] = &[
    "approvals_approve_expense",
    "approvals_approve_payment_run",
    "approvals_get_payments",
    "approvals_reject_expenses",
];

fn signed_in_with(sets: &[&[&'static str]]) -> Vec<&'static str> {
    let mut names = [SIGNED_OUT, SIGNED_IN, &sets.concat()].concat();
    names.sort_unstable();
    names
}

on_both_layouts!(each_has_exactly_its_own_tools);
async fn each_has_exactly_its_own_tools(stack: Stack) {
    let browser = Browser::start().await;
    let tab = browser.open(&stack.url).await;
    eventually_eq("the tools of nobody", SIGNED_OUT, async || tab.tools("").await).await;
    tab.close().await;

    let manager = signed_in_with(&[EMPLOYEE, ANALYST, MANAGER]);
    for (persona, expected) in [
        ("chen", signed_in_with(&[EMPLOYEE])),
        ("ruiz", signed_in_with(&[AUDITOR])),
        ("patel", signed_in_with(&[EMPLOYEE, ANALYST])),
        ("tanaka", manager.clone()),
        ("moreau", manager),
    ] {
        let tab = stack.open_as(&browser, persona, "/").await;
        eventually_eq(&format!("{persona}'s tools"), expected, async || tab.tools("").await).await;
        tab.close().await;
    }
    browser.assert_no_errors();
}

on_both_layouts!(the_top_page_has_every_tool_and_no_frame_has_any);
async fn the_top_page_has_every_tool_and_no_frame_has_any(stack: Stack) {
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "tanaka", "/").await;
    let expected = signed_in_with(&[EMPLOYEE, ANALYST, MANAGER]);
    tab.wait_for_tool_count("", expected.len()).await;

    for app in APPS {
        tab.call_ok("open_app", json!({"app": app})).await;
        let register = "await document.modelContext.registerTool(
            {name: 'around_the_gateway', description: 'From a frame', execute() {}})";
        // The bridge may take it or the browser may refuse it. Either way no agent may see it.
        let _ = tab.app(app).await.try_eval(register).await;
    }

    assert_eq!(tab.tools("").await, expected);
    let registered = tab.registered_tools();
    assert_eq!(registered.len(), expected.len());
    assert!(registered.iter().all(|tool| tool.in_top_frame), "{registered:#?}");
    browser.assert_no_errors();
}

#[tokio::test]
async fn a_tool_of_another_role_is_explained_and_cannot_be_reached() {
    let stack = Stack::demo(&[]).await;
    let chen = stack.client("chen").await;

    let triage = chen.call("approvals_triage_batch", json!({})).await;
    assert_eq!(triage.refusal(), (403, "app_forbidden"));
    let indirect = chen.call("call_tool", json!({"tool": "approvals_triage_batch"})).await;
    assert_eq!(indirect.refusal(), (403, "app_forbidden"));
    assert_eq!(chen.call("expense_get_day_book", json!({})).await.status, 403);
    assert_eq!(chen.get_status("/apps/approvals/").await, 403);

    let found = chen.call_ok("find_tools", json!({"query": "triage batch"})).await;
    assert!(!found.to_string().contains("approvals_triage_batch"), "{found}");
    for name in ["submit", "no_such_tool"] {
        let unknown = chen.call("explain_missing_tool", json!({"name": name})).await;
        assert_eq!(unknown.refusal(), (404, "unknown_tool"), "{name}");
    }
    let why = chen.call_ok("explain_missing_tool", json!({"name": "get_day_book"})).await;
    assert!(why.to_string().contains("auditor"), "{why}");
}
