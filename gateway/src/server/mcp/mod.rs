//! `/mcp`: the front end for agents that speak MCP. It keeps no protocol state, so any gateway can
//! answer any request.

mod call;
mod list;
mod listen;
pub mod page_tools;
mod rpc;
pub mod tab_calls;
pub mod tabs;

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode, Version, header, request::Parts};
use hyper::body::{Body as _, Incoming};
use loggia_protocol::{MAX_ARGUMENT_BYTES, Refusal};
use serde_json::{Value, json, value::RawValue};
use tokio::time::Instant;

use self::rpc::{Answer, Message, Rpc};
use super::{Gateway, gateway::Snapshot, oauth, reply, route::RequestLog};
use crate::{
    base::{
        json,
        mcp::{self, LEGACY, MODERN},
    },
    calls::CALL_TIMEOUT,
    config::ServiceAccess,
    identity::{oauth::Bearer, session::services::bearer_tokens},
};

pub const PATH: &str = "/mcp";
/// Arguments, and the message around them.
const MAX_BODY_BYTES: usize = MAX_ARGUMENT_BYTES + 16 * 1024;
/// A body up to this size is read before it has a place in its person's budget.
const SMALL_BODY_BYTES: usize = 8 * 1024;
const MAX_BATCH: usize = 16;

const INSTRUCTIONS: &str = "These are the tools of the person's work apps, each named APP_TOOL. \
    Not all fit in the list: find_tools searches every one, and call_tool runs any. A refusal says \
    why, and often gives the next call. After approval_required, give the person the link in \
    data.url, then repeat the call with approval_id.";

/// One HTTP request from a known agent.
struct Exchange<'a> {
    gateway: &'a Arc<Gateway>,
    snapshot: &'a Snapshot,
    headers: &'a HeaderMap,
    bearer: Arc<Bearer>,
}

