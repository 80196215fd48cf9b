//! What a call costs through each front end and to each source, as its arguments or result grow.

use std::sync::LazyLock;

use axum::{
    Json, Router,
    body::Bytes,
    extract::RawQuery,
    routing::{get, post},
};
use loggia_tests::{Agent, Mock, eventually_eq};
use serde_json::{Value, json};

use crate::{
    agents,
    gateway::{Gateway, HOST, app},
    load::Load,
    measure::figure,
};

/// About 100 bytes each.
const ROWS: [usize; 3] = [1, 200, 2000];

fn rows(count: usize) -> Value {
    let row = |id| {
        json!({ "id": id, "total": "20.00", "merchant": format!("Café \"No. {id}\""),
                "tags": ["meals", "team"], "rate": 1.0825, "note": null })
    };
    json!({ "rows": Value::from_iter((0..count).map(row)) })
}

/// The answer to `read`, made once so that the app's own work does not limit the load.
fn answer(asked: &str) -> &'static str {
    static ANSWERS: LazyLock<[String; 3]> = LazyLock::new(|| ROWS.map(|it| rows(it).to_string()));
    let size = (0..ROWS.len()).find(|size| asked.contains(&format!("size-{size}")));
    &ANSWERS[size.unwrap_or(0)]
}

/// One app that offers `read` and `write` as its own tools, in a document, and over MCP.
fn upstream() -> Mock {
    let size = json!({ "type": "string" });
    let read = json!({ "type": "object", "properties": { "size": size } });
    let row = json!({ "type": "object", "required": ["id"], "properties": {
        "id": { "type": "integer" }, "merchant": { "type": "string", "maxLength": 80 } } });
    let write =
        json!({ "type": "object", "properties": { "rows": { "type": "array", "items": row } } });
    let tools = json!({ "tools": ([("read", &read), ("write", &write)].map(|(name, schema)| json!({
        "name": name, "description": "Rows.", "inputSchema": schema,
        "annotations": { "readOnlyHint": name == "read" },
    }))) });
    let document = json!({ "openapi": "3.1.0", "paths": { "/rows": {
        "get": { "operationId": "read",
                 "parameters": [{ "name": "size", "in": "query", "schema": size }] },
        "post": { "operationId": "write",
                  "requestBody": { "content": { "application/json": { "schema": write } } } },
    } } });

    let as_json = |text: String| ([("content-type", "application/json")], text);
    let own = move |body: String| async move {
        as_json(format!(r#"{{"result":{{"ok":true,"data":{}}}}}"#, answer(&body)))
    };
    let operation = move |RawQuery(query), _: Bytes| async move {
        as_json(answer(&Option::unwrap_or_default(query)).into())
    };
    let list = tools.clone();
    let mcp = move |Json(request): Json<Value>| async move {
        let result = match request["method"].as_str() {
            Some("server/discover") => json!({ "supportedVersions": ["2026-07-28"] }),
            Some("tools/list") => list,
            _ => {
                let size = request["params"]["arguments"]["size"].as_str().unwrap_or_default();
                json!({ "content": [{ "type": "text", "text": answer(size) }] })
            }
        };
        Json(json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }))
    };
    Mock::serve(
        Router::new()
            .route("/_loggia/tools", get(Json(tools)))
            .route("/_loggia/tools/{name}", post(own))
            .route("/document", get(Json(document)))
            .route("/rows", get(operation).post(operation))
            .route("/mcp", post(mcp)),
    )
}

pub async fn each_way() {
    let upstream = upstream();
    let imported = "include = ['*'], unattended = ['write']";
    let config = [
        "[mcp]\n".into(),
        app("server", upstream.port(), "server"),
        app("openapi", upstream.port(), "openapi"),
        format!("openapi = {{ document = '/document', {imported} }}\n"),
        app("mcp", upstream.port(), "mcp"),
        format!("mcp = {{ {imported} }}\n"),
    ];
    let gateway = Gateway::start(&config.concat()).await;
    let token = Agent::connect(&gateway.client, &[]).await.token;

    for source in ["server", "openapi", "mcp"] {
        eventually_eq("the tools", 2, async || gateway.client.tools(source).await.len()).await;
        for (verb, grown) in [("read", "result"), ("write", "arguments")] {
            for (size, count) in ROWS.into_iter().enumerate() {
                let tool = format!("{source}_{verb}");
                let arguments = match verb {
                    "read" => json!({ "size": format!("size-{size}") }),
                    _ if source == "openapi" => json!({ "body": rows(count) }),
                    _ => rows(count),
                };
                gateway.client.call_ok(&tool, arguments.clone()).await;
                let path = format!("/_loggia/call/{tool}");
                let page = Load { body: Some(arguments.to_string()), ..gateway.load(&path) };
                let agent = agents::load(&gateway.port, HOST, &token, &tool, &arguments).await;
                for (front_end, load) in [("the page", page), ("/mcp", agent)] {
                    // Few enough that large arguments do not queue for the person's share.
                    let cost = Load { connections: 3, ..load }.cost(&[&gateway.process], 1).await;
                    let what = format!("{source}, {count} rows of {grown}, from {front_end}");
                    figure(&what, cost.cpu_micros, "µs CPU a call");
                }
            }
        }
    }
}
