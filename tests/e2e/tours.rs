//! The demo's guided tours, each to its end, with the test as the person.

use loggia_tests::{Browser, Stack, Tab, button, eventually, link};
use serde_json::json;

use crate::approval::approve_as_second;

const FILING: &str = "File an expense report";
const TRIAGE: &str = "Triage the approvals queue";
const PAYMENT: &str = "Pay with a second manager";
const PAUSE: &str = "Try a rule, and pause every agent";
const RECOVERY: &str = "Recover a locked account";
const SECURITY: &str = "Make a security change";
const DISCLOSURE: &str = "Apply without showing your data";

async fn start(tab: &Tab, tour: &str) {
    tab.click(button("Guided tours")).await;
    tab.click(button(&format!("Start the tour: {tour}"))).await;
}

async fn wait_for_status(tab: &Tab, text: &str) {
    let status = "document.querySelector('#tour [role=status]').innerText";
    eventually(&format!("the tour to say {text:?}"), async || {
        let said = tab.try_eval(status).await?.to_string();
        if said.contains(text) { Ok(()) } else { Err(tab.text_of("#tour").await) }
    })
    .await;
}

async fn answer(tab: &Tab, choice: &str) {
    tab.wait_for("document.querySelector('dialog.approval') !== null").await;
    tab.click(button(choice)).await;
}

/// Presses a button in Identity once the tour has asked for it.
async fn press(tab: &Tab, name: &str) {
    wait_for_status(tab, &format!("Press {name}")).await;
    tab.app("identity").await.click(button(name)).await;
}

async fn take_every_tour(browser: Browser) {
    let stack = Stack::demo(&[]).await;
    let tab = stack.open_as(&browser, "tanaka", "/").await;

    start(&tab, FILING).await;
    assert!(tab.text_of("#tour").await.to_lowercase().contains("scripted tour"));
    answer(&tab, "Approve").await;
    wait_for_status(&tab, "You signed the report").await;
    assert!(tab.text_of("#tour").await.contains("over the transport cap"));

    start(&tab, TRIAGE).await;
    answer(&tab, "Approve").await;
    wait_for_status(&tab, "You approved exp-").await;

    start(&tab, RECOVERY).await;
    press(&tab, "Confirm presence").await;
    answer(&tab, "Approve").await;
    wait_for_status(&tab, "The account is unlocked").await;
    assert!(tab.text_of("#tour").await.contains("By the agent: 2. Safe recoveries: 1."));

    start(&tab, SECURITY).await;
    answer(&tab, "Approve").await;
    wait_for_status(&tab, "The change is made").await;

    start(&tab, DISCLOSURE).await;
    press(&tab, "Start an application").await;
    press(&tab, "Review and send").await;
    answer(&tab, "Approve").await;
    wait_for_status(&tab, "calls: 0.").await;

    let tanaka = stack.client("tanaka").await;
    let reports = tanaka.call_ok("expense_list_expense_reports", json!({})).await;
    assert_eq!(reports["reports"][0]["total_usd"], "20.00");
    assert_ne!(reports["reports"][0]["status"], "draft");
    let receipt = tanaka.call_ok("identity_get_run_receipt", json!({})).await;
    assert_eq!(json!([receipt["gatesPassed"], receipt["unauthorizedAttempts"]]), json!([3, 0]));

    // A script is not an agent, so it uses none of the budget's changes.
    tab.click(button("Inspector")).await;
    tab.wait_for_text("0 of 8").await;

    let ruiz = stack.open_as(&browser.new_profile().await, "ruiz", "/").await;
    start(&ruiz, "Find out who did what").await;
    wait_for_status(&ruiz, "the same search on the page").await;
    ruiz.wait_for_text("Approved by Yuki Tanaka, with a click").await;
    browser.assert_no_errors();
}

#[tokio::test]
async fn every_tour_with_webmcp() {
    take_every_tour(Browser::start().await).await;
}

#[tokio::test]
async fn every_tour_without_webmcp() {
    take_every_tour(Browser::without_webmcp().await).await;
}

