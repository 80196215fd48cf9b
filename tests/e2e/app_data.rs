//! An app's data travels as its bytes: through a call, an approval, the page and a flow.

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    extract::{Path, RawQuery},
    http::StatusCode,
    routing::{get, post},
};
use loggia_tests::{Browser, Mock, Stack, eventually, eventually_eq};
use serde_json::json;

use crate::approval::{approved, naming};

/// Each of these is changed or refused by a parser that makes doubles and Rust strings.
const DATA: &str =
    r#"{"total":1234567890123456.78,"id":12345678901234567890123,"cut":"\ud83d","far":1e999}"#;

fn app() -> Router {
    let list = r#"{"tools": [
        {"name": "read", "description": "Cut \ud83d", "annotations": {"readOnlyHint": true}},
        {"name": "change", "description": "Changes."}, {"name": "refuse", "description": "Refuses."},
        {"name": "pay", "description": "Pays.", "annotations": {"consequentialHint": true}}]}"#;
    let call = async |Path(name): Path<String>| match &*name {
        "refuse" => {
            let refusal = format!(r#""code": "no", "message": "Cut \ud83d", "data": {DATA}"#);
            (StatusCode::CONFLICT, format!(r#"{{"result": {{"ok": false, {refusal}}}}}"#))
        }
        _ => (StatusCode::OK, format!(r#"{{"result": {{"ok": true, "data": {DATA}}}}}"#)),
    };
    let review = r#"{"result": {"ok": true, "data": {"title": "Pay \ud83d"}}}"#;
    Router::new()
        .route("/_loggia/tools", get(list))
        .route("/_loggia/tools/{name}", post(call))
        .route("/_loggia/tools/pay/review", post(review))
}

#[tokio::test]
async fn a_result_reaches_the_agent_as_the_app_wrote_it() {
    let app = Mock::serve(app());
    let stack = Stack::gateway(&app.config("x", "server")).await;
    let chen = stack.client("chen").await;
    let id = approved(&chen, "x_pay", json!({})).await;
    let (none, repeat) = (json!({}), naming(&id, json!({})));
    for (tool, input, status) in [
        ("x_read", &none, 200),
        ("x_change", &none, 200),
        ("x_refuse", &none, 409),
        ("x_pay", &repeat, 200),
        ("x_pay", &repeat, 409),
    ] {
        let response = chen.call_request(tool, input).send().await.unwrap();
        assert_eq!(response.status(), status, "{tool}");
        let text = response.text().await.unwrap();
        assert!(text.contains(DATA), "{tool}: {text}");
    }

    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/").await;
    eventually("the result in the browser", async || {
        let script = "const tool = (await document.modelContext.getTools()).find((it) => it.name === 'x_read');
                      tool ? await document.modelContext.executeTool(tool, {}) : ''";
        let text = tab.eval(&format!("{{ {script} }}")).await;
        if text.as_str().unwrap().contains(DATA) { Ok(()) } else { Err(text.to_string()) }
    })
    .await;
    browser.assert_no_errors();
}

#[tokio::test]
async fn an_event_arrives_as_it_was_written_and_a_malformed_one_is_named() {
    let event = |id: &str, version: &str| {
        let head = format!(r#""specversion": "{version}", "id": "{id}", "type": "x.cut""#);
        format!(r#"{{{head}, "time": "2020-01-01T00:00:00Z", "data": {DATA}}}"#)
    };
    let outbox = async move |RawQuery(query): RawQuery| match query.unwrap().contains("after") {
        false => format!(r#"{{"events": [{}, {}]}}"#, event("good", "1.0"), event("bad", "0.3")),
        true => format!(r#"{{"events": [{}]}}"#, event("bad", "0.3")),
    };
    let received = Arc::<Mutex<String>>::default();
    let inbox = received.clone();
    let inbox = async move |delivery: String| {
        inbox.lock().unwrap().push_str(&delivery);
        r#"{"resume_after": "good"}"#
    };
    let sender = Mock::serve(Router::new().route("/_loggia/events", get(outbox)));
    let receiver = Mock::serve(Router::new().route("/_loggia/inbox", post(inbox)));
    let flow = "[[flows]]\nfrom = 'x'\ntype = 'x.cut'\nto = 'y'";
    let stack =
        Stack::gateway(&(sender.config("x", "none") + &receiver.config("y", "none") + flow)).await;

    let ruiz = stack.client("ruiz").await;
    eventually_eq("the flow", json!(["bad", 1, true]), async || {
        let flow = ruiz.get_json("/_loggia/status").await["flows"][0].take();
        json!([
            flow["problem"]["event"],
            flow["waiting"],
            flow["lag_seconds"].as_u64() > Some(3600)
        ])
    })
    .await;
    assert_eq!(received.lock().unwrap().matches(DATA).count(), 1);
}
