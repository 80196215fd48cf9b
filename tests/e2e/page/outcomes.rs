//! Every request ends with a card that names it and says how it ended.

use axum::http::StatusCode;
use loggia_tests::{Browser, Stack, Tab, button, eventually};
use serde_json::json;

use crate::{
    approval::{
        bank::{Bank, PAY},
        dialog::agent_asks,
        naming,
    },
    filing::{ADD_LINE, CREATE, report, transport},
};

/// Waits for one card that has all of these texts.
async fn wait_for_card(tab: &Tab, texts: &[&str]) {
    let script = "[...document.querySelectorAll('#approval-tray .card')].map((it) => it.innerText)";
    eventually(&format!("a card with {texts:?}"), async || {
        let cards: Vec<String> = serde_json::from_value(tab.try_eval(script).await?).unwrap();
        let found = cards.iter().any(|card| texts.iter().all(|text| card.contains(text)));
        if found { Ok(()) } else { Err(format!("{cards:?}")) }
    })
    .await;
}

#[tokio::test]
async fn a_refusal_is_shown_after_the_page_that_asked_has_gone() {
    let stack = Stack::with_apps(&["expense"], "").await;
    let chen = stack.client("chen").await;
    let other = chen.call_ok(CREATE, report("Porto")).await["report_id"].take();
    let signed = chen.call_ok(CREATE, report("Lisbon")).await["report_id"].take();
    chen.call_ok(ADD_LINE, transport("City Tram", 20.0)).await;
    let browser = Browser::start().await;
    let path = format!("/apps/expense/reports/{}", signed.as_str().unwrap());
    let tab = stack.open_as(&browser, "chen", &path).await;
    let app = tab.app("expense").await;

    app.click(button("Review and sign")).await;
    tab.click(button("Later")).await;
    app.eval(&format!("void setTimeout(() => location.assign({other}))")).await;
    app.wait_for("document.querySelector('h1')?.innerText.includes('Porto')").await;
    app.wait_for("!!document.querySelector('#open-report-marker[data-is-open]')").await;
    tab.click(button("Review")).await;
    tab.click(button("Approve")).await;
    wait_for_card(&tab, &["Refused", "Lisbon"]).await;
    browser.assert_no_errors();
}

#[tokio::test]
async fn each_ending_has_its_card_and_an_old_success_goes_when_a_new_request_comes() {
    let (bank, stack) = Bank::behind_gateway("").await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/").await;
    let to = |name: &str| json!({ "to": name });
    let approve = async |name: &str| {
        let id = agent_asks(&tab, to(name)).await;
        tab.click(button("Approve")).await;
        wait_for_card(&tab, &["Approved, not yet run", name]).await;
        id
    };

    let id = approve("Ada").await;
    tab.call_ok(PAY, naming(&id, to("Ada"))).await;
    wait_for_card(&tab, &["Done", "Pay Ada"]).await;

    agent_asks(&tab, to("Ben")).await;
    assert!(!tab.text_of("#approval-tray").await.contains("Done"));
    tab.click(button("Decline")).await;
    wait_for_card(&tab, &["Declined", "Pay Ben"]).await;

    approve("Cy").await;
    tab.click(button("Revoke")).await;
    wait_for_card(&tab, &["Revoked", "Pay Cy"]).await;

    let id = approve("Di").await;
    bank.books().failing = Some(StatusCode::CONFLICT);
    tab.call(PAY, naming(&id, to("Di"))).await;
    wait_for_card(&tab, &["Refused", "Pay Di", "No."]).await;

    approve("Ed").await;
    bank.books().failing = Some(StatusCode::BAD_GATEWAY);
    tab.click(button("Run now")).await;
    tab.click(button("Give up")).await;
    wait_for_card(&tab, &["Check this", "Pay Ed", "may have run"]).await;
    browser.assert_no_errors();
}

#[tokio::test]
async fn a_request_that_nobody_answers_is_shown_as_lapsed() {
    let (_bank, stack) = Bank::behind_gateway("approval.answer_within = '3s'").await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/").await;
    agent_asks(&tab, json!({ "to": "Ada" })).await;
    wait_for_card(&tab, &["Lapsed", "Pay Ada"]).await;
    tab.click(button("Dismiss")).await;
    tab.wait_for_no_text("Lapsed").await;
}
