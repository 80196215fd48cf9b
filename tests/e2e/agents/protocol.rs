//! JSON-RPC over Streamable HTTP, in both eras.

use loggia_tests::{Agent, Answer, Stack, eventually_eq};
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::{LONG_NAME, listen, read_until, shop, two_apps, wait_for_end};
use crate::approval::outcomes;

fn legacy(agent: &Agent, method: &str, params: Value) -> RequestBuilder {
    agent.post().json(&json!({ "jsonrpc": "2.0", "id": "a", "method": method, "params": params }))
}

fn with(request: RequestBuilder, name: &'static str, value: &str) -> RequestBuilder {
    request.headers([(name.parse().unwrap(), value.parse().unwrap())].into_iter().collect())
}

#[tokio::test]
async fn bad_input_gets_the_error_that_the_specification_names() {
    let shop = shop();
    let stack = Stack::gateway(&two_apps(&shop)).await;
    let agent = Agent::connect(&stack.client("chen").await, &[]).await;
    let raw =
        |body: &str| agent.post().header("content-type", "application/json").body(body.to_owned());
    let open = json!({ "name": "shop_open" });
    let call = || agent.request("tools/call", open.clone());
    let modern = |request| {
        with(with(request, "mcp-protocol-version", "2026-07-28"), "mcp-method", "tools/call")
    };
    let large = json!({ "name": "shop_open", "arguments": { "a": "x".repeat(1 << 19) } });

    for (at, (request, status, code)) in [
        (raw("{"), 400, -32700),
        (raw(""), 400, -32700),
        (raw("7"), 400, -32600),
        (raw("[]"), 400, -32600),
        (raw(r#"{"jsonrpc":"1.0","id":1,"method":"ping"}"#), 400, -32600),
        (raw(r#"{"jsonrpc":"2.0","id":null,"method":"ping"}"#), 400, -32600),
        (raw(r#"{"jsonrpc":"2.0","id":1}"#), 400, -32600),
        (raw(r#"{"jsonrpc":"2.0","id":1,"method":"ping","method":"tools/call"}"#), 400, -32600),
        (with(call(), "mcp-name", "shop_look"), 400, -32020),
        (with(call(), "mcp-method", "tools/list"), 400, -32020),
        (with(call(), "mcp-protocol-version", "2025-11-25"), 400, -32020),
        (with(legacy(&agent, "tools/call", open.clone()), "mcp-name", "shop_look"), 400, -32020),
        (modern(legacy(&agent, "tools/call", open.clone())), 400, -32602),
        (
            with(legacy(&agent, "ping", json!({})), "mcp-protocol-version", "1900-01-01"),
            400,
            -32022,
        ),
        (agent.request("tools/call", json!({})), 400, -32602),
        (agent.request("tools/call", json!({ "name": "shop_open", "arguments": [] })), 400, -32602),
        (agent.request("ping", json!({})), 404, -32601),
        (legacy(&agent, "prompts/list", json!({})), 200, -32601),
        (legacy(&agent, "tools/call", json!(["shop_open"])), 200, -32602),
        (legacy(&agent, "tools/list", json!({ "cursor": "x" })), 200, -32602),
        (call().header("origin", "https://other.example"), 403, -32600),
        (call().header("origin", stack.app_url("shop")), 403, -32600),
        (with(call(), "content-type", "text/plain"), 415, -32600),
        (
            agent.client.request(reqwest::Method::DELETE, "/mcp").bearer_auth(&agent.token),
            405,
            -32600,
        ),
    ]
    .into_iter()
    .enumerate()
    {
        let answer = Answer::to(request).await;
        assert_eq!(
            (answer.status, &answer.body["error"]["code"]),
            (status, &json!(code)),
            "{at}: {answer:?}"
        );
    }
    let declared = agent.request("tools/call", large).body("").header("content-length", 1 << 30);
    assert_eq!(declared.send().await.unwrap().status(), 413);
    let twice = r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"shop_open","arguments":{"a":1,"a":2}}}"#;
    assert!(Answer::to(raw(twice)).await.result().to_string().contains("malformed_json"));
    assert_eq!(outcomes(&stack, "intent").await.len(), 0);

    let encoded = with(call(), "mcp-name", "=?base64?c2hvcF9vcGVu?=");
    assert_eq!(Answer::to(encoded).await.result()["isError"], false);
}

#[tokio::test]
async fn each_older_revision_has_its_handshake_and_needs_no_session() {
    let shop = shop();
    let stack = Stack::gateway(&two_apps(&shop)).await;
    let agent = Agent::connect(&stack.client("chen").await, &[]).await;
    for (asked, agreed) in
        [("2025-03-26", "2025-03-26"), ("2025-06-18", "2025-06-18"), ("2030-01-01", "2025-11-25")]
    {
        let response =
            legacy(&agent, "initialize", json!({ "protocolVersion": asked })).send().await.unwrap();
        assert!(!response.headers().contains_key("mcp-session-id"));
        assert_eq!(response.json::<Value>().await.unwrap()["result"]["protocolVersion"], agreed);
    }
    let initialized = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
    assert_eq!(agent.post().json(&initialized).send().await.unwrap().status(), 202);

    let look = json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": { "name": "shop_look" } });
    let batch = json!([initialized, { "jsonrpc": "2.0", "id": 1, "method": "ping" }, look]);
    let answers = Answer::to(agent.post().json(&batch)).await.body;
    assert_eq!(answers[0], json!({ "jsonrpc": "2.0", "id": 1, "result": {} }));
    assert_eq!(answers[1]["result"]["isError"], false);
    let newer = agent.post().header("mcp-protocol-version", "2025-06-18").json(&batch);
    assert_eq!(Answer::to(newer).await.status, 400);
}

#[tokio::test]
async fn the_list_keeps_to_the_budget_and_listeners_hear_when_it_changes() {
    let shop = shop();
    let rule = format!(
        "[[rules]]\nname = 'no'\ntools = ['depot_{LONG_NAME}']\neffect = 'deny'\nwhen = 'has(args.all)'"
    );
    let stack = Stack::gateway(&(two_apps(&shop) + &rule)).await;
    let agent = Agent::connect(&stack.client("chen").await, &[]).await;

    let list = Answer::to(agent.request("tools/list", json!({}))).await;
    assert_eq!(
        (&list.result()["cacheScope"], list.result()["ttlMs"].is_u64()),
        (&json!("private"), true)
    );
    let names = agent.tools("").await;
    assert!(
        names.iter().all(|name| name.len() <= 48) && !names.contains(&"shop_sign".into()),
        "{names:?}"
    );
    let short = agent.tools("depot_list").await.remove(0);
    assert_eq!(agent.call_ok(&short, json!({})).await["ran"], LONG_NAME);
    let wrapped = agent.call("call_tool", json!({ "tool": short, "input": { "all": true } })).await;
    assert_eq!(wrapped["code"], "denied_by_policy");
    let explained = agent.call_ok("explain_missing_tool", json!({ "name": short })).await;
    assert_eq!(explained["available"], json!([format!("depot_{LONG_NAME}")]));

    let get = || {
        agent
            .client
            .get("/mcp")
            .bearer_auth(&agent.token)
            .header("mcp-protocol-version", "2025-11-25")
    };
    let (mut modern, mut older) = (listen(&agent).await, get().send().await.unwrap());
    assert!(older.headers().contains_key("x-request-id") && older.headers().contains_key("date"));
    let primed = read_until(&mut older, "data:").await;
    stack.write_config(&format!("surface.max_tools = {}\n{}", names.len() - 1, two_apps(&shop)));
    assert!(read_until(&mut modern, "tools/list_changed").await.contains("subscriptionId"));
    read_until(&mut older, "tools/list_changed").await;
    assert_eq!((agent.tools("shop_").await.len(), agent.tools("depot_").await.len()), (4, 0));
    assert_eq!(agent.call_ok("call_tool", json!({ "tool": "depot_look" })).await["ran"], "look");

    // A client that was away when it changed hears of it as it comes back.
    let last_id = primed.lines().find_map(|line| line.strip_prefix("id: ")).unwrap();
    let mut resumed = get().header("last-event-id", last_id).send().await.unwrap();
    read_until(&mut resumed, "tools/list_changed").await;
}

#[tokio::test]
async fn a_stream_is_given_up_when_its_client_hangs_up_and_ends_at_a_drain() {
    let mut stack = Stack::gateway("").await;
    let agent = Agent::connect(&stack.client("chen").await, &[]).await;
    let sockets = |id: u32| std::fs::read_dir(format!("/proc/{id}/fd")).unwrap().count();
    let (id, kept) = (stack.process("gateway").id(), listen(&agent).await);
    let streams = futures_util::future::join_all((0..100).map(|_| listen(&agent))).await;
    let open = sockets(id);
    drop(streams);
    eventually_eq("the sockets to close", true, async || sockets(id) < open - 60).await;
    assert!(stack.process("gateway").terminate().await.success());
    wait_for_end(kept).await;
}
