//! What a call to an MCP server costs, in each era.

use axum::{Json, Router, http::StatusCode, response::IntoResponse, routing::post};
use loggia_tests::{Mock, eventually_eq};
use serde_json::{Value, json};

use crate::{
    calls,
    gateway::{Gateway, app},
};

/// nginx cannot stand in for the server, since a response repeats its request's id.
fn server(has_sessions: bool) -> Mock {
    let answer = move |Json(request): Json<Value>| async move {
        let result = match request["method"].as_str() {
            Some("server/discover") if !has_sessions => {
                json!({ "supportedVersions": ["2026-07-28"] })
            }
            Some("initialize") => json!({ "protocolVersion": "2025-11-25" }),
            Some("tools/list") => json!({ "tools": [calls::tool("read", true)] }),
            Some("tools/call") => {
                json!({ "content": [{ "type": "text", "text": r#"{"id":7,"total":"20.00"}"# }] })
            }
            _ => return StatusCode::BAD_REQUEST.into_response(),
        };
        let response = json!({ "jsonrpc": "2.0", "id": request["id"], "result": result });
        if !has_sessions {
            return Json(response).into_response();
        }
        let headers = [("content-type", "text/event-stream"), ("mcp-session-id", "bench")];
        (headers, format!("event: message\ndata: {response}\n\n")).into_response()
    };
    Mock::serve(Router::new().route("/mcp", post(answer)))
}

pub async fn read_only() {
    let pages = calls::upstream().await;
    for (has_sessions, name) in [(false, "2026-07-28, as JSON"), (true, "2025-11-25, as events")] {
        println!("  {name}");
        let server = server(has_sessions);
        let config = app("app", server.port(), "mcp") + "mcp.include = ['*']\n" + &calls::rules();
        let gateway = Gateway::start(&config).await;
        eventually_eq("the tools", ["app_read"], async || gateway.client.tools("app_").await).await;
        calls::against_nginx(&pages, &gateway, 3.5).await;
    }
}
