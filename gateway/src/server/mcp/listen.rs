//! The stream on which a client hears that its list has changed: `subscriptions/listen`, or the
//! older revisions' GET.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    Extension,
    body::Body,
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use http::{HeaderMap, HeaderValue, header};
use loggia_protocol::Refusal;
use serde_json::{Value, json};
use tokio::{
    sync::broadcast::Receiver,
    time::{Instant, sleep, sleep_until},
};

use super::{
    Exchange, authenticate, list,
    rpc::{Rpc, header_version},
};
use crate::{
    base::{json, mcp::LAST_EVENT_ID, push::Push, refusal::not_found, usage::Held},
    identity::oauth::Bearer,
    server::{Gateway, listener::lasting::Lasting},
};

/// Keeps load balancers from closing a quiet stream, and finds clients that are gone.
const PING_INTERVAL: Duration = Duration::from_secs(25);
/// Hints come in bursts, and most change nothing in a steady list.
const DEBOUNCE: Duration = Duration::from_millis(200);
const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";

struct Listener {
    _counted: Held,
    gateway: Arc<Gateway>,
    bearer: Arc<Bearer>,
    token: HeaderValue,
    hints: [Receiver<Push>; 2],
    /// The version of the list that the client has. `None` if it has not subscribed to changes.
    version: Option<u64>,
    /// The id of a modern client's request.
    subscription: Option<Value>,
}

pub async fn stream(exchange: &Exchange<'_>, rpc: Option<&Rpc<'_>>) -> Result<Response, Refusal> {
    let Exchange { gateway, snapshot, headers, bearer } = exchange;
    let parse = |raw: &serde_json::value::RawValue| json::parse::<Value>(raw.get()).ok();
    let filter = rpc.map(|rpc| rpc.params.notifications.and_then(parse).unwrap_or_default());
    let mut listener = Listener {
        _counted: gateway.push.open_socket(&bearer.session.id)?,
        // Before the list is read, so that no change after that is missed.
        hints: gateway.push.subscribe(&bearer.session.person.sub),
        gateway: Arc::clone(gateway),
        bearer: bearer.clone(),
        // A copy, since the original would keep the socket's buffer alive.
        token: HeaderValue::from_bytes(headers[header::AUTHORIZATION].as_bytes())
            .expect("a header"),
        version: None,
        subscription: rpc.and_then(|rpc| parse(rpc.id)),
    };
    if filter.is_none_or(|filter| filter["toolsListChanged"] == true) {
        listener.version = Some(list::version(gateway, snapshot, bearer).await?);
    }
    let first = listener.first_event(headers);
    // It ends with no result, which a modern client would take to mean that it need not come back.
    let rest = stream::unfold(Box::new(listener), async |mut listener| {
        listener.next_event().await.map(|event| (event, listener))
    });
    let events = stream::once(async { first }).chain(rest);
    let response = events_response(Body::from_stream(events.map(Ok::<_, Infallible>)));
    Ok((Extension(Lasting), response).into_response())
}

pub fn events_response(body: Body) -> Response {
    let headers = [
        ("content-type", "text/event-stream"),
        ("cache-control", "no-store"),
        ("x-accel-buffering", "no"),
    ];
    (headers, body).into_response()
}

pub fn event(message: &impl serde::Serialize) -> String {
    format!("data: {}\n\n", json::raw(message))
}

impl Listener {
    /// An older client that comes back names the list that it had, as its last event's id.
    fn first_event(&self, headers: &HeaderMap) -> String {
        let version = self.version.unwrap_or_default().to_string();
        if self.subscription.is_some() {
            let mut message = self.notification("notifications/subscriptions/acknowledged");
            let agreed = self.version.map(|_| ("toolsListChanged", true));
            message["params"]["notifications"] = Value::from_iter(agreed);
            event(&message)
        } else if headers.get(LAST_EVENT_ID).is_some_and(|last| *last != version) {
            self.list_changed()
        } else if header_version(headers).is_some_and(|it| it >= "2025-11-25") {
            format!("id: {version}\ndata:\n\n")
        } else {
            ":\n\n".into()
        }
    }

    /// `None` once the agent may no longer listen, or the gateway stops.
    async fn next_event(&mut self) -> Option<String> {
        let ping_at = Instant::now() + PING_INTERVAL;
        loop {
            let Self { gateway, bearer, hints: [shared, personal], .. } = self;
            let hint = tokio::select! {
                hint = shared.recv() => hint.unwrap_or(Push::Everything),
                hint = personal.recv() => hint.unwrap_or(Push::Everything),
                () = bearer.session.invalidated() => Push::Everything,
                () = bearer.connection.changed.cancelled() => Push::Everything,
                () = sleep_until(ping_at) => {
                    return (Instant::now() < bearer.expires).then(|| ":\n\n".into());
                }
                () = gateway.stopping.cancelled() => return None,
            };
            if matches!(hint, Push::Tools { .. } | Push::Everything)
                && Box::pin(self.has_changed()).await.ok()?
            {
                return Some(self.list_changed());
            }
        }
    }

    async fn has_changed(&mut self) -> Result<bool, Refusal> {
        sleep(DEBOUNCE).await;
        self.hints = self.hints.each_ref().map(Receiver::resubscribe);
        let snapshot = self.gateway.snapshot();
        snapshot.config.mcp.as_ref().ok_or_else(not_found)?;
        if !self.bearer.holds_under(&snapshot.config) {
            let headers = HeaderMap::from_iter([(header::AUTHORIZATION, self.token.clone())]);
            self.bearer = authenticate(&self.gateway, &snapshot, &headers).await?;
        }
        let Some(known) = &mut self.version else { return Ok(false) };
        let version = list::version(&self.gateway, &snapshot, &self.bearer).await?;
        Ok(std::mem::replace(known, version) != version)
    }

    fn list_changed(&self) -> String {
        let message = event(&self.notification("notifications/tools/list_changed"));
        match (&self.subscription, self.version) {
            (None, Some(version)) => format!("id: {version}\n{message}"),
            _ => message,
        }
    }

    fn notification(&self, method: &str) -> Value {
        let mut message = json!({ "jsonrpc": "2.0", "method": method });
        if let Some(id) = &self.subscription {
            message["params"] = json!({ "_meta": { SUBSCRIPTION_ID: id } });
        }
        message
    }
}
