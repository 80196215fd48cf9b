//! `allow` and `open = "tab"`, and what an app still cannot do to the page.

use axum::{Router, response::Html, routing::get};
use loggia_tests::{Browser, Mock, Stack, button, link};
use serde_json::json;

use super::wait_for_hints;

fn upstream() -> Mock {
    let isolated = [
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-embedder-policy", "require-corp"),
    ];
    let page = Html("<!doctype html><body><button>Go</button>");
    Mock::serve(Router::new().route("/isolated", get((isolated, page))).fallback(page))
}

#[tokio::test]
async fn a_feature_goes_to_one_app_and_status_names_the_setting_for_the_others() {
    let upstream = upstream();
    let allowed = "allow = ['camera', 'clipboard-read']\n";
    let config = upstream.config("studio", "none") + allowed + &upstream.config("plain", "none");
    let stack = Stack::gateway(&config).await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/apps/studio/").await;
    let features = "['camera', 'clipboard-read', 'microphone', 'tools'].map((it) => document.featurePolicy.allowsFeature(it))";
    assert_eq!(tab.app("studio").await.eval(features).await, json!([true, true, false, false]));

    tab.click(link("Plain")).await;
    let plain = tab.app("plain").await;
    assert_eq!(plain.eval(features).await, json!([false, false, false, false]));
    plain.click(button("Go")).await;
    let attempts = "Promise.allSettled([
        navigator.mediaDevices.getUserMedia({video: true}),
        navigator.serviceWorker.register('/worker.js'),
        document.modelContext.registerTool({name: 'a', description: 'a', execute() {}}),
    ]).then((all) => all.map((it) => it.status))";
    assert_eq!(plain.eval(attempts).await, json!(["rejected", "rejected", "rejected"]));
    plain.eval("document.head.append(Object.assign(document.createElement('script'), {text: 'top.location = location'}))").await;
    plain.eval("parent.postMessage({type: 'blocked', what: 'its-own-words'}, '*')").await;
    let settings = [
        r#"allow = ["camera"]"#,
        r#"allow = ["service-workers"]"#,
        r#"open = "tab""#,
        r#"tools = "page""#,
    ];
    wait_for_hints(&stack, "plain", &settings).await;
    wait_for_hints(&stack, "studio", &[]).await;

    // An app that is not in use moves neither the page nor another app, and goes back no further than its own start.
    tab.click(link("Studio")).await;
    let studio = tab.app("studio").await;
    studio.click(button("Go")).await;
    let elsewhere = json!({"type": "elsewhere", "href": stack.app_url("studio") + "/moved"});
    plain.eval(&format!("parent.postMessage({elsewhere}, '*'); history.back()")).await;
    studio.eval("history.back(); history.go(-2); history.replaceState(null, '', '/still')").await;
    tab.wait_for("location.pathname === '/apps/studio/still'").await;
    tab.click(link("Plain")).await;
    tab.wait_for_text("Plain leads to Studio").await;
    assert_eq!(studio.eval("location.pathname").await, "/still");
}

#[tokio::test]
async fn an_app_in_a_tab_has_the_whole_browser_and_no_way_to_the_page() {
    let upstream = upstream();
    let config = upstream.config("wiki", "none") + &upstream.config("ide", "none") + "open = 'tab'";
    let stack = Stack::gateway(&config).await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/apps/wiki/isolated").await;
    tab.app("wiki").await;
    wait_for_hints(&stack, "wiki", &[r#"open = "tab""#]).await;

    tab.click(link("Ide")).await;
    let ide = tab.popup().await;
    ide.wait_for_text("Go").await;
    assert_eq!(ide.eval("[opener, parent === window]").await, json!([null, true]));
    assert_eq!(tab.eval("location.pathname").await, "/apps/wiki/isolated");
    for url in [format!("{}/_loggia/surface", stack.url), stack.app_url("wiki")] {
        let read = format!("await fetch('{url}', {{credentials: 'include'}})");
        assert!(ide.try_eval(&read).await.is_err(), "{url}");
    }
    let register =
        "document.modelContext.registerTool({name: 'a', description: 'a', execute() {}})";
    assert!(ide.try_eval(&format!("await {register}")).await.unwrap_err().contains("NotAllowed"));
    ide.close().await;

    tab.goto(&format!("{}/apps/ide/isolated", stack.url)).await;
    tab.wait_for_text("Ide opens in a tab of its own").await;
    assert!(tab.frames().is_empty());
    tab.click(link("Open Ide")).await;
    tab.popup().await.wait_for("crossOriginIsolated && new SharedArrayBuffer(1).byteLength").await;
}
