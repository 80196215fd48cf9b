//! One app goes back to a backup, and the other does not.

use serde_json::{Value, json};

use crate::company::*;

/// Signs a line at 24.00, and then restores the expense app to when it was a draft.
async fn sign_and_restore(company: &mut Company, pay: bool) -> (Value, Value) {
    let report = company.draft([taxi("Kiosk", 24.0)]).await;
    let backup = company.back_up(Side::Expense).await;
    company.sign().await;
    let item = company.newest_item().await;
    company.triage().await;
    if pay {
        company.pay().await;
    }
    company.restore(Side::Expense, &backup).await;
    company.relay_all().await;
    company.edit(&report, json!({ "amount": 2.4 })).await;
    (report, item)
}

/// Swaps the draft's line for a tram ride of 3.00, signs it, and has it triaged.
async fn sign_with_another_line(company: &Company, report: &Value) {
    let line = company.report(report).await["lines"][0]["line_id"].take();
    company.employee().call("remove_expense_line", json!({ "line_id": line })).await.data();
    company.employee().call("add_expense_line", taxi("Tram", 3.0)).await.data();
    company.sign().await;
    company.relay_all().await;
    company.triage().await;
}

#[tokio::test]
async fn a_line_that_is_signed_again_replaces_its_unpaid_version() {
    let mut company = Company::new().await;
    let (report, old) = sign_and_restore(&mut company, false).await;
    company.sign().await;
    company.relay_all().await;
    assert_eq!(company.item(&old).await["reasons"], json!(["replaced"]));
    assert_eq!(company.report(&report).await["status"], "submitted");

    company.triage().await;
    assert_eq!(company.pay().await, [paid("Kiosk", "2.40")]);
    assert_eq!(company.report(&report).await["paid_usd"], "2.40");
}

#[tokio::test]
async fn a_line_that_is_signed_again_after_it_was_paid_goes_to_a_manager() {
    let mut company = Company::new().await;
    let (report, _) = sign_and_restore(&mut company, true).await;
    let review = company.employee().review("submit_expense_report", json!({})).await.text();
    assert!(review.contains("signed for 24.00 USD") && review.contains("already paid in run 1"));
    company.sign().await;
    company.assert_nothing_to_pay().await;

    let signed = company.report(&report).await;
    assert_eq!([&signed["status"], &signed["paid_usd"]], ["flagged", "0.00"]);
    assert!(signed["lines"][0]["note"].as_str().unwrap().contains("24.00 USD"));
}

#[tokio::test]
async fn a_line_that_is_left_out_of_the_second_signing_is_not_paid() {
    let mut company = Company::new().await;
    let (report, _) = sign_and_restore(&mut company, false).await;
    sign_with_another_line(&company, &report).await;
    assert_eq!(company.pay().await, [paid("Tram", "3.00")]);
}

#[tokio::test]
async fn a_replaced_line_stays_replaced_whichever_flow_reaches_a_restored_approvals_first() {
    for first in [REPORTS, COPIES] {
        let mut company = Company::new().await;
        let (report, old) = sign_and_restore(&mut company, false).await;
        let backup = company.back_up(Side::Approvals).await;
        sign_with_another_line(&company, &report).await;
        company.pay().await;

        company.restore(Side::Approvals, &backup).await;
        company.relay(first, usize::MAX).await;
        assert_eq!(company.item(&old).await["reasons"], json!(["replaced"]), "{first:?}");
        company.assert_nothing_to_pay().await;
    }
}

#[tokio::test]
async fn a_recovered_run_does_not_replace_a_later_signing() {
    let mut company = Company::new().await;
    let backup = company.back_up(Side::Approvals).await;
    let (report, _) = sign_and_restore(&mut company, true).await;
    sign_with_another_line(&company, &report).await;

    company.restore(Side::Approvals, &backup).await;
    company.relay_all().await;
    company.triage().await;
    assert_eq!(company.pay().await, [paid("Tram", "3.00")]);
}

#[tokio::test]
async fn a_restored_approvals_gets_its_runs_back_before_it_pays_anything() {
    let mut company = Company::new().await;
    company.file(taxi("A", 20.0)).await;
    company.triage().await;
    let backup = company.back_up(Side::Approvals).await;
    for report in 0..2 {
        company.draft((0..60).map(|line| taxi(&format!("Tram {report}-{line}"), 3.0))).await;
        company.sign().await;
    }
    company.relay_all().await;
    company.triage().await;
    assert_eq!(company.pay().await.len(), 121, "a run in two parts");
    let file = company.download(1).await;

    company.restore(Side::Approvals, &backup).await;
    company.manager().approve("approve_payment_run", json!({})).await.data();
    company.relay(RUNS, usize::MAX).await;
    // The old run's announcement, and its first part.
    company.relay(COPIES, 2).await;
    assert_eq!(company.download(1).await, None);
    company.relay(COPIES, usize::MAX).await;
    assert_eq!(company.download(1).await, file);
    company.assert_nothing_to_pay().await;
}

#[tokio::test]
async fn a_run_outlasts_a_restore_of_each_app_in_turn() {
    let mut company = Company::new().await;
    let expense = company.back_up(Side::Expense).await;
    let approvals = company.back_up(Side::Approvals).await;
    company.file(taxi("A", 20.0)).await;
    company.triage().await;
    company.pay().await;
    let file = company.download(1).await;
    for (side, backup) in
        [(Side::Approvals, &approvals), (Side::Expense, &expense), (Side::Approvals, &approvals)]
    {
        company.restore(side, backup).await;
        company.relay_all().await;
    }
    assert_eq!(company.download(1).await, file);
    company.file(taxi("A", 20.0)).await;
    company.assert_nothing_to_pay().await;
}

#[tokio::test]
async fn a_run_that_was_lost_halfway_through_its_copy_paid_nothing() {
    let mut company = Company::new().await;
    let mut reports = Vec::new();
    for report in 0..2 {
        reports
            .push(company.draft((0..51).map(|n| taxi(&format!("Tram {report}-{n}"), 3.0))).await);
        company.sign().await;
    }
    company.relay_all().await;
    company.triage().await;
    let backup = company.back_up(Side::Approvals).await;
    company.manager().approve("approve_payment_run", json!({})).await.data();
    for flow in [RUNS, COPIES, RUNS, COPIES] {
        company.relay(flow, 1).await;
    }
    assert_eq!(company.download(1).await, None);

    company.restore(Side::Approvals, &backup).await;
    company.relay_all().await;
    assert_eq!(company.report(&reports[0]).await["status"], "approved");
    assert_eq!(company.pay().await.len(), 102);
}
