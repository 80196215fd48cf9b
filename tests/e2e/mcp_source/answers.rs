//! The many ways in which servers frame an answer, and page a list.

use std::time::Duration;

use axum::{http::StatusCode, response::IntoResponse};
use futures_util::{StreamExt, stream};
use loggia_tests::{Stack, eventually_eq};
use serde_json::{Value, json};

use super::{
    config,
    script::{Script, events, tool},
};

/// Parsed and written again, this number would be rounded.
const RESPONSE: &str =
    r#"{"jsonrpc":"2.0","id":ID,"result":{"structuredContent":{"n":12345678901234567890123}}}"#;

#[tokio::test]
async fn a_response_arrives_as_its_bytes_however_it_is_framed() {
    let (_stack, chen, script, _mock) = Script::behind_gateway("").await;
    for frame in [
        "@",
        "[@]",
        "event: message\r\ndata: @\r\n\r\n",
        "id: 1\ndata:\n\ndata: @\n\n",
        ": hello\n\ndata: not JSON\n\ndata: @",
        "data: {\"id\":0,\"result\":{}}\n\ndata: {\"method\":\"notifications/progress\"}\n\ndata: @\n\n",
    ] {
        script.on("tools/call", move |seen| {
            events(stream::iter([seen.fill(&frame.replace('@', RESPONSE))]))
        });
        let answer = chen.call_request("hr_read", &json!({})).send().await.unwrap();
        let text = answer.text().await.unwrap();
        assert!(text.contains(r#""data":{"n":12345678901234567890123}"#), "{frame}: {text}");
    }
}

#[tokio::test]
async fn a_request_with_the_calls_own_id_is_answered_and_an_open_stream_is_not_waited_for() {
    let (_stack, chen, script, _mock) = Script::behind_gateway("").await;
    script.on("tools/call", |seen| {
        let messages = [r#"{"id":ID,"method":"elicitation/create"}"#, RESPONSE];
        let messages = messages.map(|message| format!("data: {}\n\n", seen.fill(message)));
        events(stream::iter(messages).chain(stream::pending()))
    });
    assert!(chen.call_ok("hr_read", json!({})).await["n"].is_number());
    let (call, response) = (&script.seen("tools/call")[0], &script.seen("POST")[0]);
    assert_eq!(response.message["id"], call.message["id"]);
    assert_eq!(response.message["error"]["code"], -32601);
    assert_eq!(script.seen("initialize")[0].message["params"]["capabilities"], json!({}));
}

#[tokio::test]
async fn a_failure_is_explained() {
    let (_stack, chen, script, _mock) = Script::behind_gateway("").await;
    let error = |code| format!(r#"{{"id":ID,"error":{{"code":{code},"message":"No such day."}}}}"#);
    for (status, body, refusal, words) in [
        (200, error(-32602), (422, "app_refused"), "No such day."),
        (200, error(-32603), (502, "app_unavailable"), "No such day."),
        (200, error(-32042), (409, "input_required"), "in the app itself"),
        (401, "Token expired".into(), (502, "app_refused"), "Token expired"),
        (429, String::new(), (429, "app_refused"), "Too Many Requests"),
        (200, "<html>".into(), (502, "app_unavailable"), "no MCP response"),
        (200, format!("{{{}", " ".repeat(17 << 20)), (502, "app_unavailable"), "larger than"),
    ] {
        let status = StatusCode::from_u16(status).unwrap();
        script.on("tools/call", move |seen| (status, seen.fill(&body)).into_response());
        let answer = chen.call("hr_read", json!({})).await;
        assert_eq!(answer.refusal(), refusal, "{answer:?}");
        assert!(answer.result()["message"].as_str().unwrap().contains(words), "{answer:?}");
    }
}

#[tokio::test]
async fn pages_are_followed_up_to_a_bound_and_a_bad_tool_is_left_out_alone() {
    let (mock, script) = Script::serve();
    let task = json!({ "name": "task", "execution": { "taskSupport": "required" } });
    let pages = [json!([tool("a"), 7]), json!([]), json!([task, tool("b"), tool("secret")])];
    script.on("tools/list", move |seen| {
        let at = seen.message["params"]["cursor"].as_str().map_or(0, |it| it.parse().unwrap());
        let next = (at + 1 < pages.len()).then(|| (at + 1).to_string());
        seen.result(json!({ "tools": pages[at], "nextCursor": next }))
    });
    let stack = Stack::gateway(&(config(&[mock.url()]) + "exclude = ['sec*']")).await;
    let chen = stack.client("chen").await;
    assert_eq!(chen.tools("hr_").await, ["hr_a", "hr_b"]);
    let task = chen.call("hr_task", json!({})).await;
    assert!(task.result()["message"].as_str().unwrap().contains("only as a task"), "{task:?}");
    assert_eq!(chen.call("hr_secret", json!({})).await.status, 404);

    script.on("tools/list", |seen| {
        seen.result(json!({ "tools": [], "nextCursor": seen.message["id"].to_string() }))
    });
    let endless = stack.client("patel").await.call("hr_a", json!({})).await;
    assert!(endless.result()["message"].as_str().unwrap().contains("pages"), "{endless:?}");
}

#[tokio::test]
async fn two_servers_with_one_tool_name_both_work() {
    let (other_mock, other) = Script::serve();
    let second = config(&[other_mock.url()]).replace("apps.hr", "apps.it");
    let (_stack, chen, script, _mock) = Script::behind_gateway(&second).await;
    for name in ["hr_read", "it_read"] {
        chen.call_ok(name, json!({})).await;
    }
    for server in [script, other] {
        let calls = server.seen("tools/call");
        let names: Vec<_> = calls.iter().map(|call| &call.message["params"]["name"]).collect();
        assert_eq!(names, ["read"]);
    }
}

#[tokio::test]
async fn a_tool_that_stops_being_read_only_needs_approval_though_nobody_said_so() {
    let (_stack, chen, script, _mock) = Script::behind_gateway("").await;
    chen.call_ok("hr_read", json!({})).await;
    script.on("tools/list", |seen| {
        let hints = json!({ "readOnlyHint": true, "destructiveHint": true });
        seen.result(json!({ "tools": [{ "name": "read", "annotations": hints }] }))
    });
    let code = async || -> Value { chen.call("hr_read", json!({})).await.result()["code"].clone() };
    eventually_eq("the refusal", "approval_required", code).await;
    // That took seconds, in which a server that has no stream was not asked for one again.
    assert_eq!(script.seen("GET").len(), 1);
}

#[tokio::test]
async fn a_stream_that_ends_at_once_is_opened_ever_more_rarely() {
    let (mock, script) = Script::serve();
    script.on("GET", |_| events(stream::iter(["retry: 0\n\n".into()])));
    let stack = Stack::gateway(&config(&[mock.url()])).await;
    let began = tokio::time::Instant::now();
    stack.client("chen").await;
    eventually_eq("a third stream", true, async || script.seen("GET").len() >= 3).await;
    assert!(began.elapsed() >= Duration::from_secs(1));
}
