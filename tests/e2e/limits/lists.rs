//! What one app can make the gateway hold or do.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use axum::{
    Json, Router,
    body::{Body, Bytes},
    routing::{get, post},
};
use futures_util::stream;
use loggia_tests::{Mock, eventually_eq};
use serde_json::{Value, json};

use super::capped;

fn tool(name: &str, mut schema: Value) -> Value {
    schema["type"] = json!("object");
    let hints = json!({ "readOnlyHint": true });
    json!({ "name": name, "description": "Does it.", "inputSchema": schema, "annotations": hints })
}

/// An app whose nth answer is `list(n)`, and whose tools all succeed.
fn listing(list: impl Fn(usize) -> Value + Clone + Send + Sync + 'static) -> Router {
    let asked = Arc::new(AtomicUsize::default());
    let done = Json(json!({ "result": { "ok": true, "data": "done" } }));
    Router::new()
        .route("/_loggia/tools", get(async move || Json(list(asked.fetch_add(1, Relaxed)))))
        .route("/_loggia/tools/{name}", post(done))
}

fn fixed(list: Value) -> Router {
    listing(move |_| list.clone())
}

/// A property `p` of `count` definitions, each made by `link` from a reference to the next.
fn chain(count: usize, link: fn(Value) -> Value) -> Value {
    let to = |at: usize| json!({ "$ref": format!("#/$defs/{at}") });
    let mut schema = json!({ "properties": { "p": to(0) } });
    for at in 0..count {
        schema["$defs"][at.to_string()] = link(to(at + 1));
    }
    schema["$defs"][count.to_string()] = json!({ "type": "string" });
    schema
}

#[tokio::test]
async fn references_neither_stall_nor_crash_the_gateway() {
    let wrapped = |next| (0..12).fold(next, |inner, _| json!({ "not": inner }));
    let choices: Vec<_> = (0..500).map(|choice| json!({ "const": choice })).collect();
    let optional = json!({ "anyOf": [{ "items": { "oneOf": choices } }, { "type": "null" }] });
    let tools = [
        tool("doubles", chain(40, |next| json!({ "anyOf": [next, next] }))),
        tool("loops", chain(1, |_| json!({ "$ref": "#/$defs/0" }))),
        tool("long", chain(63, |next| json!({ "items": next }))),
        tool("tree", json!({ "properties": { "p": wrapped(json!({ "$ref": "#" })) } })),
        tool("wide", json!({ "properties": { "p": optional } })),
    ];
    let app = Mock::serve(fixed(json!({ "tools": tools })));
    let stack = capped(&app.config("x", "server")).await;
    let chen = stack.client("chen").await;
    assert_eq!(chen.tools("x_").await, ["x_long", "x_tree", "x_wide"]);
    let why = chen.call_ok("explain_missing_tool", json!({ "name": "x_loops" })).await;
    assert!(why.to_string().contains("its references loop"), "{why}");

    let deepest = |leaf| (0..31).fold(leaf, |inner, _| json!({ "p": inner }));
    chen.call_ok("x_tree", deepest(json!({}))).await;
    assert_eq!(chen.call("x_tree", deepest(json!(1))).await.result()["code"], "invalid_arguments");
    let misfits = chen.call("x_wide", json!({ "p": vec![-1; 50_000] })).await;
    assert!(misfits.body.to_string().contains("too many to say where"), "{misfits:?}");
}

#[tokio::test]
async fn a_list_full_of_bad_or_withheld_tools_keeps_its_good_one() {
    let app = Mock::serve(listing(|asked| {
        let mut tools = vec![json!(asked % 10); 100_000];
        tools[0] = tool("good", json!({}));
        let refusal = json!({ "code": "no", "message": "No." });
        let withheld = (0..2000).map(|at| json!({ "name": format!("t{at}"), "refusal": refusal }));
        json!({ "tools": tools, "withheld": withheld.collect::<Value>() })
    }));
    let stack = capped(&app.config("x", "server")).await;
    for _ in 0..10 {
        assert_eq!(stack.client("chen").await.call_ok("x_good", json!({})).await, "done");
    }
}

#[tokio::test]
async fn a_person_with_a_large_list_for_each_session_runs_out_of_room_alone() {
    let greedy = Mock::serve(listing(|asked| {
        let schema = json!({ "description": format!("{asked}{}", "x".repeat(15_000)) });
        let tools = (0..64).map(|at| tool(&format!("t{at}"), schema.clone()));
        json!({ "tools": tools.collect::<Value>() })
    }));
    let modest = Mock::serve(fixed(json!({ "tools": [tool("good", json!({}))] })));
    let mut stack = capped(&(greedy.config("x", "server") + &modest.config("y", "server"))).await;
    let mut codes = Vec::new();
    for _ in 0..18 {
        let chen = stack.anonymous().sign_in("chen").await;
        codes.push(chen.call("x_t0", json!({})).await.refusal().1.to_owned());
        chen.call_ok("y_good", json!({})).await;
    }
    assert_eq!([&codes[10], &codes[17]], ["", "app_unavailable"], "{codes:?}");
    stack.process("gateway").wait_for_line("take all the room").await;
    stack.client("patel").await.call_ok("x_t0", json!({})).await;
}

#[tokio::test]
async fn a_change_stream_with_an_endless_line_or_a_flood_costs_no_tool() {
    let opened = Arc::new(AtomicUsize::default());
    let counter = opened.clone();
    let changes = async move || {
        let text = match counter.fetch_add(1, Relaxed) {
            0 | 1 => "an endless line ",
            _ => "data: {\"changed\": \"tools\"}\n\n",
        };
        let chunk = Bytes::from(text.repeat(1000));
        let endless = stream::repeat_with(move || io::Result::Ok(chunk.clone()));
        ([("content-type", "text/event-stream")], Body::from_stream(endless))
    };
    let routes = fixed(json!({ "tools": [tool("good", json!({}))] }));
    let app = Mock::serve(routes.route("/_loggia/changes", get(changes)));
    let stack = capped("").await;
    stack.write_config(&app.config("x", "server"));
    eventually_eq("the streams opened", 3, async || opened.load(Relaxed)).await;
    let chen = stack.client("chen").await;
    for _ in 0..20 {
        chen.call_ok("x_good", json!({})).await;
    }
    assert_eq!(opened.load(Relaxed), 3, "a flood is read, at the gateway's own pace");
}
