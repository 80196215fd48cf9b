//! Upstreams that route by name, are slow, fail over or hang.

use std::sync::Arc;

use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode},
    routing::{get, post},
};
use loggia_tests::{Browser, Mock};
use nix::sys::signal::Signal;
use serde_json::json;
use tokio::sync::Notify;

use super::*;

#[tokio::test]
async fn the_operator_is_told_of_host_header_and_it_cures_an_ingress() {
    let ingress = Mock::serve(Router::new().fallback(async |headers: HeaderMap| {
        match headers["host"].as_bytes().starts_with(b"127.0.0.1:") {
            true => Ok(format!("{:?}", headers.get("x-forwarded-host"))),
            false => Err(StatusCode::NOT_FOUND),
        }
    }));
    let config = ingress.config("wiki", "none");
    let stack = Stack::gateway(&config).await;
    let chen = stack.client("chen").await;
    let status = async || chen.get("/apps/wiki/").send().await.unwrap().status().as_u16();
    assert_eq!(status().await, 404);
    let hinted = async || status_of(&stack, 0).await["hints"][0]["setting"].take();
    eventually_eq("the hint", json!("host_header"), hinted).await;
    let doctor = Process::run(stack.loggia(&["doctor"])).await;
    assert!(doctor.output.contains(r#"fix: set `host_header = "upstream"`"#), "{}", doctor.output);

    stack.write_config(&format!("{config}host_header = 'upstream'"));
    eventually_eq("the page", 200, status).await;
    let page = chen.get("/apps/wiki/").send().await.unwrap().text().await.unwrap();
    assert!(page.contains("loggia.localhost"), "{page}");
    assert!(Process::run(stack.loggia(&["doctor"])).await.status.success());
}

#[tokio::test]
async fn a_request_that_fails_over_has_the_host_of_the_replica_that_gets_it() {
    let mut other = WireServer::start().await;
    let mut rig = Rig::start().await;
    let (first, second) = (rig.app.port.to_string(), other.port.to_string());
    rig.stack.write_config(&format!(
        "[apps.wiki]\nupstream = ['http://{first}', 'http://{second}']\nroles = ['employee']\n\
         host_header = 'upstream'"
    ));
    rig.stack.process("gateway").wait_for_line("a new config is in force").await;

    // The first replica fails on a kept connection, and then on a new one.
    let mut browser = rig.send("GET /apps/wiki/", "").await;
    let (mut kept, _) = rig.app.accept().await;
    kept.send("HTTP/1.1 204 No Content\n\n").await;
    browser.head().await;
    let mut browser = rig.send("GET /apps/wiki/", "").await;
    other.accept().await.0.send(NO_CONTENT).await;
    browser.head().await;
    let _waiting = rig.send("GET /apps/wiki/", "").await;
    assert_eq!(kept.head().await.all("host"), [&first]);
    drop(kept);
    drop(rig.app.accept().await);
    assert_eq!(other.accept().await.1.all("host"), [&second]);
}

#[tokio::test]
async fn timeout_bounds_the_wait_for_an_answer_and_not_the_answer() {
    let mut rig = Rig::with("apps.wiki.timeout = '1s'").await;
    let mut streaming = rig.send("GET /apps/wiki/events", "").await;
    let mut app = rig.begin_stream(&mut streaming).await;

    let mut waiting = rig.send("GET /apps/wiki/report", "").await;
    let _silent = rig.app.accept().await;
    assert_eq!(waiting.head().await.status(), 504);
    assert_eq!(status_of(&rig.stack, 0).await["hints"][0]["setting"], "timeout");
    app.send("data: late\n\n").await;
    streaming.read_through("late").await;
}

#[tokio::test]
async fn a_replica_that_hangs_leaves_the_rotation_and_one_with_a_slow_tool_stays() {
    let finish = Arc::new(Notify::new());
    let finished = finish.clone();
    let report = async move || {
        finished.notified().await;
        Json(json!({ "result": { "ok": true } }))
    };
    let tool =
        json!({ "name": "report", "description": "It.", "inputSchema": { "type": "object" } });
    let routes = Router::new().route("/_loggia/tools", get(Json(json!({ "tools": [tool] }))));
    let slow = Mock::serve(routes.route("/_loggia/tools/report", post(report)));
    let mut stack = Stack::with_apps(&["identity"], "").await;
    stack.add_replica("identity", "second").await;
    let (first, second) = (stack.port("identity").url(), stack.port("second").url());
    stack.write_config(&format!(
        "apps.identity.upstream = [{first:?}, {second:?}]\n\
         apps.alone = {{ upstream = {second:?}, roles = ['employee'] }}\n{}",
        slow.config("slow", "server")
    ));
    let chen = stack.client("chen").await;
    eventually_eq("the slow tool", 1, async || chen.tools("slow_").await.len()).await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/").await;
    tab.wait_for_tool("slow_report").await;
    let slow_call = tokio::spawn(Answer::to(chen.call_request("slow_report", &json!({}))));

    stack.process("second").signal(Signal::SIGSTOP);
    let state = async |stack: &Stack, app, replica: usize| {
        status_of(stack, app).await["upstreams"][replica]["state"].take()
    };
    eventually_eq("Status", json!("down"), async || state(&stack, 0, 1).await).await;
    let shows = async |app: &str, words: &str| {
        tab.wait_for(&format!(
            "document.getElementById('link-to-{app}').innerText.includes({words:?})"
        ))
        .await
    };
    shows("identity", "Working on 1 of 2 servers").await;
    shows("alone", "Down").await;
    assert_eq!(state(&stack, 2, 0).await, "up");
    finish.notify_one();
    assert_eq!(slow_call.await.unwrap().status, 200);
    for _ in 0..4 {
        let page = chen.get("/apps/identity/").send().await;
        assert_eq!(page.unwrap().status(), 200);
        chen.call_ok("identity_get_run_receipt", json!({})).await;
    }

    stack.process("second").signal(Signal::SIGCONT);
    eventually_eq("Status", json!("up"), async || state(&stack, 0, 1).await).await;
    tab.wait_for_no_text("of 2 servers").await;
    browser.assert_no_errors();
}
