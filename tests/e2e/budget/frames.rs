//! Tools from apps' frames count as servers' tools do.

use axum::{Router, response::Html, routing::get};
use loggia_tests::{Browser, Mock, Stack, button, link};
use serde_json::json;

/// Twenty tools, of which `grow` adds another each time.
const APP: &str = "<!doctype html><title>App</title><script>
    let count = 0;
    const tool = (name, description, execute) =>
      document.modelContext.registerTool({name, description, execute});
    const add = (n = ++count) => tool(`t${n}`, `Tool ${n}.`, () => `ran ${n}`);
    while (count < 18) add();
    tool('waterPlants', 'Waters them.', () => ({watered: location.hostname.split('.')[0]}));
    tool('grow', 'Adds a tool.', async () => (await add(), {count}));
    </script>";

#[tokio::test]
async fn page_apps_are_left_out_whole_and_use_up_changes() {
    let mock = Mock::serve(Router::new().route("/", get(Html(APP))));
    let apps = mock.config("garden", "page") + &mock.config("orchard", "page");
    let stack =
        Stack::gateway(&format!("[surface]\nmax_tools = 40\nmax_changes = 2\n{apps}")).await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/apps/orchard/").await;
    tab.click(button("Inspector")).await;
    tab.wait_for_text("There is no room for 1 app").await;
    tab.click(link("Garden")).await;
    tab.wait_for_tool_count("garden_", 20).await;
    tab.wait_for_tool_count("", 27).await;

    let found = tab.call("find_tools", json!({"query": "water the orchard"})).await;
    let name = &found["data"]["tools"][0]["name"];
    assert_eq!(name, "orchard_waterPlants", "{found}");
    assert_eq!(found["not_listed"]["tools"][0], *name);
    assert_eq!(tab.call("call_tool", json!({"tool": name})).await, json!({"watered": "orchard"}));

    assert_eq!(tab.call("garden_grow", json!({})).await, json!({"count": 19}));
    assert_eq!(tab.tools("garden_").await.len(), 21);
    assert_eq!(tab.call("garden_grow", json!({})).await, json!({"count": 20}));
    assert_eq!(tab.call("garden_grow", json!({})).await, json!({"count": 21}));
    assert_eq!(tab.tools("garden_").await.len(), 22);
    let why = tab.call_ok("explain_missing_tool", json!({"name": "garden_t21"})).await;
    assert_eq!(why["withheld"][0]["code"], "not_listed", "{why}");
    assert_eq!(tab.call("call_tool", json!({"tool": "garden_t21"})).await, "ran 21");
    browser.assert_no_errors();
}
