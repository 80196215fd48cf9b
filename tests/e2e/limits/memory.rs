//! What one person's calls can make the gateway hold.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use axum::{
    Json, Router,
    routing::{get, post},
};
use futures_util::future::join_all;
use loggia_tests::{Answer, Client, Mock, Stack};
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::approval::id_in;

/// Small numbers take the most memory for their length, once they are parsed.
fn zeros(bytes: usize) -> String {
    format!("[{}0]", "0,".repeat(bytes / 2))
}

fn app(answer: impl Fn() -> String + Clone + Send + Sync + 'static) -> Mock {
    let pay = json!({ "name": "pay", "description": "Pays.", "annotations": { "consequentialHint": true } });
    let list = json!({ "tools": [{ "name": "change", "description": "Changes." }, pay] });
    let router = Router::new().route("/_loggia/tools", get(Json(list)));
    Mock::serve(router.route("/_loggia/tools/{name}", post(async move |_: String| answer())))
}

fn keyed(client: &Client, tool: &str, key: usize) -> RequestBuilder {
    client.post(&format!("/_loggia/call/{tool}")).header("idempotency-key", key)
}

#[track_caller]
fn assert_modest_memory(stack: &mut Stack) {
    let status = format!("/proc/{}/status", stack.process("gateway").id());
    let status = std::fs::read_to_string(status).unwrap();
    let peak = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap();
    assert!(peak.parse::<u32>().unwrap() < 200_000, "the gateway took {peak} KB");
}

#[tokio::test]
async fn large_results_are_remembered_as_bytes_and_push_out_only_their_own_person_s() {
    let app = app(|| format!(r#"{{"result": {{"ok": true, "data": {}}}}}"#, zeros(900_000)));
    let mut stack = Stack::gateway(&app.config("x", "server")).await;
    let [chen, patel] = stack.clients(["chen", "patel"]).await;
    let status = async |client, key| keyed(client, "x_change", key).send().await.unwrap().status();
    assert_eq!(status(&patel, 0).await, 200);
    for key in 0..60 {
        assert_eq!(status(&chen, key).await, 200);
    }
    assert_modest_memory(&mut stack);
    let resent = [status(&chen, 0).await, status(&chen, 59).await, status(&patel, 0).await];
    assert_eq!(resent, [409, 200, 200]);
}

#[tokio::test]
async fn large_arguments_wait_their_turn() {
    let app = Mock::serve(Router::new());
    let mut stack = Stack::gateway(&app.config("x", "page")).await;
    let chen = stack.client("chen").await;
    let frames = json!({ "x": { "tools": [{ "name": "draw", "description": "Draws." }] } });
    let body = format!(r#"{{"frames": {frames}, "input": {{"points": {}}}}}"#, zeros(212_000));
    let calls = (0..24).map(|key| {
        let kind = "application/vnd.loggia.frames+json";
        keyed(&chen, "x_draw", key).header("content-type", kind).body(body.clone()).send()
    });
    for response in join_all(calls).await {
        // On a slow machine the last may give up waiting.
        assert!(matches!(response.unwrap().status().as_u16(), 200 | 429 | 503));
    }
    assert_modest_memory(&mut stack);
}

#[tokio::test]
async fn large_open_approvals_are_held_as_bytes() {
    let app = app(String::new);
    let mut stack = Stack::gateway(&app.config("x", "server")).await;
    let (mut chen, body) = (stack.anonymous(), format!(r#"{{"points": {}}}"#, zeros(250_000)));
    for _ in 0..12 {
        chen = stack.anonymous().sign_in("chen").await;
        id_in(Answer::to(chen.post("/_loggia/call/x_pay").body(body.clone())).await.result());
    }
    let list = chen.get_text("/_loggia/approvals").await;
    assert_eq!(list.matches(&zeros(250_000)).count(), 12);
    assert_modest_memory(&mut stack);
}

#[tokio::test]
async fn calls_that_each_bring_a_new_list_lock_nobody_out() {
    let calls = Arc::new(AtomicUsize::default());
    let app = app(move || {
        let about = format!("{}{}", calls.fetch_add(1, Relaxed), "x".repeat(15_000));
        let filler = (0..60).map(|at| json!({ "name": format!("t{at}"), "description": about }));
        let tools = filler.chain([json!({ "name": "change", "description": "Changes." })]);
        json!({ "result": { "ok": true }, "list": { "tools": Value::from_iter(tools) } })
            .to_string()
    });
    let mut stack = Stack::gateway(&app.config("x", "server")).await;
    let [chen, patel] = stack.clients(["chen", "patel"]).await;
    for key in 0..40 {
        let answer = Answer::to(keyed(&chen, "x_change", key)).await;
        assert_eq!(answer.result()["tools_added"][0], "x_t0", "call {key}");
    }
    let answer = patel.call("x_change", json!({})).await;
    assert_eq!(answer.result()["tools_added"][0], "x_t0");
    assert_modest_memory(&mut stack);
}

#[tokio::test]
async fn compiled_patterns_are_weighed() {
    let calls = Arc::new(AtomicUsize::default());
    let app = app(move || {
        let pattern = format!("^R-{}: .{{1,500}}$", calls.fetch_add(1, Relaxed));
        let schema = json!({ "type": "object", "properties": { "title": { "pattern": pattern } } });
        let tool = json!({ "name": "change", "description": "Changes.", "inputSchema": schema });
        json!({ "result": { "ok": true }, "list": { "tools": [tool] } }).to_string()
    });
    let mut stack = Stack::gateway(&app.config("x", "server")).await;
    let chen = stack.client("chen").await;
    for _ in 0..200 {
        chen.call_ok("x_change", json!({})).await;
    }
    assert_modest_memory(&mut stack);
}
