//! Whole jobs that a script does, for tests of what happens after them.

use loggia_tests::{Answer, Client, eventually, eventually_eq};
use reqwest::multipart::{Form, Part};
use serde_json::{Value, json};

use crate::{
    approval::{ask, naming, press},
    filing::{ADD_LINE, CREATE, SUBMIT, transport},
};

/// The input of a `call_tool` that runs `tool` with no arguments.
pub fn wrapped(tool: &str) -> Value {
    json!({ "tool": tool, "input": {} })
}

/// Opens a clean report with one line from `merchant`, and returns its id.
pub async fn draft(person: &Client, merchant: &str) -> Value {
    let mut created = person.call_ok(CREATE, json!({"title": merchant, "project": "HERON"})).await;
    person.call_ok(ADD_LINE, transport(merchant, 20.00)).await;
    created["report_id"].take()
}

pub async fn approve_and_call(person: &Client, tool: &str, input: Value) -> Value {
    let id = ask(person, tool, input.clone()).await;
    assert_eq!(press(person, &id, "approve").await.status, 200);
    person.call_ok(tool, naming(&id, input)).await
}

/// Drafts and signs a report, and returns its id.
pub async fn file(person: &Client, merchant: &str) -> Value {
    let id = draft(person, merchant).await;
    approve_and_call(person, SUBMIT, json!({})).await;
    id
}

/// Returns the receipt's id.
pub async fn upload_receipt(person: &Client, name: &str) -> Value {
    let file = Part::bytes(format!("%PDF-1.7\n{name}").into_bytes()).file_name(name.to_owned());
    let form = Form::new().part("file", file);
    let mut answer = Answer::to(person.post("/apps/expense/receipts").multipart(form)).await;
    assert_eq!(answer.status, 200, "{answer:?}");
    answer.body["data"]["receipt_id"].take()
}

/// Calls a tool until it succeeds, as it does once its app and the store are back.
pub async fn call_until_ok(person: &Client, tool: &str, input: Value) -> Value {
    eventually(&format!("{tool} to succeed"), async || {
        let answer = person.call(tool, input.clone()).await;
        let data = answer.result()["data"].clone();
        if answer.status == 200 { Ok(data) } else { Err(format!("{answer:?}")) }
    })
    .await
}

/// Waits until the approvals queue has exactly one item from each of these sorted merchants.
pub async fn wait_for_queue(reviewer: &Client, merchants: &[&str]) {
    eventually_eq("the approvals queue", merchants, async || {
        let list = call_until_ok(reviewer, "approvals_list_expenses", json!({})).await;
        let mut vendors = Vec::new();
        for item in list["expenses"].as_array().unwrap() {
            let read = call_until_ok(reviewer, "approvals_read_expense", json!({"id": item["id"]}));
            vendors.push(read.await["vendor"].as_str().unwrap().to_owned());
        }
        vendors.sort();
        vendors
    })
    .await;
}

/// Waits until the first line of the owner's report shows a decision.
pub async fn wait_for_decision(owner: &Client, report: &Value, status: &str) {
    call_until_ok(owner, "expense_open_expense_report", json!({"report_id": report})).await;
    eventually_eq("the line's decision", status, async || {
        let mut open = call_until_ok(owner, "expense_get_open_report", json!({})).await;
        open["lines"][0]["decision"]["status"].take()
    })
    .await;
}
