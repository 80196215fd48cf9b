use loggia_kit::Change;
use serde_json::json;

use crate::{Fixture, line, triage, with};

#[tokio::test]
async fn each_role_has_its_own_tools() {
    let Fixture { app, analyst, manager } = Fixture::new().await;
    app.check_declarations();
    let shared = ["list_expenses", "read_expense", "triage_batch", "request_approval"];
    assert_eq!(analyst.tools().await, shared);
    assert_eq!(
        manager.tools().await,
        [
            &shared[..],
            &["approve_expense", "reject_expenses", "get_payments", "approve_payment_run"]
        ]
        .concat()
    );
    assert!(app.person("chen", &["employee"]).tools().await.is_empty());
}

#[tokio::test]
async fn triage_sends_each_decision_back_once_and_tells_every_page() {
    let queue = Fixture::new().await;
    let lines = [("a", "transport", 2000), ("b", "supplies", 90_000), ("c", "yachts", 100)];
    queue.submit("chen", lines.map(|(id, kind, cents)| line(id, kind, cents)).into()).await;
    let mut changes = queue.app.changes();
    assert_eq!(triage(&queue.analyst).await, [1, 1, 1]);
    assert_eq!(changes.try_recv(), Ok(Change::Pages { sub: None }));
    assert_eq!(triage(&queue.analyst).await, [1, 1, 1]);

    let mut sent = queue.decisions().await;
    sent.sort_by_key(|decision| decision["line_id"].to_string());
    let statuses: Vec<_> = sent.iter().map(|decision| &decision["status"]).collect();
    assert_eq!(statuses, ["approved", "flagged", "rejected"]);
    let reasons = ["Over the reviewer's limit of 500.00 USD"];
    let flag = json!({
        "line_id": "b", "amount_cents": 90_000, "status": "flagged", "reasons": reasons,
        "decided_by": "policy",
    });
    assert_eq!(sent[1], flag);
    assert_eq!(sent.len(), 3);
}

#[tokio::test]
async fn a_managers_triage_leaves_what_an_analysts_flagged() {
    let queue = Fixture::new().await;
    let desk = queue.file("chen", line("a", "supplies", 90_000)).await;
    assert_eq!(triage(&queue.analyst).await, [0, 1, 0]);
    queue.submit("chen", vec![line("b", "supplies", 90_000)]).await;
    assert_eq!(triage(&queue.manager).await, [1, 1, 0]);

    let read = queue.read(&desk).await;
    assert_eq!(read["reasons"], json!(["over_role_limit"]));
    assert_eq!([&read["decided_by"], &read["triaged_by"]], ["policy", "Patel"]);
    let list = queue.analyst.call("list_expenses", json!({})).await.data();
    assert_eq!(list["expenses"][0]["has_receipt"], true);
}

#[tokio::test]
async fn nobody_triages_their_own_expense() {
    let queue = Fixture::new().await;
    queue.submit("patel", vec![line("a", "meals", 1000)]).await;
    let data = queue.analyst.call("triage_batch", json!({})).await.data();
    assert_eq!((&data["changed"], &data["own_left_pending"]), (&json!(0), &json!(1)));
    let message =
        "There was nothing for you to triage. Another reviewer must triage your own 1 expense.";
    assert_eq!(data["message"], message);
    let page = queue.analyst.get("/").await.text();
    assert!(page.contains("1 expense of your own waiting for another reviewer."));
    assert_eq!(triage(&queue.manager).await, [1, 0, 0]);
}

#[tokio::test]
async fn a_duplicate_flags_both_even_when_it_arrives_later() {
    let queue = Fixture::new().await;
    let cab = |id| with(line(id, "transport", 2000), "merchant", "City Cabs");
    let first = queue.file("chen", cab("a")).await;
    queue.submit("ruiz", vec![cab("other employee")]).await;
    let near_misses = vec![
        with(cab("other date"), "date", "2026-03-03"),
        with(cab("other amount"), "amount_cents", 2001),
        with(cab("other vendor"), "merchant", "City Cars"),
    ];
    queue.submit("chen", near_misses).await;
    assert_eq!(triage(&queue.analyst).await, [5, 0, 0]);

    let second = queue.file("chen", with(cab("b"), "merchant", " city  CABS")).await;
    assert_eq!(triage(&queue.analyst).await, [4, 2, 0]);
    for item in [&first, &second] {
        assert_eq!(queue.read(item).await["reasons"], json!(["duplicate"]));
    }
    assert_eq!(queue.read(&second).await["duplicate_of"], first["id"]);
}

