//! What an operator sees of a running gateway.

use axum::extract::State;
use loggia_protocol::Refusal;
use serde_json::{Value, json};

use super::{Reply, Shared, SignedIn};
use crate::{
    config::Flow,
    relay::{self, Progress},
    server::reply,
    tools::{AppTools, names::tool_names},
};

pub async fn endpoint(State(gateway): Shared, SignedIn(session): SignedIn) -> Reply {
    let snapshot = gateway.snapshot();
    if !snapshot.config.is_operator(&session.person.roles) {
        let message = "The status is for the people who operate this gateway.";
        return Err(Refusal::forbidden("role_required", message).into());
    }
    let flows = &snapshot.config.flows;
    // The rest is still worth seeing while the store is away.
    let progress = relay::progress_of(&gateway.database, flows).await.ok();
    let flows = progress.map(|it| Value::from_iter(flows.iter().zip(it).map(flow)));
    let apps = Value::from_iter(snapshot.catalog.apps.iter().map(|it| app(it)));
    let mut config = snapshot.config.sources.summary();
    config["in_force_since"] = json!(snapshot.since);
    config["unapplied"] = json!(**gateway.unapplied.load());
    config["loose_ends"] = json!(snapshot.config.loose_ends);
    let tools = tool_names(&snapshot.catalog).await;
    config["unmatched"] = json!(snapshot.catalog.policy.unmatched(&snapshot.config.apps, &tools));
    let version = env!("CARGO_PKG_VERSION");
    let report = json!({ "version": version, "apps": apps, "flows": flows, "config": config });
    reply::ok(&report)
}

fn flow((flow, progress): (&Flow, Progress)) -> Value {
    let mut described = json!(flow);
    described["waiting"] = json!(progress.waiting);
    described["lag_seconds"] = json!(progress.lag_seconds());
    described["problem"] = json!(progress.problem);
    described
}

fn app(AppTools { app, vetted, .. }: &AppTools) -> Value {
    let replicas = app.replicas.all().iter().map(|replica| {
        let state = match (replica.is_up(), replica.accepts_traffic()) {
            (false, _) => "down",
            (true, false) => "draining",
            (true, true) => "up",
        };
        json!({ "address": replica.to_string(), "state": state })
    });
    let dropped = vetted.dropped().into_iter();
    let dropped = dropped.map(|(name, message)| json!({ "name": name, "message": message }));
    json!({
        "id": app.id(),
        "title": app.config.title,
        "roles": app.config.roles,
        "tools": app.config.tools.name(),
        "upstreams": Value::from_iter(replicas),
        "dropped": Value::from_iter(dropped),
    })
}
