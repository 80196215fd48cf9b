//! Every tool and page of the three apps, with 10,000 and 100,000 expenses that were really filed.
//!
//! Many tools run only once, so a round walks each app from start to end, and a figure is the
//! median of the rounds.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use loggia_protocol::random_id;
use loggia_tests::{Answer, Client, Stack};
use serde_json::{Value, json};

use crate::{
    growth::Timings,
    stopwatch::{Stopwatch, millis},
};

const SIZES: [u64; 2] = [10_000, 100_000];
/// A person applies once, so each round has its own.
const ROUNDS: [&str; 4] = ["chen", "patel", "tanaka", "moreau"];
const LINES_IN_A_REPORT: u64 = 20;

pub async fn large_books() {
    let mut stack = Stack::processes("").await;
    let (mut timings, mut filed) = (Timings::default(), 0);
    for size in SIZES {
        stack.process("approvals").kill();
        let reports = stream::iter(filed / LINES_IN_A_REPORT..size / LINES_IN_A_REPORT);
        reports.for_each_concurrent(8, async |number| file_and_sign(&stack, number).await).await;

        stack.restart("approvals").await;
        let (patel, began) = (stack.client("patel").await, Instant::now());
        until(async || queued(&patel, json!({})).await >= size).await;
        timings.add("relay, for each 10,000 lines", millis(began) * 1e4 / (size - filed) as f64);
        filed = size;
        let triage = async || _ = patel.call_ok("approvals_triage_batch", json!({})).await;
        timings.time("approvals_triage_batch, of everything new", 1, triage).await;

        empty_identity(&mut stack).await;
        let mut watch = Stopwatch::default();
        for person in ROUNDS {
            let report = filing(&mut watch, &stack).await;
            deciding(&mut watch, &stack, &report).await;
            auditing(&mut watch, &stack, &report).await;
            recovering(&mut watch, &stack.client(person).await).await;
            disclosing(&mut watch, &stack, person).await;
        }
        watch.add_medians_to(&mut timings);
    }
    timings.print("10,000 and 100,000 expenses");
}

fn line(merchant: &str) -> Value {
    let today = jiff::Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::UTC).date();
    json!({ "date": today, "merchant": merchant, "category": "transport", "amount": 20 })
}

async fn file_and_sign(stack: &Stack, number: u64) {
    let chen = stack.anonymous().sign_in("chen").await;
    let report = json!({ "title": format!("Trip {number}"), "project": "FALCON" });
    chen.call_ok("expense_create_expense_report", report).await;
    for at in 0..LINES_IN_A_REPORT {
        chen.call_ok("expense_add_expense_line", line(&format!("Taxi {number}-{at}"))).await;
    }
    Stopwatch::default().call(&chen, "expense_submit_expense_report", json!({})).await;
    chen.post("/_loggia/signout").send().await.unwrap();
}

/// Returns the id of a signed report with two equal lines, which triage will flag.
async fn filing(watch: &mut Stopwatch, stack: &Stack) -> Value {
    let chen = &stack.client("chen").await;
    watch.calls(chen, "expense", "get_session_scope get_expense_policy list_expense_reports").await;
    let mut heading = json!({ "title": "Timed", "project": "FALCON" });
    let created = watch.call(chen, "expense_create_expense_report", heading.clone()).await;
    let report = created["report_id"].clone();
    heading["report_id"] = report.clone();
    watch.press(chen, "expense_edit_report", heading).await;
    watch.call(chen, "expense_open_expense_report", json!({ "report_id": report })).await;

    let (tram, mut lines) = (line(&random_id()), Vec::new());
    for _ in 0..3 {
        let added = watch.call(chen, "expense_add_expense_line", tram.clone()).await;
        lines.push(added["line_id"].clone());
    }
    let change = json!({ "line_id": lines[2], "amount": 21 });
    watch.call(chen, "expense_update_expense_line", change).await;
    watch.call(chen, "expense_remove_expense_line", json!({ "line_id": lines[2] })).await;
    let (receipt, spare) = (upload(watch, chen).await, upload(watch, chen).await);
    let link = json!({ "line_id": lines[0], "receipt_id": receipt });
    watch.call(chen, "expense_link_receipt", link).await;
    watch.press(chen, "expense_delete_receipt", json!({ "receipt_id": spare })).await;

    watch.pages(chen, "expense", "/ /receipts /policy", &[]).await;
    watch.pages(chen, "expense", "/receipts/… /receipts/…/file", &[&receipt]).await;
    let forms = "/reports/… /reports/…/lines/new /reports/…/lines/…";
    watch.pages(chen, "expense", forms, &[&report, &lines[0]]).await;
    let ending = "get_open_report list_receipts validate_expense_report submit_expense_report";
    watch.calls(chen, "expense", ending).await;
    report
}

