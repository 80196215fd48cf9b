//! An agent files an expense report, and the tools and the app's page follow its state.

use loggia_tests::{Browser, Frame, Stack, Tab, button, field, link};
use serde_json::{Value, json};

use crate::work::upload_receipt;

pub const CREATE: &str = "expense_create_expense_report";
pub const ADD_LINE: &str = "expense_add_expense_line";
pub const SUBMIT: &str = "expense_submit_expense_report";

pub fn report(title: &str) -> Value {
    json!({"title": title, "project": "FALCON"})
}

pub fn transport(merchant: &str, amount: f64) -> Value {
    let today = jiff::Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::UTC).date();
    json!({"date": today, "merchant": merchant, "category": "transport", "amount": amount})
}

on_both_layouts!(the_tools_and_the_page_follow_the_report);
async fn the_tools_and_the_page_follow_the_report(stack: Stack) {
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/apps/expense/").await;
    let app = tab.app("expense").await;
    app.eval("window.neverReloaded = true").await;
    tab.wait_for_tool_count("expense_", 5).await;

    // No waiting from here: a call's new tools are registered before it returns.
    tab.call_ok(CREATE, report("Lisbon workshop")).await;
    assert_eq!(tab.tools("expense_").await.len(), 12);
    app.wait_for_text("Lisbon workshop").await;

    let added = tab.call(ADD_LINE, transport("City Tram", 20.00)).await;
    assert_eq!(added["tools_added"], json!([SUBMIT]), "{added}");
    assert_eq!(tab.tools("expense_").await.len(), 13);
    app.wait_for_text("City Tram").await;

    let blocked = tab.call(ADD_LINE, transport("Airport Limousine", 200.00)).await;
    assert_eq!(blocked["tools_withdrawn"], json!([SUBMIT]), "{blocked}");
    assert_eq!(tab.tools(SUBMIT).await.len(), 0);
    assert_eq!(tab.tools("expense_").await.len(), 12);
    let findings = blocked["data"]["findings"].as_array().expect("findings");
    let over_the_cap = findings.iter().find(|finding| finding["field"] == "amount");
    let hint = over_the_cap.and_then(|finding| finding["fix_hint"].as_str()).expect("a fix hint");
    app.wait_for_text(hint).await;

    assert_eq!(app.eval("window.neverReloaded").await, true);
    browser.assert_no_errors();
}

on_both_layouts!(an_agent_with_a_frozen_list_gets_as_far);
async fn an_agent_with_a_frozen_list_gets_as_far(stack: Stack) {
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/").await;
    tab.wait_for_tool(CREATE).await;
    assert_eq!(tab.tools(ADD_LINE).await.len(), 0);
    let through =
        async |tool, input| tab.call("call_tool", json!({"tool": tool, "input": input})).await;

    tab.call_ok(CREATE, report("Lisbon workshop")).await;
    let found = tab.call_ok("find_tools", json!({"query": "add expense line"})).await;
    assert_eq!(found["tools"][0]["name"], ADD_LINE, "{found}");
    assert!(found["tools"][0]["inputSchema"]["properties"]["merchant"].is_object(), "{found}");

    let added = through(ADD_LINE, transport("City Tram", 20.00)).await;
    assert_eq!(added["tools_added"], json!([SUBMIT]), "{added}");
    let blocked = through(ADD_LINE, transport("Airport Limousine", 200.00)).await;
    assert_eq!(blocked["tools_withdrawn"], json!([SUBMIT]), "{blocked}");
    assert_eq!(through(SUBMIT, json!({})).await["ok"], false);
    let why = tab.call_ok("explain_missing_tool", json!({"name": SUBMIT})).await;
    assert!(why.to_string().contains("not_clean"), "{why}");
}

#[tokio::test]
async fn a_call_does_not_land_on_a_report_that_another_tab_opened() {
    let stack = Stack::demo(&[]).await;
    let browser = Browser::start().await;
    let first = stack.open_as(&browser, "chen", "/").await;
    first.wait_for_tool(CREATE).await;
    first.call_ok(CREATE, report("Lisbon workshop")).await;

    let second = browser.open(&stack.url).await;
    second.wait_for_tool(CREATE).await;
    second.call_ok(CREATE, report("Oslo audit")).await;

    let stray = first.call(ADD_LINE, transport("City Tram", 20.00)).await;
    assert_eq!(stray["ok"], false, "{stray}");
    let open = second.call_ok("expense_get_open_report", json!({})).await.to_string();
    assert!(open.contains("Oslo audit") && !open.contains("City Tram"), "{open}");
}

