//! Rolling policy out: observed rules, pauses and approvers.

mod approvers;
mod list;
mod observe;
mod pause;

use loggia_tests::{Answer, Client, Process, Stack};
use serde_json::{Value, json};

const TIP: &str = "bank_tip";
const MARKUP: &str = "<img src=x onerror=alert(1)>";

async fn status(operator: &Client) -> Value {
    Answer::to(operator.get("/_loggia/status")).await.body
}

async fn as_button(client: &Client, tool: &str, input: Value) -> Answer {
    Answer::to(client.call_request(tool, &input).header("x-loggia-caller", "person")).await
}

/// The output of a command that must succeed.
async fn loggia(stack: &Stack, arguments: &[&str]) -> String {
    let finished = Process::run(stack.loggia(arguments)).await;
    assert!(finished.status.success(), "{arguments:?}: {}", finished.output);
    finished.output
}

async fn explain(stack: &Stack, tool: &str, input: &Value) -> Value {
    let input = input.to_string();
    let arguments = ["explain", "--json", "--roles", "employee", "--tool", tool, "--args", &input];
    serde_json::from_str(&loggia(stack, &arguments).await).unwrap()
}

fn wrapped(tool: &str) -> Value {
    json!({ "tool": tool, "input": {} })
}
