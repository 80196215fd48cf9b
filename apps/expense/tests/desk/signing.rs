use loggia_kit::Review;

use super::*;

const SUBMITTED: &str = "expense.report.submitted";

#[tokio::test]
async fn the_signature_covers_what_was_reviewed_and_sends_it_once() {
    let (app, chen) = start().await;
    let report = create(&chen).await;
    let line = add(&chen, with(taxi(2.5), json!({ "currency": "EUR" }))).await;
    assert_eq!(chen.call(SUBMIT, json!({})).await.code(), "grant_required");
    let review: Review =
        serde_json::from_value(chen.review(SUBMIT, json!({})).await.data()).unwrap();
    assert!(review.facts.iter().any(|fact| fact.value == "2027.1"));
    assert_eq!(review.table.unwrap().rows[0][1], "2.50 EUR (2.73 USD)");

    let grant = chen.grant(SUBMIT, json!({})).await;
    let signed = chen.call_with(&grant, SUBMIT, json!({})).await.data();
    assert_eq!(signed["report_digest"], json!(review.state_digest));
    assert_eq!(chen.call_with(&grant, SUBMIT, json!({})).await.data(), signed);
    let events: Vec<Value> =
        app.events(SUBMITTED).await.into_iter().filter_map(|it| it.data).collect();
    let expected = json!({
        "report_id": report, "signature_id": grant.id, "title": "Site visit", "project": "HERON",
        "employee": { "sub": "chen", "name": chen.claims.name },
        "lines": [{
            "id": line, "date": taxi(0.0)["date"], "merchant": "City Cab Co.",
            "category": "transport", "amount_cents": 273, "has_receipt": false, "description": "",
            "attendees": null, "receipt_sha256": null, "refile_of": null,
            "original": { "amount": "2.5", "currency": "EUR" },
        }],
        "signed_ms": events[0]["signed_ms"].as_i64().unwrap(),
    });
    assert_eq!(events, [expected]);
}

#[tokio::test]
async fn an_edit_after_the_review_stops_the_signature() {
    let (app, chen) = start().await;
    for (amount, status, code) in [(21.0, 409, "snapshot_mismatch"), (200.0, 422, "not_clean")] {
        create(&chen).await;
        let line = add(&chen, taxi(20.0)).await;
        let grant = chen.grant(SUBMIT, json!({})).await;
        chen.call("update_expense_line", json!({ "line_id": line, "amount": amount })).await.data();
        let refused = chen.call_with(&grant, SUBMIT, json!({})).await;
        assert_eq!((refused.status.as_u16(), refused.code().as_str()), (status, code));
    }
    assert_eq!(app.events(SUBMITTED).await, []);
}

#[tokio::test]
async fn a_new_policy_moves_drafts_and_leaves_signed_reports() {
    let folder = tempfile::tempdir().unwrap();
    let url = loggia_database::testing::new_database(&folder.path().join("expense.db")).await;
    let before = TestApp::with_database(parse_app(DATA), &url).await;
    let chen = before.person("chen", &["employee"]);
    let ride = with(taxi(10.0), json!({ "currency": "EUR" }));
    let signed = create(&chen).await;
    add(&chen, ride.clone()).await;
    chen.approve(SUBMIT, json!({})).await.data();
    create(&chen).await;
    add(&chen, ride).await;
    let mut grant = chen.grant(SUBMIT, json!({})).await;

    let after = TestApp::with_database(parse_app(&DATA.replace("1.09", "1.2")), &url).await;
    let mut later = after.person("chen", &["employee"]);
    later.claims.sid.clone_from(&chen.claims.sid);
    grant.iss.clone_from(&later.claims.iss);
    assert_eq!(later.call_with(&grant, SUBMIT, json!({})).await.code(), "snapshot_mismatch");
    let reports = &read(&later, "list_expense_reports").await["reports"];
    assert_eq!([&reports[0]["total_usd"], &reports[1]["total_usd"]], ["12.00", "10.90"]);

    let page = later.get(&format!("/reports/{signed}")).await.text();
    let old_policy = later.get(&page[page.find("/policy/").unwrap()..][..72]).await.text();
    assert!(old_policy.contains("no longer in force") && old_policy.contains("1.09 USD"));
}

#[tokio::test]
async fn the_latest_decision_shows_on_the_report() {
    let (app, chen) = start().await;
    let (report, line) = file(&chen).await;
    decide(&app, "L-FROM-BEFORE-A-RESTORE", "approved").await;
    for (status, shown) in [("flagged", "With a manager"), ("approved", "Approved")] {
        decide(&app, &line, status).await;
        assert_eq!(read(&chen, "get_open_report").await["lines"][0]["decision"]["status"], status);
        assert!(chen.get(&format!("/reports/{report}")).await.text().contains(shown));
    }
}

