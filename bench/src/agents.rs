//! What the MCP endpoint costs: a call, and an agent that is connected.

use std::{env, process::Command, time::Instant};

use futures_util::{StreamExt, future::join_all, stream};
use loggia_tests::{Agent, Answer, Client, Mock, Port, Process, http};
use serde_json::{Value, json};
use tokio::sync::broadcast;

use crate::{
    calls,
    gateway::{Gateway, HOST, app},
    load::Load,
    measure::{SERVER_CORE, alternate, at_least, at_most, figure, peak_megabytes, pinned},
    openapi,
    peers::Peer,
    surface::server_app,
};

const AGENTS: usize = 10_000;
const MCP: &str = "mcp = {}\n";

/// A call as the TypeScript SDK sends it. Any answer has status 200, so one is read first.
pub async fn load(port: &Port, host: &str, token: &str, tool: &str, arguments: &Value) -> Load {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": { "name": "bench", "version": "1.0.0" },
        "io.modelcontextprotocol/clientCapabilities": { "elicitation": { "form": {}, "url": {} } },
    });
    let params = json!({ "name": tool, "arguments": arguments, "_meta": meta });
    let body = json!({ "jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": params });
    let bearer = format!("Bearer {token}");
    let headers = [
        ("accept", "application/json, text/event-stream"),
        ("accept-encoding", "gzip, deflate"),
        ("authorization", &bearer),
        ("mcp-method", "tools/call"),
        ("mcp-name", tool),
        ("mcp-protocol-version", "2026-07-28"),
        ("user-agent", "node"),
    ];
    let request = http().post(format!("http://{host}:{}/mcp", port.number())).json(&body);
    let answer =
        Answer::to(headers.iter().fold(request, |it, (name, value)| it.header(*name, *value)))
            .await;
    assert!(
        answer.result()["content"][0]["text"].as_str().is_some_and(|it| it.contains("20.00")),
        "{answer:?}"
    );
    let headers = headers.map(|(name, value)| format!("{name}: {value}")).into();
    Load { headers, body: Some(body.to_string()), ..Load::get(port, host, "/mcp", "") }
}

pub async fn read_only() {
    let upstream = calls::upstream().await;
    let nginx = Peer::proxy(&upstream, "").await;
    let of_app = Gateway::start(&format!("{MCP}{}", calls::config(&upstream))).await;
    let of_document = openapi::serve_reports(&upstream, "[mcp]\n").await;

    let (port, mut python) =
        (Port::reserve(), Command::new(env::var("FASTMCP_PYTHON").expect("set by bench/run")));
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/fastmcp_peer.py"));
    python
        .arg(upstream.folder.path().join("api"))
        .args([upstream.port.url(), port.number().to_string()]);
    let fastmcp = Process::serve(pinned(SERVER_CORE, &python), &port).await;

    let arguments = calls::arguments();
    let mut contenders = vec![(nginx.load("/"), &nginx.process)];
    for gateway in [&of_app, &of_document] {
        let token = Agent::connect(&gateway.client, &[]).await.token;
        contenders.push((
            load(&gateway.port, HOST, &token, "app_read", &arguments).await,
            &gateway.process,
        ));
    }
    contenders.push((load(&port, "127.0.0.1", "none", "read", &arguments).await, &fastmcp));
    let [bare, app, document, peer] = alternate(5, async |turn| {
        contenders[turn].0.cost(&[contenders[turn].1], 3).await.cpu_micros
    })
    .await;
    figure("nginx, no authentication", bare, "µs CPU a request");
    figure("Loggia, tools/call of an app's own tool", app, "µs CPU a call");
    figure("Loggia, tools/call of an OpenAPI operation", document, "µs CPU a call");
    figure("FastMCP, the same with no authentication", peer, "µs CPU a call");
    at_most("an app's own tool / nginx's request", app / bare, 3.5);
    at_most("an OpenAPI operation / nginx's request", document / bare, 3.5);
    at_least("FastMCP / Loggia", peer / document, 50.0);
}

/// Each has its own person and session, has listed its tools, and listens for changes.
pub async fn ten_thousand() {
    let apps =
        [(); 3].map(|()| Mock::serve(server_app(12, <_>::default(), broadcast::Sender::new(1))));
    let config = ["a", "b", "c"].iter().zip(&apps).map(|(id, mock)| app(id, mock.port(), "server"));
    let gateway = Gateway::start(&format!("{MCP}{}", String::from_iter(config))).await;
    let cookies = gateway.add_sessions(AGENTS).await;

    let connect = async |cookie: String| {
        let agent =
            Agent::connect(&Client { cookie: Some(cookie), ..gateway.client.clone() }, &[]).await;
        assert_eq!(agent.tools("c_").await.len(), 12);
        let filter = json!({ "notifications": { "toolsListChanged": true } });
        let mut stream = agent.request("subscriptions/listen", filter).send().await.unwrap();
        assert!(stream.chunk().await.unwrap().is_some());
        stream
    };
    let mut streams: Vec<_> =
        stream::iter(cookies).map(connect).buffer_unordered(32).collect().await;
    at_most("MB at the gateway's peak", peak_megabytes(&gateway.process), 200.0);

    let (file, began) = (gateway.folder.path().join("loggia.toml"), Instant::now());
    let rule = "[[rules]]\nname = 'none'\ntools = ['c_*']\neffect = 'deny'\n";
    std::fs::write(&file, std::fs::read_to_string(&file).unwrap() + rule).unwrap();
    join_all(streams.iter_mut().map(async |stream| {
        while !String::from_utf8_lossy(&stream.chunk().await.unwrap().unwrap())
            .contains("list_changed")
        {}
    }))
    .await;
    figure("from a new rule to all having heard of it", began.elapsed().as_secs_f64(), "s");
}