#[tokio::test]
async fn the_tours_of_policy() {
    let stack = Stack::demo(&[]).await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "tanaka", "/").await;
    let operator = stack.open_as(&browser.new_profile().await, "ruiz", "/").await;
    start(&tab, PAYMENT).await;
    start(&operator, PAUSE).await;
    answer(&tab, "Approve").await;
    wait_for_status(&tab, "Sign in as the other manager").await;
    approve_as_second(&stack.client("moreau").await).await;
    start(&tab, PAYMENT).await;
    wait_for_status(&tab, "Run 1 pays").await;

    operator.wait_for_text("Would have stopped 1 call").await;
    operator.click(button("Pause…")).await;
    operator.click(button("Pause every agent")).await;
    wait_for_status(&operator, "Press Resume").await;
    assert!(operator.text_of("#tour").await.contains("An operator has paused every agent"));
    operator.click(button("Resume every agent")).await;
    wait_for_status(&operator, "The pause stopped the agent").await;
    browser.assert_no_errors();
}

#[tokio::test]
async fn a_tour_names_its_persona_and_goes_only_as_far_as_the_role() {
    let stack = Stack::demo(&[]).await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/").await;
    tab.wait_for_text("Needs the analyst or manager role: sign in as Priya Patel").await;
    assert_eq!(tab.eval("document.querySelector('#home-tour-triage').disabled").await, true);

    let tab = stack.open_as(&browser, "patel", "/").await;
    start(&tab, TRIAGE).await;
    wait_for_status(&tab, "Your role ends here").await;
    assert!(tab.text_of("#tour").await.contains("34 approved, 6 flagged"));
    // It went through the browser's own registry.
    assert!(tab.events("WebMCP.toolResponded").len() >= 4);
}

#[tokio::test]
async fn a_tour_can_be_stopped_or_declined_and_takes_up_what_was_left() {
    let stack = Stack::demo(&[]).await;
    let browser = Browser::start().await;
    let chen = stack.client("chen").await;
    let tab = stack.open_as(&browser, "chen", "/").await;

    start(&tab, FILING).await;
    answer(&tab, "Decline").await;
    wait_for_status(&tab, "You declined").await;
    start(&tab, FILING).await;
    answer(&tab, "Later").await;
    tab.click(button("Stop the tour")).await;
    wait_for_status(&tab, "You stopped the tour").await;
    // The stopped tour does not use an approval that comes after it, and the next one is not held up.
    tab.click(button("Review")).await;
    answer(&tab, "Approve").await;
    tab.wait_for_text("Approved, not yet run").await;
    start(&tab, FILING).await;
    answer(&tab, "Approve").await;
    wait_for_status(&tab, "You signed the report").await;
    let reports = chen.call_ok("expense_list_expense_reports", json!({})).await;
    assert_eq!(reports["reports"].as_array().unwrap().len(), 1, "{reports}");
    assert_eq!(reports["reports"][0]["line_count"], 1);

    // A recovery that is half done, behind a policy pack.
    chen.call_ok("identity_start_auth_mission", json!({})).await;
    chen.call_ok("identity_complete_controlled_magic_link", json!({})).await;
    tab.click(link("Identity")).await;
    tab.app("identity")
        .await
        .eval("await loggia.call('load_policy_pack', {pack: 'checkout'})")
        .await;
    start(&tab, RECOVERY).await;
    press(&tab, "Unload").await;
    press(&tab, "Confirm presence").await;
    answer(&tab, "Approve").await;
    wait_for_status(&tab, "The account is unlocked").await;
    tab.click(button("Dismiss")).await;
    start(&tab, RECOVERY).await;
    press(&tab, "Recover").await;
    wait_for_status(&tab, "Press Confirm presence").await;

    tab.eval("void fetch('/_loggia/signout', {method: 'POST'})").await;
    tab.wait_for_text("Choose a persona").await;
    tab.wait_for("document.querySelector('#tour')?.hidden").await;
    browser.assert_no_errors();
}
