//! Agents that connect to `/mcp`.

mod governed;
mod journey;
mod oauth;
pub mod page_tools;
mod protocol;

use axum::{
    Json, Router,
    extract::Path,
    http::HeaderMap,
    routing::{get, post},
};
use loggia_tests::{Agent, Answer, Client, Mock, WAIT_TIMEOUT};
use serde_json::{Value, json};

const LONG_NAME: &str = "list_every_order_that_was_placed_in_the_last_quarter";

/// An app with a read, a change, a payment, a button's action, and a tool with a long name. Each
/// answers with its name and the context that it was sent, and `open` sets the context.
fn shop() -> Mock {
    let tool = |name: &str, hints: Value| json!({ "name": name, "description": name, "inputSchema": { "type": "object" }, "annotations": hints });
    let mut button = tool("sign", json!({}));
    button["personOnly"] = json!(true);
    let tools = json!({ "tools": [
        tool("look", json!({ "readOnlyHint": true })),
        tool(LONG_NAME, json!({ "readOnlyHint": true })),
        tool("open", json!({})),
        tool("pay", json!({ "consequentialHint": true })),
        button,
    ] });
    let run = async |Path(name): Path<String>, headers: HeaderMap, Json(input): Json<Value>| {
        let header = |name: &str| headers.get(name).map(|it| it.to_str().unwrap().to_owned());
        let data = json!({ "ran": name, "context": header("x-loggia-context"), "token": header("authorization") });
        Json(json!({ "result": { "ok": true, "data": data }, "context": input["order"] }))
    };
    Mock::serve(
        Router::new()
            .route("/", get("The shop."))
            .route("/_loggia/tools", get(Json(tools)))
            .route("/_loggia/tools/{name}", post(run)),
    )
}

/// The apps `shop` and `depot`, which are alike.
fn two_apps(mock: &Mock) -> String {
    mock.config("shop", "server") + &mock.config("depot", "server")
}

fn through(route: &impl Fn(&Client) -> Client, agent: &Agent) -> Agent {
    Agent { client: route(&agent.client), ..agent.clone() }
}

async fn connected(person: &Client) -> Vec<Value> {
    let list = Answer::to(person.get("/_loggia/agents")).await;
    list.body["agents"].as_array().unwrap().clone()
}

async fn disconnect(person: &Client, id: &Value) {
    let path = format!("/_loggia/agents/{}/disconnect", id.as_str().unwrap());
    assert_eq!(Answer::to(person.post(&path)).await.status, 200);
}

/// Reads a stream until it has said `text`, and gives all that it said.
async fn read_until(stream: &mut reqwest::Response, text: &str) -> String {
    let mut heard = String::new();
    while !heard.contains(text) {
        let chunk = stream.chunk().await.unwrap();
        heard +=
            str::from_utf8(&chunk.unwrap_or_else(|| panic!("it ended after {heard:?}"))).unwrap();
    }
    heard
}

async fn wait_for_end(mut stream: reqwest::Response) {
    let ended = async { while stream.chunk().await.unwrap().is_some() {} };
    tokio::time::timeout(WAIT_TIMEOUT, ended).await.expect("the stream ends");
}

async fn listen(agent: &Agent) -> reqwest::Response {
    let params = json!({ "notifications": { "toolsListChanged": true } });
    let mut stream = agent.request("subscriptions/listen", params).send().await.unwrap();
    let first = read_until(&mut stream, "acknowledged").await;
    assert!(first.contains(r#""toolsListChanged":true"#), "{first}");
    stream
}
