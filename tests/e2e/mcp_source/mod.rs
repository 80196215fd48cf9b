//! MCP servers as sources of tools: the official SDKs' servers, and a scripted one that misbehaves.

mod answers;
mod governed;
mod once;
mod script;
mod sdk;
mod sessions;

use loggia_tests::Client;
use serde_json::{Value, json};

use crate::approval::{ask, naming, press};

/// The config of the app `hr`. More keys of its `mcp` table can follow.
fn config(upstream: &[String]) -> String {
    format!(
        r#"
        [apps.hr]
        upstream = {upstream:?}
        roles = ["employee"]
        claim_headers = {{ X-User = "sub" }}
        tools = "mcp"
        open = "never"

        [apps.hr.mcp]
        path = "/mcp"
        include = ["*"]
        "#
    )
}

/// The input with which to repeat a call that the person has now approved.
async fn approved(client: &Client, tool: &str, input: Value) -> Value {
    let id = ask(client, tool, input.clone()).await;
    assert_eq!(press(client, &id, "approve").await.body, json!({ "state": "approved" }));
    naming(&id, input)
}

async fn sign_out(client: &Client) {
    assert!(!client.post("/_loggia/signout").send().await.unwrap().status().is_client_error());
}
