//! Runs the built-in tools.

mod audit;
mod explain;
mod find;

use loggia_protocol::{Caller, Refusal};
use serde_json::{Value, json};

use super::{
    Call, Pipeline,
    answer::{Answer, Open},
};
use crate::{
    apps::AppAccess,
    base::{json, path, refusal::not_signed_in},
    tools::{
        Catalog, ID_ARGUMENT, Surface, ToolResult,
        builtin::{self, Builtin},
    },
};

pub fn unwrap_call_tool(call: &mut Call) -> Result<(), Refusal> {
    while let Some((Builtin::CallTool, tool)) = builtin::named(&call.tool) {
        tool.check_arguments(&call.arguments)?;
        call.tool = call.arguments["tool"].as_str().unwrap_or_default().into();
        call.arguments = call.arguments.get_mut("input").map_or(json!({}), Value::take);
        // It is an agent's tool, and no way into what only a person may run.
        call.caller = Caller::Agent;
    }
    Ok(())
}

impl Call {
    /// The tool that will run, which for `call_tool` is the one that it names.
    pub fn target(&self) -> &str {
        let (mut name, mut arguments) = (&*self.tool, &self.arguments);
        while let (Some((Builtin::CallTool, _)), Some(named)) =
            (builtin::named(name), arguments["tool"].as_str())
        {
            (name, arguments) = (named, &arguments["input"]);
        }
        name
    }
}

pub async fn run(
    pipeline: &Pipeline,
    catalog: &Catalog,
    builtin: Builtin,
    call: Call,
) -> Result<Answer, Refusal> {
    let text = |field: &str| call.arguments[field].as_str().filter(|it| !it.trim().is_empty());
    let surface = || call.surface(catalog);
    let data = match builtin {
        Builtin::GetSigninStatus => signin_status(&surface().await),
        Builtin::ExplainMissingTool => explain::missing_tool(&surface().await, text("name"))?,
        Builtin::FindTools => find::tools(&surface().await, text("query").unwrap_or_default()),
        Builtin::GetApprovalState => {
            let session = call.session.as_ref().ok_or_else(not_signed_in)?;
            let id = text(ID_ARGUMENT);
            Box::pin(pipeline.approvals.report(
                &session.person.sub,
                &session.id,
                call.connection.as_deref(),
                id,
            ))
            .await?
        }
        Builtin::SearchAuditLog => return Box::pin(audit::search(pipeline, catalog, &call)).await,
        Builtin::OpenApp => return open_app(catalog, &call, text("app"), text("path")),
        Builtin::CallTool => unreachable!("`call_tool` becomes the call that it names"),
    };
    Ok(Answer::new(ToolResult::done(json::raw(&data))))
}

fn signin_status(surface: &Surface) -> Value {
    let Some(session) = &surface.session else {
        return json!({ "signed_in": false, "message": not_signed_in().message });
    };
    let apps = surface.parts.iter().map(|part| {
        let app = &part.access.app.config;
        json!({ "id": app.id, "title": app.title, "status": part.listing.status })
    });
    json!({ "signed_in": true, "user": session.person, "apps": Value::from_iter(apps) })
}

fn open_app(
    catalog: &Catalog,
    call: &Call,
    id: Option<&str>,
    path: Option<&str>,
) -> Result<Answer, Refusal> {
    let session = call.session.clone().ok_or_else(not_signed_in)?;
    let connection = call.connection.as_ref();
    let app =
        id.and_then(|id| catalog.app_for(id, connection)).map(|it| &it.app).ok_or_else(|| {
            let apps = catalog.apps_for(connection).map(|it| &it.app.config);
            let open = apps.filter(|app| app.admits(&session.person.roles));
            let ids: Vec<_> = open.map(|app| &*app.id).collect();
            Refusal::not_found(
                "unknown_app",
                format!("There is no such app. `app` is one of: {}.", ids.join(", ")),
            )
        })?;
    AppAccess::check(session, app)?;
    app.require_pages()?;
    let open = Open { app: app.id().into(), path: path.map(path_to_show).transpose()? };
    let mut data = json!(open);
    if connection.is_some() {
        // The person may have no tab open.
        let path = open.path.as_deref().unwrap_or("/");
        data["url"] = json!(format!("{}/apps/{}{path}", catalog.config.public_url, open.app));
    }
    Ok(Answer { open: Some(open), ..Answer::new(ToolResult::done(json::raw(&data))) })
}

/// Refuses a path that the page or the proxy would, so that the agent is not told it is showing.
fn path_to_show(target: &str) -> Result<String, Refusal> {
    let path = target.split(['?', '#']).next().unwrap_or_default();
    let why = if !path.starts_with('/') || path[1..].starts_with(['/', '\\']) {
        "it is a path within the app, so it starts with one /"
    } else if target.contains(char::is_control) {
        "it has a control character"
    } else if path::check(path).is_err() {
        "an app has no page under `..` or `_loggia`"
    } else {
        return Ok(target.into());
    };
    Err(Refusal::invalid_argument("path", why))
}
