//! Real MCP clients, MCP's conformance suite, and Firefox as the tab that runs a page tool.

use std::{env, path::Path, process::Command};

use axum::{
    Json, Router,
    response::Html,
    routing::{get, post},
};
use futures_util::{SinkExt, StreamExt};
use loggia_tests::{
    Agent, Browser, Client, Mock, OAuthClient, Port, Process, Stack, button, eventually_eq,
    workspace,
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{agents::page_tools::NOTES, approval::second_gateway, filing::SUBMIT};

/// Checks that need prompts, resources, or a tool that requires a capability of its client.
const NOT_APPLICABLE: [&str; 5] = [
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
    "sep-2549-prompts-list-caching-hints",
    "sep-2549-resources-list-caching-hints",
    "sep-2549-resources-templates-list-caching-hints",
];

/// One of the programs from npm, which knows nothing of this user, and whose model is `model`.
fn program(name: &str, home: &Path, model: &str) -> Command {
    let programs = env::var("AGENT_PROGRAMS").expect("tests/field sets AGENT_PROGRAMS");
    let mut command = Command::new(format!("{programs}/{name}"));
    command.env_clear().current_dir(home).env("HOME", home);
    command.env("PATH", format!("{programs}:/usr/bin:/bin")).envs([
        ("TERM", "xterm"),
        ("BROWSER", "true"),
        ("DISPLAY", ":0"),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        ("ANTHROPIC_API_KEY", "none"),
        ("ANTHROPIC_BASE_URL", model),
        ("GEMINI_API_KEY", "none"),
        ("GEMINI_FORCE_FILE_STORAGE", "true"),
        ("GOOGLE_GEMINI_BASE_URL", model),
        ("OPENAI_BASE_URL", model),
    ]);
    command
}

async fn connect(name: &str) -> String {
    let (stack, no_model) = (Stack::with_apps(&["expense"], "").await, Mock::serve(Router::new()));
    let (browser, home) = (Browser::without_webmcp().await, TempDir::new().unwrap());
    let mut node = program("node", home.path(), &no_model.url());
    node.arg(workspace().join("tests/clients/terminal-agents.js")).arg(name);
    node.arg(format!("http://localhost:{}/mcp", stack.port("gateway").number()));
    let mut client = Process::spawn(node);
    let tab = browser.open(&client.wait_for_line("consent ").await["consent ".len()..]).await;
    tab.click(button("Sign in as Chen Xiao")).await;
    tab.click(button("Allow")).await;
    let seen = client.wait_for_line("seen ").await;
    assert!(seen.contains(SUBMIT), "{seen}");
    seen
}

#[tokio::test]
#[ignore = "needs Claude Code: run tests/field"]
async fn claude_code_connects_and_lists_the_tools() {
    connect("claude").await;
}

#[tokio::test]
#[ignore = "needs Codex: run tests/field"]
async fn codex_connects_lists_the_tools_and_calls_one() {
    assert!(connect("codex").await.contains("FALCON"));
}

#[tokio::test]
#[ignore = "needs Gemini CLI: run tests/field"]
async fn gemini_connects_and_lists_the_tools() {
    connect("gemini").await;
}

/// The suite calls tools by fixed names, which an app with the id `test` has.
fn conformance_app() -> Mock {
    let answer = async |Json(request): Json<Value>| {
        let tool = |name| {
            let schema = json!({ "type": "object" });
            json!({ "name": name, "description": name, "inputSchema": schema, "annotations": { "readOnlyHint": true } })
        };
        let text = json!({ "type": "text", "text": "A text." });
        let result = match (request["method"].as_str(), request["params"]["name"].as_str()) {
            (Some("tools/list"), _) => {
                json!({ "tools": (["simple_text", "image_content", "error_handling"].map(tool)) })
            }
            (_, Some("image_content")) => {
                json!({ "content": [{ "type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo=" }] })
            }
            (_, Some(name)) => json!({ "content": [text], "isError": name == "error_handling" }),
            _ => json!({ "supportedVersions": ["2026-07-28"] }),
        };
        Json(json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }))
    };
    Mock::serve(Router::new().route("/mcp", post(answer)))
}

