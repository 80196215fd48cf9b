//! The person's side, in the browser.

use axum::http::StatusCode;
use loggia_tests::{Browser, Stack, Tab, button, eventually_eq};
use serde_json::{Value, json};

use super::{
    SUBMIT,
    bank::{Bank, PAY, pay},
    draft, id_in, naming, outcomes, signatures,
};

pub const DIALOG: &str = "dialog.approval[open]";

pub async fn agent_asks(tab: &Tab, input: Value) -> String {
    tab.wait_for_tool(PAY).await;
    let id = id_in(&tab.call(PAY, input).await);
    tab.wait_for(&format!("!!document.getElementById('title-{id}')")).await;
    id
}

pub async fn wait_for_no_dialog(tab: &Tab) {
    tab.wait_for("!document.querySelector('dialog[open]')").await;
}

#[tokio::test]
async fn the_person_answers_from_any_browser_and_the_agent_repeats() {
    let (bank, stack) = Bank::behind_gateway("").await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/").await;
    let phone = stack.open_as(&browser.new_profile().await, "chen", "/").await;
    let stranger = stack.open_as(&browser.new_profile().await, "patel", "/").await;

    let id = agent_asks(&tab, pay(5)).await;
    let shown = tab.text_of(DIALOG).await;
    for expected in ["Pay Ada", "Ada gets it today.", "bank_pay", "\"amount\": 5", " left"] {
        assert!(shown.contains(expected), "{expected} is not in {shown}");
    }
    phone.click(button("Decline")).await;
    wait_for_no_dialog(&tab).await;
    assert_eq!(tab.call(PAY, naming(&id, pay(5))).await["code"], "approval_declined");

    let id = agent_asks(&tab, pay(6)).await;
    phone.wait_for_text("\"amount\": 6").await;
    assert!(!stranger.has(DIALOG).await);
    phone.click(button("Approve")).await;
    tab.wait_for_text("Approved, not yet run").await;
    phone.wait_for_text("Approved, not yet run").await;
    assert!(!phone.has(button("Run now")).await && bank.calls().is_empty());

    assert_eq!(tab.call_ok(PAY, naming(&id, pay(6))).await, "paid");
    phone.wait_for_no_text("Approved, not yet run").await;
    browser.assert_no_errors();
}

#[tokio::test]
async fn an_approval_can_wait_and_then_be_revoked_or_run_from_the_page() {
    let (bank, stack) = Bank::behind_gateway("").await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/").await;

    let id = agent_asks(&tab, pay(5)).await;
    tab.press("Enter").await;
    tab.press("Escape").await;
    tab.click(button("Review")).await;
    tab.click(button("Approve")).await;
    tab.click(button("Revoke")).await;
    tab.wait_for_no_text("Approved, not yet run").await;
    assert_eq!(tab.call(PAY, naming(&id, pay(5))).await["code"], "approval_revoked");
    assert!(bank.calls().is_empty());

    let id = agent_asks(&tab, pay(6)).await;
    tab.reload().await;
    tab.click(button("Approve")).await;
    tab.click(button("Run now")).await;
    tab.wait_for_text("Dismiss").await;
    let late = tab.call(PAY, naming(&id, pay(6))).await;
    assert_eq!(
        (&late["code"], &late["data"]["result"]["data"]),
        (&json!("no_change"), &json!("paid"))
    );
    assert_eq!(bank.calls().len(), 1);
    browser.assert_no_errors();
}

#[tokio::test]
async fn a_scripted_click_is_refused_and_recorded() {
    let (bank, stack) = Bank::behind_gateway("").await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/apps/bank/").await;
    let frame = tab.app("bank").await;
    let id = agent_asks(&tab, pay(5)).await;

    tab.eval("document.querySelector('dialog.approval button.primary').click()").await;
    tab.wait_for_text("A script pressed Approve").await;
    let approve = format!("/_loggia/approvals/{id}/approve");
    for address in [format!("{}{approve}", stack.url), approve] {
        let options = r#"{method: 'POST', mode: 'no-cors', credentials: 'include', body: '{"trusted": true}'}"#;
        frame.eval(&format!("await fetch({address:?}, {options}).then(() => 0, () => 0)")).await;
    }
    assert_eq!(tab.call(PAY, naming(&id, pay(5))).await["code"], "approval_pending");
    assert_eq!(outcomes(&stack, "approval").await, ["pending", "scripted_click"]);
    assert!(bank.calls().is_empty());
}

