//! With each app and the gateway in a process of its own, one can die without the others.

use axum::{Router, http::StatusCode, response::Html, routing::get};
use loggia_tests::{Browser, Mock, Stack, eventually_eq};
use serde_json::json;
use tokio::sync::watch;

use crate::filing::{ADD_LINE, CREATE, report, transport};

#[tokio::test]
async fn a_killed_app_takes_only_its_own_tools_and_comes_back_with_its_data() {
    let mut stack = Stack::processes("").await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "tanaka", "/apps/expense/").await;
    for tool in [CREATE, "approvals_list_expenses", "identity_get_run_receipt"] {
        tab.wait_for_tool(tool).await;
    }
    tab.call_ok(CREATE, json!({"title": "Before the crash", "project": "HERON"})).await;
    tab.eval("window.neverReloaded = true").await;
    let all = tab.tools("").await;
    let others: Vec<_> = all.iter().filter(|name| !name.starts_with("expense_")).cloned().collect();

    stack.process("expense").kill();
    eventually_eq("the tools", others, async || tab.tools("").await).await;
    tab.call_ok("approvals_list_expenses", json!({})).await;
    tab.call_ok("identity_get_run_receipt", json!({})).await;
    let down = tab.call("call_tool", json!({"tool": "expense_get_open_report"})).await;
    assert_eq!(down["code"], "app_unavailable", "{down}");

    stack.restart("expense").await;
    eventually_eq("the tools", all, async || tab.tools("").await).await;
    tab.call_ok(ADD_LINE, transport("After the crash", 20.00)).await;
    let app = tab.app("expense").await;
    app.wait_for_text("Before the crash").await;
    app.wait_for_text("After the crash").await;
    assert_eq!(tab.eval("window.neverReloaded").await, true);
    browser.assert_no_errors();
}

#[tokio::test]
async fn an_app_that_is_down_when_its_page_opens_appears_by_itself() {
    let mut stack = Stack::with_apps(&["expense"], "").await;
    stack.client("chen").await.call_ok(CREATE, report("Lisbon workshop")).await;
    assert!(stack.process("expense").terminate().await.success());
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/apps/expense/").await;
    tab.wait_for_tool("open_app").await;
    assert_eq!(tab.tools("expense_").await.len(), 0);

    stack.restart("expense").await;
    tab.wait_for_tool(CREATE).await;
    tab.app("expense").await.wait_for_text("Lisbon workshop").await;
}

#[tokio::test]
async fn a_page_whose_app_died_while_it_loaded_is_loaded_again() {
    #[derive(Clone, Copy, PartialEq)]
    enum Life {
        First,
        Down,
        Back,
    }
    let life = watch::Sender::new(Life::First);
    let (seen, dying) = (life.clone(), life.clone());
    let health = async move || match *seen.borrow() {
        Life::Down => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::OK,
    };
    let script = async move || {
        if *dying.borrow() == Life::Back {
            return Ok("document.write('The script ran')");
        }
        dying.send_replace(Life::Down);
        dying.subscribe().wait_for(|life| *life == Life::Back).await.unwrap();
        Err(StatusCode::SERVICE_UNAVAILABLE)
    };
    let page = r#"<script src="/_loggia/bridge.js"></script><body><script src="app.js"></script>"#;
    let routes = Router::new().route("/up", get(health)).route("/app.js", get(script));
    let app = Mock::serve(routes.fallback(Html(page)));
    let stack = Stack::gateway(&(app.config("notes", "none") + "health_path = '/up'")).await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/").await;
    tab.click("#link-to-notes").await;

    tab.wait_for_text("is unavailable").await;
    life.send_replace(Life::Back);
    tab.app("notes").await.wait_for_text("The script ran").await;
}

#[tokio::test]
async fn sessions_and_open_pages_survive_the_gateway() {
    let mut stack = Stack::with_apps(&["expense"], "").await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/apps/expense/").await;
    let app = tab.app("expense").await;
    let script = stack.client("chen").await;
    let keys = async || script.get("/.well-known/jwks.json").send().await?.text().await;
    let keys_before = keys().await.unwrap();

    assert!(stack.process("gateway").terminate().await.success());
    stack.restart("gateway").await;
    assert_eq!(script.surface().await["user"]["sub"], "chen");

    // Without a drain, this time.
    stack.restart("gateway").await;
    assert_eq!(keys().await.unwrap(), keys_before);
    tab.wait_for_tool(CREATE).await;
    eventually_eq("the app's tools", 5, async || script.tools("expense_").await.len()).await;
    script.call_ok(CREATE, report("After the restart")).await;
    app.wait_for_text("After the restart").await;
    tab.wait_for_tool(CREATE).await;
    tab.call_ok("expense_list_expense_reports", json!({})).await;
}
