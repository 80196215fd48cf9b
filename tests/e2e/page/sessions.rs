//! What a tab keeps through a reload, and what it must not keep past its session.

use loggia_tests::{Browser, Stack, button, field, link};
use serde_json::json;

use crate::{
    approval::{ask, dialog::DIALOG},
    filing::{ADD_LINE, CREATE, report, transport},
};

#[tokio::test]
async fn nothing_of_a_person_outlives_their_session_in_any_tab() {
    let stack = Stack::demo(&[]).await;
    let browser = Browser::start().await;
    let first = stack.open_as(&browser, "chen", "/").await;
    let open = async |path: &str| browser.open(&format!("{}{path}", stack.url)).await;

    let audit = open("/audit?kind=signin&outcome=ok").await;
    audit.click(link("Clear")).await;
    audit.fill(field("App or tool"), "typed by Chen").await;
    audit.click(button("Entry ")).await;
    let mut tabs = vec![audit.clone()];
    for opener in ["Passkeys", "WebMCP is on", "Guided tours", "Reset demo", "Inspector"] {
        let tab = open("/audit?tool=expense").await;
        tab.click(button(opener)).await;
        tabs.push(tab);
    }
    tabs[5].fill(field("Filter tools"), "typed by Chen").await;
    let change = json!({"issue_id": "account-mfa"});
    ask(&stack.client("chen").await, "identity_perform_sensitive_change", change).await;
    tabs[5].text_of(DIALOG).await;

    first.click(button("Later")).await;
    first.click(button("Sign out")).await;
    first.click(button("Sign in as Luc Moreau")).await;
    for tab in &tabs {
        tab.wait_for_text("Welcome, Luc Moreau").await;
        let left =
            "[location.pathname + location.search, document.querySelectorAll('dialog').length,
            [...document.querySelectorAll('input')].some((it) => it.value.includes('Chen'))]";
        assert_eq!(tab.eval(left).await, json!(["/", 0, false]));
    }

    let position = "navigation.currentEntry.index";
    let latest = audit.eval(position).await;
    audit.back().await;
    audit.wait_for(&format!("{position} < {latest} && location.href === origin + '/'")).await;
    browser.assert_no_errors();
}

#[tokio::test]
async fn after_a_reload_the_agent_still_means_its_own_draft() {
    let stack = Stack::with_apps(&["expense"], "").await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/apps/expense/").await;
    tab.wait_for_tool(CREATE).await;
    tab.call_ok(CREATE, report("By the agent")).await;
    let by_hand = format!("await loggia.call('create_expense_report', {})", report("By hand"));
    assert_eq!(tab.app("expense").await.eval(&by_hand).await["ok"], true);

    tab.reload().await;
    tab.wait_for_tool(ADD_LINE).await;
    assert_eq!(tab.call(ADD_LINE, transport("City Tram", 20.0)).await["code"], "report_changed");

    tab.click(button("Sign out")).await;
    tab.wait_for_text("Choose a persona").await;
    assert_eq!(tab.eval("sessionStorage.length").await, 0);
}
