//! A connected agent uses a page app's own tools, through the person's open tab.

use axum::{Router, response::Html, routing::get};
use loggia_tests::{Agent, Browser, Mock, Stack, Tab, button, eventually, eventually_eq};
use serde_json::json;

use super::{listen, read_until, through};
use crate::approval::{audited, id_in, naming, second_gateway};

pub const NOTES: &str = "<!doctype html><title>Notes</title><h1>Notes</h1>
    <script>
      window.runs = 0;
      const tool = (name, execute, annotations, signal) =>
        document.modelContext.registerTool({name, description: name, execute, annotations}, {signal});
      const draft = new AbortController();
      tool('pin', ({text}) => (runs++, {pinned: text}));
      tool('read', () => 'Milk.', {readOnlyHint: true});
      tool('burn', () => (runs++, {burnt: true}), {consequentialHint: true});
      tool('finish', () => (draft.abort(), tool('share', () => null), {}), {}, draft.signal);
      tool('hang', () => new Promise(() => (window.hangs = true)));
    </script>";

async fn runs(tab: &Tab) -> u64 {
    tab.app("notes").await.eval("runs").await.as_u64().unwrap()
}

#[tokio::test]
async fn a_tab_on_another_gateway_runs_each_call_once_without_webmcp() {
    let notes = Mock::serve(Router::new().route("/", get(Html(NOTES))));
    let mut stack = Stack::gateway(&notes.config("notes", "page")).await;
    let (second, chen) = (second_gateway(&mut stack).await, stack.client("chen").await);
    let agent = through(&second, &Agent::connect(&chen, &[]).await);
    let mut changes = listen(&agent).await;

    let browser = Browser::without_webmcp().await;
    let (closed, ()) = tokio::join!(
        agent.call("notes_pin", json!({})),
        browser.set_cookie(&stack.url, chen.cookie.as_ref().unwrap())
    );
    assert_eq!(closed["code"], "no_open_tab");
    let url = closed["data"]["url"].as_str().unwrap();
    let (one, two) = (browser.open(url).await, browser.open(url).await);
    read_until(&mut changes, "list_changed").await;
    eventually_eq("the tools", 5, async || agent.tools("notes_").await.len()).await;
    for tab in [&one, &two] {
        tab.app("notes").await.wait_for("window.runs === 0").await;
    }

    assert_eq!(agent.call("notes_pin", json!({ "text": "tea" })).await, json!({ "pinned": "tea" }));
    assert_eq!(agent.call("call_tool", json!({ "tool": "notes_read" })).await, "Milk.");
    assert_eq!(runs(&one).await + runs(&two).await, 1);
    let intent = audited(&stack, "intent").await.remove(0);
    assert_eq!([&intent["tool"], &intent["front_end"]], ["notes_pin", "mcp"]);
    let found = agent.call_ok("find_tools", json!({ "query": "pin" })).await;
    assert_eq!(found["tools"][0]["name"], "notes_pin");

    let reader = Agent::connect(&chen, &[("read_only", "on")]).await;
    assert_eq!(reader.tools("notes_").await, ["notes_read"]);
    assert_eq!(reader.call("notes_pin", json!({})).await["code"], "read_only_connection");
    let before = runs(&two).await;
    one.close().await;

    let id = id_in(&agent.call("notes_burn", json!({})).await);
    let (burnt, ()) = tokio::join!(
        agent.call("notes_burn", naming(&id, json!({}))),
        two.click(button("Approve"))
    );
    assert_eq!(burnt, json!({ "burnt": true }));
    assert_eq!(agent.call("notes_burn", naming(&id, json!({}))).await["code"], "no_change");
    assert_eq!(runs(&two).await, before + 1);

    // The list only grows, and a tool that has gone explains itself.
    agent.call("notes_finish", json!({})).await;
    eventually("the new tool", async || {
        let tools = agent.tools("notes_").await;
        if tools.len() == 6 { Ok(()) } else { Err(format!("{tools:?}")) }
    })
    .await;
    assert_eq!(agent.call("notes_finish", json!({})).await["code"], "unknown_tool");
    browser.assert_no_errors();

    let close = async {
        two.app("notes").await.wait_for("window.hangs").await;
        two.close().await;
    };
    let (lost, ()) = tokio::join!(agent.call("notes_hang", json!({})), close);
    assert_eq!(lost["code"], "outcome_unknown");
}
