//! What a platform team watches: health, metrics, logs, and the drain.

use std::{env, fs, process::Command};

use axum::{
    Json, Router,
    http::HeaderMap,
    routing::{get, post},
};
use loggia_tests::{Answer, Mock, Port, Process, Stack, WireServer, eventually_eq, http};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

struct Rig {
    stack: Stack,
    app: WireServer,
    admin: Port,
}

impl Rig {
    async fn start() -> Self {
        let (app, admin) = (WireServer::start().await, Port::reserve());
        let config = format!(
            "admin = {{ listen = '{admin}', shutdown_delay = '1h' }}\n\
             log = {{ format = 'json', access = true }}\n\
             apps.wiki = {{ upstream = {:?}, roles = ['employee'] }}",
            app.port.url()
        );
        Self { stack: Stack::with_apps(&["identity"], &config).await, app, admin }
    }

    async fn admin(&self, path: &str) -> (u16, String) {
        let response = http().get(self.admin.url() + path).send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    }

    /// Each sample as `name{labels} value`, once Prometheus's own strict parser has accepted the page.
    async fn samples(&self) -> String {
        const PARSE: &str = r#"
import sys
from prometheus_client.openmetrics.parser import text_string_to_metric_families as parse
for family in parse(open(sys.argv[1]).read()):
    for it in family.samples:
        labels = ",".join(f'{name}="{value}"' for name, value in sorted(it.labels.items()))
        print(f"{it.name}{{{labels}}} {it.value}")
"#;
        let page = self.stack.directory().join("metrics.txt");
        fs::write(&page, self.admin("/metrics").await.1).unwrap();
        let mut python = Command::new(env::var("PYTHON").unwrap_or("/usr/bin/python3".into()));
        python.args(["-c", PARSE]).arg(page);
        let parsed = Process::run(python).await;
        assert!(parsed.status.success(), "{}", parsed.output);
        parsed.output
    }

    async fn logged(&mut self, text: &str) -> Value {
        serde_json::from_str(&self.stack.process("gateway").wait_for_line(text).await).unwrap()
    }
}

