//! `POST /_loggia/call/{tool}`: the front end of the page, and of apps' buttons.

use std::sync::Arc;

use axum::response::Response;
use http::{HeaderMap, HeaderName, Method, Request, request::Parts};
use hyper::body::{Body as _, Incoming};
use loggia_protocol::{Caller, MAX_ARGUMENT_BYTES, Refusal, header, strict_json};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Call, PATH, TIME_LIMIT, answer::Answer};
use crate::{
    Gateway,
    estate::Estate,
    reply,
    session::{self, Session},
    surface::{Frames, own},
    tool_result::CallError,
};

/// `allowed` is what the origin check made of the request. A call that fails it is audited too.
/// `on_tool` hears which tool is called, which for `call_tool` is not the one in the address.
pub async fn call(
    gateway: &Gateway,
    estate: &Arc<Estate>,
    request: Request<Incoming>,
    allowed: Result<(), Refusal>,
    on_tool: impl FnOnce(&str),
) -> Result<Response, Refusal> {
    let (head, body) = request.into_parts();
    let session = gateway.sessions.find(&head.headers, None).await?;
    let tool = &head.uri.path()[PATH.len()..];
    let caller = Caller::from_headers(&head.headers);
    let call = async {
        allowed?;
        read(gateway, estate, session.clone(), tool, &head, body).await
    };
    let call = call.await;
    let call = call.map_err(|why| gateway.calls.refuse(estate, session, tool, caller, why))?;
    on_tool(call.target());
    let answer = match gateway.calls.call(estate.clone(), call).await {
        Ok(answer) => answer,
        Err(CallError::App(result)) => Answer::new(result),
        Err(CallError::Gateway(refusal)) => return Err(refusal),
    };
    Ok(reply::json(answer.result.result.status, &answer))
}

async fn read(
    gateway: &Gateway,
    estate: &Estate,
    session: Option<Arc<Session>>,
    tool: &str,
    head: &Parts,
    body: Incoming,
) -> Result<Call, Refusal> {
    let deadline = Instant::now() + TIME_LIMIT;
    reply::require_method(&head.method, Method::POST)?;
    if session.is_none() && own::named(tool).is_none_or(|(own, _)| own.needs_session()) {
        return Err(session::not_signed_in());
    }
    let is_envelope = Frames::come_with(&head.headers);
    let for_frames = if is_envelope && session.is_some() { Frames::max_bytes(estate) } else { 0 };
    let limit = MAX_ARGUMENT_BYTES + for_frames;
    let length = body.size_hint().exact().map_or(limit, |length| limit.min(length as usize));
    let permit = gateway.calls.admission.admit(session.as_deref(), length, deadline).await?;
    let body = reply::read_body(body, limit, deadline).await?;
    let (frames, input) = match is_envelope {
        true => Frames::unpack(estate, session.as_deref(), &body)?,
        false => (Frames::default(), &*body),
    };
    Ok(Call {
        session,
        frames,
        tool: super::own::bounded_name(tool),
        caller: Caller::from_headers(&head.headers),
        context: bounded(&head.headers, header::CONTEXT, 256)?,
        idempotency_key: bounded(&head.headers, header::IDEMPOTENCY_KEY, 128)?,
        arguments: arguments(input)?,
        trace: head.extensions.get().cloned(),
        deadline,
        _permit: permit,
    })
}

fn bounded(headers: &HeaderMap, name: HeaderName, limit: usize) -> Result<Option<String>, Refusal> {
    let Some(value) = headers.get(&name).filter(|value| !value.is_empty()) else { return Ok(None) };
    match str::from_utf8(value.as_bytes()) {
        Ok(text) if text.len() <= limit => Ok(Some(text.into())),
        _ => Err(reply::bad_request(
            "bad_header",
            format!("`{name}` is at most {limit} characters."),
        )),
    }
}

fn arguments(bytes: &[u8]) -> Result<Value, Refusal> {
    if bytes.len() > MAX_ARGUMENT_BYTES {
        return Err(reply::too_large(MAX_ARGUMENT_BYTES));
    }
    if bytes.is_empty() {
        return Ok(json!({}));
    }
    strict_json::parse(bytes).map_err(|cause| {
        reply::bad_request("malformed_json", format!("The arguments cannot be read: {cause}."))
    })
}
