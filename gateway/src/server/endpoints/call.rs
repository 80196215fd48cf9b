//! `POST /_loggia/call/{tool}`: the front end of the page, and of apps' buttons.

use std::sync::Arc;

use axum::response::Response;
use http::{HeaderMap, HeaderName, Method, Request, request::Parts};
use hyper::body::{Body as _, Incoming};
use loggia_protocol::{Caller, MAX_ARGUMENT_BYTES, Refusal, header, strict_json};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::surface;
use crate::{
    base::{
        refusal::{self, not_signed_in},
        tool_name::ToolName,
    },
    calls::{Answer, CALL_TIMEOUT, Call},
    identity::session::Session,
    server::{Gateway, gateway::Snapshot, mcp::tab_calls, reply, route::RequestLog},
    tools::{CallError, Frames, builtin},
};

pub const PATH: &str = "/_loggia/call/";

/// `allowed` is what the origin check made of the request. A call that fails it is audited too.
pub async fn endpoint(
    gateway: &Gateway,
    snapshot: &Snapshot,
    request: Request<Incoming>,
    allowed: Result<(), Refusal>,
    log: &mut RequestLog<'_>,
) -> Result<Response, Refusal> {
    let (head, body) = request.into_parts();
    let session = gateway.sessions.find(&head.headers, None).await?;
    let tool = &head.uri.path()[PATH.len()..];
    let caller = Caller::from_headers(&head.headers);
    let call = async {
        allowed?;
        read(gateway, snapshot, session.clone(), tool, &head, body).await
    };
    let call = call.await;
    let mut call = call
        .map_err(|why| gateway.calls.refuse(&snapshot.catalog, session, None, tool, caller, why))?;
    call.trace = Some(log.trace.clone());
    if call.target() != tool {
        log.note_call(call.target());
    }
    let permit = call.permit.clone();
    let answer = match gateway.calls.call(snapshot.catalog.clone(), call).await {
        Ok(answer) => answer,
        Err(CallError::App(result)) => Answer::new(result),
        Err(CallError::Gateway(refusal)) => return Err(refusal),
    };
    Ok(reply::json_holding(answer.result.result.status, &answer, permit))
}

async fn read(
    gateway: &Gateway,
    snapshot: &Snapshot,
    session: Option<Arc<Session>>,
    tool: &str,
    head: &Parts,
    body: Incoming,
) -> Result<Box<Call>, Refusal> {
    let deadline = Instant::now() + CALL_TIMEOUT;
    reply::require_method(&head.method, Method::POST)?;
    if session.is_none() && builtin::named(tool).is_none_or(|(it, _)| it.needs_session()) {
        return Err(not_signed_in());
    }
    let is_envelope = surface::is_envelope(&head.headers);
    let for_frames = if is_envelope && session.is_some() {
        surface::max_frames_bytes(&snapshot.config)
    } else {
        0
    };
    let limit = MAX_ARGUMENT_BYTES + for_frames;
    let length = body.size_hint().exact().map_or(limit, |length| limit.min(length as usize));
    let tool = ToolName::from(tool);
    let admission = &gateway.calls.admission;
    let permit =
        admission.admit_call(&snapshot.catalog, session.as_deref(), &tool, length, deadline);
    let permit = permit.await?;
    let body = reply::read_body(body, limit, deadline).await?;
    let (frames, input) = match is_envelope {
        true => surface::unpack(&snapshot.catalog, session.as_deref(), &body)?,
        false => (Frames::default(), &*body),
    };
    let caller = Caller::from_headers(&head.headers);
    // A button knows its tool by the app's own name for it.
    let is_button = caller == Caller::Person && snapshot.catalog.app(tool.app()).is_some();
    let mut call = Box::new(Call {
        session,
        connection: None,
        frames,
        tool: if is_button { ToolName::new(tool.app(), tool.local()) } else { tool },
        caller,
        context: bounded(&head.headers, header::CONTEXT, 256)?,
        idempotency_key: bounded(&head.headers, header::IDEMPOTENCY_KEY, 128)?,
        arguments: arguments(input)?,
        trace: None,
        deadline,
        permit,
    });
    if let Some(id) = bounded(&head.headers, tab_calls::HEADER, 32)? {
        Box::pin(tab_calls::take_over(gateway, &id, &mut call)).await?;
    }
    Ok(call)
}

fn bounded(headers: &HeaderMap, name: HeaderName, limit: usize) -> Result<Option<String>, Refusal> {
    let Some(value) = headers.get(&name).filter(|value| !value.is_empty()) else { return Ok(None) };
    match str::from_utf8(value.as_bytes()) {
        Ok(text) if text.len() <= limit => Ok(Some(text.into())),
        _ => Err(refusal::bad_request(
            "bad_header",
            format!("`{name}` is at most {limit} characters."),
        )),
    }
}

pub fn arguments(bytes: &[u8]) -> Result<Value, Refusal> {
    if bytes.len() > MAX_ARGUMENT_BYTES {
        return Err(reply::too_large(MAX_ARGUMENT_BYTES));
    }
    if bytes.is_empty() {
        return Ok(json!({}));
    }
    strict_json::parse(bytes).map_err(|cause| refusal::malformed_json("The arguments", cause))
}
