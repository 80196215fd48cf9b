//! Approvals, against the expense app and against a bank that shows exactly what reached it.

pub mod bank;
pub mod dialog;
mod holding_proxy;
mod once;
mod refusals;
mod unsent;

use loggia_tests::{Answer, Client, Stack, http_builder};
use reqwest::header::{HOST, HeaderMap};
use serde_json::{Value, json};

use crate::filing::{ADD_LINE, CREATE, SUBMIT, transport};

/// The id in an `approval_required` result.
#[track_caller]
pub fn id_in(result: &Value) -> String {
    assert_eq!(result["code"], "approval_required", "{result}");
    result["data"]["approval_id"].as_str().unwrap().to_owned()
}

pub fn naming(id: &str, mut input: Value) -> Value {
    input["approval_id"] = json!(id);
    input
}

pub async fn ask(client: &Client, tool: &str, input: Value) -> String {
    id_in(client.call(tool, input).await.result())
}

/// Sends what the page sends for one of its buttons.
pub async fn press(client: &Client, id: &str, button: &str) -> Answer {
    let request = client.post(&format!("/_loggia/approvals/{id}/{button}"));
    Answer::to(request.json(&json!({ "trusted": true }))).await
}

/// Approves the one request of someone else's that waits for `approver`.
pub async fn approve_as_second(approver: &Client) {
    let list = approver.get_json("/_loggia/approvals").await;
    let id = list["approvals"][0]["id"].as_str().expect("a request");
    assert_eq!(press(approver, id, "approve").await.status, 200);
}

/// Asks and approves, and returns the id.
pub async fn approved(client: &Client, tool: &str, input: Value) -> String {
    let id = ask(client, tool, input).await;
    assert_eq!(press(client, &id, "approve").await.body, json!({ "state": "approved" }));
    id
}

/// The input with which to repeat a call that the person has now approved.
pub async fn approved_input(client: &Client, tool: &str, input: Value) -> Value {
    naming(&approved(client, tool, input.clone()).await, input)
}

pub async fn state_of(client: &Client, id: &str) -> Value {
    let mut data = client.call_ok("get_approval_state", json!({ "approval_id": id })).await;
    data["approvals"][0]["state"].take()
}

/// The audit log's entries of one kind, oldest first.
pub async fn audited(stack: &Stack, kind: &str) -> Vec<Value> {
    let store = stack.store().await;
    stack.chain_audit_log().await;
    let rows = sqlx::query_scalar::<_, String>("SELECT entry FROM audit ORDER BY seq");
    let rows = rows.fetch_all(store.readers()).await.unwrap();
    let entries = rows.iter().map(|row| serde_json::from_str::<Value>(row).unwrap());
    entries.filter(|entry| entry["kind"] == kind).collect()
}

pub async fn outcomes(stack: &Stack, kind: &str) -> Vec<Value> {
    audited(stack, kind).await.iter().map(|entry| entry["outcome"].clone()).collect()
}

/// Starts the gateway `second` on the same store. Returns the means to send a client's requests
/// there, as a load balancer would.
pub async fn second_gateway(stack: &mut Stack) -> impl Fn(&Client) -> Client + use<> {
    stack.add_gateway("second", &stack.database("gateway")).await;
    let host = stack.url.trim_start_matches("http://").parse().unwrap();
    let http = http_builder().default_headers(HeaderMap::from_iter([(HOST, host)]));
    let (http, origin) = (http.build().unwrap(), stack.port("second").url());
    move |client| Client { http: http.clone(), origin: origin.clone(), ..client.clone() }
}

/// Opens a report that is ready to sign, and returns its id.
async fn draft(client: &Client, title: &str) -> Value {
    let report = json!({ "title": title, "project": "HERON" });
    let mut created = client.call_ok(CREATE, report).await;
    add_taxi(client, "City Cab Co.").await;
    created["report_id"].take()
}

async fn add_taxi(client: &Client, merchant: &str) {
    client.call_ok(ADD_LINE, transport(merchant, 20.0)).await;
}

/// How many reports have been signed, as an auditor sees it.
async fn signatures(stack: &Stack) -> usize {
    let list = stack.client("ruiz").await.call_ok("expense_list_expense_reports", json!({})).await;
    list["reports"].as_array().unwrap().len()
}
