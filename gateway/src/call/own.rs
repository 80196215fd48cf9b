//! Runs the gateway's own tools.

use loggia_protocol::{Caller, Refusal};
use serde_json::{Value, json};

use super::{
    Call,
    answer::{Answer, Open},
    explain, find,
};
use crate::{
    approval::{self, Approvals},
    estate::{Entry, Estate},
    json, route, session,
    surface::{
        Surface, VettedTool,
        own::{self, OwnTool},
    },
    tool_result::ToolResult,
};

const MAX_NAME_CHARS: usize = 128;

pub fn bounded_name(name: &str) -> String {
    name.chars().take(MAX_NAME_CHARS).collect()
}

/// Turns a call of `call_tool` into the call that it names, which then takes every step.
pub fn unwrap_call_tool(call: &mut Call) -> Result<(), Refusal> {
    while let Some((OwnTool::CallTool, tool)) = own::named(&call.tool) {
        tool.check_arguments(&call.arguments)?;
        call.tool = bounded_name(call.arguments["tool"].as_str().unwrap_or_default());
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
        while let (Some((OwnTool::CallTool, _)), Some(named)) =
            (own::named(name), arguments["tool"].as_str())
        {
            (name, arguments) = (named, &arguments["input"]);
        }
        name
    }
}

pub async fn run(
    approvals: &Approvals,
    estate: &Estate,
    own: OwnTool,
    tool: &VettedTool,
    call: Call,
) -> Result<Answer, Refusal> {
    tool.check_arguments(&call.arguments)?;
    let text = |field: &str| call.arguments[field].as_str().filter(|it| !it.trim().is_empty());
    let surface = async || Surface::compose(estate, call.session.clone()).await.with(&call.frames);
    let data = match own {
        OwnTool::GetSigninStatus => signin_status(&surface().await),
        OwnTool::ExplainMissingTool => explain::missing_tool(&surface().await, text("name"))?,
        OwnTool::FindTools => find::tools(&surface().await, text("query").unwrap_or_default()),
        OwnTool::GetApprovalState => {
            let session = call.session.as_ref().ok_or_else(session::not_signed_in)?;
            let id = text(approval::ID_ARGUMENT);
            Box::pin(approvals.report(&session.person.sub, &session.id, id)).await?
        }
        OwnTool::OpenApp => return open_app(estate, &call, text("app"), text("path")),
        OwnTool::CallTool => unreachable!("`call_tool` becomes the call that it names"),
    };
    Ok(Answer::new(ToolResult::done(json::raw(&data))))
}

fn signin_status(surface: &Surface) -> Value {
    let Some(session) = &surface.session else {
        return json!({ "signed_in": false, "message": session::not_signed_in().message });
    };
    let apps = surface.parts.iter().map(|part| {
        let app = &part.entry.app.config;
        json!({ "id": app.id, "title": app.title, "status": part.status })
    });
    json!({ "signed_in": true, "user": session.person, "apps": Value::from_iter(apps) })
}

fn open_app(
    estate: &Estate,
    call: &Call,
    id: Option<&str>,
    path: Option<&str>,
) -> Result<Answer, Refusal> {
    let session = call.session.clone().ok_or_else(session::not_signed_in)?;
    let app = id.and_then(|id| estate.app(id)).ok_or_else(|| {
        let open = estate.apps.iter().filter(|app| app.config.admits(&session.person.roles));
        let ids: Vec<_> = open.map(|app| app.id()).collect();
        Refusal::not_found(
            "unknown_app",
            format!("There is no such app. `app` is one of: {}.", ids.join(", ")),
        )
    })?;
    Entry::admit(session, app)?;
    let open = Open { app: app.id().into(), path: path.map(path_to_show).transpose()? };
    Ok(Answer { open: Some(open.clone()), ..Answer::new(ToolResult::done(json::raw(&open))) })
}

/// Refuses a path that the page or the proxy would, so that the agent is not told it is showing.
fn path_to_show(target: &str) -> Result<String, Refusal> {
    let path = target.split(['?', '#']).next().unwrap_or_default();
    let why = if !path.starts_with('/') || path[1..].starts_with(['/', '\\']) {
        "it is a path within the app, so it starts with one /"
    } else if target.contains(char::is_control) {
        "it has a control character"
    } else if route::path::check(path).is_err() {
        "an app has no page under `..` or `_loggia`"
    } else {
        return Ok(target.into());
    };
    Err(Refusal::invalid_argument("path", why))
}
