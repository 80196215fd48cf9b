//! What the page reads and sends about the person's connected agents.

use std::sync::Arc;

use axum::{
    Router,
    extract::{Path, Request, State},
    routing::{get, post},
};
use bytes::Bytes;
use http::header::CONTENT_LENGTH;
use loggia_protocol::Refusal;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Id, Reply, Shared, SignedIn, surface};
use crate::{
    base::{json, refusal::malformed_json},
    calls::CALL_TIMEOUT,
    identity::{
        oauth::consents::{self, ListedConnection},
        session::Session,
    },
    server::{Gateway, mcp::tab_calls, reply},
};

/// A page tool's longest result, as escaped UTF-8.
const MAX_RESULT_BYTES: usize = 16 << 20;

pub fn routes() -> Router<Arc<Gateway>> {
    Router::new()
        .route("/_loggia/agents", get(list))
        .route("/_loggia/agents/frames", post(frames))
        .route("/_loggia/agents/{id}/disconnect", post(disconnect))
        .route("/_loggia/agents/calls/{id}/take", post(take))
        .route("/_loggia/agents/calls/{id}/result", post(result))
}

async fn list(State(gateway): Shared, SignedIn(session): SignedIn) -> Reply {
    let config = &gateway.snapshot().config;
    let mut all = consents::of_person(&gateway.database, &session.person.sub).await?;
    all.retain(|it| it.consent.is_valid_under(config));
    let agents =
        all.into_iter().map(|ListedConnection { consent, session: id, allowed_ms, used_ms }| {
            json!({
                "id": consent.agent.connection,
                "name": consent.agent.client_name,
                "is_verified": consent.agent.is_verified,
                "redirect_uri": consent.redirect_uri,
                "apps": consent.scope.apps,
                "read_only": consent.scope.read_only,
                "allowed_ms": allowed_ms,
                "used_ms": used_ms,
                "from_this_session": id == session.id,
            })
        });
    reply::ok(&json!({ "agents": Value::from_iter(agents) }))
}

async fn disconnect(State(gateway): Shared, SignedIn(session): SignedIn, Path(id): Id) -> Reply {
    let stored = consents::find(&gateway.database, &id).await?;
    if let Some(stored) = stored.filter(|it| it.sub == session.person.sub) {
        gateway.disconnect(&stored, "disconnected").await?;
    }
    reply::ok(&json!({}))
}

async fn frames(State(gateway): Shared, SignedIn(session): SignedIn, request: Request) -> Reply {
    let catalog = &gateway.snapshot().catalog;
    let body =
        read(&gateway, &session, request, surface::max_frames_bytes(&catalog.config)).await?;
    if gateway.page_tools.record(catalog, &session, surface::Envelope::parse(&body)?.frames).await?
    {
        gateway.connections.invalidate(&session.id);
    }
    reply::ok(&json!({}))
}

async fn take(State(gateway): Shared, SignedIn(session): SignedIn, Path(id): Id) -> Reply {
    reply::ok(&tab_calls::take(&gateway.database, &session, &id).await?)
}

async fn result(
    State(gateway): Shared,
    SignedIn(session): SignedIn,
    Path(id): Id,
    request: Request,
) -> Reply {
    let outcome = json::parse(read(&gateway, &session, request, MAX_RESULT_BYTES).await?)
        .map_err(|cause| malformed_json("The result", cause))?;
    tab_calls::finish(&gateway.database, &session, &id, &outcome).await?;
    reply::ok(&json!({}))
}

/// Counts against the person's budget while it arrives.
async fn read(
    gateway: &Gateway,
    session: &Session,
    request: Request,
    limit: usize,
) -> Result<Bytes, Refusal> {
    // The listener's time limit has wrapped the body, which no longer knows its size.
    let length =
        request.headers().get(CONTENT_LENGTH).and_then(|it| it.to_str().ok()?.parse().ok());
    let bytes = limit.min(length.unwrap_or(limit));
    let deadline = Instant::now() + CALL_TIMEOUT;
    let _permit = gateway.calls.admission.admit_text(session, bytes, deadline).await?;
    reply::read_body(request.into_body(), limit, deadline).await
}
