//! Composing the tools of many apps.

use std::time::{Duration, Instant};

use axum::{Router, body::Body, routing::get};
use futures_util::{StreamExt, stream};
use loggia_tests::{Client, Mock};
use serde_json::{Value, json};
use tokio::sync::broadcast;

use crate::{
    calls,
    gateway::{Gateway, app},
    measure::{alternate, at_most, figure},
    peers::Peer,
};

/// An app with `count` tools and a change stream, which says that everything changed on `changes`.
pub fn server_app(count: usize, delay: Duration, changes: broadcast::Sender<()>) -> Router {
    let tools =
        Value::from_iter((0..count).map(|number| calls::tool(&format!("tool_{number}"), true)));
    let list = axum::body::Bytes::from(json!({ "tools": tools }).to_string());
    let list = async move || {
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        list
    };
    let stream = async move || {
        let events = stream::unfold(changes.subscribe(), async |mut changes| {
            let changed = tokio::time::timeout(Duration::from_secs(10), changes.recv()).await;
            Some((
                if changed.is_ok() { "data: {\"changed\":\"tools\"}\n\n" } else { ":\n\n" },
                changes,
            ))
        });
        (
            [("content-type", "text/event-stream")],
            Body::from_stream(events.map(Ok::<_, axum::Error>)),
        )
    };
    Router::new().route("/_loggia/tools", get(list)).route("/_loggia/changes", get(stream))
}

pub async fn fifty_apps() {
    let serve = |delay| {
        Mock::serve(server_app(20, Duration::from_millis(delay), broadcast::Sender::new(1)))
    };
    let (usual, slowest) = (serve(20), serve(50));
    let port = |number| if number == 0 { slowest.port() } else { usual.port() };
    let config: String = (0..50).map(|n| app(&format!("app{n}"), port(n), "server")).collect();
    let gateway = Gateway::start(&config).await;
    tokio::time::sleep(Duration::from_secs(1)).await;

    let millis = async |request: reqwest::RequestBuilder| {
        let began = Instant::now();
        let body = request.send().await.unwrap().bytes().await.unwrap();
        (began.elapsed().as_secs_f64() * 1000.0, body)
    };
    let cold = async |client: &Client| {
        let (took, body) = millis(client.get("/_loggia/surface")).await;
        let surface: Value = serde_json::from_slice(&body).unwrap();
        assert!(surface["tools"].as_array().unwrap().len() > 1000);
        took
    };
    let first = cold(&gateway.client).await;
    let [alone, all] = alternate(15, async |turn| match turn {
        0 => millis(gateway.client.http.get(slowest.url() + "/_loggia/tools")).await.0,
        _ => cold(&Client { cookie: None, ..gateway.client.clone() }.sign_in("chen").await).await,
    })
    .await;
    figure("the slowest app's list", alone, "ms");
    figure("50 apps of 20 tools, a new gateway's first", first, "ms");
    figure("50 apps of 20 tools, a new session's first", all, "ms");
    at_most("ms beyond the slowest app, a new gateway", first - alone, 20.0);
    at_most("ms beyond the slowest app, a new session", all - alone, 20.0);

    let upstream = Peer::upstream(&json!([])).await;
    let nginx = Peer::proxy(&upstream, "").await;
    let response = gateway.client.get("/_loggia/surface").send().await.unwrap();
    let mut unchanged = gateway.load("/_loggia/surface");
    unchanged
        .headers
        .push(format!("If-None-Match: {}", response.headers()["etag"].to_str().unwrap()));
    let contenders = [(nginx.load("/"), &nginx.process), (unchanged, &gateway.process)];
    let [bare, cached] = alternate(5, async |turn| {
        contenders[turn].0.cost(&[contenders[turn].1], 2).await.cpu_micros
    })
    .await;
    figure("the same surface, answered 304", cached, "µs CPU");
    at_most("that / nginx's bare request", cached / bare, 3.0);
}
