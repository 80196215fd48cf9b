//! A queue from before there were payment runs, when nothing recorded what had been paid.

use loggia_database::Database;
use loggia_kit::Digest;
use serde_json::{Value, json};

use crate::company::*;

const FIRST_SCHEMA: &str = include_str!("../../apps/approvals/src/store/schema.sql");
const DAY_MS: i64 = 86_400_000;

/// Each item is a taxi ride of 20.00 today, and its vendor is its id.
async fn upgraded() -> Company {
    let folder = tempfile::tempdir().unwrap();
    let database = Database::open(&url(&folder.path().join("approvals.db"))).await.unwrap();
    database.migrate("approvals", &[FIRST_SCHEMA]).await.unwrap();
    let mut tx = database.write().await.unwrap();
    let today = taxi("", 0.0)["date"].take();
    for (id, employee, status, decided_day, approved_before_ms) in [
        ("first", "chen", "approved", 0, None),
        ("second", "chen", "approved", 1, None),
        ("own", "tanaka", "approved", 0, None),
        ("reopened", "chen", "flagged", 1, Some(0_i64)),
        ("rejected", "chen", "rejected", 1, Some(0)),
    ] {
        sqlx::query(
            "INSERT INTO items (id, employee_sub, employee_name, vendor, category, amount_cents,
                 date, has_receipt, memo, report, search, fingerprint, duplicate, status,
                 decided_ms, approved_before_ms)
             VALUES ($1, $2, $2, $1, 'travel', 2000, $3, 0, '', '', $1, $4, 0, $5, $6, $7)",
        )
        .bind(id)
        .bind(employee)
        .bind(today.as_str())
        .bind(Digest::of(&(employee, id, "2000", &today)).to_string())
        .bind(status)
        .bind(decided_day * DAY_MS)
        .bind(approved_before_ms)
        .execute(&mut *tx)
        .await
        .unwrap();
    }
    let count = "INSERT INTO tallies SELECT status, category, COUNT(*) FROM items GROUP BY 1, 2";
    sqlx::query(count).execute(&mut *tx).await.unwrap();
    tx.commit().await.unwrap();
    database.close().await;
    Company::in_folder(folder).await
}

async fn settle(company: &Company, input: Value) -> loggia_kit::testing::Reply {
    company.manager().by_hand().approve("settle_held_expenses", input).await
}

#[tokio::test]
async fn what_was_approved_waits_until_a_manager_says_whether_it_was_paid() {
    let company = upgraded().await;
    let tanaka = company.manager();
    company.assert_nothing_to_pay().await;
    assert_eq!(tanaka.call("get_payments", json!({})).await.data()["held"]["total_usd"], "60.00");
    assert_shows(&tanaka, "/payments", &["Were these paid?", "3 expenses"]).await;
    assert_eq!(rows(&tanaka.get("/payments/held.csv").await.text()).len(), 3);

    let first_day = json!({ "paid": true, "approved_through": "1970-01-01" });
    assert_eq!(
        tanaka.approve("settle_held_expenses", first_day.clone()).await.code(),
        "person_only"
    );
    assert_eq!(settle(&company, first_day.clone()).await.data()["settled"], 1);
    assert_eq!(settle(&company, first_day).await.code(), "nothing_held");
    for (input, code) in [
        (json!({ "paid": false, "id": "first" }), "not_awaiting_approval"),
        (json!({ "paid": false, "id": "own" }), "own_expense"),
        (json!({ "paid": false, "approved_through": "Monday" }), "invalid_arguments"),
    ] {
        assert_eq!(settle(&company, input).await.code(), code);
    }
    settle(&company, json!({ "paid": false, "id": "second" })).await.data();
    assert_eq!(company.pay().await, [paid("second", "20.00")]);

    let (_, twin) = company.file(taxi("first", 20.0)).await;
    let warning = "The same expense was already paid before payment runs began";
    assert_eq!(company.item(&twin).await["warning"], warning);
}

#[tokio::test]
async fn what_a_twin_reopened_may_have_been_paid_too() {
    let company = upgraded().await;
    let approved = company.manager().approve("approve_expense", json!({ "id": "reopened" })).await;
    assert_eq!(approved.data()["status"], "held");
    let (_, refile) = company.file(taxi("rejected", 20.0)).await;
    company.assert_nothing_to_pay().await;
    let review = company.manager().review("approve_expense", json!({ "id": refile })).await;
    assert!(review.text().contains("may have been paid"));
}

#[tokio::test]
async fn what_a_manager_recorded_as_paid_outlasts_a_restore_to_before_its_approval() {
    let mut company = upgraded().await;
    let backups = [company.back_up(Side::Expense).await, company.back_up(Side::Approvals).await];
    let before_triage = "UPDATE items SET status = 'pending' WHERE id = 'first';
        DELETE FROM item_counts;
        INSERT INTO item_counts SELECT status, category, COUNT(*) FROM items GROUP BY 1, 2";
    Company::alter(&backups[1], before_triage).await;
    settle(&company, json!({ "paid": true, "id": "first" })).await.data();
    company.relay_all().await;

    // The second time, the expense app has only the copy that the first recovery sent again.
    for _ in 0..2 {
        company.restore(Side::Approvals, &backups[1]).await;
        company.triage().await;
        company.manager().approve("approve_payment_run", json!({})).await.data();
        company.assert_nothing_to_pay().await;
        assert_eq!(company.download(1).await, None);
        assert_eq!(company.item(&json!("first")).await["status"], "paid");
        company.restore(Side::Expense, &backups[0]).await;
        company.relay_all().await;
    }
}

#[tokio::test]
async fn an_item_of_unknown_currency_may_be_a_foreign_line_at_another_rate() {
    let company = upgraded().await;
    let (_, item) = company.file(with(taxi("first", 18.0), json!({ "currency": "EUR" }))).await;
    company.assert_nothing_to_pay().await;
    assert_eq!(company.item(&item).await["reasons"], json!(["duplicate"]));
}

#[tokio::test]
async fn lines_that_were_stored_without_a_fingerprint_give_the_signing_warning() {
    let mut company = Company::new().await;
    company.file(taxi("Cab", 20.0)).await;
    company.draft([taxi("Cab", 20.0)]).await;
    let backup = company.back_up(Side::Expense).await;
    Company::alter(&backup, "UPDATE lines SET fingerprint = NULL").await;
    company.restore(Side::Expense, &backup).await;
    let review = company.employee().review("submit_expense_report", json!({})).await.text();
    assert!(review.contains("Same merchant, date and amount"), "{review}");
}
