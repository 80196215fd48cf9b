//! The number and the size of the registered tools.

use std::collections::BTreeSet;

use loggia_tests::{Browser, Mock, Stack, Tab, button, eventually_eq, link};
use serde_json::json;

use super::company::{self, DENIED};

/// Keeps the largest number and size that the browser's registry has had when it announced a change.
const WATCH: &str = "
    window.size = async () => (await document.modelContext.getTools()).reduce((sum, tool) => {
      const {name, description} = tool;
      const schema = typeof tool.inputSchema === 'string' ? JSON.parse(tool.inputSchema) : tool.inputSchema;
      return sum + new Blob([JSON.stringify({name, description, schema})]).size + 2 * location.href.length;
    }, 0);
    window.changes = 0;
    document.modelContext.addEventListener('toolchange', () => changes++)";

async fn chen_at(path: &str, settings: &str) -> (Mock, Stack, Browser, Tab) {
    let (mock, config) = company::serve();
    let stack = Stack::gateway(&format!("[surface]\n{settings}\n{config}")).await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", path).await;
    tab.wait_for_tool("find_tools").await;
    tab.eval(WATCH).await;
    (mock, stack, browser, tab)
}

/// Waits until just these apps have tools in the browser's registry.
async fn wait_for_apps(tab: &Tab, expected: &[&'static str]) {
    let expected = BTreeSet::from_iter(expected.iter().copied());
    eventually_eq("the registered apps", expected, async || {
        let names = tab.tools("").await;
        let has_tools = |id: &&str| names.iter().any(|name| name.starts_with(&format!("{id}_")));
        company::APPS.iter().map(|app| app.id).filter(has_tools).collect::<BTreeSet<_>>()
    })
    .await;
}

async fn move_frame(tab: &Tab, app: &str, query_length: usize) {
    let query = "q".repeat(query_length);
    tab.app(app).await.eval(&format!("location.replace('/?{query}')")).await;
    tab.wait_for(&format!("(history.state.address ?? location.href).endsWith('/?{query}')")).await;
}

#[tokio::test]
async fn whole_apps_are_left_out_and_the_agent_is_told_how_to_reach_them() {
    let (_mock, _stack, browser, tab) = chen_at("/apps/travel/", "").await;
    wait_for_apps(&tab, &["travel", "leave"]).await;
    assert_eq!(tab.tools("").await.len(), 7 + 20 + 19);

    // An app that is opened displaces the one that was used longest ago, and no other.
    tab.eval("changes = 0").await;
    tab.click(link("Wiki")).await;
    wait_for_apps(&tab, &["travel", "wiki"]).await;
    for place in ["Travel", "Home", "Wiki"] {
        tab.click(link(place)).await;
    }

    let found = tab.call("find_tools", json!({"query": "where is my package"})).await;
    let name = &found["data"]["tools"][0]["name"];
    assert!(found["not_listed"]["tools"].as_array().unwrap().contains(name), "{found}");
    assert_eq!(tab.call_ok("call_tool", json!({"tool": name})).await["ran"], *name);
    assert_eq!(tab.call("call_tool", json!({"tool": DENIED})).await["code"], "denied_by_policy");
    assert_eq!(tab.eval("changes").await, 19 + 20);

    let why = tab.call_ok("explain_missing_tool", json!({"name": "trackParcel"})).await;
    assert_eq!(why["withheld"][0]["code"], "not_listed");
    assert_eq!(why["withheld"][0]["next"], json!({"tool": "call_tool", "input": {"tool": name}}));
    let all = tab.call_ok("explain_missing_tool", json!({})).await;
    assert_eq!(all["withheld"][0]["tools"].as_array().unwrap().len(), 46);
    let listed = tab.call_ok("explain_missing_tool", json!({"name": "book_flight"})).await;
    assert_eq!(listed["withheld"], json!([]));

    tab.click(button("Inspector")).await;
    tab.wait_for_text("47 of 60").await;
    tab.wait_for_text("There is no room for 46 apps").await;
    tab.click(button("shipping_trackParcel")).await;
    tab.click(button("Run")).await;
    tab.wait_for_text(r#""ran": "shipping_trackParcel""#).await;
    browser.assert_no_errors();
}

#[tokio::test]
async fn the_size_follows_the_address() {
    let settings = "max_tools = 1000\nmax_bytes = 24576";
    let (_mock, _stack, browser, tab) = chen_at("/apps/travel/", settings).await;
    let roomy = ["travel", "leave", "payroll"];
    wait_for_apps(&tab, &roomy).await;
    let assert_within = async || assert!(tab.eval("await size()").await.as_u64() <= Some(24576));
    assert_within().await;

    move_frame(&tab, "travel", 250).await;
    wait_for_apps(&tab, &["travel"]).await;
    assert_within().await;
    move_frame(&tab, "travel", 1).await;
    wait_for_apps(&tab, &roomy).await;

    // An address that would leave no room at all is kept out of the address bar, and still reloads.
    move_frame(&tab, "travel", 7000).await;
    assert_within().await;
    assert_eq!(tab.eval("location.search").await, "");
    tab.reload().await;
    tab.frame(|url| url.len() > 7000).await;
    tab.wait_for_tool("travel_book_flight").await;
    browser.assert_no_errors();
}
