//! Markup stays text, whoever wrote it: a person, an agent, an app or the config.

use axum::{Json, Router, routing::get};
use loggia_tests::{Browser, Frame, Mock, Stack, Tab, button, field, link, role};
use serde_json::{Value, json};

use crate::{
    approval::{id_in, naming},
    filing::{ADD_LINE, CREATE, SUBMIT, transport},
    journey::approve,
    privacy::disclose,
    work::upload_receipt,
};

/// Leaves an attribute, a text area or a title, and plants an element.
const MARKUP: &str = r#"'"></textarea></title><img planted>"#;

/// Parses each page that the app's links reach, and gives those where the markup is an element.
const CRAWL: &str = "
    const found = new Set([location.origin + '/']), planted = [];
    let shown = '';
    for (const address of found) {
        const response = await fetch(address);
        if (!response.headers.get('content-type').startsWith('text/html')) continue;
        const page = new DOMParser().parseFromString(await response.text(), 'text/html');
        if (page.querySelector('[planted]')) planted.push(address);
        shown += page.body.textContent;
        for (const link of page.querySelectorAll('a[href]')) {
            const next = new URL(link.getAttribute('href'), address);
            if (next.origin === location.origin) found.add(next.href.split('#')[0]);
        }
    }
    ({planted, shown})";

/// Each field's markup is told apart by its label.
fn marked(label: &str) -> String {
    format!("{label}{MARKUP}")
}

async fn assert_text(place: &Frame, labels: &[&str]) {
    for label in labels {
        let text = json!(marked(label));
        // Where it is shown as JSON, its quote is escaped.
        let unescaped = r"document.body.textContent.replaceAll('\\', '')";
        place.wait_for(&format!("{unescaped}.includes({text})")).await;
    }
    assert_eq!(
        place.eval("document.querySelector('[planted]')?.parentNode.outerHTML").await,
        Value::Null
    );
}

async fn assert_text_on_every_page(tab: &Tab, app: &str, labels: &[&str]) {
    let crawled = tab.app(app).await.eval(CRAWL).await;
    assert_eq!(crawled["planted"], json!([]));
    for label in labels {
        assert!(crawled["shown"].as_str().unwrap().contains(&marked(label)), "{app}: {label}");
    }
}

async fn open_activity(tab: &Tab) {
    tab.click(role("tab", "Activity")).await;
    tab.eval("document.querySelectorAll('.calls details').forEach((it) => it.open = true)").await;
}

fn names() -> String {
    let [chen, tanaka, role, title] = ["chen", "tanaka", "role", "app"].map(|it| json!(marked(it)));
    format!(
        "signin.demo.personas.chen = {{ name = {chen}, roles = ['employee', {role}] }}
         signin.demo.personas.tanaka.name = {tanaka}
         apps.expense.title = {title}\n"
    )
}

