//! `open_app`, and what a screen reader finds on the page that it leads to.

use loggia_tests::{Browser, Stack, Tab, button, link, role};
use serde_json::json;

async fn wait_for_address(tab: &Tab, path: &str) {
    tab.wait_for(&format!("location.pathname + location.search === {path:?}")).await;
}

#[tokio::test]
async fn without_a_path_an_app_is_as_the_person_left_it() {
    let stack = Stack::demo(&[]).await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/").await;
    tab.wait_for_tool("open_app").await;

    tab.call_ok("open_app", json!({"app": "expense", "path": "/policy?a=../b"})).await;
    tab.app("expense").await.eval("window.kept = true").await;
    tab.click(link("Home")).await;
    assert_eq!(tab.call_ok("open_app", json!({"app": "expense"})).await, json!({"app": "expense"}));
    wait_for_address(&tab, "/apps/expense/policy?a=../b").await;
    assert_eq!(tab.app("expense").await.eval("window.kept").await, true);

    assert!(tab.has(role("heading", "Expenses")).await);
    tab.click(button("Inspector")).await;
    assert!(tab.has(role("complementary", "Inspector")).await);
    tab.resize(800, 800).await;
    tab.wait_for("document.querySelector('[role=main] h1')?.checkVisibility()").await;
}

#[tokio::test]
async fn a_path_that_would_not_be_shown_is_refused() {
    let stack = Stack::with_apps(&["expense"], "").await;
    let chen = stack.client("chen").await;
    for path in [
        "policy",
        "https://other.invalid/",
        "//other.invalid/",
        "/\\other.invalid",
        "/../identity/",
        "/%2e%2e/identity/",
        "/.\t./identity/",
        "/_loggia/tools",
        "/x/_LOGGIA?a",
    ] {
        let answer = chen.call("open_app", json!({"app": "expense", "path": path})).await;
        assert_eq!(answer.refusal(), (422, "invalid_arguments"), "{path}");
        assert_eq!(answer.body.get("open"), None);
    }
}
