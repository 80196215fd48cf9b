//! The admin listener, for supervisors and monitoring. It asks nobody to sign in.

mod metrics;
mod traffic;

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    response::{IntoResponse, Response},
    routing::get,
};
use http::{StatusCode, header};
use tokio::net::TcpListener;

pub use self::traffic::Traffic;
use super::Gateway;

/// Serves for as long as it is polled, so that `/readyz` can report a drain.
pub async fn serve(gateway: Arc<Gateway>, listener: TcpListener) -> std::io::Result<()> {
    let router = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics));
    axum::serve(listener, router.with_state(gateway)).await
}

/// An app that is down leaves the gateway ready, as does a store that takes no writes: another
/// gateway would do no better, and this one still serves pages and reads.
async fn ready(State(gateway): State<Arc<Gateway>>) -> (StatusCode, &'static str) {
    if gateway.leaving.is_cancelled() {
        (StatusCode::SERVICE_UNAVAILABLE, "draining\n")
    } else if !gateway.sessions.is_trusted() {
        (StatusCode::SERVICE_UNAVAILABLE, "the store is not answering\n")
    } else if !gateway.audit.health().writable {
        (StatusCode::OK, "ok, but the store takes no writes\n")
    } else {
        (StatusCode::OK, "ok\n")
    }
}

async fn metrics(State(gateway): State<Arc<Gateway>>) -> Result<Response, StatusCode> {
    let body = metrics::render(gateway).await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    let kind = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Ok(([(header::CONTENT_TYPE, kind)], body).into_response())
}
