//! Hands a recorded call to its source, and makes the front end's answer from the reply.

use std::sync::Arc;

use loggia_protocol::Refusal;

use super::{
    Answer, Checked,
    answer::{Context, Run},
    record::Recorded,
};
use crate::{
    base::json,
    policy::Policy,
    tools::{AppSurface, Delivery, Listing, ToolResult, outcome_unknown},
};

/// An error means that the app cannot have run the call.
pub async fn send(recorded: Recorded<'_>, policy: &Arc<Policy>) -> Result<Answer, Refusal> {
    let (checked, approval) = (&*recorded.spent().checked, recorded.spent().approval.as_deref());
    let Checked { call, access, source, tool, list, .. } = checked;
    let app = &access.app;
    let grant = approval.map(|it| it.grant(app.public_url.to_string(), &tool.declared.name));
    let mut reply = source.call(&checked.for_source(), grant).await.or_else(|failure| {
        let unavailable = app.unavailable(&failure);
        match tool.is_changing() && failure.may_have_run() {
            true => Ok(ToolResult::from(outcome_unknown(unavailable.status, &call.tool)).into()),
            false => Err(unavailable),
        }
    })?;
    let (sub, code) = (&access.session.person.sub, reply.result.code().unwrap_or("ok"));
    tracing::debug!(tool = &*call.tool, sub, caller = call.caller.as_str(), code, "called a tool");

    tool.fit_result(&mut reply.result, &call.arguments);
    let mut answer = Answer::new(reply.result);
    answer.context = reply.context.map(|value| Context { app: app.id().into(), value });
    // The page gets back the value that was checked.
    answer.run = (source.delivery() == Delivery::Permit).then(|| Run {
        app: app.id().into(),
        name: tool.declared.name.clone(),
        input: json::raw(&call.arguments),
        approval_id: approval.map(|approval| approval.id.clone()),
    });
    if let (Some(before), Some(after)) = (list, reply.tools)
        && before.digest != after.digest
    {
        let surface = |tools| AppSurface::new(source, access.clone(), Listing::of(tools), policy);
        answer.note_change(&surface(before.clone()), surface(after));
    }
    Ok(answer)
}