pub async fn endpoint(
    gateway: &Arc<Gateway>,
    snapshot: &Snapshot,
    request: Request<Incoming>,
    log: &mut RequestLog<'_>,
) -> Response {
    let (head, body) = request.into_parts();
    let mut response = serve(gateway, snapshot, &head, body, log).await.unwrap_or_else(|refusal| {
        let mut response = rpc::Error::from(refusal).into_response(None);
        if head.version < Version::HTTP_2 && head.method != Method::GET {
            // hyper closes a connection whose body is unread, so the client must not use it again.
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        response
    });
    let advice = match response.status() {
        StatusCode::UNAUTHORIZED => oauth::challenge(&head, &snapshot.config.public_url),
        StatusCode::METHOD_NOT_ALLOWED => {
            Some((header::ALLOW, HeaderValue::from_static("GET, POST")))
        }
        _ => return response,
    };
    response.headers_mut().extend(advice);
    response
}

async fn serve(
    gateway: &Arc<Gateway>,
    snapshot: &Snapshot,
    head: &Parts,
    body: Incoming,
    log: &mut RequestLog<'_>,
) -> Result<Response, Refusal> {
    oauth::check_origin(head, &snapshot.config.public_url)?;
    let bearer = authenticate(gateway, snapshot, &head.headers).await?;
    log.session = snapshot.config.log.access.then(|| bearer.session.clone());
    let exchange = Exchange { gateway, snapshot, headers: &head.headers, bearer };
    if head.method == Method::GET && rpc::header_version(&head.headers) != Some(MODERN) {
        gateway.calls.pauses.check_agents()?;
        return Box::pin(listen::stream(&exchange, None)).await;
    }
    reply::require_method(&head.method, Method::POST)?;
    let kind = head.headers.get(header::CONTENT_TYPE).and_then(|it| it.as_bytes().get(..16));
    if !kind.is_some_and(|kind| kind.eq_ignore_ascii_case(b"application/json")) {
        let status = StatusCode::UNSUPPORTED_MEDIA_TYPE;
        return Err(Refusal::new(status, "not_json", "Send `Content-Type: application/json`."));
    }

    let deadline = Instant::now() + CALL_TIMEOUT;
    let length = body.size_hint().exact().map_or(MAX_BODY_BYTES, |length| length as usize);
    let mut reading = None;
    if (SMALL_BODY_BYTES..=MAX_BODY_BYTES).contains(&length) {
        reading = Some(
            gateway.calls.admission.admit_text(&exchange.bearer.session, length, deadline).await?,
        );
    }
    let body = reply::read_body(body, MAX_BODY_BYTES, deadline).await?;
    drop(reading);
    if body.trim_ascii_start().starts_with(b"[") {
        return Ok(Box::pin(exchange.batch(&body, log)).await);
    }
    Ok(exchange.answer(&body, log).await.into_response())
}

/// No cookie counts here, and nothing else takes these tokens.
async fn authenticate(
    gateway: &Gateway,
    snapshot: &Snapshot,
    headers: &HeaderMap,
) -> Result<Arc<Bearer>, Refusal> {
    let token = bearer_tokens(headers).find_map(|it| str::from_utf8(it).ok()).unwrap_or_default();
    if let Some(bearer) = gateway.connections.by_token(token, &snapshot.config).await? {
        return Ok(bearer);
    }
    match snapshot.services.authenticate(headers, ServiceAccess::Tools)? {
        Some(service) => gateway.connections.of_service(service).await,
        None => Err(Refusal::new(
            StatusCode::UNAUTHORIZED,
            "invalid_token",
            "This agent is not connected, its token has expired, or the person has signed out.",
        )),
    }
}

impl Exchange<'_> {
    async fn answer<'m>(&self, message: &'m [u8], log: &mut RequestLog<'_>) -> Answer<'m> {
        let (id, rpc) = match Message::parse(message) {
            Ok(Some(request)) => (request.id, request.validate(self.headers)),
            Ok(None) => return Answer::Accepted,
            Err(error) => return Answer::Error(None, error),
        };
        let answered = match rpc {
            Ok(rpc) if rpc.method == "tools/call" => {
                call::answer(self, &rpc, message.len(), log).await
            }
            Ok(rpc) => Box::pin(self.dispatch(&rpc)).await,
            Err(error) => Err(error),
        };
        answered.unwrap_or_else(|error| Answer::Error(id, error))
    }

    async fn dispatch<'m>(&self, rpc: &Rpc<'m>) -> Result<Answer<'m>, rpc::Error> {
        self.gateway.calls.pauses.check_agents()?;
        let capabilities = json!({ "tools": { "listChanged": true } });
        let result = match (&*rpc.method, rpc.is_modern) {
            ("tools/list", _) if rpc.params.cursor.is_some() => {
                return Err(rpc.invalid_params("The list has one page, so no cursor is valid."));
            }
            ("tools/list", _) => json!({ "tools": list::describe(self).await? }),
            ("subscriptions/listen", true) => {
                return Ok(Answer::Ready(listen::stream(self, Some(rpc)).await?));
            }
            ("server/discover", true) => json!({
                "supportedVersions": rpc::versions(),
                "capabilities": capabilities,
                "instructions": self.instructions(),
            }),
            ("initialize", false) => {
                let wanted = rpc.params.protocol_version.as_deref();
                let wanted =
                    wanted.ok_or_else(|| rpc.invalid_params("`protocolVersion` is missing."))?;
                let result = json!({
                    "protocolVersion": LEGACY.into_iter().find(|it| *it == wanted).unwrap_or(LEGACY[0]),
                    "capabilities": capabilities,
                    "serverInfo": mcp::implementation(),
                    "instructions": self.instructions(),
                });
                let session = rpc.session_id().map(|id| [(mcp::SESSION_ID, id)]);
                return Ok(Answer::Ready((session, rpc.answer(&result, ())).into_response()));
            }
            ("ping", false) => json!({}),
            _ => return Err(rpc.unknown_method()),
        };
        Ok(rpc.answer(&with_cache_hints(result, rpc), ()))
    }

    /// They name the apps, since an agent does not search for what it has never heard of.
    fn instructions(&self) -> String {
        let apps =
            self.snapshot.catalog.apps_for(Some(&self.bearer.connection)).map(|it| &it.app.config);
        let open = apps
            .filter(|app| app.tools.has_tools() && app.admits(&self.bearer.session.person.roles));
        let named = Vec::from_iter(open.map(|app| format!("{} ({}_)", app.title, app.id)));
        format!("{INSTRUCTIONS} The apps: {}.", named.join(", "))
    }

    /// Only 2025-03-26 has batches.
    async fn batch(&self, body: &[u8], log: &mut RequestLog<'_>) -> Response {
        let has_batches = rpc::header_version(self.headers).is_none_or(|it| it <= "2025-03-26");
        let messages = match serde_json::from_slice::<Vec<&RawValue>>(body) {
            Ok(messages) if has_batches && (1..=MAX_BATCH).contains(&messages.len()) => messages,
            Ok(_) => return rpc::Error::invalid("Send one message at a time.").into_response(None),
            Err(cause) => return rpc::Error::from(cause).into_response(None),
        };
        let mut answers = Vec::new();
        for message in messages {
            let (snapshot, bearer) = match self.authenticate_again().await {
                Ok(current) => current,
                Err(refusal) => return rpc::Error::from(refusal).into_response(None),
            };
            let exchange = Exchange { snapshot: &snapshot, bearer, ..*self };
            let response = exchange.answer(message.get().as_bytes(), log).await.into_response();
            let is_json = response
                .headers()
                .get(header::CONTENT_TYPE)
                .is_some_and(|it| it == "application/json");
            if is_json
                && let Ok(body) = axum::body::to_bytes(response.into_body(), usize::MAX).await
            {
                answers.extend(json::parse::<json::Json>(body));
            }
        }
        match answers.is_empty() {
            true => Answer::Accepted.into_response(),
            false => reply::json(StatusCode::OK, &answers),
        }
    }

    /// After a wait, in which the person may have disconnected the agent or lost a role.
    async fn authenticate_again(&self) -> Result<(Arc<Snapshot>, Arc<Bearer>), Refusal> {
        let snapshot = self.gateway.snapshot();
        let bearer = authenticate(self.gateway, &snapshot, self.headers).await?;
        Ok((snapshot, bearer))
    }
}

/// Without these hints, some clients show no tools.
fn with_cache_hints(mut result: Value, rpc: &Rpc) -> Value {
    if rpc.is_modern {
        result["ttlMs"] = json!(0);
        result["cacheScope"] = json!("private");
        result["_meta"] = json!({ "io.modelcontextprotocol/serverInfo": mcp::implementation() });
    }
    result
}
