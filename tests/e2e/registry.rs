//! The page's registry and its frames, when answers are late or lost and frames misbehave.

use loggia_tests::{Browser, Stack, Tab, button};
use serde_json::json;

use crate::filing::{CREATE, report};

async fn chen_at(path: &str) -> (Stack, Browser, Tab) {
    let stack = Stack::demo(&[]).await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", path).await;
    tab.wait_for_tool(CREATE).await;
    tab.wait_for_tool("identity_start_auth_mission").await;
    (stack, browser, tab)
}

#[tokio::test]
async fn a_late_surface_does_not_undo_a_call_and_other_tools_are_left_alone() {
    let (_stack, _browser, tab) = chen_at("/").await;
    // Every surface is fetched whole, and then held until the test lets it go.
    tab.eval(
        "const send = fetch; window.held = []; window.changes = 0;
         window.fetch = async (url, options) => {
           if (url !== '/_loggia/surface') return send(url, options);
           const response = await send(url, {cache: 'no-store'});
           return new Promise((resolve) => held.push(() => resolve(response)));
         };
         document.modelContext.addEventListener('toolchange', () => changes++);
         dispatchEvent(new Event('online'))",
    )
    .await;
    tab.wait_for("held.length === 1").await;

    tab.call_ok(CREATE, report("Lisbon")).await;
    assert_eq!(tab.tools("expense_").await.len(), 12, "registered before the call returns");

    tab.eval("held[0]()").await;
    tab.wait_for("held.length === 2").await;
    assert_eq!(tab.tools("expense_").await.len(), 12);
    assert_eq!(tab.eval("changes").await, 7);
}

#[tokio::test]
async fn a_lost_answer_is_a_result_that_says_whether_anything_may_have_changed() {
    let (mut stack, _browser, tab) = chen_at("/").await;
    stack.process("gateway").kill();

    let (read, change) = (json!({"tool": "expense_get_expense_policy"}), json!({"tool": CREATE}));
    assert_eq!(tab.call(CREATE, report("Lisbon")).await["code"], "outcome_unknown");
    assert_eq!(tab.call("call_tool", change).await["code"], "outcome_unknown");
    assert_eq!(tab.call("call_tool", read).await["code"], "app_unavailable");
    tab.wait_for_text("Loggia cannot be reached").await;
}

#[tokio::test]
async fn a_frame_that_floods_is_stopped_and_its_tools_go_on() {
    let (_stack, _browser, tab) = chen_at("/apps/expense/").await;
    let flood = "setTimeout(() => { for (let i = 0; i < 20000; i++) parent.postMessage(i, '*') })";
    // The frame may be gone before it can answer.
    let _ = tab.app("expense").await.try_eval(flood).await;
    tab.wait_for_text("Expenses was stopped").await;

    tab.call_ok(CREATE, report("Lisbon")).await;
    tab.click(button("Open it again")).await;
    tab.wait_for("document.title.includes('Your reports')").await;
    tab.app("expense").await.wait_for_text("Lisbon").await;
}

#[tokio::test]
async fn no_path_leads_a_frame_out_of_its_app() {
    let (stack, _browser, tab) = chen_at("/").await;
    for (path, expected) in [
        ("/reports/1?a=b#c", "reports/1?a=b#c"),
        ("/a%2Fb", "a%2Fb"),
        ("//other.invalid/x", "other.invalid/x"),
        ("javascript:1", "javascript:1"),
        ("/../identity/", ""),
        ("/%2e%2e/identity/", ""),
        ("/..\\identity/", ""),
        ("/x/../_Loggia/surface", ""),
    ] {
        let script = format!(
            "(await import('/_loggia/page/addresses.js'))
               .frameAddress({{url: '/apps/expense/'}}, {})",
            json!(path)
        );
        assert_eq!(tab.eval(&script).await, format!("{}/apps/expense/{expected}", stack.url));
    }
}
