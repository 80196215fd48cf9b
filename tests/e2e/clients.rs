//! Agent clients that others wrote, and the barest `modelContext`, list and run the page's tools.

use std::process::Command;

use axum::{Router, response::Html, routing::get};
use loggia_tests::{Browser, Mock, Process, Stack, workspace};
use serde_json::{Value, json};

use crate::filing::{ADD_LINE, CREATE, report, transport};

/// A `modelContext` with nothing but `registerTool`. `host` is its owner's view of it.
const FROZEN: &str = "if (window === top) {
    window.host = new Map();
    const registerTool = (tool, {signal}) => {
      if (host.has(tool.name)) throw new Error(`${tool.name} is registered`);
      host.set(tool.name, tool);
      signal.addEventListener('abort', () => host.delete(tool.name));
    };
    Object.defineProperty(document, 'modelContext', {value: Object.freeze({registerTool})});
}";

/// A page app, with a script's tool and a form's.
const NOTES: &str = "<!doctype html><title>Notes</title>
    <form toolname=pin tooldescription='Pins a note.' toolautosubmit><input name=text></form>
    <script>
      document.forms[0].onsubmit = (event) => {
        event.preventDefault();
        event.respondWith(Promise.resolve({pinned: event.target.text.value}));
      };
      document.modelContext.registerTool({
        name: 'shout',
        description: 'Shouts a note.',
        execute: ({text}) => ({content: [{type: 'text', text: text.toUpperCase()}]}),
      });
    </script>";

async fn stack() -> (Mock, Stack) {
    let notes = Mock::serve(Router::new().route("/", get(Html(NOTES))));
    let config = notes.config("notes", "page");
    (notes, Stack::with_apps(&["expense", "identity"], &config).await)
}

/// A tool that adds others, one that it added, a refusal, a tool that withdraws itself, `call_tool`,
/// and the page app's two.
fn calls() -> Value {
    json!([
        [CREATE, report("Lisbon")],
        [ADD_LINE, transport("City Tram", 20.0)],
        [CREATE, {"title": 7}],
        ["identity_start_auth_mission", {}],
        ["call_tool", {"tool": "expense_get_open_report"}],
        ["notes_shout", {"text": "hello"}],
        ["notes_pin", {"text": "milk"}],
    ])
}

fn check(seen: &Value) {
    let tools = seen["tools"].as_array().expect("a list of tools");
    assert!(tools.contains(&json!(CREATE)) && !tools.contains(&json!(ADD_LINE)), "{seen}");
    let results = &seen["results"];
    assert_eq!(results[1]["data"]["clean"], true, "{seen}");
    assert_eq!(results[2]["code"], "invalid_arguments");
    assert_eq!(results[3]["data"]["gate"], "link");
    assert_eq!(results[4]["data"]["lines"][0]["merchant"], "City Tram");
    assert!(tools.contains(&json!("notes_shout")) && tools.contains(&json!("notes_pin")));
    assert_eq!(results[5], json!({"content": [{"type": "text", "text": "HELLO"}]}));
    assert_eq!(results[6], json!({"pinned": "milk"}));
}

async fn drive_with(client: &str) {
    let (_notes, stack) = stack().await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/").await;
    tab.wait_for_tool(CREATE).await;
    tab.wait_for_tool_count("notes_", 2).await;

    let mut node = Command::new("node");
    node.arg(workspace().join("tests/clients").join(client));
    node.args([&browser.endpoint, &tab.url().await, &calls().to_string()]);
    let run = Process::run(node).await;
    let line = run.output.lines().find(|line| line.starts_with(r#"{"tools""#));
    check(&serde_json::from_str(line.unwrap_or_else(|| panic!("{}", run.output))).unwrap());
    browser.assert_no_errors();
}

#[tokio::test]
async fn playwright() {
    drive_with("playwright.js").await;
}

#[tokio::test]
async fn chrome_devtools_mcp() {
    drive_with("devtools-mcp.js").await;
}

#[tokio::test]
async fn a_frozen_model_context_with_only_register_tool() {
    let (_notes, stack) = stack().await;
    let browser = Browser::without_webmcp().await;
    let tab = stack.open_as(&browser, "chen", "/").await;
    tab.send("Page.addScriptToEvaluateOnNewDocument", json!({"source": FROZEN})).await;
    tab.reload().await;
    tab.wait_for(&format!(
        "host.has({CREATE:?}) && host.has('notes_pin') && host.has('notes_shout')"
    ))
    .await;

    let script = format!(
        "const seen = {{tools: [...host.keys()], results: []}};
         for (const [name, input] of {}) seen.results.push(await host.get(name).execute(input));
         seen",
        calls()
    );
    check(&tab.eval(&script).await);
    tab.wait_for("!host.has('identity_start_auth_mission')").await;
    browser.assert_no_errors();
}
