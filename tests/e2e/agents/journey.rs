//! The official TypeScript clients file a report, while the person follows on the page.

use std::process::Command;

use loggia_tests::{Browser, Process, Stack, button, link, role, workspace};
use serde_json::{Value, json};

use crate::{approval::audited, filing::SUBMIT};

#[tokio::test]
async fn a_client_of_each_era_connects_files_and_submits_once() {
    let stack = Stack::with_apps(&["expense"], "").await;
    let browser = Browser::without_webmcp().await;
    let endpoint = format!("http://localhost:{}/mcp", stack.port("gateway").number());
    let mut page = None;

    for (era, version) in [("modern", "2026-07-28"), ("legacy", "2025-11-25")] {
        let mut node = Command::new("node");
        node.arg(workspace().join("tests/clients/mcp-sdk.js")).args([era, &endpoint]);
        let mut client = Process::spawn(node);
        let mut printed =
            async |label: &str| client.wait_for_line(label).await[label.len()..].to_owned();

        let consent = browser.open(&printed("consent ").await).await;
        if page.is_none() {
            consent.click(button("Sign in as Chen Xiao")).await;
        }
        consent.wait_for_text(&format!("<b>{era}</b> SDK")).await;
        if page.is_none() {
            let tab = browser.open(&format!("{}/apps/expense/", stack.url)).await;
            tab.app("expense").await.wait_for_text("Reports").await;
            page = Some(tab);
        }
        consent.send("Page.bringToFront", json!({})).await;
        consent.click(button("Allow")).await;
        consent.wait_for_text("Connected.").await;

        let url = printed("approval ").await;
        page.as_ref().unwrap().app("expense").await.wait_for_text(&format!("Filed by {era}")).await;
        consent.resize(390, 800).await;
        consent.goto(&url).await;
        consent.wait_for_text(&format!("Tram {era}")).await;
        consent.click(button("Approve")).await;

        let seen: Value = serde_json::from_str(&printed("seen ").await).unwrap();
        assert_eq!(seen["version"], version);
        assert!(seen["before"].as_array().unwrap().contains(&json!(SUBMIT)), "{seen}");
        assert_eq!(seen["before"], seen["after"]);
        assert_eq!(seen["refused"]["code"], "approval_required");
        assert_eq!(seen["links"][0], url);
        assert_eq!(seen["waiting"]["data"]["approvals"][0]["state"], "pending");
        assert_eq!(seen["submitted"]["ok"], true, "{seen}");
        assert_eq!(seen["repeated"]["code"], "no_change");
        consent.close().await;
    }

    let intents = audited(&stack, "intent").await;
    let submits = intents.iter().filter(|entry| entry["tool"] == SUBMIT);
    let by = Vec::from_iter(submits.map(|entry| json!([entry["front_end"], entry["client_name"]])));
    assert_eq!(by, [json!(["mcp", "<b>modern</b> SDK"]), json!(["mcp", "<b>legacy</b> SDK"])]);

    let tab = page.unwrap();
    tab.send("Page.bringToFront", json!({})).await;
    tab.click(button("Inspector")).await;
    tab.click(role("tab", "Activity")).await;
    tab.wait_for_text("Agent: <b>legacy</b> SDK").await;
    tab.click(link("Connect an agent")).await;
    tab.wait_for_text(&format!("claude mcp add --transport http loggia {endpoint}")).await;
    tab.wait_for_text("last used").await;
    tab.click(button("Disconnect <b>modern</b> SDK")).await;
    tab.wait_for("document.querySelectorAll('[id^=disconnect-]').length === 1").await;
    browser.assert_no_errors();
}