#[tokio::test]
async fn in_the_apps_and_their_dialogs() {
    let stack = Stack::processes(&names()).await;
    let browser = Browser::start().await;
    let chen = stack.open_as(&browser, "chen", "/apps/expense/").await;
    chen.wait_for_tool(CREATE).await;
    chen.call_ok(CREATE, json!({"title": marked("title"), "project": "HERON"})).await;
    let mut meal = transport(&marked("merchant"), 20.00);
    meal["category"] = json!("meals");
    meal["description"] = json!(marked("memo"));
    meal["itemization"] = json!([{"label": marked("item"), "amount": 20}]);
    let line = chen.call_ok(ADD_LINE, meal).await["line_id"].take();
    let receipt = upload_receipt(&stack.client("chen").await, "file'><img planted>.pdf").await;
    chen.call_ok("expense_link_receipt", json!({"line_id": line, "receipt_id": receipt})).await;
    let written = ["title", "merchant", "memo", "item"];
    assert_text(&chen.app("expense").await, &written[..3]).await;
    assert_text_on_every_page(&chen, "expense", &written).await;

    let id = id_in(&chen.call(SUBMIT, json!({})).await);
    assert_text(&chen, &["title", "merchant", "app", "chen"]).await;
    approve(&chen, "merchant").await;
    chen.call_ok(SUBMIT, naming(&id, json!({}))).await;
    chen.click(link("Identity")).await;
    chen.app("identity").await.click(link("Scholarship")).await;
    disclose(&chen).await;
    open_activity(&chen).await;
    assert_text(&chen, &written).await;
    assert_text_on_every_page(&chen, "identity", &[]).await;

    let tanaka = stack.open_as(&browser.new_profile().await, "tanaka", "/apps/approvals/").await;
    tanaka.app("approvals").await.click(link("merchant")).await;
    let queue = tanaka.app("approvals").await;
    queue.fill(field("Reason to reject"), &marked("reason")).await;
    queue.click(button("Reject")).await;
    assert_text(&queue, &["reason", "tanaka"]).await;
    assert_text_on_every_page(&tanaka, "approvals", &["title", "merchant", "memo", "chen"]).await;

    assert_text(&chen.app("expense").await, &["reason", "tanaka"]).await;
    assert_text_on_every_page(&chen, "expense", &["reason"]).await;
    let ruiz = stack.open_as(&browser.new_profile().await, "ruiz", "/apps/expense/").await;
    assert_text_on_every_page(&ruiz, "expense", &["title", "merchant", "chen", "reason"]).await;
    browser.assert_no_errors();
}

#[tokio::test]
async fn on_the_gateways_own_page() {
    let property = json!({"type": "string", "description": marked("hint")});
    let schema = json!({"type": "object", "properties": {marked("key"): property}});
    let tools = json!({"tools": [
        {"name": "write", "description": marked("description"), "inputSchema": schema},
        {"name": "lost", "description": "Refers to nothing.", "inputSchema": {"$ref": marked("dropped")}},
    ]});
    let mock = Mock::serve(Router::new().route("/_loggia/tools", get(Json(tools))));
    let [title, reason, kind] = ["app", "reason", "flow"].map(|it| json!(marked(it)));
    let config = format!(
        "{}{}title = {title}
         [[rules]]\nname = 'ask'\ntools = ['notes_*']\neffect = 'confirm'\nreason = {reason}
         [[flows]]\nfrom = 'notes'\nto = 'expense'\ntype = {kind}",
        names(),
        mock.config("notes", "server"),
    );
    let stack = Stack::with_apps(&["expense"], &config).await;
    let browser = Browser::start().await;
    assert_text(&*browser.open(&stack.url).await, &["chen", "tanaka", "role"]).await;

    let chen = stack.open_as(&browser, "chen", "/").await;
    assert_text(&chen, &["chen", "role", "app"]).await;
    chen.wait_for_tool("notes_write").await;
    chen.call("call_tool", json!({"tool": marked("tool")})).await;
    id_in(&chen.call("notes_write", json!({marked("key"): marked("value")})).await);
    chen.wait_for_text("value").await;
    assert_text(&chen, &["reason"]).await;
    chen.click(button("Decline")).await;
    chen.click(button("Inspector")).await;
    chen.click("#tool-notes_write").await;
    assert_text(&chen, &["description", "key", "hint"]).await;
    open_activity(&chen).await;
    assert_text(&chen, &["tool", "value"]).await;

    let ruiz = stack.open_as(&browser.new_profile().await, "ruiz", "/status").await;
    assert_text(&ruiz, &["app", "dropped", "flow"]).await;
    stack.write_config(&format!("{} = 1\n{config}", json!(marked("mistake"))));
    assert_text(&ruiz, &["mistake"]).await;
    ruiz.click(link("Audit log")).await;
    ruiz.wait_for_text("notes_write").await;
    ruiz.eval("document.querySelectorAll('.audit td button').forEach((it) => it.click())").await;
    assert_text(&ruiz, &["role"]).await;
    ruiz.goto(&format!("{}/audit?person={MARKUP}&rule={MARKUP}", stack.url)).await;
    ruiz.wait_for_text("No entries match").await;
    assert_text(&ruiz, &[]).await;
    browser.assert_no_errors();
}