#[tokio::test]
async fn a_frames_call_waits_for_the_person() {
    let (bank, stack) = Bank::behind_gateway("").await;
    let browser = Browser::without_webmcp().await;
    let tab = stack.open_as(&browser, "chen", "/apps/bank/").await;
    let frame = tab.app("bank").await;
    let start =
        "window.result = null; void loggia.call('close', {to: 'Ada'}).then((it) => (result = it))";

    frame.eval(start).await;
    // This action has no review.
    assert!(tab.text_of(DIALOG).await.contains("\"to\": \"Ada\""));
    tab.click(button("Decline")).await;
    assert_eq!(frame.wait_for("result").await["code"], "approval_declined");
    assert!(bank.calls().is_empty());

    frame.eval(start).await;
    tab.click(button("Approve")).await;
    assert_eq!(frame.wait_for("result").await, json!({ "ok": true, "data": "paid" }));
    assert_eq!(Vec::from_iter(bank.calls().iter().map(|call| &call["caller"])), ["person"]);
    browser.assert_no_errors();
}

#[tokio::test]
async fn an_app_cannot_hold_the_page_and_a_lost_answer_can_be_asked_for_again() {
    let (bank, stack) = Bank::behind_gateway("").await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/apps/bank/").await;
    let frame = tab.app("bank").await;
    let start =
        "window.codes ??= []; void loggia.call('pay', {}).then((it) => codes.push(it.code))";
    frame.eval(start).await;
    tab.click(button("Later")).await;
    tab.wait_for_text("Waiting for you").await;

    bank.books().balance += 1;
    frame.eval(start).await;
    assert_eq!(frame.wait_for("codes[0]").await, "approval_outdated");
    assert!(!tab.has(DIALOG).await);

    bank.books().failing = Some(StatusCode::BAD_GATEWAY);
    tab.click(button("Review")).await;
    tab.click(button("Approve")).await;
    assert_eq!(frame.wait_for("codes[1]").await, "vault_jammed");
    bank.books().failing = None;
    tab.click(button("Send again")).await;
    tab.wait_for_text("Done").await;
    browser.assert_no_errors();
}

#[tokio::test]
async fn a_button_and_an_agent_both_sign_a_report_through_the_dialog() {
    let stack = Stack::with_apps(&["expense"], "").await;
    let chen = stack.client("chen").await;
    let report = draft(&chen, "By hand").await;
    let browser = Browser::start().await;
    let path = format!("/apps/expense/reports/{}", report.as_str().unwrap());
    let tab = stack.open_as(&browser, "chen", &path).await;

    tab.app("expense").await.click(button("Review and sign")).await;
    assert!(tab.text_of(DIALOG).await.contains("City Cab Co."));
    tab.click(button("Approve")).await;
    eventually_eq("the signatures", 1, async || signatures(&stack).await).await;

    let report = draft(&chen, "By the agent").await;
    tab.call_ok("expense_open_expense_report", json!({ "report_id": report })).await;
    let asked = tab.call(SUBMIT, json!({})).await;
    tab.click(button("Approve")).await;
    tab.wait_for_text("Approved, not yet run").await;
    tab.call_ok(SUBMIT, asked["next"]["input"].clone()).await;
    assert_eq!(signatures(&stack).await, 2);
    browser.assert_no_errors();
}

#[tokio::test]
async fn markup_stays_text_and_hidden_characters_show() {
    let markup = "<img src=x onerror=alert(1)></pre></dialog>&amp;";
    let rule = format!(
        "[[rules]]\nname = \"r\"\ntools = [\"bank_pay\"]\neffect = \"confirm\"\nreason = {markup:?}"
    );
    let (_bank, stack) = Bank::behind_gateway(&rule).await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/").await;
    agent_asks(&tab, json!({ "to": format!("{markup}\u{202e}\u{fe01}\u{3164}") })).await;

    let text = tab.eval("document.querySelector('dialog.approval').textContent").await;
    // The title, summary, reason, a fact's label and value, a column, a cell and the arguments.
    assert_eq!(text.as_str().unwrap().matches(markup).count(), 8);
    assert!(tab.text_of(".exact").await.contains("&amp;\\u202e\\ufe01\\u3164"));
    assert!(!tab.has("dialog img").await);
    tab.click(button("Approve")).await;
    assert!(tab.text_of("#approval-tray .card").await.contains(markup));
    assert!(!tab.has("#approval-tray img").await);
    browser.assert_no_errors();
}
