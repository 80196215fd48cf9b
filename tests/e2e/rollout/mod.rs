//! Rolling policy out: observed rules, pauses and approvers.

mod approvers;
mod list;
mod observe;
mod pause;

use loggia_tests::Stack;
use serde_json::Value;

const TIP: &str = "bank_tip";
const MARKUP: &str = "<img src=x onerror=alert(1)>";

async fn explain(stack: &Stack, tool: &str, input: &Value) -> Value {
    let input = input.to_string();
    let arguments = ["explain", "--json", "--roles", "employee", "--tool", tool, "--args", &input];
    serde_json::from_str(&stack.run_ok(&arguments).await).unwrap()
}
