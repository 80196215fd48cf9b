//! Which items count as one expense.

use serde_json::{Value, json};

use crate::company::*;

fn in_euros(merchant: &str) -> Value {
    with(taxi(merchant, 20.0), json!({ "currency": "EUR" }))
}

#[tokio::test]
async fn a_new_exchange_rate_hides_neither_a_twin_nor_an_unchanged_refile() {
    let mut company = Company::new().await;
    let (report, rejected) = company.file(in_euros("Tram")).await;
    company.reject(&rejected).await;
    company.file(in_euros("Cab")).await;
    company.triage().await;
    assert_eq!(company.pay().await, [paid("Cab", "21.80")]);

    company.set_euro_rate("1.10").await;
    let (_, twin) = company.file(in_euros("Cab")).await;
    company.refile(&report).await;
    company.sign().await;
    let refile = company.newest_item().await;
    company.assert_nothing_to_pay().await;
    let twin = company.item(&twin).await;
    assert_eq!(twin["amount"], "22.00");
    assert_eq!(twin["reasons"], json!(["duplicate", "already_paid"]));
    assert_eq!(company.item(&refile).await["reasons"], json!(["rejected_before"]));
}

#[tokio::test]
async fn a_receipt_that_the_expense_app_has_forgotten_is_not_paid_again() {
    let mut company = Company::new().await;
    let stay = json!({ "category": "lodging", "receipt_id": company.upload("bill").await });
    let backup = company.back_up(Side::Expense).await;
    let (_, original) = company.file(with(taxi("Hotel Ibis", 240.0), stay.clone())).await;
    company.triage().await;
    company.pay().await;

    company.restore(Side::Expense, &backup).await;
    let (_, twin) = company.file(with(taxi("Ibis Hotel", 240.0), stay)).await;
    company.assert_nothing_to_pay().await;
    let twin = company.item(&twin).await;
    assert_eq!(twin["reasons"], json!(["duplicate", "already_paid"]));
    assert_eq!(twin["duplicate_of"], original);
}

#[tokio::test]
async fn a_rejected_lines_receipt_can_be_claimed_again() {
    let company = Company::new().await;
    let receipt = json!({ "receipt_id": company.upload("bill").await });
    let (_, rejected) = company.file(with(taxi("Cab", 40.0), receipt.clone())).await;
    company.reject(&rejected).await;
    company.relay_all().await;
    company.file(with(taxi("Cab", 30.0), receipt)).await;
    company.triage().await;
    assert_eq!(company.pay().await, [paid("Cab", "30.00")]);
}

#[tokio::test]
async fn a_corrected_refile_of_a_twin_is_flagged_but_not_called_paid() {
    let company = Company::new().await;
    company.file(taxi("Cab", 12.0)).await;
    company.triage().await;
    company.pay().await;
    let (report, twin) = company.file(taxi("Cab", 12.0)).await;
    company.reject(&twin).await;
    company.relay_all().await;

    company.edit(&company.refile(&report).await, json!({ "amount": 15.0 })).await;
    company.sign().await;
    let refile = company.newest_item().await;
    company.assert_nothing_to_pay().await;
    let refile = company.item(&refile).await;
    assert_eq!(refile["reasons"], json!(["duplicate"]));
    assert!(refile["duplicate_of"].is_null() && refile["warning"].is_null(), "{refile}");
    let copies = company.manager().call("list_expenses", json!({ "duplicates": true })).await;
    assert_eq!(copies.data()["total"], 0);
}
