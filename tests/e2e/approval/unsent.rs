//! An approval says "sent" only of a call that may have arrived, and "run" only of one that ran.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use axum::{
    Json, Router,
    routing::{get, post},
};
use loggia_tests::{Answer, Port, Stack, eventually_eq};
use serde_json::{Value, json};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Notify,
};

use super::{approved, id_in, naming, outcomes, press, state_of};

/// An app that stops listening as it gives its tool list, once `is_leaving` is set.
async fn vanishing_app(port: &Port, is_leaving: Arc<AtomicBool>) {
    let (address, stop) = (port.address(), Arc::new(Notify::new()));
    let stopped = stop.clone().notified_owned();
    let close = [("connection", "close")];
    let list = async move || {
        if is_leaving.load(Relaxed) {
            stop.notify_one();
            while TcpStream::connect(address).await.is_ok() {}
        }
        let pay = json!({ "name": "pay", "description": "Pays.", "annotations": { "consequentialHint": true } });
        (close, Json(json!({ "tools": [pay, { "name": "touch", "description": "Touches." }] })))
    };
    let router = Router::new()
        .route("/_loggia/tools", get(list))
        .route("/_loggia/tools/{name}", post((close, r#"{"result": {"ok": true, "data": 1}}"#)))
        .fallback((axum::http::StatusCode::NOT_FOUND, close));
    let serving = axum::serve(TcpListener::bind(address).await.unwrap(), router);
    tokio::spawn(serving.with_graceful_shutdown(stopped).into_future());
}

#[tokio::test]
async fn a_call_that_was_never_sent_keeps_its_approval_and_its_deadline() {
    let (port, is_leaving) = (Port::reserve(), Arc::<AtomicBool>::default());
    vanishing_app(&port, is_leaving.clone()).await;
    let stack = Stack::gateway(&format!(
        "approval.use_within = '10m'\n\
         rules = [{{ name = 'one', tools = ['x_pay'], effect = {{ calls = 1, per = '1h' }} }}]\n\
         [apps.x]\nupstream = '{}'\nroles = ['employee']\ntools = 'server'",
        port.url()
    ))
    .await;
    let chen = stack.client("chen").await;
    let fail_to_send = async |id: &str| {
        // After a change the list is fetched again, and so the app goes between list and call.
        chen.call_ok("x_touch", json!({})).await;
        is_leaving.store(true, Relaxed);
        let failed = chen.call("x_pay", naming(id, json!({}))).await;
        assert_eq!(failed.refusal(), (503, "app_unavailable"));
        assert_eq!(failed.result()["next"]["input"]["approval_id"], id);
        assert_eq!(state_of(&chen, id).await, "approved");
        is_leaving.store(false, Relaxed);
        vanishing_app(&port, is_leaving.clone()).await;
    };

    let id = approved(&chen, "x_pay", json!({})).await;
    fail_to_send(&id).await;
    stack.change_store("UPDATE approvals SET expires_ms = expires_ms - 600000").await;
    assert_eq!(
        chen.call("x_pay", naming(&id, json!({}))).await.refusal(),
        (403, "approval_expired")
    );
    assert_eq!(
        outcomes(&stack, "approval").await[..4],
        ["pending", "approved", "forwarded", "not_sent"]
    );

    // Neither attempt that was never sent counts against the limit of one.
    eventually_eq("the tools", 2, async || chen.tools("x_").await.len()).await;
    let id = approved(&chen, "x_pay", json!({})).await;
    fail_to_send(&id).await;
    eventually_eq("the tools", 2, async || chen.tools("x_").await.len()).await;
    assert_eq!(chen.call_ok("x_pay", naming(&id, json!({}))).await, 1);
}

#[tokio::test]
async fn a_page_tool_has_run_only_once_the_page_says_so() {
    let app = loggia_tests::Mock::serve(Router::new());
    let stack = Stack::gateway(&app.config("till", "page")).await;
    let chen = stack.client("chen").await;
    let refund = async |key: &str, input: Value| {
        let tool = json!({ "name": "refund", "description": "Refunds.", "annotations": { "consequentialHint": true } });
        let body = json!({ "frames": { "till": { "tools": [tool] } }, "input": input });
        let request = chen.post("/_loggia/call/till_refund").header("idempotency-key", key);
        let request = request.header("content-type", "application/vnd.loggia.frames+json");
        Answer::to(request.body(body.to_string())).await
    };
    let id = id_in(refund("ask", json!({})).await.result());
    assert_eq!(press(&chen, &id, "ran").await.refusal(), (404, "unknown_approval"));
    press(&chen, &id, "approve").await;

    let lost = refund("first", naming(&id, json!({}))).await;
    assert_eq!(refund("first", naming(&id, json!({}))).await.body["run"], lost.body["run"]);
    let repeat = refund("second", naming(&id, json!({}))).await;
    assert_eq!((repeat.refusal(), &repeat.body["run"]), ((409, "outcome_unknown"), &Value::Null));

    assert_eq!(lost.body["run"]["approval_id"], id);
    let other_session = stack.anonymous().sign_in("chen").await;
    assert_eq!(press(&other_session, &id, "ran").await.refusal(), (404, "unknown_approval"));
    assert_eq!(press(&chen, &id, "ran").await.status, 200);
    assert_eq!(refund("third", naming(&id, json!({}))).await.refusal(), (409, "no_change"));

    let id = id_in(refund("ask again", json!({})).await.result());
    press(&chen, &id, "approve").await;
    refund("fourth", naming(&id, json!({}))).await;
    assert_eq!(press(&chen, &id, "not-run").await.status, 200);
    let repeat = refund("fifth", naming(&id, json!({}))).await;
    assert_eq!(repeat.result()["data"]["result"]["code"], "not_run");
}
