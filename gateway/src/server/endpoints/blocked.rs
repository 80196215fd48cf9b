//! What an app's frame was kept from doing, as the page reports it.

use axum::{extract::State, response::IntoResponse};
use http::StatusCode;
use serde::Deserialize;

use super::{Reply, Shared, SignedIn};
use crate::{
    apps::AppAccess,
    base::refusal,
    config::{FEATURES, SERVICE_WORKERS},
    server::reply::SmallJson,
};

#[derive(Deserialize)]
pub struct Report {
    app: String,
    what: String,
}

/// The app's script chooses `what`, so the operator reads only these words and never its own.
pub async fn endpoint(
    State(gateway): Shared,
    SignedIn(session): SignedIn,
    SmallJson(Report { app, what }): SmallJson<Report>,
) -> Reply {
    let snapshot = gateway.snapshot();
    let app = snapshot.registry.app(&app).ok_or_else(refusal::not_found)?;
    AppAccess::check(session, app)?;
    let needs_tab = |did: &str| {
        let message = format!("Its script {did}, which works only in a tab of its own.");
        app.hints.note(r#"open = "tab""#, message);
    };
    match &*what {
        "top" => needs_tab("tried to replace the whole window"),
        "parent" => needs_tab("tried to read the window around it"),
        "shared-memory" => needs_tab("looked for `SharedArrayBuffer`"),
        "tools" => app.hints.note(
            r#"tools = "page""#,
            "Its script tried to register a WebMCP tool, which no agent can see.",
        ),
        name if FEATURES.contains(&name) && name != SERVICE_WORKERS => app.hints.note(
            format!("allow = [{name:?}]"),
            format!("Its script asked for `{name}`, which its frame may not use."),
        ),
        _ => {}
    }
    Ok(StatusCode::NO_CONTENT.into_response())
}
