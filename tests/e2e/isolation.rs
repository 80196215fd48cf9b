//! Script in one app's frame reaches neither the page nor another app.

use axum::{Router, response::Html};
use loggia_tests::{Browser, Frame, Mock, Stack, Tab, eventually, eventually_eq};
use serde_json::{Value, json};

use crate::filing::CREATE;

/// The page of a manager, with the expense app loaded beside an app that has no CSP of its own.
struct Scene {
    tab: Tab,
    rogue: Frame,
    browser: Browser,
    stack: Stack,
    _upstream: Mock,
}

impl Scene {
    async fn set() -> Self {
        let page =
            r#"<!doctype html><script src="/_loggia/bridge.js"></script><button>Go</button>"#;
        let router = Router::new().fallback(Html(page));
        let upstream = Mock::serve(router);
        let stack = Stack::with_apps(&["expense"], &upstream.config("rogue", "none")).await;
        let browser = Browser::start().await;
        let tab = stack.open_as(&browser, "tanaka", "/apps/expense/").await;
        tab.app("expense").await;
        tab.wait_for_tool(CREATE).await;
        tab.call_ok("open_app", json!({"app": "rogue"})).await;
        let rogue = tab.app("rogue").await;
        tab.eval("window.neverReplaced = true").await;
        Self { tab, rogue, browser, stack, _upstream: upstream }
    }

    async fn assert_the_page_works_and_nothing_was_filed(&self) {
        let reports = self.tab.call_ok("expense_list_expense_reports", json!({})).await;
        assert_eq!(reports["reports"], json!([]));
        assert_eq!(self.tab.eval("window.neverReplaced").await, true);
    }
}

fn planted() -> Value {
    json!({"title": "Planted", "project": "HERON"})
}

#[tokio::test]
async fn a_frame_cannot_read_or_replace_the_page_or_a_sibling() {
    let scene = Scene::set().await;
    let Scene { rogue, tab, .. } = &scene;
    // With a gesture, a frame that is not sandboxed may navigate the top.
    rogue.click("button").await;

    let sibling = "Array.from({length: top.length}, (_, i) => top[i]).find((w) => w !== window)";
    assert_eq!(rogue.eval(&format!("{sibling} !== undefined")).await, true);
    for reach in [
        "top.location = location.href",
        "top.document.title",
        "document.domain = 'loggia.localhost'; top.document.title",
        &format!("{sibling}.document.title"),
        &format!("{sibling}.location = location.href"),
    ] {
        let refusal = rogue.try_eval(reach).await.expect_err(reach);
        assert!(refusal.contains("SecurityError"), "{reach}: {refusal}");
    }
    assert_eq!(rogue.eval("document.cookie").await, "");
    assert!(tab.url().await.starts_with(&scene.stack.url));
    scene.assert_the_page_works_and_nothing_was_filed().await;
}

#[tokio::test]
async fn a_frame_cannot_use_the_cookies_of_the_page_or_a_sibling() {
    let scene = Scene::set().await;
    let (page, expense) = (&scene.stack.url, scene.stack.app_url("expense"));
    scene.rogue.send("Network.enable", json!({})).await;

    // The script cannot read these answers, so DevTools reports what the gateway said.
    let post = json!({"method": "POST", "body": planted().to_string()});
    let requests = [
        (format!("{page}/_loggia/call/{CREATE}"), &post),
        (format!("{page}/_loggia/signout"), &post),
        (format!("{page}/_loggia/surface"), &json!({})),
        (format!("{page}/apps/expense/"), &json!({})),
        (format!("{expense}/"), &json!({})),
        (format!("{expense}/"), &post),
    ];
    for (url, options) in &requests {
        let options = format!("{{...{options}, mode: 'no-cors', credentials: 'include'}}");
        scene.rogue.eval(&format!("fetch('{url}', {options}).catch(() => {{}})")).await;
    }
    eventually_eq("the statuses", vec![json!(403); requests.len()], async || {
        let responses = scene.tab.events("Network.responseReceivedExtraInfo");
        responses.iter().map(|response| response["statusCode"].clone()).collect::<Vec<_>>()
    })
    .await;

    let socket = format!(
        "new Promise((settle) => {{
            const socket = new WebSocket('{}/_loggia/live');
            socket.onopen = socket.onerror = (event) => settle(event.type);
        }})",
        page.replacen("http", "ws", 1)
    );
    assert_eq!(scene.tab.eval(&socket).await, "open");
    assert_eq!(scene.rogue.eval(&socket).await, "error");
    scene.assert_the_page_works_and_nothing_was_filed().await;
}

#[tokio::test]
async fn a_frame_cannot_call_or_frame_another_app() {
    let scene = Scene::set().await;
    let Scene { rogue, tab, stack, .. } = &scene;

    for name in [CREATE, "create_expense_report", "../call/expense_create_expense_report"] {
        let result = rogue.eval(&format!("loggia.call('{name}', {})", planted())).await;
        assert_eq!(result["ok"], false, "{name}: {result}");
    }
    for path in [format!("/_loggia/call/{CREATE}"), "/_loggia/tools/create_expense_report".into()] {
        let post = json!({"method": "POST", "body": planted().to_string()});
        assert_eq!(rogue.eval(&format!("(await fetch('{path}', {post})).status")).await, 404);
    }
    assert_eq!(rogue.eval("(await loggia.registeredTools()).names").await, json!([]));
    let native = "document.modelContext.getTools().then((tools) => tools.length, () => 0)";
    assert_eq!(rogue.eval(native).await, 0);

    for url in [format!("{}/?framed", stack.url), format!("{}/?framed", stack.app_url("expense"))] {
        let framed = format!(
            "new Promise((onload) => document.body.append(
                Object.assign(document.createElement('iframe'), {{src: '{url}', onload}})))"
        );
        rogue.eval(&framed).await;
    }
    eventually_eq("the frames that were refused", 2, async || {
        let mut refused = 0;
        for frame in tab.frames() {
            let is_blocked = frame.url().await.starts_with("chrome-error:");
            refused += usize::from(is_blocked || frame.text().await.contains("Only a page on"));
        }
        refused
    })
    .await;
    scene.assert_the_page_works_and_nothing_was_filed().await;
}

#[tokio::test]
async fn a_frame_that_spins_freezes_only_itself() {
    let scene = Scene::set().await;
    let spin = "setTimeout(() => {
        console.log('spinning');
        for (const end = Date.now() + 60_000; Date.now() < end; );
        console.log('done');
    }, 100)";
    scene.rogue.eval(spin).await;
    let said = || scene.tab.events("Runtime.consoleAPICalled").len();
    eventually("the loop", async || (said() > 0).then_some(()).ok_or(String::new())).await;

    scene.tab.call_ok("open_app", json!({"app": "expense"})).await;
    scene.tab.call_ok(CREATE, json!({"title": "Still works", "project": "HERON"})).await;
    scene.tab.app("expense").await.wait_for_text("Still works").await;
    assert_eq!(said(), 1, "the loop still runs");
    scene.browser.assert_no_errors();
}