#[tokio::test]
#[ignore = "needs the conformance suite: run tests/field"]
async fn the_conformance_suite_passes() {
    let (app, home) = (conformance_app(), TempDir::new().unwrap());
    let stack = Stack::gateway(&(app.config("test", "mcp") + "mcp.include = ['*']")).await;
    let chen = stack.client("chen").await;
    let (agent, port) = (Agent::connect(&chen, &[]).await, Port::reserve());
    let mut proxy = program("node", home.path(), "");
    proxy.arg(workspace().join("tests/clients/add-token.js"));
    proxy.args([&port, stack.port("gateway")].map(|it| it.number().to_string())).arg(&agent.token);
    let _proxy = Process::serve(proxy, &port).await;

    // The others need prompts, resources, logging, sampling, tasks or tools that ask questions.
    let mut failures = String::new();
    for scenario in [
        "server-initialize",
        "server-session-lifecycle",
        "server-stateless",
        "ping",
        "tools-list",
        "tools-call-simple-text",
        "tools-call-image",
        "tools-call-error",
        "server-sse-multiple-streams",
        "dns-rebinding-protection",
        "caching",
        "http-header-validation",
    ] {
        let mut suite = program("conformance", home.path(), "");
        suite.args(["server", "--scenario", scenario, "--url", &format!("{}/mcp", port.url())]);
        let output = Process::run(suite).await.output;
        let mut failed = output.lines().filter(|line| line.contains("FAILURE"));
        if !output.contains("Passed:")
            || failed.any(|line| !NOT_APPLICABLE.iter().any(|check| line.contains(check)))
        {
            failures += &output;
        }
    }
    assert!(failures.is_empty(), "{failures}");

    let (issuer, callback) = (stack.port("gateway").url(), Port::reserve());
    let oauth = OAuthClient::register(&Client::new(&issuer), "Conformance").await;
    let mut suite = program("conformance", home.path(), "");
    suite.args(["authorization", "--url", &issuer, "--client-id", &oauth.client_id]);
    suite.args(["--resource", &format!("{issuer}/mcp"), "--port", &callback.number().to_string()]);
    let mut suite = Process::spawn(suite);
    let line = suite.wait_for_line("/oauth/authorize?").await;
    let browser = Browser::without_webmcp().await;
    let tab = browser.open(&line[line.find("http").unwrap()..]).await;
    tab.click(button("Sign in as Chen Xiao")).await;
    tab.click(button("Allow")).await;
    assert!(suite.wait_for_exit().await.success(), "{}", suite.log());
}

#[tokio::test]
#[ignore = "needs Firefox: run tests/field"]
async fn a_page_tool_runs_in_firefox() {
    let notes = Mock::serve(Router::new().route("/", get(Html(NOTES))));
    let mut stack = Stack::gateway(&notes.config("notes", "page")).await;
    let (second, chen) = (second_gateway(&mut stack).await, stack.client("chen").await);
    let agent = Agent::connect(&second(&chen), &[]).await;

    let (profile, port) = (TempDir::new().unwrap(), Port::reserve());
    let mut firefox = Command::new(env::var("FIREFOX").expect("tests/field sets FIREFOX"));
    firefox.args([
        "--headless",
        "--remote-debugging-port",
        &port.number().to_string(),
        "--profile",
    ]);
    firefox.arg(profile.path()).env("HOME", profile.path());
    let mut firefox = Process::spawn(firefox);
    firefox.wait_for_line("WebDriver BiDi listening").await;
    let (mut bidi, _) =
        tokio_tungstenite::connect_async(format!("ws://{port}/session")).await.unwrap();
    let mut send = async |method: &str, params: Value| {
        bidi.send(json!({ "id": 1, "method": method, "params": params }).to_string().into())
            .await
            .unwrap();
        let mut answer: Value =
            serde_json::from_slice(&bidi.next().await.unwrap().unwrap().into_data()).unwrap();
        assert_eq!(answer["type"], "success", "{answer}");
        answer["result"].take()
    };
    send("session.new", json!({ "capabilities": {} })).await;
    let context = send("browsingContext.create", json!({ "type": "tab" })).await["context"].take();
    let navigate = json!({ "context": context, "url": stack.url, "wait": "complete" });
    send("browsingContext.navigate", navigate).await;
    let expression =
        format!("document.cookie = '{}; Secure; Path=/'; location.reload()", chen.cookie.unwrap());
    send("script.evaluate", json!({ "expression": expression, "target": { "context": context }, "awaitPromise": false })).await;

    eventually_eq("the tools", 5, async || agent.tools("notes_").await.len()).await;
    assert_eq!(agent.call("notes_pin", json!({ "text": "tea" })).await, json!({ "pinned": "tea" }));
}
