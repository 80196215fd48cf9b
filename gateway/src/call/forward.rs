//! Sends a recorded call to its app, and turns the app's answer into the page's.

use std::sync::Arc;

use axum::body::Body;
use http::{HeaderValue, Request, StatusCode};
use loggia_protocol::{Change, Grant, Refusal, Review, canonical_json, header};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    Checked,
    answer::{Answer, Context},
    in_page,
    record::Recorded,
};
use crate::{
    approval::{Approval, Delivery},
    config::ToolSource,
    estate::{App, Entry},
    json,
    policy::Policy,
    surface::{Part, registered_name},
    tool_result::{CallError, ToolResult, outcome_unknown},
    upstream::Failure,
};

#[derive(Deserialize)]
struct AppAnswer<'a> {
    result: ToolResult,
    #[serde(borrow)]
    list: Option<&'a RawValue>,
    context: Option<&'a RawValue>,
}

pub fn delivery(entry: &Entry) -> Delivery {
    match entry.app.config.tools {
        ToolSource::Page => Delivery::Permit,
        _ => Delivery::Grant,
    }
}

/// An error means that the app cannot have run the call.
pub async fn send(recorded: Recorded<'_>, policy: &Arc<Policy>) -> Result<Answer, Refusal> {
    let (checked, approval) = (recorded.spent().checked(), recorded.spent().approval());
    let Checked { call, entry, tool, .. } = checked;
    let app = &entry.app;
    if app.config.tools == ToolSource::Page {
        return Ok(in_page::permit(checked, approval));
    }
    let answer = exchange(checked, approval, policy).await.or_else(|failure| {
        let unavailable = app.unavailable(&failure);
        match tool.is_changing() && failure.may_have_run() {
            true => Ok(Answer::new(outcome_unknown(unavailable.status, &call.tool))),
            false => Err(unavailable),
        }
    })?;

    let sub = &entry.session.person.sub;
    if tool.is_changing() && !app.lists.is_watched() {
        // The app has no stream on which to say so itself.
        app.changed(&Change::Tools { sub: Some(sub.clone()) });
    }
    let code = answer.result.result.code().unwrap_or("ok");
    tracing::debug!(tool = call.tool, sub, caller = call.caller.as_str(), code, "called a tool");
    Ok(answer)
}

/// What the app wants the person to read, if it has a review endpoint.
pub(super) async fn review(checked: &Checked) -> Result<Option<Review>, CallError> {
    let app = &checked.entry.app;
    if app.config.tools == ToolSource::Page {
        return Ok(None);
    }
    let answered = app.copies.ask(request(checked, None, "/review"), checked.call.deadline).await;
    let (status, body) = answered.map_err(|failure| app.unavailable(&failure))?;
    let review = match parse(app, status, &body).map(|answer| answer.result) {
        Err(_) if status == StatusCode::NOT_FOUND => return Ok(None),
        Err(failure) => Err(failure),
        Ok(refusal) if refusal.code().is_some() => return Err(CallError::App(refusal)),
        Ok(done) => json::parse(done.data.unwrap_or_default().get())
            .map_err(|cause| Failure::Garbled(format!("is not a review ({cause})"))),
    };
    Ok(Some(review.map_err(|failure| app.unavailable(&failure))?))
}

async fn exchange(
    checked: &Checked,
    approval: Option<&Approval>,
    policy: &Arc<Policy>,
) -> Result<Answer, Failure> {
    let Checked { call, entry, offer, .. } = checked;
    let app = &entry.app;
    let asked = app.lists.now();
    let grant =
        approval.map(|it| it.grant(app.public_url.to_string(), &checked.tool.declared.name));
    let (status, body) = app.copies.ask(request(checked, grant, ""), call.deadline).await?;
    let answered = parse(app, status, &body)?;

    let mut answer = Answer::new(answered.result);
    let is_sendable = |it: &String| it.len() <= 256 && it.bytes().all(|b| b.is_ascii_graphic());
    let context = answered.context.and_then(|it| json::parse(it.get()).ok()).filter(is_sendable);
    answer.context = context.map(|value| Context { app: app.id().into(), value });
    // The call has run, so a bad list does not spoil its result.
    match (offer, answered.list.map(|list| app.lists.accept(entry, list.get(), asked))) {
        (Some(before), Some(Ok(after))) if after.digest != before.digest => answer.note_change(
            &Part::offering(entry.clone(), before.clone(), policy),
            Part::offering(entry.clone(), after, policy),
        ),
        (_, Some(Err(cause))) => {
            tracing::warn!(app = app.id(), %cause, "ignored a call's tool list")
        }
        _ => {}
    }
    Ok(answer)
}

/// The request for the tool's endpoint, or for the one `below` it. Its body is the value that was
/// checked, never the bytes that arrived.
fn request(checked: &Checked, grant: Option<Grant>, below: &str) -> Request<Body> {
    let Checked { call, entry, tool, .. } = checked;
    let target = format!("/_loggia/tools/{}{below}", tool.declared.name);
    let body = match grant {
        // The very bytes of the grant's digest, so that an app needs no RFC 8785 library.
        Some(_) => canonical_json(&call.arguments).into_bytes(),
        None => serde_json::to_vec(&call.arguments).expect("a JSON value has a JSON form"),
    };
    let mut request = App::request(&target, entry.tools_assertion(), Some(body));
    let headers = request.headers_mut();
    headers.insert(header::CALLER, HeaderValue::from_static(call.caller.as_str()));
    if let Some(trace) = &call.trace {
        trace.pass_on(headers);
    }
    let grant = grant.map(|grant| entry.app.keys.sign(Grant::TYPE, &grant));
    for (name, value) in [
        (header::CONTEXT, &call.context),
        (header::IDEMPOTENCY_KEY, &call.idempotency_key),
        (header::GRANT, &grant),
    ] {
        headers.extend(
            value.as_ref().and_then(|it| it.try_into().ok()).map(|it: HeaderValue| (name, it)),
        );
    }
    request
}

/// Reads an app's answer, giving a refusal its status and `next` its registered name.
fn parse<'a>(app: &App, status: StatusCode, body: &'a [u8]) -> Result<AppAnswer<'a>, Failure> {
    let garbled = |cause: String| Failure::Garbled(format!("is {status} with no result ({cause})"));
    let answer: AppAnswer = serde_json::from_slice(body).map_err(|it| garbled(it.to_string()))?;
    let mut result = answer.result.received(status).map_err(|it| garbled(it.into()))?;
    if let Some(next) = &mut result.next {
        next.tool = registered_name(app.id(), &next.tool);
    }
    Ok(AppAnswer { result, ..answer })
}
