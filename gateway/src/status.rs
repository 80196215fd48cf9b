//! What an operator sees of a running gateway.

use std::sync::Arc;

use axum::{extract::State, response::Response};
use http::StatusCode;
use loggia_protocol::Refusal;
use serde_json::{Value, json};

use crate::{
    Gateway, Refused, SignedIn,
    config::Flow,
    doctor,
    estate::{App, Estate},
    relay::{self, Progress},
    reply,
    session::Session,
};

pub async fn endpoint(
    State(gateway): State<Arc<Gateway>>,
    SignedIn(session): SignedIn,
) -> Result<Response, Refused> {
    let estate = gateway.estate();
    if !estate.is_operator(&session) {
        let message = "The status is for the people who operate this gateway.";
        return Err(Refusal::forbidden("role_required", message).into());
    }
    let flows = &estate.config.flows;
    // The rest is still worth seeing while the store is away.
    let progress = relay::progress_of(&gateway.database, flows).await.ok();
    let flows = progress.map(|it| Value::from_iter(flows.iter().zip(it).map(flow)));
    let apps = Value::from_iter(estate.apps.iter().map(|it| app(it)));
    let mut config = estate.config.sources.summary();
    config["in_force_since"] = json!(estate.since);
    config["unapplied"] = json!(**gateway.unapplied.load());
    config["loose_ends"] = json!(estate.config.loose_ends);
    let tools = doctor::tool_names(&estate).await;
    config["unmatched"] = json!(estate.config.policy.unmatched(&estate.config.apps, &tools));
    let version = env!("CARGO_PKG_VERSION");
    let report = json!({ "version": version, "apps": apps, "flows": flows, "config": config });
    Ok(reply::json(StatusCode::OK, &report))
}

impl Estate {
    pub fn is_operator(&self, session: &Session) -> bool {
        self.config.operator_roles.iter().any(|role| session.person.roles.contains(role))
    }
}

fn flow((flow, progress): (&Flow, Progress)) -> Value {
    let mut described = json!(flow);
    described["waiting"] = json!(progress.waiting);
    described["lag_seconds"] = json!(progress.lag_seconds());
    described["problem"] = json!(progress.problem);
    described
}

fn app(app: &App) -> Value {
    let copies = app.copies.all().iter().map(|copy| {
        let state = match (copy.is_up(), copy.is_welcoming()) {
            (false, _) => "down",
            (true, false) => "draining",
            (true, true) => "up",
        };
        json!({ "address": copy.to_string(), "state": state })
    });
    let dropped = app.lists.dropped_tools().into_iter();
    let dropped = dropped.map(|(name, message)| json!({ "name": name, "message": message }));
    json!({
        "id": app.id(),
        "title": app.config.title,
        "roles": app.config.roles,
        "tools": app.config.tools,
        "upstreams": Value::from_iter(copies),
        "dropped": Value::from_iter(dropped),
    })
}
