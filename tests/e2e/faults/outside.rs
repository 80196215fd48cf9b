//! An app with an OpenAPI document and an MCP server. It knows nothing of keys or grants, so it acts
//! on every call that reaches it.

use std::sync::{Arc, Mutex};

use axum::{
    Json, Router,
    extract::{Query, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use loggia_tests::Mock;
use serde_json::{Value, json};

/// The title in each call that it has run.
pub type Titles = Arc<Mutex<Vec<Value>>>;

pub fn serve(titles: &Titles) -> Mock {
    let parameters = ["title", "project"].map(|name| json!({ "name": name, "in": "query" }));
    let item = |id| json!({ "post": { "operationId": id, "parameters": parameters } });
    let paths = json!({ "/do/add": item("add"), "/do/pay": item("pay") });
    let router = Router::new()
        .route("/openapi.json", get(Json(json!({ "openapi": "3.1.0", "paths": paths }))))
        .route("/do/{what}", post(operation))
        .route("/mcp", post(mcp));
    Mock::serve(router.with_state(titles.clone()))
}

/// The apps `api` and `mcp`. In each, `pay` needs approval and `add` does not.
pub fn config(api: &str, mcp: &str) -> String {
    format!(
        "[apps.api]
         upstream = {api:?}
         roles = ['employee']
         tools = 'openapi'
         openapi = {{ document = '/openapi.json', include = ['*'], unattended = ['add'] }}

         [apps.mcp]
         upstream = {mcp:?}
         roles = ['employee']
         tools = 'mcp'
         mcp = {{ include = ['*'], unattended = ['add'] }}"
    )
}

async fn operation(State(titles): State<Titles>, Query(input): Query<Value>) -> Json<Value> {
    titles.lock().unwrap().push(input["title"].clone());
    Json(input)
}

async fn mcp(State(titles): State<Titles>, Json(message): Json<Value>) -> Response {
    let tool = |name| json!({ "name": name, "inputSchema": { "type": "object" } });
    let result = match message["method"].as_str().unwrap() {
        "initialize" => json!({ "protocolVersion": "2025-06-18" }),
        "notifications/initialized" => return StatusCode::ACCEPTED.into_response(),
        "tools/list" => json!({ "tools": [tool("add"), tool("pay")] }),
        "tools/call" => {
            titles.lock().unwrap().push(message["params"]["arguments"]["title"].clone());
            json!({ "content": [{ "type": "text", "text": "Done." }] })
        }
        _ => return StatusCode::BAD_REQUEST.into_response(),
    };
    let response = json!({ "jsonrpc": "2.0", "id": message["id"], "result": result });
    ([("mcp-session-id", "1")], Json(response)).into_response()
}