async fn upload(watch: &mut Stopwatch, chen: &Client) -> Value {
    let part = "Content-Disposition: form-data; name=\"file\"; filename=\"scan.pdf\"";
    let form = format!("--cut\r\n{part}\r\n\r\n%PDF-1.7 {}\r\n--cut--\r\n", random_id());
    let request = chen.post("/apps/expense/receipts").body(form);
    let request = request.header("content-type", "multipart/form-data; boundary=cut");
    let answer = watch.time("POST /apps/expense/receipts", Answer::to(request)).await;
    answer.body["data"]["receipt_id"].clone()
}

async fn deciding(watch: &mut Stopwatch, stack: &Stack, report: &Value) {
    let [chen, patel, tanaka] = &stack.clients(["chen", "patel", "tanaka"]).await;
    until(async || queued(patel, json!({ "status": "pending" })).await == 2).await;
    watch.call(patel, "approvals_triage_batch", json!({})).await;
    let newest = watch.call(tanaka, "approvals_list_expenses", json!({})).await;
    let [second, first] = [0, 1].map(|at| &newest["expenses"][at]["id"]);
    for tool in ["read_expense", "request_approval", "approve_expense"] {
        watch.call(tanaka, &format!("approvals_{tool}"), json!({ "id": second })).await;
    }
    watch
        .press(tanaka, "approvals_reject_expense", json!({ "id": first, "reason": "Twice" }))
        .await;

    let opened = json!({ "report_id": report });
    chen.call_ok("expense_open_expense_report", opened).await;
    let line = async || chen.call_ok("expense_get_open_report", json!({})).await["lines"][0].take();
    until(async || line().await["decision"]["status"] == "rejected").await;
    let rejected = json!({ "report_id": report, "line_id": line().await["line_id"] });
    let copy = watch.press(chen, "expense_copy_rejected_line", rejected).await;
    watch.press(chen, "expense_discard_report", json!({ "report_id": copy["report_id"] })).await;
    watch.pages(tanaka, "approvals", "/ /?q=taxi /expenses/… /policy /payments", &[first]).await;
    watch.call(tanaka, "approvals_get_payments", json!({})).await;
    let run = watch.call(tanaka, "approvals_approve_payment_run", json!({})).await;
    let newest =
        async || tanaka.call_ok("approvals_get_payments", json!({})).await["runs"][0].take();
    until(async || newest().await["status"] == "paid").await;
    let number = json!(run["run"].to_string());
    watch.pages(tanaka, "approvals", "/payments/… /payments/…/file", &[&number]).await;
}

async fn auditing(watch: &mut Stopwatch, stack: &Stack, report: &Value) {
    let ruiz = &stack.client("ruiz").await;
    watch.call(ruiz, "expense_get_report", json!({ "report_id": report })).await;
    watch.press(ruiz, "expense_show_report", json!({ "report_id": report })).await;
    watch.call(ruiz, "expense_get_day_book", json!({})).await;
    let page = watch
        .pages(ruiz, "expense", "/signed /signed?q=timed /day-book /reports/…", &[report])
        .await;
    let (_, policy) = page.split_once("/policy/").expect("a link to the signed policy");
    watch.pages(ruiz, "expense", "/policy/…", &[&json!(policy[..64])]).await;
}

