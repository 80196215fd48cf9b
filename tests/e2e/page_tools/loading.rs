//! What the page and a frame's document tell each other while one of them is not listening.

use std::sync::Arc;

use axum::routing::get;
use loggia_tests::eventually_eq;
use serde_json::json;
use tokio::sync::Notify;

use super::{Scene, document, running};

#[tokio::test]
async fn a_document_hears_of_a_change_that_came_while_it_was_on_its_way() {
    let (asked, released) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
    let held = (asked.clone(), released.clone());
    let slow = get(async move || {
        held.0.notify_one();
        held.1.notified().await;
        document("addEventListener('loggia:changed', () => window.wasTold = true)")
    });
    let app = running("").route("/slow", slow);
    let Scene { tab, .. } = &Scene::new([("app", app)], "").await;
    let frame = tab.app("app").await;
    frame.eval("void setTimeout(() => location.replace('slow'))").await;

    asked.notified().await;
    tab.eval("(await import('/_loggia/page/live.js')).pagesChanged.announce('app')").await;
    released.notify_one();
    frame.wait_for("window.wasTold").await;
}

#[tokio::test]
async fn a_document_that_is_slow_to_answer_the_ping_gets_its_tools_back() {
    let script = "tool('ping', () => 'pong');
        addEventListener('message', ({data}) => {
          for (const end = Date.now() + 2500; data === 'stall' && Date.now() < end; );
          window.hasStalled ||= data === 'stall';
        });";
    let Scene { tab, .. } = &Scene::new([("app", running(script))], "").await;
    tab.wait_for_tool("app_ping").await;
    tab.eval(
        "const frame = document.querySelector('iframe');
         frame.contentWindow.postMessage('stall', '*');
         frame.dispatchEvent(new Event('load'));",
    )
    .await;
    tab.app("app").await.wait_for("window.hasStalled").await;
    eventually_eq("the tool's answer", Ok(json!("pong")), async || {
        tab.try_call("app_ping", json!({})).await
    })
    .await;
}
