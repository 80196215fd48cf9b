//! Events cross between the apps once each, whatever happens to either end.

use std::{
    fs,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use axum::{Json, Router, extract::State, routing::post};
use loggia_database::Database;
use loggia_protocol::{Delivery, Receipt, Refusal, RefusedEvent};
use loggia_tests::{Browser, Mock, Stack, eventually_eq, link};
use serde_json::json;

use crate::{
    privacy::everything_kept,
    work::{call_until_ok, file, wait_for_decision, wait_for_queue},
};

const TRIAGE: &str = "approvals_triage_batch";

/// As docs/deployment.md does it, while the app runs.
async fn back_up(stack: &Stack, app: &str) -> PathBuf {
    let backup = stack.directory().join(format!("{app}.backup"));
    let database = Database::open(&stack.database(app)).await.unwrap();
    let copy = sqlx::query("VACUUM INTO $1").bind(backup.to_str());
    copy.execute(database.readers()).await.unwrap();
    database.close().await;
    backup
}

async fn restore(stack: &mut Stack, app: &str, backup: PathBuf) {
    stack.process(app).kill();
    let [file, log] = stack.sqlite_files(app);
    fs::remove_file(log).unwrap();
    fs::remove_file(file.with_extension("db-shm")).unwrap();
    fs::copy(backup, file).unwrap();
    stack.restart(app).await;
}

#[tokio::test]
async fn reports_signed_while_approvals_is_down_arrive_when_it_returns() {
    let mut stack = Stack::processes("").await;
    let [chen, patel, ruiz] = stack.clients(["chen", "patel", "ruiz"]).await;
    stack.process("approvals").kill();
    file(&chen, "A").await;
    file(&chen, "B").await;
    let flow = async || {
        let status = ruiz.get_json("/_loggia/status").await;
        json!([status["flows"][0]["waiting"], status["flows"][0]["problem"]["code"]])
    };
    eventually_eq("the flow", json!([2, "app_unavailable"]), &flow).await;

    stack.restart("gateway").await;
    stack.restart("approvals").await;
    wait_for_queue(&patel, &["A", "B"]).await;
    eventually_eq("the flow", json!([0, null]), &flow).await;
}

#[tokio::test]
async fn a_restored_approvals_gets_what_it_lost_and_its_new_decisions_arrive() {
    let mut stack = Stack::processes("").await;
    let [chen, patel, tanaka] = stack.clients(["chen", "patel", "tanaka"]).await;
    let first = file(&chen, "A").await;
    wait_for_queue(&patel, &["A"]).await;
    let backup = back_up(&stack, "approvals").await;
    let second = file(&chen, "B").await;
    wait_for_queue(&patel, &["A", "B"]).await;
    patel.call_ok(TRIAGE, json!({})).await;
    wait_for_decision(&chen, &second, "approved").await;

    restore(&mut stack, "approvals", backup).await;
    wait_for_queue(&patel, &["A", "B"]).await;
    // Expense resumes after a decision that approvals no longer knows.
    let queue = call_until_ok(&tanaka, "approvals_list_expenses", json!({})).await;
    for item in queue["expenses"].as_array().unwrap() {
        let input = json!({"id": item["id"], "reason": "Not for work"});
        let answer = tanaka.call_by_hand("approvals_reject_expense", input).await;
        assert_eq!(answer.status, 200, "{answer:?}");
    }
    wait_for_decision(&chen, &first, "rejected").await;
    wait_for_decision(&chen, &second, "rejected").await;
}

#[tokio::test]
async fn a_restored_expense_gets_its_decisions_again_and_its_new_reports_arrive() {
    let mut stack = Stack::processes("").await;
    let [chen, patel] = stack.clients(["chen", "patel"]).await;
    let kept = file(&chen, "A").await;
    let backup = back_up(&stack, "expense").await;
    let lost = file(&chen, "B").await;
    wait_for_queue(&patel, &["A", "B"]).await;
    patel.call_ok(TRIAGE, json!({})).await;
    wait_for_decision(&chen, &lost, "approved").await;

    restore(&mut stack, "expense", backup).await;
    wait_for_decision(&chen, &kept, "approved").await;
    let later = file(&chen, "C").await;
    wait_for_queue(&patel, &["A", "B", "C"]).await;
    patel.call_ok(TRIAGE, json!({})).await;
    wait_for_decision(&chen, &later, "approved").await;
}

/// A receiver that refuses each event, quoting it, until it is mended.
#[derive(Default)]
struct Ledger {
    is_mended: bool,
    /// A title that it refuses even then.
    never: Option<&'static str>,
    cursor: Option<String>,
    titles: Vec<serde_json::Value>,
}

async fn inbox(
    State(ledger): State<Arc<Mutex<Ledger>>>,
    Json(Delivery { after, events, .. }): Json<Delivery>,
) -> Json<Receipt> {
    let (mut ledger, mut refused) = (ledger.lock().unwrap(), None);
    let is_in_step = after == ledger.cursor;
    for event in events.into_iter().filter(|_| is_in_step) {
        if !ledger.is_mended || event.json()["title"].as_str() == ledger.never {
            let refusal = Refusal::invalid_argument("lines.0.merchant", event.json());
            refused = Some(RefusedEvent { id: event.id, refusal });
            break;
        }
        ledger.titles.push(event.json()["title"].clone());
        ledger.cursor = Some(event.id);
    }
    Json(Receipt { resume_after: ledger.cursor.clone(), refused })
}

#[tokio::test]
async fn a_refused_event_is_shown_and_kept_and_holds_up_only_its_own_flow() {
    const MERCHANTS: [&str; 2] = ["Quillon Clinic", "Zephyr Pharmacy"];
    let ledger = Arc::<Mutex<Ledger>>::default();
    let mock =
        Mock::serve(Router::new().route("/_loggia/inbox", post(inbox)).with_state(ledger.clone()));
    let flow = "[[flows]]\nfrom = 'expense'\ntype = 'expense.report.submitted'\nto = 'ledger'";
    let mut stack = Stack::processes(&(mock.config("ledger", "none") + flow)).await;
    let [chen, patel] = stack.clients(["chen", "patel"]).await;
    file(&chen, MERCHANTS[0]).await;
    let second = file(&chen, MERCHANTS[1]).await;
    wait_for_queue(&patel, &MERCHANTS).await;
    patel.call_ok(TRIAGE, json!({})).await;
    wait_for_decision(&chen, &second, "approved").await;

    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "ruiz", "/").await;
    tab.click(link("Status")).await;
    for text in ["expense → ledger is held up", "for its field lines.0.merchant", "2 events"] {
        tab.wait_for_text(text).await;
    }
    let kept = everything_kept(&mut stack, &["gateway"]) + &tab.text().await;
    // The merchants are in the approvals' reviews, but only the event has this.
    assert!(kept.contains("invalid_arguments") && !kept.contains("amount_cents"));

    ledger.lock().unwrap().is_mended = true;
    tab.wait_for_no_text("is held up").await;
    eventually_eq("the ledger", MERCHANTS, async || ledger.lock().unwrap().titles.clone()).await;
    browser.assert_no_errors();
}

