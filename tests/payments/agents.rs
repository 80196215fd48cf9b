//! Everyday requests, each in the fewest calls that it can take.

use serde_json::json;

use crate::company::*;

#[tokio::test]
async fn a_trip_is_filed_with_one_call_for_each_line() {
    let company = Company::new().await;
    company.upload("hotel.pdf").await;
    let chen = company.employee();

    let project =
        chen.call("get_session_scope", json!({})).await.data()["projects"][0]["code"].take();
    let heading = json!({ "title": "Lisbon", "project": project });
    let next = chen.call("create_expense_report", heading).await.next().unwrap();
    let receipt =
        chen.call(&next.tool, next.input).await.data()["receipts"][0]["receipt_id"].take();
    let stay = json!({ "category": "lodging", "nights": 2, "receipt_id": receipt });
    for line in [with(taxi("Harbour Inn", 400.0), stay), taxi("Tram", 3.0)] {
        assert_eq!(chen.call("add_expense_line", line).await.data()["clean"], true);
    }
    assert_eq!(
        chen.approve("submit_expense_report", json!({})).await.data()["total_usd"],
        "403.00"
    );
}

#[tokio::test]
async fn one_call_says_where_the_money_is() {
    let company = Company::new().await;
    company.file(taxi("Paid", 20.0)).await;
    company.triage().await;
    company.pay().await;
    let mixed =
        company.draft([taxi("Approved", 1.0), taxi("Paid", 20.0), taxi("Rejected", 4.0)]).await;
    company.sign().await;
    company.reject(&company.newest_item().await).await;
    company.triage().await;
    company.file(taxi("New", 8.0)).await;

    let list = company.employee().call("list_expense_reports", json!({})).await.data();
    let [new, report, done] = &list["reports"].as_array().unwrap()[..] else { panic!("{list}") };
    assert_eq!(
        [&new["status"], &report["status"], &done["status"]],
        ["submitted", "flagged", "paid"]
    );
    assert_eq!(new["waits_for"], json!(["a reviewer to triage it"]));
    let totals = ["approved_unpaid_usd", "undecided_usd", "rejected_usd", "paid_usd"];
    assert_eq!(totals.map(|total| &report[total]), ["1.00", "20.00", "4.00", "0.00"]);
    assert_eq!(report["flagged_or_rejected"][1]["reasons"], json!(["Not this one"]));
    assert_eq!((&done["paid_usd"], &done["payments"][0]["run"]), (&json!("20.00"), &json!(1)));

    let lines = company.report(&mixed).await["lines"].take();
    assert_eq!([0, 1, 2].map(|at| &lines[at]["state"]), ["approved", "flagged", "rejected"]);
    let waits = ["a manager to approve a payment run", "a manager to decide"];
    assert_eq!([0, 1].map(|at| &lines[at]["waits_for"]), waits);
}

#[tokio::test]
async fn two_calls_reject_the_duplicates_and_say_what_is_owed() {
    let company = Company::new().await;
    company.file(taxi("Paid", 20.0)).await;
    company.triage().await;
    company.pay().await;
    company.file(taxi("Approved", 7.0)).await;
    company.triage().await;
    let again =
        ["Paid", "Approved", "New", "New", "New"].into_iter().zip([20.0, 7.0, 5.0, 5.0, 5.0]);
    company.draft(again.map(|(vendor, amount)| taxi(vendor, amount))).await;
    company.sign().await;
    company.relay_all().await;

    let tanaka = company.manager();
    let next = tanaka.call("list_expenses", json!({ "duplicates": true })).await.next().unwrap();
    let result = tanaka.approve(&next.tool, next.input).await.data();
    assert_eq!(result["rejected"].as_array().unwrap().len(), 4);
    assert_eq!(result["awaiting_payment"], json!({ "count": 1, "total_usd": "7.00" }));
    assert_eq!(result["awaiting_triage"], json!({ "count": 1, "total_usd": "5.00" }));

    company.triage().await;
    assert_eq!(company.pay().await, [paid("Approved", "7.00"), paid("New", "5.00")]);
}