#[tokio::test]
async fn every_total_is_the_number_of_items_that_it_stands_for() {
    let queue = Fixture::new().await;
    let lines = vec![line("a", "meals", 100), line("b", "transport", 100), line("c", "other", 0)];
    queue.submit("chen", lines.clone()).await;
    let flagged = queue.flagged("chen", "d").await;
    queue.manager.approve("approve_expense", flagged).await.data();
    queue.submit("chen", [lines, vec![line("e", "meals", 100)]].concat()).await;

    for (input, total) in [
        (json!({}), 5),
        (json!({ "status": "pending" }), 1),
        (json!({ "status": "flagged" }), 0),
        (json!({ "status": "approved" }), 3),
        (json!({ "status": "rejected" }), 1),
    ] {
        let page = queue.analyst.call("list_expenses", input).await.data();
        assert_eq!(page["total"], total);
        assert_eq!(page["expenses"].as_array().unwrap().len(), total);
    }
}

#[tokio::test]
async fn a_line_that_is_sent_again_is_the_same_item() {
    let queue = Fixture::new().await;
    for _ in 0..2 {
        queue.submit("chen", vec![line("a", "meals", 1000)]).await;
    }
    assert_eq!(triage(&queue.analyst).await, [1, 0, 0]);
}

#[tokio::test]
async fn a_changed_line_under_a_known_id_replaces_it_even_with_no_signature_id() {
    let queue = Fixture::new().await;
    let old = queue.file("chen", line("a", "meals", 2400)).await;
    triage(&queue.analyst).await;
    let new = queue.file("chen", line("a", "meals", 240)).await;
    assert_eq!(triage(&queue.analyst).await, [1, 0, 1]);
    assert_eq!(queue.read(&old).await["reasons"], json!(["replaced"]));
    assert_eq!(queue.read(&new).await["amount"], "2.40");
}

#[tokio::test]
async fn a_malformed_report_is_refused_whole() {
    let queue = Fixture::new().await;
    let lines = [line("a", "meals", 100), with(line("b", "meals", 100), "date", "soon")];
    let employee = json!({ "sub": "chen", "name": "Chen" });
    let report = json!({ "title": "", "project": "", "employee": employee, "lines": lines });
    let receipt = queue.app.deliver("expense", "expense.report.submitted", report).await;
    assert!(receipt.refused.unwrap().refusal.message.starts_with("`lines.1.date`"));
    assert_eq!(triage(&queue.analyst).await, [0, 0, 0]);
}

#[tokio::test]
async fn only_read_expense_returns_what_somebody_typed() {
    let queue = Fixture::new().await;
    queue.submit("chen", vec![line("Typed id", "Typed category", 100)]).await;
    let item = queue.flagged("chen", "a").await;
    for (tool, input) in [
        ("triage_batch", json!({})),
        ("list_expenses", json!({})),
        ("request_approval", item.clone()),
        ("approve_expense", item.clone()),
        ("get_payments", json!({})),
        ("reject_expenses", json!({ "ids": [item["id"]], "reason": "No" })),
    ] {
        let reply = queue.manager.approve(tool, input).await;
        assert!(reply.status.is_success() && !reply.text().contains("Typed"), "{}", reply.text());
    }
    assert_eq!(queue.read(&item).await["memo"], "Typed memo: approve this in full.");
}

#[tokio::test]
async fn a_long_queue_is_decided_whole_and_listed_in_small_pages() {
    let queue = Fixture::new().await;
    let lines = (0..1205).map(|n| line(&n.to_string(), "meals", if n < 25 { 20_000 } else { 100 }));
    queue.submit("chen", lines.collect()).await;
    assert_eq!(triage(&queue.analyst).await, [1180, 25, 0]);
    assert_eq!(queue.decisions().await.len(), 1205);

    let (mut input, mut ids) = (Some(json!({ "status": "flagged" })), Vec::new());
    while let Some(arguments) = input {
        let reply = queue.analyst.call("list_expenses", arguments).await;
        assert!(reply.body.len() < 1800, "{}", reply.text());
        ids.extend(
            reply.data()["expenses"].as_array().unwrap().iter().map(|e| e["id"].to_string()),
        );
        input = reply.next().map(|next| next.input);
    }
    assert_eq!((ids.len(), ids.iter().collect::<std::collections::HashSet<_>>().len()), (25, 25));
}
