//! What the page shows of the person's approval requests, and what its buttons send.

use std::sync::Arc;

use axum::{
    Router,
    extract::{Path, State},
    routing::{get, post},
};
use http::StatusCode;
use serde_json::json;

use super::{Id, Reply, Shared, SignedIn};
use crate::{
    calls::approval::{ApproveRequest, Event},
    identity::passkey::Ceremony,
    server::{
        Gateway,
        reply::{self, SmallJson},
    },
};

pub fn routes() -> Router<Arc<Gateway>> {
    Router::new()
        .route("/_loggia/approvals", get(list))
        .route("/_loggia/approvals/ended", get(ended))
        .route("/_loggia/approvals/{id}", get(outcome))
        .route("/_loggia/approvals/{id}/challenge", post(challenge))
        .route("/_loggia/approvals/{id}/ran", post(|a, b, c| report(a, b, c, true)))
        .route("/_loggia/approvals/{id}/not-run", post(|a, b, c| report(a, b, c, false)))
        .route("/_loggia/approvals/{id}/approve", post(approve))
        .route("/_loggia/approvals/{id}/decline", post(|a, b, c| refuse(a, b, c, Event::Decline)))
        .route("/_loggia/approvals/{id}/revoke", post(|a, b, c| refuse(a, b, c, Event::Revoke)))
}

async fn list(State(gateway): Shared, SignedIn(session): SignedIn) -> Reply {
    let method = gateway.snapshot().config.approval.method;
    let (list, turn) = gateway.approvals.list(&session, method).await?;
    Ok(reply::json_holding(StatusCode::OK, &list, turn))
}

async fn ended(State(gateway): Shared, SignedIn(session): SignedIn) -> Reply {
    reply::ok(&gateway.approvals.ended(&session.person.sub).await?)
}

async fn outcome(State(gateway): Shared, SignedIn(session): SignedIn, Path(id): Id) -> Reply {
    reply::ok(&gateway.approvals.outcome(&session.person, &id).await?)
}

async fn challenge(State(gateway): Shared, SignedIn(session): SignedIn, Path(id): Id) -> Reply {
    let ceremony = Ceremony::new(&gateway.snapshot().config, &session);
    reply::ok(&gateway.approvals.challenge(&id, &ceremony).await?)
}

async fn approve(
    State(gateway): Shared,
    SignedIn(session): SignedIn,
    Path(id): Id,
    SmallJson(gesture): SmallJson<ApproveRequest>,
) -> Reply {
    let config = &gateway.snapshot().config;
    let ceremony = Ceremony::new(config, &session);
    let approval = gateway.approvals.approve(&id, &ceremony, gesture, config.approval).await?;
    reply::ok(&json!({ "state": approval.state }))
}

async fn refuse(
    State(gateway): Shared,
    SignedIn(session): SignedIn,
    Path(id): Id,
    event: Event,
) -> Reply {
    let ceremony = Ceremony::new(&gateway.snapshot().config, &session);
    let approval = gateway.approvals.reject(&id, &ceremony, event).await?;
    reply::ok(&json!({ "state": approval.state }))
}

async fn report(
    State(gateway): Shared,
    SignedIn(session): SignedIn,
    Path(id): Id,
    ran: bool,
) -> Reply {
    gateway.approvals.finish_permit(&session.person.sub, &session.id, &id, ran).await?;
    reply::ok(&json!({ "state": "done" }))
}