#[tokio::test]
async fn metrics_count_requests_and_calls_and_are_only_on_the_admin_listener() {
    let mut rig = Rig::start().await;
    let chen = rig.stack.client("chen").await;
    chen.call_ok("identity_get_run_receipt", json!({})).await;
    chen.call("identity_nothing", json!({})).await;
    chen.call_ok("call_tool", json!({"tool": "identity_get_run_receipt"})).await;
    chen.call("call_tool", json!({"tool": "identity_nothing"})).await;
    chen.call_ok("get_signin_status", json!({})).await;
    chen.get("/apps/identity/").send().await.unwrap();
    let metrics = rig.samples().await;
    for line in [
        r#"loggia_requests_total{app="identity",status="2xx"} 3"#,
        r#"loggia_calls_total{app="identity",status="2xx"} 2"#,
        r#"loggia_calls_total{app="identity",status="4xx"} 2"#,
        r#"loggia_calls_total{app="loggia",status="2xx"} 1"#,
        r#"loggia_calls_total{app="loggia",status="4xx"} 0"#,
        r#"loggia_request_duration_seconds_bucket{app="identity",le="+Inf"} 5"#,
        r#"loggia_request_duration_seconds_count{app="identity"} 5"#,
        r#"loggia_tool_calls_total{app="identity",outcome="ok",tool="identity_get_run_receipt"} 2"#,
        r#"loggia_tool_calls_total{app="identity",outcome="refused",tool="unknown"} 2"#,
        r#"loggia_tool_call_duration_seconds_count{app="loggia",tool="get_signin_status"} 1"#,
        "loggia_pauses{} 0",
        "loggia_store_up{} 1",
    ] {
        assert!(metrics.lines().any(|it| it == line), "{line} is not in\n{metrics}");
    }
    assert_eq!(chen.get_status("/metrics").await, 404);

    let down = format!(r#"{{app="identity",upstream="{}"}} 0"#, rig.stack.port("identity"));
    rig.stack.process("identity").kill();
    eventually_eq("the app's health", true, async || rig.admin("/metrics").await.1.contains(&down))
        .await;
    assert_eq!(rig.admin("/readyz").await.0, 200);
}

#[tokio::test]
async fn a_request_has_one_id_in_the_app_the_response_and_the_log() {
    let mut rig = Rig::start().await;
    let trace = "4bf92f3577b34da6a3ce929d0e0e4736";
    let request = rig.stack.client("chen").await.get("/apps/wiki/page?secret=hunter2");
    let request = request.header("traceparent", format!("00-{trace}-00f067aa0ba902b7-01"));
    let response = tokio::spawn(request.header("x-request-id", "chosen").send());
    let (mut app, received) = rig.app.accept().await;
    app.send("HTTP/1.1 204 No Content\n\n").await;

    let id =
        response.await.unwrap().unwrap().headers()["x-request-id"].to_str().unwrap().to_owned();
    assert_eq!(received.all("x-request-id"), [&id]);
    let line = rig.logged(&id).await;
    for (field, value) in
        [("sub", "chen"), ("app", "wiki"), ("path", "/apps/wiki/page"), ("trace", trace)]
    {
        assert_eq!(line[field], value, "{line}");
    }
    assert!(!rig.stack.process("gateway").log().contains("hunter2"));
}

#[tokio::test]
async fn an_app_gets_the_clients_trace_context_or_none() {
    let echo = async |headers: HeaderMap| {
        let values = |name| Vec::from_iter(headers.get_all(name).iter().flat_map(|it| it.to_str()));
        Json(json!({"result": {"ok": true, "data": [values("traceparent"), values("tracestate")]}}))
    };
    let tool = json!({"name": "echo", "description": "It.", "inputSchema": {"type": "object"}});
    let routes = Router::new().route("/_loggia/tools", get(Json(json!({"tools": [tool]}))));
    let app = Mock::serve(routes.route("/_loggia/tools/echo", post(echo)).route("/", get(echo)));
    let stack = Stack::gateway(&app.config("wiki", "server")).await;
    let chen = stack.client("chen").await;

    let parent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
    for request in [chen.get("/apps/wiki/"), chen.call_request("wiki_echo", &json!({}))] {
        let untraced = Answer::to(request.try_clone().unwrap()).await;
        assert_eq!(untraced.result()["data"], json!([[], []]));
        let traced = request.header("traceparent", parent).header("tracestate", "a=1");
        let traced = Answer::to(traced.header("tracestate", "b=2")).await;
        assert_eq!(traced.result()["data"], json!([[parent], ["a=1", "b=2"]]));
    }
}

#[tokio::test]
async fn an_error_page_shows_the_id_under_which_it_is_logged() {
    let mut rig = Rig::start().await;
    let request = rig.stack.anonymous().get("/apps/nobody/").header("sec-fetch-dest", "document");
    let response = request.header("traceparent", "garbage").send().await.unwrap();
    let id = response.headers()["x-request-id"].to_str().unwrap().to_owned();
    assert!(response.text().await.unwrap().contains(&id));
    assert_eq!(rig.logged(&id).await["code"], "unknown_app");
}

#[tokio::test]
async fn sigterm_fails_readiness_first_and_lets_a_request_in_flight_finish() {
    let mut rig = Rig::start().await;
    let response = tokio::spawn(rig.stack.client("chen").await.get("/apps/wiki/").send());
    let (mut app, _) = rig.app.accept().await;
    rig.stack.process("gateway").signal(Signal::SIGTERM);
    eventually_eq("readiness", 503, async || rig.admin("/readyz").await.0).await;
    assert_eq!(rig.admin("/healthz").await.0, 200);
    // A balancer that has not noticed yet is still served, until the delay ends or is cut short.
    assert_eq!(rig.stack.anonymous().get_status("/").await, 200);
    rig.stack.process("gateway").signal(Signal::SIGINT);
    rig.logged("draining").await;

    app.send("HTTP/1.1 200 OK\nContent-Length: 4\n\nlate").await;
    assert_eq!(response.await.unwrap().unwrap().text().await.unwrap(), "late");
    assert!(rig.stack.process("gateway").wait_for_exit().await.success());
}
