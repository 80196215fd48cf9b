//! What an operator sees of a running gateway.

use axum::extract::State;
use loggia_database::{QUERY_TIMEOUT, with_timeout};
use serde_json::{Value, json};

use super::{Reply, Shared, extract::OperatorSession};
use crate::{
    calls::pauses::{matches_builtin, store::StoredPause},
    config::{AppConfig, rules::can_match},
    policy::{ToolNames, Unmatched},
    relay,
    server::reply,
    tools::{AppTools, names::tool_names},
};

pub async fn endpoint(State(gateway): Shared, _: OperatorSession) -> Reply {
    let snapshot = gateway.snapshot();
    let (policy, pauses) = (&snapshot.catalog.policy, gateway.calls.pauses.list());
    let flows = &snapshot.config.flows;
    // The rest is still worth seeing while the store is away.
    let (progress, observed) = tokio::join!(
        relay::progress_of(&gateway.database, flows),
        with_timeout(QUERY_TIMEOUT, gateway.calls.observations.report(policy)),
    );
    let flows = progress
        .ok()
        .map(|all| Value::from_iter(all.iter().zip(flows).map(|(it, flow)| it.summary(flow))));
    let apps = Value::from_iter(snapshot.catalog.apps.iter().map(|it| app(it)));
    let mut config = snapshot.config.sources.summary();
    config["in_force_since"] = json!(snapshot.since);
    config["unapplied"] = json!(**gateway.unapplied.load());
    config["loose_ends"] = json!(snapshot.config.loose_ends);
    let is_paused =
        |app: &str| pauses.iter().flat_map(|it| it.pause.pattern()).any(|it| can_match(it, app));
    let tools = tool_names(&snapshot.catalog, |app| policy.may_cover(app) || is_paused(app)).await;
    config["unmatched"] = json!(policy.unmatched(&snapshot.config.apps, &tools));
    let pauses = Value::from_iter(pauses.iter().map(|it| pause(it, &snapshot.config.apps, &tools)));
    let mut store = json!(gateway.audit.health());
    store["kind"] = json!(if gateway.database.has_one_writer() { "SQLite" } else { "PostgreSQL" });
    let version = env!("CARGO_PKG_VERSION");
    reply::ok(&json!({
        "version": version,
        "apps": apps,
        "store": store,
        "flows": flows,
        "config": config,
        "pauses": pauses,
        "observed": observed.ok(),
    }))
}

/// A misspelt name would leave its tool running while the operator thinks that it is stopped.
fn pause(stored: &StoredPause, apps: &[AppConfig], tools: &ToolNames) -> Value {
    let glob = stored.pause.tools.as_ref().filter(|glob| !matches_builtin(glob));
    let unmatched = glob.and_then(|glob| Unmatched::find("", glob, apps, tools));
    let unmatched = unmatched.filter(|it| it.is_certain);
    let mut described = json!(stored);
    described["unmatched"] = json!(unmatched.map(|it| json!({ "nearest": it.nearest })));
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
        "hints": app.hints.all(),
    })
}
