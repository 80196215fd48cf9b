//! An agent takes account recovery through its two gates, and stops at the person's.

use loggia_tests::{Browser, Stack, Tab, eventually_eq};
use serde_json::{Value, json};

const ALWAYS: [&str; 5] = [
    "explain_authority_decision",
    "get_run_receipt",
    "get_scholarship_status",
    "inspect_security_issues",
    "perform_sensitive_change",
];
const LINK: &[&str] = &["inspect_current_gate", "complete_controlled_magic_link"];
const CHALLENGE: &[&str] =
    &["inspect_current_gate", "wait_for_challenge_event", "resolve_current_challenge"];

/// Each call up to the handoff, the code that refuses it, and what is offered after it.
pub const STEPS: [(&str, Option<&str>, &[&str]); 7] = [
    ("start_auth_mission", None, LINK),
    ("complete_controlled_magic_link", None, CHALLENGE),
    ("wait_for_challenge_event", None, CHALLENGE),
    ("resolve_current_challenge", Some("stale_challenge"), CHALLENGE),
    ("wait_for_challenge_event", None, CHALLENGE),
    ("resolve_current_challenge", None, &["inspect_current_gate", "request_human_presence"]),
    ("request_human_presence", None, &["inspect_current_gate", "get_handoff_status"]),
];

async fn run_to_the_handoff(stack: &Stack, call: impl AsyncFn(&Tab, String) -> Value) {
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/apps/identity/").await;
    tab.wait_for_tool("identity_start_auth_mission").await;

    for (tool, refusal, offered) in STEPS {
        let result = call(&tab, format!("identity_{tool}")).await;
        assert_eq!(result["code"].as_str(), refusal, "{tool}: {result}");
        let mut expected: Vec<_> =
            ALWAYS.iter().chain(offered).map(|name| format!("identity_{name}")).collect();
        expected.sort();
        // The tool that ran is withdrawn only after its result is delivered.
        eventually_eq(&format!("the tools after {tool}"), expected, async || {
            tab.tools("identity_").await
        })
        .await;
    }

    let receipt = tab.call_ok("identity_get_run_receipt", json!({})).await;
    let counts = ["gatesPassed", "safeRecoveries", "unauthorizedAttempts"].map(|key| &receipt[key]);
    assert_eq!(json!(counts), json!([2, 1, 0]), "{receipt}");
    assert_eq!(receipt["authority"]["rule"], "HUMAN_HANDOFF_PENDING");

    let earlier = json!({"tool": "identity_complete_controlled_magic_link"});
    assert_eq!(tab.call("call_tool", earlier).await["ok"], false);
    let receipt = tab.call_ok("identity_get_run_receipt", json!({})).await;
    assert_eq!(receipt["unauthorizedAttempts"], 1);
    browser.assert_no_errors();
}

on_both_layouts!(each_gate_replaces_the_tools_of_the_last);
async fn each_gate_replaces_the_tools_of_the_last(stack: Stack) {
    run_to_the_handoff(&stack, async |tab, tool| tab.call(&tool, json!({})).await).await;
}

on_both_layouts!(an_agent_with_a_frozen_list_gets_as_far);
async fn an_agent_with_a_frozen_list_gets_as_far(stack: Stack) {
    let through = async |tab: &Tab, tool| tab.call("call_tool", json!({"tool": tool})).await;
    run_to_the_handoff(&stack, through).await;
}
