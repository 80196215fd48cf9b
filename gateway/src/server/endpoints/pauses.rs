//! The Pause and Resume buttons of the status view.

use std::sync::Arc;

use axum::{Router, extract::State, routing::post};
use serde::Deserialize;
use serde_json::json;

use super::{Reply, Shared, extract::OperatorSession};
use crate::{
    calls::pauses::{
        self,
        store::{self, Operator},
    },
    server::{
        Gateway,
        reply::{self, SmallJson},
    },
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Change {
    /// Empty for every agent.
    tools: Vec<String>,
    reason: Option<String>,
}

pub fn routes() -> Router<Arc<Gateway>> {
    Router::new().route("/_loggia/pause", post(pause)).route("/_loggia/resume", post(resume))
}

async fn pause(
    State(gateway): Shared,
    OperatorSession(session): OperatorSession,
    SmallJson(Change { tools, reason }): SmallJson<Change>,
) -> Reply {
    let asked = pauses::parse(&tools, reason.as_deref(), Some(&gateway.snapshot().config))?;
    store::pause(&gateway.database, &asked, Operator::SignedIn(&session)).await?;
    in_force(&gateway).await
}

async fn resume(
    State(gateway): Shared,
    OperatorSession(session): OperatorSession,
    SmallJson(Change { tools, .. }): SmallJson<Change>,
) -> Reply {
    let named = pauses::parse(&tools, None, None)?;
    store::resume(&gateway.database, &named, Operator::SignedIn(&session)).await?;
    in_force(&gateway).await
}

async fn in_force(gateway: &Gateway) -> Reply {
    gateway.calls.pauses.refresh().await?;
    reply::ok(&json!({ "pauses": gateway.calls.pauses.list() }))
}