#[tokio::test]
async fn a_person_files_by_hand_and_loses_nothing() {
    let stack = Stack::with_apps(&["expense"], "").await;
    let chen = stack.client("chen").await;
    let long_name = format!("{}.pdf", "scan".repeat(24));
    for name in ["spare.pdf", "unwanted.pdf", &long_name] {
        upload_receipt(&chen, name).await;
    }
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/apps/expense/receipts").await;
    deleting_a_receipt_asks_first(&tab).await;

    tab.call_ok(CREATE, report("Lisbon workshop")).await;
    tab.app("expense").await.click(link("Reports")).await;
    for name in ["Continue", "Add expense"] {
        tab.app("expense").await.click(link(name)).await;
    }
    mistakes_are_shown_at_a_visible_field(&tab.app("expense").await).await;

    tab.app("expense").await.click(link("Edit")).await;
    let form = tab.app("expense").await;
    form.pick(field("Receipt"), &long_name).await;
    form.click(button("Save expense")).await;
    tab.app("expense").await.click(button("Review and sign")).await;
    tab.wait_for_text("Receipt: scanscanscan…scanscan.pdf").await;
    let table = "const it = document.querySelector('dialog .table-wrap');
        [it.scrollWidth > it.clientWidth, it.innerText.includes('Voucher -2.00')]";
    assert_eq!(tab.eval(table).await, json!([false, true]));
    tab.click(button("Decline")).await;

    a_tall_upload_is_saved_and_zooms(&stack, &tab).await;
    browser.assert_no_errors();
}

async fn deleting_a_receipt_asks_first(tab: &Tab) {
    let page = tab.app("expense").await;
    page.click("tbody tr:nth-child(2) summary").await;
    assert!(page.text().await.contains("unwanted.pdf"));
    page.click(button("Delete for good")).await;
    page.wait_for_no_text("unwanted.pdf").await;
    assert!(!page.has("details[open]").await, "a second click finds no button");
}

async fn mistakes_are_shown_at_a_visible_field(form: &Frame) {
    let item = |row, part| format!("[name='itemization.{row}.{part}']");
    form.fill(field("Merchant"), &"W".repeat(120)).await;
    form.fill("[name=amount]", "20").await;
    form.pick(field("Category"), "meals").await;
    form.fill(field("Attendees"), "0").await;
    form.pick(field("Category"), "transport").await;
    for (row, label) in ["Cleared", "Fare", "Voucher"].into_iter().enumerate() {
        form.fill(&*item(row, "label"), label).await;
    }
    form.pick(&*item(0, "label"), "").await;
    form.fill(&*item(2, "amount"), "-2.005").await;
    form.click(button("Add expense")).await;
    assert_eq!(form.eval("document.activeElement.name").await, "itemization.1.amount");

    form.fill(&*item(1, "amount"), "22").await;
    form.click(button("Add expense")).await;
    form.wait_for_text("Amount of item 3: -2.005 has too many decimals").await;
    form.fill("[aria-invalid]", "-2").await;
    form.click(button("Add expense")).await;
}

async fn a_tall_upload_is_saved_and_zooms(stack: &Stack, tab: &Tab) {
    let draw = "const canvas = new OffscreenCanvas(600, 4000);
        canvas.getContext('2d').fillRect(0, 0, 9, 9);
        [...new Uint8Array(await (await canvas.convertToBlob()).arrayBuffer())]";
    let png: Vec<u8> = serde_json::from_value(tab.eval(draw).await).unwrap();
    let file = stack.directory().join("tall.png");
    std::fs::write(&file, png).unwrap();

    tab.app("expense").await.click(link("Edit")).await;
    let form = tab.app("expense").await;
    form.upload("#line input[type=file]", &file).await;
    form.wait_for("document.querySelector('#receipt option:checked').text === 'tall.png'").await;
    form.click(button("Save expense")).await;
    tab.app("expense").await.click(link("tall.png")).await;
    let page = tab.app("expense").await;
    let width = "document.querySelector('.scan img')?.width";
    page.wait_for(&format!("{width} > 0 && {width} < 200")).await;
    page.click("#zoom").await;
    page.wait_for(&format!("{width} >= 600")).await;
}
