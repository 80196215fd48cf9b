//! Where a page tool's call differs from a server tool's: the tab says what the tool is, and the
//! tab runs it. Every step between those two is the same.

use std::sync::Arc;

use loggia_protocol::Refusal;
use serde_json::json;

use super::{
    Call, Checked,
    answer::{Answer, Run},
};
use crate::{
    approval::Approval,
    estate::Entry,
    json,
    policy::{Policy, Subject},
    surface::{Offer, Standing, VettedTool, frames},
    tool_result::ToolResult,
};

pub fn offer(entry: &Entry, call: &Call) -> Result<Arc<Offer>, Refusal> {
    let app = &entry.app.config;
    if call.frames.needs_signin(&app.id) {
        return Err(frames::needs_signin(entry));
    }
    call.frames.offer(&app.id).cloned().ok_or_else(|| {
        let message = format!("The tools of {} exist only in a browser, on the page.", app.title);
        Refusal::not_found("unknown_tool", message)
    })
}

/// A browser holds no input to its schema, so an app may count on seeing all of it. But where a
/// rule reads the arguments, a value of another type could slip past it and be converted later.
pub fn check_arguments(
    policy: &Policy,
    entry: &Entry,
    tool: &VettedTool,
    call: &Call,
) -> Result<(), Refusal> {
    if !call.arguments.is_object() {
        return Err(Refusal::invalid_argument("arguments", "it is not an object"));
    }
    match policy.reads_arguments(Subject::new(&entry.session.person, tool)) {
        true => tool.check_arguments(&call.arguments),
        false => Ok(()),
    }
}

/// Whether the call's `approval_id` is an argument of the app's, and not the gateway's.
pub fn owns_approval_id(entry: &Entry, call: &Call) -> bool {
    let standing = call.frames.offer(entry.app.id()).and_then(|offer| offer.standing(&call.tool));
    matches!(standing, Some(Standing::Offered(tool)) if tool.has_own_approval_id())
}

/// The page gets back the value that was checked, and passes the tool's own result to the agent.
pub(super) fn permit(
    Checked { call, entry, tool, .. }: &Checked,
    approval: Option<&Approval>,
) -> Answer {
    let run = Run {
        app: entry.app.id().into(),
        name: tool.declared.name.clone(),
        input: json::raw(&call.arguments),
        approval_id: approval.map(|approval| approval.id.clone()),
    };
    let message = "The call was handed to the app's page, whose result the gateway does not see.";
    let result = ToolResult::done(json::raw(&json!({ "message": message })));
    Answer { run: Some(run), ..Answer::new(result) }
}
