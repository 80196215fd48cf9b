//! Payment runs, as far as this app goes. `tests/payments` has both apps together.

use serde_json::json;

use crate::{Fixture, line, triage, with};

const RUN: &str = "approve_payment_run";

#[tokio::test]
async fn a_run_needs_a_managers_approval_of_exactly_its_items() {
    let queue = Fixture::new().await;
    assert_eq!(queue.manager.approve(RUN, json!({})).await.code(), "nothing_to_pay");
    queue.submit("chen", vec![line("a", "meals", 1000)]).await;
    triage(&queue.analyst).await;
    assert_eq!(queue.analyst.approve(RUN, json!({})).await.code(), "role_required");
    assert_eq!(queue.manager.call(RUN, json!({})).await.code(), "grant_required");

    let grant = queue.manager.grant(RUN, json!({})).await;
    queue.submit("chen", vec![line("b", "meals", 250)]).await;
    triage(&queue.analyst).await;
    assert_eq!(queue.manager.call_with(&grant, RUN, json!({})).await.code(), "snapshot_mismatch");
    assert_eq!(
        queue.manager.review(RUN, json!({})).await.data()["title"],
        "Pay 12.50 USD in run 1"
    );
}

#[tokio::test]
async fn the_totals_and_a_run_say_what_they_leave_out() {
    let queue = Fixture::new().await;
    queue.submit("chen", vec![line("a", "meals", 1000)]).await;
    queue.flagged("chen", "flagged").await;
    assert_eq!(queue.manager.call("get_payments", json!({})).await.data().get("note"), None);

    queue.submit("chen", vec![line("b", "meals", 250)]).await;
    let run = queue.manager.approve(RUN, json!({})).await.data();
    assert_eq!(run["total_usd"], "10.00");
    let left = &run["not_in_this_run"];
    assert_eq!([&left["awaiting_payment"]["count"], &left["awaiting_manager"]["count"]], [0, 1]);
    assert_eq!(left["awaiting_triage"], json!({ "count": 1, "total_usd": "2.50" }));
    assert!(left["note"].as_str().unwrap().contains("triage_batch"));
}

#[tokio::test]
async fn a_run_has_no_file_until_its_copy_is_stored() {
    let queue = Fixture::new().await;
    let item = queue.file("chen", line("a", "meals", 1000)).await;
    triage(&queue.analyst).await;
    assert_eq!(queue.manager.approve(RUN, json!({})).await.data()["status"], "preparing");
    queue.submit("chen", vec![line("b", "meals", 250)]).await;
    triage(&queue.analyst).await;
    for part in 0..2 {
        assert_eq!(queue.manager.get("/payments/1/file").await.status, 409);
        assert!(queue.manager.get("/payments").await.text().contains("Run 1 is waiting"));
        assert_eq!(queue.manager.approve(RUN, json!({})).await.code(), "run_not_ready");
        let rejection = with(item.clone(), "reason", "Too late");
        assert_eq!(queue.manager.by_hand().call("reject_expense", rejection).await.status, 409);
        assert!(queue.store_run_part(part).await);
    }
    for path in ["/payments/1", "/payments/1/file"] {
        assert!(queue.manager.get(path).await.text().contains("Typed vendor a"));
        assert_eq!(queue.analyst.get(path).await.status, 403);
    }
    assert_eq!(queue.manager.get("/payments/2/file").await.status, 404);
    let payments = queue.manager.call("get_payments", json!({})).await.data();
    assert_eq!(payments["awaiting_payment"], json!({ "count": 1, "total_usd": "2.50" }));
    assert_eq!(payments["runs"][0]["status"], "paid");
    let paid = queue.analyst.call("list_expenses", json!({ "status": "paid" })).await.data();
    assert_eq!([&paid["total"], &paid["expenses"][0]["run"]], [1, 1]);
}

#[tokio::test]
async fn a_run_that_the_restore_lost_comes_back_with_its_items() {
    let (lost, restored) = (Fixture::new().await, Fixture::new().await);
    let item = lost.file("chen", line("a", "meals", 1000)).await;
    triage(&lost.analyst).await;
    lost.manager.approve(RUN, json!({})).await.data();
    assert!(lost.store_run_part(0).await && lost.store_run_part(1).await);

    let twin =
        restored.file("chen", with(line("b", "meals", 1000), "merchant", "Typed vendor a")).await;
    triage(&restored.analyst).await;
    restored.manager.approve(RUN, json!({})).await.data();
    for part in lost.app.events("approvals.payment_run.created").await {
        restored.app.deliver("expense", "expense.payment_run.stored", part.json().clone()).await;
    }
    let file = async |queue: &Fixture| queue.manager.get("/payments/1/file").await.text();
    assert_eq!(file(&restored).await, file(&lost).await);
    assert_eq!(restored.read(&item).await["status"], "paid");
    assert_eq!(restored.read(&twin).await["reasons"], json!(["duplicate", "already_paid"]));
}

#[tokio::test]
async fn the_file_has_approved_items_and_no_formula() {
    let queue = Fixture::new().await;
    let vendors = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=2", " =3", "a;=1", "Fig, \"Fennel\"\n& Co"];
    let lines = vendors.map(|vendor| with(line(vendor, "meals", 1205), "merchant", vendor));
    queue.submit("chen", lines.into()).await;
    queue.flagged("chen", "unpaid").await;
    queue.manager.approve(RUN, json!({})).await.data();
    assert!(queue.store_run_part(0).await && queue.store_run_part(1).await);

    let file = queue.manager.get("/payments/1/file").await;
    let rows = csv::Reader::from_reader(&file.body[..]).into_records().map(Result::unwrap);
    let (cells, amounts): (Vec<_>, Vec<_>) =
        rows.map(|row| (row[3].to_owned(), row[6].to_owned())).unzip();
    assert_eq!(cells, ["'=1+1", "'+1", "'-1", "'@SUM(A1)", "'\t=2", "' =3", "a;=1", vendors[7]]);
    assert_eq!(amounts, ["12.05"; 8]);
    assert!(file.text().contains("\"a;=1\"") && file.text().contains("\"policy\""));
}
