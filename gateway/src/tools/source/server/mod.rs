//! Tools from an app that speaks the app protocol.

mod changes;

use std::{io, sync::Arc, time::Duration};

use axum::body::Body;
use futures_util::{StreamExt, future::join_all};
use http::{HeaderValue, Request, StatusCode};
use loggia_protocol::{Change, Grant, Review, Scope, canonical_json, header};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, timeout};

use super::Reply;
use crate::{
    apps::{
        App, AppAccess,
        upstream::{Failure, Replica, is_event_stream},
    },
    base::{json, push::Push, tool_name::ToolName},
    tools::{AppTools, CallError, ToolCall, ToolResult, ToolSet},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Three missed keep-alive comments.
const IDLE_TIMEOUT: Duration = Duration::from_secs(45);
const MIN_BACKOFF: Duration = Duration::from_millis(100);
const MAX_BACKOFF: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
struct Answer<'a> {
    result: ToolResult,
    #[serde(borrow)]
    list: Option<&'a RawValue>,
    context: Option<&'a RawValue>,
}

pub async fn list(
    tools: &AppTools,
    access: &AppAccess,
    deadline: Instant,
) -> Result<Arc<ToolSet>, Failure> {
    match access.app.replicas.fetch(access.tool_request("/_loggia/tools", None), deadline).await? {
        (status, body) if status.is_success() => {
            tools.vetted.list(&access.session.person.sub, &body)
        }
        (status, _) => Err(Failure::Invalid(format!("is {status}, not a tool list"))),
    }
}

pub async fn review(call: &ToolCall<'_>) -> Result<Option<Review>, CallError> {
    let app = &call.access.app;
    let answered = app.replicas.fetch(request(call, None, "/review"), call.deadline).await;
    let (status, body) = answered.map_err(|failure| app.unavailable(&failure))?;
    let review = match parse(app, status, &body).map(|answer| answer.result) {
        Err(_) if status == StatusCode::NOT_FOUND => return Ok(None),
        Err(failure) => Err(failure),
        Ok(refusal) if refusal.code().is_some() => return Err(CallError::App(refusal)),
        Ok(done) => json::parse(done.data.unwrap_or_default().get())
            .map_err(|cause| Failure::Invalid(format!("is not a review ({cause})"))),
    };
    Ok(Some(review.map_err(|failure| app.unavailable(&failure))?))
}

pub async fn call(
    tools: &AppTools,
    call: &ToolCall<'_>,
    grant: Option<Grant>,
) -> Result<Reply, Failure> {
    let (app, sub) = (&call.access.app, &call.access.session.person.sub);
    let sent = tools.lists.now();
    let answered = app.replicas.fetch(request(call, grant, ""), call.deadline).await;
    let reply = answered.and_then(|(status, body)| {
        let Answer { result, list, context } = parse(app, status, &body)?;
        let is_sendable = |it: &String| it.len() <= 256 && it.bytes().all(|b| b.is_ascii_graphic());
        let context = context.and_then(|it| json::parse(it.get()).ok()).filter(is_sendable);
        // The call has run, so a bad list does not spoil its result.
        let list = list.and_then(|list| {
            let warn =
                |cause: &_| tracing::warn!(app = app.id(), %cause, "ignored a call's tool list");
            tools.vetted.list(sub, list.get().as_bytes()).inspect_err(warn).ok()
        });
        list.iter().for_each(|list| tools.lists.accept(call.access, list.clone(), sent));
        Ok(Reply { result, context, tools: list })
    });
    if call.tool.is_changing() && !tools.lists.is_watched() {
        // The app has no stream on which to say so itself.
        tools.changed(Some(sub));
    }
    reply
}

pub fn tool_path(name: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    format!("/_loggia/tools/{}", utf8_percent_encode(name, RESERVED))
}

/// The request for the tool's endpoint, or for the one `below` it. Its body is the value that was
/// checked, never the bytes that arrived.
fn request(call: &ToolCall, grant: Option<Grant>, below: &str) -> Request<Body> {
    let target = format!("{}{below}", tool_path(&call.tool.declared.name));
    let body = match grant {
        // The very bytes of the grant's digest, so that an app needs no RFC 8785 library.
        Some(_) => canonical_json(&call.arguments).into_bytes(),
        None => serde_json::to_vec(&call.arguments).expect("a JSON value has a JSON form"),
    };
    let mut request = call.access.tool_request(&target, Some(body));
    let headers = request.headers_mut();
    call.add_headers(headers);
    for (name, text) in
        [(header::CONTEXT, call.context), (header::IDEMPOTENCY_KEY, call.idempotency_key)]
    {
        if let Some(Ok(value)) = text.map(HeaderValue::try_from) {
            headers.insert(name, value);
        }
    }
    let grant = grant.map(|grant| call.access.app.sign(Grant::TYPE, &grant));
    request.headers_mut().extend(grant.map(|grant| (header::GRANT, grant)));
    request
}

/// Reads an app's answer, giving a refusal its status and `next` its registered name.
fn parse<'a>(app: &App, status: StatusCode, body: &'a [u8]) -> Result<Answer<'a>, Failure> {
    let invalid = |cause: String| Failure::Invalid(format!("is {status} with no result ({cause})"));
    let answer: Answer = serde_json::from_slice(body).map_err(|it| invalid(it.to_string()))?;
    let mut result = answer.result.received(status).map_err(|it| invalid(it.into()))?;
    if let Some(next) = &mut result.next {
        next.tool = (&ToolName::new(app.id(), &next.tool)).into();
    }
    Ok(Answer { result, ..answer })
}

/// Keeps a change stream open to each replica.
pub async fn watch(tools: &AppTools) {
    let follow = async |replica: &Replica| {
        let mut pause = MIN_BACKOFF;
        loop {
            let began = Instant::now();
            if replica.is_up() && listen(tools, replica).await.is_some() {
                // A stream that ends is the first sign of a replica that died.
                replica.request_health_check();
            }
            // Backs off only from a replica that is up and keeps no stream open.
            let backs_off = replica.is_up() && began.elapsed() < MAX_BACKOFF;
            pause = if backs_off { (pause * 2).min(MAX_BACKOFF) } else { MIN_BACKOFF };
            sleep(pause).await;
        }
    };
    join_all(tools.app.replicas.all().iter().map(|replica| follow(replica))).await;
}

/// Returns `None` if the replica offers no stream, and otherwise when the stream ends.
async fn listen(tools: &AppTools, replica: &Replica) -> Option<()> {
    let request = App::request("/_loggia/changes", tools.app.assertion(None, Scope::Relay), None);
    let response = timeout(CONNECT_TIMEOUT, replica.send(request)).await.ok()?.ok()?;
    if !response.status().is_success() || !is_event_stream(response.headers()) {
        return None;
    }
    replica.set_draining(false);
    let _watching = tools.lists.watch();
    tools.changed(None);

    let bytes = Body::new(response.into_body()).into_data_stream();
    let bytes = tokio_stream::StreamExt::timeout(bytes, IDLE_TIMEOUT);
    changes::follow(bytes.map(|chunk| chunk?.map_err(io::Error::other)), |batch| {
        for change in batch {
            match change {
                Change::Tools { sub } => tools.changed(sub.as_deref()),
                Change::Pages { sub } => {
                    tools.push.send(sub.as_deref(), Push::Pages { app: tools.app.id().into() })
                }
                Change::Outbox => tools.app.outbox_changed.send_replace(()),
                Change::Draining => replica.set_draining(true),
            }
        }
    })
    .await;
    Some(())
}
