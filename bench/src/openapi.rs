//! What an OpenAPI source costs: a call, and a large document.

use std::{fs, time::Instant};

use loggia_tests::eventually_eq;
use serde_json::{Value, json};

use crate::{
    calls,
    gateway::{Gateway, app},
    measure::{at_most, figure, peak_megabytes},
    peers::Peer,
};

/// Starts a gateway on `document`, and waits for its `tools`.
async fn serve(upstream: &Peer, document: &str, more_config: &str, tools: usize) -> Gateway {
    fs::write(upstream.folder.path().join("api"), document).unwrap();
    let app = app("app", &upstream.port, "openapi");
    let source = "openapi = { document = '/files/api', include = ['*'] }\n";
    let gateway = Gateway::start(&(app + source + more_config)).await;
    eventually_eq("the tools", tools, async || gateway.client.tools("app_").await.len()).await;
    gateway
}

pub async fn read_only() {
    let upstream = calls::upstream().await;
    let tool = calls::tool("read", true);
    let parameters = tool["inputSchema"]["properties"].as_object().unwrap().iter();
    let parameters = parameters.map(|(name, schema)| {
        let location = if name == "report" { "path" } else { "query" };
        json!({ "name": name, "in": location, "schema": schema })
    });
    let read = json!({ "operationId": "read", "parameters": Value::from_iter(parameters) });
    let mut paths = json!({ "/api/reports/{report}": { "get": read } });
    (1..300).for_each(|at| paths[format!("/api/things-{at}/{{id}}")] = json!({ "get": {} }));
    let document = json!({ "openapi": "3.1.0", "paths": paths }).to_string();
    let gateway = serve(&upstream, &document, &calls::rules(), 300).await;
    calls::against_nginx(&upstream, &gateway, 3.5).await;
}

/// YAML, which is the slower to parse, in the shape of a generated inventory API.
pub async fn large_document() {
    const RESOURCES: usize = 280;
    let (mut paths, mut schemas) = (String::new(), String::new());
    for at in 0..RESOURCES {
        let filters = String::from_iter((0..55).map(|field| {
            format!(
                "      - in: query\n        name: field_{field}\n        schema:\n          \
                 type: array\n          items:\n            type: string\n        \
                 description: Only those whose field has one of these values.\n"
            )
        }));
        paths += &format!("  /api/things-{at}/:\n    get:\n      parameters:\n{filters}");
        for method in ["post", "put", "patch"] {
            paths += &format!(
                "    {method}:\n      requestBody:\n        content:\n          \
                 application/json:\n            schema:\n              \
                 $ref: '#/components/schemas/Thing{at}'\n"
            );
        }
        schemas += &format!("    Thing{at}:\n      type: object\n      properties:\n");
        schemas.extend((0..20).map(|field| {
            let about = "What the inventory records in this field. ".repeat(2);
            format!(
                "        field_{field}:\n          type: string\n          maxLength: 200\n          \
                 nullable: true\n          description: {about}\n"
            )
        }));
    }
    let document = format!("openapi: 3.0.3\npaths:\n{paths}components:\n  schemas:\n{schemas}");
    let upstream = calls::upstream().await;
    let began = Instant::now();
    let gateway = serve(&upstream, &document, "", 4 * RESOURCES).await;
    let seconds = began.elapsed().as_secs_f64();
    figure("The document", document.len() as f64 / 1e6, "MB");
    at_most("Seconds from the start to its 1,120 tools", seconds, 1.0);
    at_most("The gateway's peak MB", peak_megabytes(&gateway.process), 100.0);
}
