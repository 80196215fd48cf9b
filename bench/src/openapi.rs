//! What an OpenAPI source costs: a call, a search, and a large document.

use std::{fs, time::Instant};

use loggia_tests::{Browser, eventually_eq};
use serde_json::{Value, json};

use crate::{
    calls,
    gateway::{Gateway, app},
    measure::{at_most, cpu_micros, figure, peak_megabytes},
    peers::Peer,
};

const SOURCE: &str = "openapi = { document = '/files/api', include = ['*'] }\n";

/// Starts a gateway on `document`, and waits for its `tools`.
async fn serve(upstream: &Peer, document: &str, more_config: &str, tools: usize) -> Gateway {
    fs::write(upstream.folder.path().join("api"), document).unwrap();
    let app = app("app", &upstream.port, "openapi");
    let gateway = Gateway::start(&(app + SOURCE + more_config)).await;
    eventually_eq("the tools", tools, async || gateway.client.tools("app_").await.len()).await;
    gateway
}

pub async fn read_only() {
    let upstream = calls::upstream().await;
    calls::against_nginx(&upstream, &serve_reports(&upstream, "").await, 3.5).await;
}

/// `read`, among 300 operations.
pub async fn serve_reports(upstream: &Peer, more_config: &str) -> Gateway {
    let tool = calls::tool("read", true);
    let parameters = tool["inputSchema"]["properties"].as_object().unwrap().iter();
    let parameters = parameters.map(|(name, schema)| {
        let location = if name == "report" { "path" } else { "query" };
        json!({ "name": name, "in": location, "required": name == "report", "schema": schema })
    });
    let read = json!({ "operationId": "read", "parameters": Value::from_iter(parameters) });
    let mut paths = json!({ "/api/reports/{report}": { "get": read } });
    (1..300).for_each(|at| paths[format!("/api/things-{at}/{{id}}")] = json!({ "get": {} }));
    let info = json!({ "title": "Reports", "version": "1" });
    let document = json!({ "openapi": "3.1.0", "info": info, "paths": paths }).to_string();
    serve(upstream, &document, &(calls::rules() + more_config), 300).await
}

/// Five apps of 2,000 tools, which share most of their words.
pub async fn search() {
    const QUERIES: [&str; 4] =
        ["list the devices", "add a new rack to a site", "remove an invoce", "who owns this team"];
    let nouns =
        ["device", "rack", "site", "invoice", "team", "cable", "tenant", "user", "key", "tag"];
    let paths = (0..500).map(|at| {
        let (noun, owner) = (nouns[at % 10], nouns[at / 10 % 10]);
        let verbs = [("get", "List"), ("post", "Create"), ("put", "Update"), ("delete", "Delete")];
        let operations = verbs.map(|(method, verb)| {
            let summary =
                format!("{verb} the {noun}s that belong to a {owner}, with their details");
            (
                method,
                json!({ "operationId": format!("{owner}{verb}_{noun}{at}"), "summary": summary }),
            )
        });
        (format!("/{owner}s/{{id}}/{noun}s-{at}"), Value::from_iter(operations))
    });
    let document = json!({ "openapi": "3.1.0", "paths": Value::from_iter(paths) }).to_string();
    let upstream = calls::upstream().await;
    let others = (1..5).map(|at| app(&format!("app{at}"), &upstream.port, "openapi") + SOURCE);
    let gateway = serve(&upstream, &document, &String::from_iter(others), 2000).await;
    let client = &gateway.client;
    eventually_eq("all the tools", 10_000, async || client.tools("app").await.len()).await;

    let find = async |query| client.call_ok("find_tools", json!({ "query": query })).await;
    find("the first search builds the index").await;
    let before = cpu_micros(&[&gateway.process]);
    for query in QUERIES.repeat(100) {
        assert_ne!(find(query).await["matches"], 0);
    }
    let millis = (cpu_micros(&[&gateway.process]) - before) / 400_000.0;
    at_most("ms of CPU for find_tools among 10,000", millis, 3.0);

    let browser = Browser::start().await;
    browser.set_cookie(&client.origin, client.cookie.as_ref().unwrap()).await;
    let began = Instant::now();
    let tab = browser.open(&client.origin).await;
    tab.wait_for("document.modelContext.getTools().then((tools) => tools.length >= 6)").await;
    assert_eq!(tab.call("find_tools", json!({ "query": QUERIES[0] })).await["ok"], true);
    figure("From opening the page to a search's result", began.elapsed().as_secs_f64(), "s");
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
