//! Where an upstream session lives, and how long.

use std::sync::Arc;

use axum::{http::StatusCode, response::IntoResponse};
use futures_util::{FutureExt, future::join_all};
use loggia_tests::{Stack, eventually_eq};
use serde_json::json;
use tokio::sync::Notify;

use super::{
    config,
    script::{Script, events, text, tool},
};

#[tokio::test]
async fn a_session_stays_on_its_replica_until_that_is_gone() {
    let mut replicas = vec![Script::serve(), Script::serve()];
    let urls: Vec<_> = replicas.iter().map(|(mock, _)| mock.url()).collect();
    let stack = Stack::gateway(&config(&urls)).await;
    let chen = stack.client("chen").await;
    join_all((0..6).map(|_| chen.call_ok("hr_read", json!({})))).await;
    replicas.sort_by_key(|(_, script)| script.seen("tools/call").len());
    let counts = |method| [0, 1].map(|at| replicas[at].1.seen(method).len());
    assert_eq!([counts("initialize"), counts("tools/call")], [[0, 1], [0, 6]]);

    replicas.pop();
    eventually_eq("a call", 200, async || chen.call("hr_read", json!({})).await.status).await;
}

#[tokio::test]
async fn a_session_leaves_a_replica_that_is_out_of_rotation() {
    let mut replicas = [Script::serve(), Script::serve()];
    let urls: Vec<_> = replicas.iter().map(|(mock, _)| mock.url()).collect();
    let config = config(&urls).replace("open =", "health_path = '/mcp'\nopen =");
    let mut stack = Stack::gateway(&config).await;
    let chen = stack.client("chen").await;
    replicas.sort_by_key(|(_, script)| script.seen("initialize").len());
    replicas[1].1.on("GET", |_| StatusCode::SERVICE_UNAVAILABLE.into_response());
    stack.process("gateway").wait_for_line("an upstream is down").await;
    chen.call_ok("hr_read", json!({})).await;
    assert_eq!(replicas.map(|(_, script)| script.seen("tools/call").len()), [1, 0]);
}

#[tokio::test]
async fn calls_that_find_their_session_expired_share_one_new_one() {
    let (stack, chen, script, _mock) = Script::behind_gateway("").await;
    script.sessions.lock().unwrap().clear();
    join_all((0..6).map(|_| chen.call_ok("hr_read", json!({})))).await;
    assert_eq!(script.seen("initialize").len(), 2);
    assert_eq!(script.seen("tools/call")[0].header("mcp-protocol-version"), "2025-06-18");

    stack.client("patel").await;
    assert_eq!(script.seen("server/discover").len(), 1, "the server's era is remembered");
}

#[tokio::test]
async fn a_session_ends_only_after_its_last_call() {
    let (stack, chen, script, _mock) = Script::behind_gateway("").await;
    let gate = Arc::new(Notify::new());
    let waiting = gate.clone();
    script.on("tools/call", move |seen| {
        let response = seen.response(text("Done.")).to_string();
        events(waiting.clone().notified_owned().map(|()| response).into_stream())
    });
    let meanwhile = async {
        eventually_eq("the calls", 1, async || script.seen("tools/call").len()).await;
        assert_eq!(chen.sign_out().await, 303);
        // A later sign-out has had its effect, so Chen's would have too.
        assert_eq!(stack.client("patel").await.sign_out().await, 303);
        eventually_eq("Patel's DELETE", false, async || script.seen("DELETE").is_empty()).await;
        assert_eq!(script.seen("DELETE")[0].header("x-user"), "patel");
        gate.notify_one();
    };
    assert_eq!(tokio::join!(chen.call_ok("hr_read", json!({})), meanwhile).0, "Done.");
    eventually_eq("the sessions", 0, async || script.sessions.lock().unwrap().len()).await;
}

#[tokio::test]
async fn a_server_with_a_handshake_but_no_session_ids_works() {
    let (mock, script) = Script::serve();
    script.except(|seen| {
        Some(match seen.method.as_str() {
            "initialize" => seen.result(json!({ "protocolVersion": "2025-03-26" })),
            "tools/list" => seen.result(json!({ "tools": [tool("read")] })),
            "tools/call" => seen.result(text("Done.")),
            "GET" => StatusCode::NOT_FOUND.into_response(),
            _ => seen.fill(r#"{"id":ID,"error":{"code":-32601}}"#).into_response(),
        })
    });
    let stack = Stack::gateway(&config(&[mock.url()])).await;
    assert_eq!(stack.client("chen").await.call_ok("hr_read", json!({})).await, "Done.");
    assert_eq!(script.seen("initialize").len(), 1);
}

#[tokio::test]
async fn a_handshake_that_fails_says_why() {
    let (mock, script) = Script::serve();
    let stack = Stack::gateway(&config(&[mock.url()])).await;
    let why = async || {
        let answer = stack.client("chen").await.call("hr_read", json!({})).await;
        answer.result()["message"].as_str().unwrap().to_owned()
    };
    script.except(|_| {
        let target = [("location", "http://hr.internal/mcp/")];
        Some((StatusCode::TEMPORARY_REDIRECT, target).into_response())
    });
    assert!(why().await.contains("redirects to /mcp/"));
    script.except(|_| Some(StatusCode::UNAUTHORIZED.into_response()));
    assert!(why().await.contains("401 Unauthorized"));
    script.on("initialize", |seen| seen.result(json!({ "protocolVersion": "1999-01-01" })));
    assert!(why().await.contains("1999-01-01"));
}
