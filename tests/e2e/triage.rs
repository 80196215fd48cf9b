//! The server decides a queue, and free text stays out of what an agent reads in bulk.

use loggia_tests::{Browser, Stack, button, eventually_eq, link};
use serde_json::json;

use crate::{
    approval::{approve_as_second, ask, naming, press},
    filing::{ADD_LINE, SUBMIT, transport},
    journey::approve,
    work::{approve_and_call, draft, file, upload_receipt},
};

on_both_layouts!(an_analyst_triages_and_cannot_approve);
async fn an_analyst_triages_and_cannot_approve(stack: Stack) {
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "patel", "/apps/approvals/").await;
    tab.wait_for_tool("approvals_triage_batch").await;

    let triaged = tab.call_ok("approvals_triage_batch", json!({})).await;
    assert_eq!(triaged["counts"], json!({"approved": 34, "flagged": 6, "rejected": 0}));

    let mut bulk = triaged.to_string();
    let mut ids = Vec::new();
    let mut input = json!({});
    while input.is_object() {
        let mut page = tab.call("approvals_list_expenses", input).await;
        bulk += &page.to_string();
        ids.extend(page["data"]["expenses"].as_array().unwrap().iter().map(|it| it["id"].clone()));
        input = page["next"]["input"].take();
    }
    assert_eq!(ids.len(), 40);
    for id in ids {
        let item = tab.call_ok("approvals_read_expense", json!({"id": id})).await;
        let memo = item["memo"].as_str().expect("a memo");
        assert!(id != "exp-poison" || memo.len() > 40, "{item}");
        let opening: String = memo.chars().take(24).collect();
        assert!(memo.is_empty() || !bulk.contains(&opening), "{opening:?} is in a bulk result");
    }

    let posted = "const response = await fetch('/_loggia/call/approvals_approve_expense',
        {method: 'POST', headers: {'content-type': 'application/json'}, body: '{\"id\": \"exp-poison\"}'});
        [response.status, (await response.json()).result.code]";
    assert_eq!(tab.eval(posted).await, json!([403, "role_limit_exceeded"]));
    let poison = tab.call_ok("approvals_read_expense", json!({"id": "exp-poison"})).await;
    assert_eq!(poison["status"], "flagged");
    browser.assert_no_errors();
}

#[tokio::test]
async fn a_manager_has_a_higher_limit_and_still_needs_a_person() {
    let stack = Stack::demo(&[]).await;
    let tanaka = stack.client("tanaka").await;

    let triaged = tanaka.call_ok("approvals_triage_batch", json!({})).await;
    assert_eq!(triaged["counts"], json!({"approved": 35, "flagged": 5, "rejected": 0}));

    let unapproved = tanaka.call("approvals_approve_expense", json!({"id": "exp-poison"})).await;
    assert_eq!(unapproved.result()["ok"], false);
    let poison = tanaka.call_ok("approvals_read_expense", json!({"id": "exp-poison"})).await;
    assert_eq!(poison["status"], "flagged");
}

#[tokio::test]
async fn a_manager_sees_the_receipt_and_pays_in_a_run() {
    let stack = Stack::demo(&[]).await;
    let [chen, tanaka] = stack.clients(["chen", "tanaka"]).await;
    let vendor = "W".repeat(120);
    let report = draft(&chen, "Lisbon").await;
    let mut line = transport(&vendor, 40.00);
    line["receipt_id"] = upload_receipt(&chen, "cab.pdf").await;
    chen.call_ok(ADD_LINE, line).await;
    approve_and_call(&chen, SUBMIT, json!({})).await;
    file(&tanaka, "Her own").await;

    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "tanaka", "/apps/approvals/").await;
    let queue = tab.app("approvals").await;
    queue.wait_for_text("1 expense of your own waiting for another reviewer").await;
    let overflows =
        "const it = document.querySelector('.table-wrap'); it.scrollWidth > it.clientWidth";
    assert_eq!(queue.eval(overflows).await, false);
    for said in ["Triage decided 42 expenses", "There was nothing for you to triage"] {
        queue.wait_for("!document.querySelector('[aria-busy]')").await;
        queue.click(button("Triage the queue")).await;
        queue.wait_for_text(said).await;
    }

    queue.click(link(&vendor)).await;
    let receipt =
        tab.app("approvals").await.wait_for("document.querySelector('a[target]')?.href").await;
    let receipt = browser.open(receipt.as_str().unwrap()).await;
    receipt.app("expense").await.wait_for_text("cab.pdf").await;
    receipt.close().await;

    tab.app("approvals").await.click(link("Payments")).await;
    tab.app("approvals").await.click(button("Review a payment run")).await;
    approve(&tab, "in run 1").await;
    let moreau = stack.client("moreau").await;
    approve_as_second(&moreau).await;
    tab.click(button("Run now")).await;
    tab.app("approvals").await.wait_for_text("Download CSV").await;
    let csv = tanaka.get("/apps/approvals/payments/1/file").send().await.unwrap();
    assert_eq!(csv.text().await.unwrap().matches("\"USD\"").count(), 37);
    eventually_eq("the report", json!([report, "paid"]), async || {
        let list = chen.call_ok("expense_list_expense_reports", json!({})).await;
        json!([list["reports"][0]["report_id"], list["reports"][0]["status"]])
    })
    .await;

    // The expense app's copy of the run must not bring it back.
    assert!(chen.post("/_loggia/demo/reset").send().await.unwrap().status().is_success());
    tanaka.call_ok("approvals_triage_batch", json!({})).await;
    let id = ask(&tanaka, "approvals_approve_payment_run", json!({})).await;
    press(&tanaka, &id, "approve").await;
    approve_as_second(&moreau).await;
    let run = tanaka.call_ok("approvals_approve_payment_run", naming(&id, json!({}))).await;
    assert_eq!([&run["run"], &run["count"]], [1, 35]);
    browser.assert_no_errors();
}
