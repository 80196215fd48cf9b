//! Several open requests, which the person works through as a list.

use loggia_tests::{Browser, button, link};

use crate::approval::{
    bank::{Bank, PAY, pay},
    dialog::{DIALOG, wait_for_no_dialog},
    id_in, naming,
};

#[tokio::test]
async fn the_person_answers_several_requests_in_the_order_that_they_choose() {
    let (bank, stack) = Bank::behind_gateway("").await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/").await;
    tab.wait_for_tool(PAY).await;
    let mut ids = Vec::new();
    for amount in 1..=5 {
        ids.push(id_in(&tab.call(PAY, pay(amount)).await));
    }
    let title = |at: usize| format!("#title-{}", ids[at]);

    // Each answer brings the next.
    tab.wait_for_text("4 more requests").await;
    tab.click(button("Approve")).await;
    tab.text_of(&*title(1)).await;
    tab.click(button("Later")).await;
    tab.click(link("3 more requests in your inbox")).await;
    tab.click(&*format!("#inbox-Review-{}", ids[3])).await;
    assert!(tab.text_of(DIALOG).await.contains("\"amount\": 4"));
    tab.click(button("Approve")).await;
    tab.text_of(&*title(1)).await;
    tab.click(link("See the list")).await;
    wait_for_no_dialog(&tab).await;

    // A request's link opens that one, and later says how it ended.
    let phone = stack
        .open_as(&browser.new_profile().await, "chen", &format!("/approvals/{}", ids[4]))
        .await;
    phone.text_of(&*title(4)).await;
    tab.click(button("Decline all 3")).await;
    tab.wait_for_text("Nothing waits for you").await;
    phone.reload().await;
    phone.wait_for_text("This request has ended: Declined.").await;
    phone.goto(&format!("{}/approvals/another", stack.url)).await;
    phone.wait_for_text("There is no such request for you").await;

    for (amount, id) in (1..).zip(&ids) {
        let result = tab.call(PAY, naming(id, pay(amount))).await;
        assert_eq!(result["ok"], amount == 1 || amount == 4, "{result}");
    }
    assert_eq!(bank.calls().len(), 2);
    browser.assert_no_errors();
}