#[tokio::test]
async fn a_rejected_line_frees_its_receipt_and_is_copied_once() {
    let (app, chen) = start().await;
    let (report, receipt) = (create(&chen).await, upload(&chen, "ride").await);
    let line = add(&chen, taxi(40.0)).await;
    link(&chen, &line, &receipt).await;
    chen.approve(SUBMIT, json!({})).await.data();
    let input = json!({ "report_id": report, "line_id": line });
    let copy = async || chen.by_hand().call("copy_rejected_line", input.clone()).await;
    assert_eq!(copy().await.code(), "not_rejected");

    decide(&app, &line, "rejected").await;
    assert_eq!(copy().await.data()["clean"], true);
    let again = &read(&chen, "get_open_report").await["lines"][0];
    assert_eq!(again["receipt_id"], receipt);
    assert_ne!(again["line_id"], line);
    assert_eq!(copy().await.code(), "already_copied");
}

#[tokio::test]
async fn paid_is_final() {
    let (app, chen) = start().await;
    let (_, line) = file(&chen).await;
    let paid = json!({
        "line_id": line, "amount_cents": 2000, "status": "approved", "decided_by": "policy",
        "payment": { "run": 3, "paid_at": "2027-01-02T10:00:00Z" },
    });
    app.deliver("approvals", "approvals.expense.decided", paid.clone()).await;
    decide(&app, &line, "rejected").await;
    let report = read(&chen, "get_open_report").await;
    assert_eq!((&report["status"], &report["payments"][0]), (&json!("paid"), &paid["payment"]));
}

#[tokio::test]
async fn a_decision_about_another_amount_is_not_this_lines() {
    let (app, chen) = start().await;
    let (_, line) = file(&chen).await;
    let other = json!({ "line_id": line, "amount_cents": 2400, "status": "approved", "decided_by": "policy" });
    app.deliver("approvals", "approvals.expense.decided", other).await;
    let line = &read(&chen, "get_open_report").await["lines"][0];
    assert_eq!(line["state"], "submitted");
    assert!(text(&line["note"]).contains("24.00 USD"));
}

#[tokio::test]
async fn a_line_that_was_filed_in_time_is_refiled_however_late() {
    let folder = tempfile::tempdir().unwrap();
    let url = loggia_database::testing::new_database(&folder.path().join("expense.db")).await;
    let days_ago = |days: i64| {
        let then = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * days);
        json!({ "date": then.strftime("%F").to_string() })
    };
    // A longer limit stands for the day on which the line was still young enough.
    let then =
        TestApp::with_database(parse_app(&DATA.replace("days = 90", "days = 200")), &url).await;
    let chen = then.person("chen", &["employee"]);
    let (report, line) = (create(&chen).await, add(&chen, with(taxi(20.0), days_ago(120))).await);
    chen.approve(SUBMIT, json!({})).await.data();

    let now = TestApp::with_database(parse_app(DATA), &url).await;
    let chen = now.person("chen", &["employee"]);
    decide(&now, &line, "rejected").await;
    let input = json!({ "report_id": report, "line_id": line });
    assert_eq!(chen.by_hand().call("copy_rejected_line", input).await.data()["clean"], true);
    let refile = read(&chen, "get_open_report").await["lines"][0]["line_id"].take();
    chen.call("update_expense_line", with(days_ago(121), json!({ "line_id": refile })))
        .await
        .data();
    assert_eq!(broken_rules(&chen).await, ["too_old"]);
}

#[tokio::test]
async fn the_review_warns_of_identical_lines_and_shortens_a_long_file_name() {
    let (_app, chen) = start().await;
    let (signed, _) = file(&chen).await;
    create(&chen).await;
    let name = format!("IMG_{}_final.png", "0".repeat(80));
    let uploaded: Value = chen.upload("/receipts", "file", &name, &png("")).await.json();
    add(&chen, with(taxi(20.0), json!({ "receipt_id": uploaded["data"]["receipt_id"] }))).await;
    add(&chen, taxi(5.0)).await;
    add(&chen, taxi(5.0)).await;
    let review = chen.review(SUBMIT, json!({})).await.text();
    for shown in [
        &*format!("as a line that was signed in {signed}"),
        "as line 2.",
        "IMG_00000000…00_final.png",
    ] {
        assert!(review.contains(shown), "{shown}: {review}");
    }
}
