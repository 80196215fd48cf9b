//! `[surface]`.

use std::fs;

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::{Engine, prelude::BASE64_STANDARD};
use loggia_tests::{Browser, Stack};
use serde_json::json;

/// A token in Chromium's format: version, signature, length and payload.
fn trial_token(key: &Ed25519KeyPair, origin: &str) -> String {
    let payload = json!({"origin": origin, "feature": "WebMCP", "expiry": i32::MAX}).to_string();
    let body = [&(payload.len() as u32).to_be_bytes(), payload.as_bytes()].concat();
    let signature = key.sign(&[&[3], &body[..]].concat());
    BASE64_STANDARD.encode([&[3], signature.as_ref(), &body].concat())
}

#[tokio::test]
async fn an_origin_trial_token_turns_webmcp_on_without_the_flag() {
    let key = Ed25519KeyPair::generate().unwrap();
    let trusted = format!("--origin-trial-public-key={}", BASE64_STANDARD.encode(key.public_key()));
    let mut stack = Stack::gateway("").await;
    let browser = Browser::with_flags(&[&trusted]).await;
    let tab = stack.open_as(&browser, "chen", "/").await;
    tab.wait_for_text("WebMCP is off").await;

    let tokens = ["https://other.example.com:443", &stack.url].map(|it| trial_token(&key, it));
    stack.write_config(&format!("surface.origin_trial = {tokens:?}"));
    stack.restart("gateway").await;
    tab.reload().await;
    tab.wait_for_text("WebMCP is on").await;
    tab.wait_for_tool("find_tools").await;
}

#[tokio::test]
async fn a_budget_too_small_for_the_gateways_own_tools_is_a_mistake() {
    let stack = Stack::gateway("").await;
    let wrong = "[surface]\nmax_tools = 5\nmax_bytes = 100\nmax_changes = -1\norigin_trial = 'a b'";
    let config = fs::read_to_string(stack.config_file()).unwrap();
    fs::write(stack.config_file(), format!("{config}\n{wrong}")).unwrap();
    let check = stack.run(&["check"]).await;
    for key in ["max_tools", "max_bytes", "max_changes", "origin_trial"] {
        assert!(check.output.contains(&format!("surface.{key}: ")), "{}", check.output);
    }
}
