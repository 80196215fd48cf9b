//! The expense app through the kit's test client, under the demo's data file.

mod auditing;
mod drafts;
mod pages;
mod receipts;
mod signing;

use loggia_expense::Expense;
use loggia_kit::testing::{Person, TestApp};
use serde_json::{Value, json};

const DATA: &str = include_str!("../../../../config/data/expense.toml");
const SUBMIT: &str = "submit_expense_report";

fn parse_app(data: &str) -> Expense {
    loggia_kit::data::parse("expense.toml", data).unwrap()
}

/// The app, and Chen signed in to it.
async fn start() -> (TestApp<Expense>, Person) {
    let app = TestApp::new(parse_app(DATA)).await;
    let chen = app.person("chen", &["employee"]);
    (app, chen)
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

fn taxi(amount: f64) -> Value {
    let today = jiff::Timestamp::now().strftime("%F").to_string();
    json!({ "date": today, "merchant": "City Cab Co.", "category": "transport", "amount": amount })
}

async fn create(who: &Person) -> String {
    let input = json!({ "title": "Site visit", "project": "HERON" });
    text(&who.call("create_expense_report", input).await.data()["report_id"])
}

async fn add(who: &Person, line: Value) -> String {
    text(&who.call("add_expense_line", line).await.data()["line_id"])
}

/// Signs a report of one taxi ride, and returns the ids of both.
async fn file(who: &Person) -> (String, String) {
    let ids = (create(who).await, add(who, taxi(20.0)).await);
    who.approve(SUBMIT, json!({})).await.data();
    ids
}

async fn read(who: &Person, tool: &str) -> Value {
    who.call(tool, json!({})).await.data()
}

async fn broken_rules(who: &Person) -> Vec<String> {
    let findings = every(who, "validate_expense_report", "findings").await;
    findings.iter().map(|finding| text(&finding["rule"])).collect()
}

/// Follows `next` through every page, each of which must be of a size that an agent reads whole.
async fn every(who: &Person, tool: &str, key: &str) -> Vec<Value> {
    let (mut all, mut input) = (Vec::new(), json!({}));
    loop {
        let reply = who.call(tool, input).await;
        let size = json!(reply.answer().result).to_string().len();
        assert!(size <= 12_300, "a page of {tool} has {size} characters");
        all.extend(reply.data()[key].as_array().unwrap().clone());
        match reply.next() {
            Some(next) => input = next.input,
            None => return all,
        }
    }
}

async fn decide(app: &TestApp<Expense>, line: &str, status: &str) {
    let data = json!({
        "line_id": line, "status": status, "reasons": ["Wrong <i>trip</i>"], "decided_by": "Yuki",
    });
    let receipt = app.deliver("approvals", "approvals.expense.decided", data).await;
    assert_eq!(receipt.refused, None);
}

async fn run_sql(app: &TestApp<Expense>, sql: &'static str) {
    let mut tx = app.kit.write().await.unwrap();
    sqlx::query(sql).execute(tx.db()).await.unwrap();
    tx.commit().await.unwrap();
}

fn png(content: &str) -> Vec<u8> {
    [b"\x89PNG\r\n\x1a\n", content.as_bytes()].concat()
}

async fn upload(who: &Person, content: &str) -> String {
    let answer: Value = who.upload("/receipts", "file", "cab.png", &png(content)).await.json();
    text(&answer["data"]["receipt_id"])
}

async fn link(who: &Person, line: &str, receipt: &str) -> Value {
    who.call("link_receipt", json!({ "line_id": line, "receipt_id": receipt })).await.data()
}