/// Lets the same people recover and apply again. Identity stores nothing that grows with expenses.
async fn empty_identity(stack: &mut Stack) {
    stack.process("identity").kill();
    for file in ["identity.db", "identity.db-wal", "identity.db-shm"] {
        std::fs::remove_file(stack.directory().join(file)).ok();
    }
    stack.restart("identity").await;
    let chen = stack.client("chen").await;
    until(async || chen.call("identity_get_run_receipt", json!({})).await.status == 200).await;
}

async fn recovering(watch: &mut Stopwatch, person: &Client) {
    watch.press(person, "identity_restart_recovery", json!({})).await;
    let link = "start_auth_mission inspect_current_gate complete_controlled_magic_link";
    watch.calls(person, "identity", link).await;
    let stale = person.call("identity_resolve_current_challenge", json!({})).await;
    assert_eq!(stale.refusal(), (409, "stale_challenge"));
    let rest = "wait_for_challenge_event resolve_current_challenge request_human_presence \
                get_handoff_status explain_authority_decision";
    watch.calls(person, "identity", rest).await;
    let confirmed = watch.press(person, "identity_confirm_human_presence", json!({})).await;
    watch.calls(person, "identity", "get_run_receipt inspect_security_issues").await;
    let issue = json!({ "issue_id": "account-mfa" });
    watch.call(person, "identity_perform_sensitive_change", issue).await;
    let account = json!({ "account": confirmed["unlocked"] });
    watch.press(person, "identity_lock_account", account).await;

    // One handler answers every tool of a proof.
    watch.press(person, "identity_load_policy_pack", json!({ "pack": "checkout" })).await;
    watch.calls(person, "identity", "inspect_checkout").await;
    watch.pages(person, "identity", "/ /recovery /security /lab", &[]).await;
    watch.press(person, "identity_unload_policy_pack", json!({})).await;
}

async fn disclosing(watch: &mut Stopwatch, stack: &Stack, applicant: &str) {
    let manager = if applicant == "tanaka" { "moreau" } else { "tanaka" };
    let [person, manager] = &stack.clients([applicant, manager]).await;
    let started = watch.press(person, "identity_start_application", json!({})).await;
    let fitting = ["legal_name", "personal_email", "residence", "household_income", "enrolment"];
    let mut mappings = Vec::new();
    for page in [1, 2] {
        let input = json!({ "page": page });
        let listed = watch.call(person, "identity_list_claim_capabilities", input).await;
        let claims = listed["claims"].as_array().unwrap().iter();
        let claims = claims.filter(|claim| fitting.iter().any(|kind| claim["type"] == *kind));
        mappings.extend(claims.map(|it| json!({ "field": it["field"], "handle": it["handle"] })));
    }
    let after = |last: &Value, mut input: Value| {
        input["expected_state_version"] = last["state_version"].clone();
        input
    };
    let input = json!({ "field": "full_name" });
    let last = watch.press(person, "identity_choose_claim", input).await;
    let input = after(&last, json!({ "mappings": mappings }));
    let last = watch.call(person, "identity_stage_claim_mappings", input).await;
    watch.call(person, "identity_remove_optional_disclosures", after(&last, json!({}))).await;
    watch.calls(person, "identity", "get_application_requirements validate_disclosure_plan").await;
    watch.pages(person, "identity", "/scholarship", &[]).await;
    watch.press(person, "identity_approve_disclosures", after(&last, json!({}))).await;
    watch.calls(person, "identity", "get_privacy_receipt get_scholarship_status").await;

    let id = &started["application_id"];
    let path = format!("/apps/approvals/disclosures/{}", id.as_str().unwrap());
    until(async || manager.get(&path).send().await.unwrap().status() == 200).await;
    watch.pages(manager, "approvals", "/disclosures /disclosures/…", &[id]).await;
}

async fn queued(reviewer: &Client, filter: Value) -> u64 {
    let answer = reviewer.call("approvals_list_expenses", filter).await;
    answer.result()["data"]["total"].as_u64().unwrap_or_default()
}

/// Waits for the relay, which can have every line of the books before it.
async fn until(mut has_arrived: impl AsyncFnMut() -> bool) {
    let began = Instant::now();
    while !has_arrived().await {
        assert!(began.elapsed() < Duration::from_secs(300), "the relay did not finish");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