#[tokio::test]
async fn an_operator_skips_an_event_and_the_flow_survives_a_kill_and_a_clock_that_steps_back() {
    let ledger = Ledger { is_mended: true, never: Some("Bad"), ..Ledger::default() };
    let ledger = Arc::new(Mutex::new(ledger));
    let mock =
        Mock::serve(Router::new().route("/_loggia/inbox", post(inbox)).with_state(ledger.clone()));
    let flow = "[[flows]]\nfrom = 'expense'\ntype = 'expense.report.submitted'\nto = 'ledger'";
    let mut stack = Stack::with_apps(&["expense"], &(mock.config("ledger", "none") + flow)).await;
    let chen = stack.client("chen").await;
    for title in ["Bad", "Good"] {
        file(&chen, title).await;
    }
    let flows = async |words: &[&str]| stack.run(&[&["flows"], words].concat()).await;
    let event = loggia_tests::eventually("an event to hold the flow up", async || {
        let listed = flows(&["list", "--json"]).await.output;
        let event =
            &serde_json::from_str::<serde_json::Value>(&listed).unwrap()[0]["problem"]["event"];
        event.as_str().map(String::from).ok_or(listed)
    })
    .await;
    assert!(flows(&["list"]).await.output.contains(&format!("ledger: held up by {event}")));
    assert!(flows(&["skip", "another"]).await.output.contains("holds up no flow"));
    assert!(flows(&["skip", &event, "-m", "Unreadable"]).await.status.success());
    let titles = async || ledger.lock().unwrap().titles.clone();
    eventually_eq("the ledger", ["Good"], &titles).await;
    let recorded = &crate::approval::audited(&stack, "command").await[0];
    assert_eq!(
        (&recorded["outcome"], &recorded["detail"]["event"]),
        (&json!("flows_skip"), &json!(event))
    );

    // The lease is left an hour ahead, and the receiver is restored to before either event.
    stack.process("gateway").kill();
    stack.change_store("UPDATE flows SET leased_until_ms = leased_until_ms + 3600000").await;
    ledger.lock().unwrap().cursor = None;
    stack.restart("gateway").await;
    eventually_eq("the ledger", ["Good", "Good"], &titles).await;
}
