//! Streamable HTTP: sends a request, and reads until its response.

use std::{sync::Arc, time::Duration};

use axum::body::Body;
use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, header};
use hyper::body::Incoming;
use serde::Serialize;
use tokio::time::{sleep, timeout};

use super::{
    body::{LARGE_ANSWER_BYTES, Resumption, Texts},
    client::Client,
    message::{self, Message},
    rejection::{Error, Rejection},
};
use crate::{
    apps::upstream::{Failure, Replica},
    base::mcp::{LAST_EVENT_ID, METHOD, MODERN, PROTOCOL_VERSION, SESSION_ID},
};

pub const MAX_ANSWER_BYTES: usize = 16 << 20;
/// For a message whose answer has no content.
const ACK_TIMEOUT: Duration = Duration::from_secs(5);
/// The shortest pause before a stream is resumed, whatever the server asks for.
const MIN_RETRY: Duration = Duration::from_millis(100);

/// What was agreed with a server. It is not a socket: each request takes one from the pool.
#[derive(Default)]
pub struct Connection {
    /// `None` until `initialize` has been answered.
    pub version: Option<&'static str>,
    pub session_id: Option<HeaderValue>,
    /// The replica that holds the session. Without one, any will do.
    pub replica: Option<Arc<Replica>>,
}

impl Connection {
    pub fn modern() -> Self {
        Self { version: Some(MODERN), ..Self::default() }
    }

    pub fn is_modern(&self) -> bool {
        self.version == Some(MODERN)
    }

    /// A request that is ready to send, and its id.
    pub fn request(&self, method: &'static str, params: &impl Serialize) -> (u64, Request<Body>) {
        let (id, body) = message::request(method, params, self.is_modern());
        let mut request = self.http(Method::POST, Some(body));
        if self.is_modern() {
            request.headers_mut().insert(METHOD, HeaderValue::from_static(method));
        }
        (id, request)
    }

    pub fn http(&self, method: Method, json: Option<Vec<u8>>) -> Request<Body> {
        let has_body = json.is_some();
        let mut request = Request::new(json.map(Body::from).unwrap_or_default());
        *request.method_mut() = method;
        let headers = request.headers_mut();
        headers.reserve(12);
        if has_body {
            headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        let formats = HeaderValue::from_static("application/json, text/event-stream");
        headers.insert(header::ACCEPT, formats);
        if let Some(version) = self.version {
            headers.insert(PROTOCOL_VERSION, HeaderValue::from_static(version));
        }
        if let Some(id) = &self.session_id {
            headers.insert(SESSION_ID, id.clone());
        }
        request
    }

    pub async fn send(
        &self,
        client: Client<'_>,
        request: Request<Body>,
    ) -> Result<Response<Incoming>, Failure> {
        Ok(client.send(self.replica.as_ref(), request).await?.1)
    }

    /// Sends a request, and gives the JSON of its result.
    pub async fn ask(
        &self,
        client: Client<'_>,
        (id, request): (u64, Request<Body>),
    ) -> Result<Bytes, Error> {
        let response = self.send(client, request).await?;
        self.read_result(client, id, response).await
    }

    pub async fn read_result(
        &self,
        client: Client<'_>,
        id: u64,
        mut response: Response<Incoming>,
    ) -> Result<Bytes, Error> {
        if !response.status().is_success() {
            return Err(Error::Rejected(Box::pin(Rejection::read(response, id)).await));
        }
        let mut resumption = Resumption::default();
        loop {
            let failure = match self.read_stream(client, id, response, &mut resumption).await {
                Ok(None) => Failure::Invalid("has no MCP response in it".into()),
                Err(Error::Failed(broken @ Failure::Broken(_))) => broken,
                Err(error) => return Err(error),
                Ok(Some(result)) => return Ok(result),
            };
            // Whatever goes wrong from here, the request was sent.
            response = Box::pin(self.resume(client, &resumption)).await.ok_or(failure)?;
        }
    }

    /// Sends a notification, a response or a DELETE. Nothing can be done if it is not accepted.
    pub async fn notify(&self, client: Client<'_>, method: Method, json: Option<Vec<u8>>) {
        let sent = async {
            let response = self.send(client, self.http(method, json)).await?;
            Texts::open(response.into_body(), LARGE_ANSWER_BYTES, &client.server.large_answers)
                .await
                .map(Texts::drain)
        };
        _ = timeout(ACK_TIMEOUT, sent).await;
    }

    pub async fn close(&self, client: Client<'_>) {
        if self.session_id.is_some() {
            self.notify(client, Method::DELETE, None).await;
        }
    }

    /// Acts on a request or a notification. A server may wait for its response before it goes on.
    pub async fn handle(&self, client: Client<'_>, message: &Message<'_>) {
        if message.is_list_change() {
            client.report_change();
        } else if let Some(response) = message.response().filter(|_| !self.is_modern()) {
            Box::pin(self.notify(client, Method::POST, Some(response))).await;
        }
    }

    async fn read_stream(
        &self,
        client: Client<'_>,
        id: u64,
        response: Response<Incoming>,
        resumption: &mut Resumption,
    ) -> Result<Option<Bytes>, Error> {
        let status = response.status();
        let mut texts =
            Texts::open(response.into_body(), MAX_ANSWER_BYTES, &client.server.large_answers)
                .await?;
        while let Some(text) = texts.next(resumption).await? {
            // An event that is not JSON-RPC is skipped: the response may yet follow.
            for message in Message::parse_all(&text).unwrap_or_default() {
                let is_response = message.responds_to(id);
                let outcome = match (message.error(), message.result) {
                    (Some(error), _) if is_response || message.has_no_id() => {
                        Err(Error::Rejected(Rejection { status, error, is_response }))
                    }
                    (_, Some(result)) if is_response => Ok(text.slice_ref(result.get().as_bytes())),
                    _ => {
                        self.handle(client, &message).await;
                        continue;
                    }
                };
                texts.drain();
                return outcome.map(Some);
            }
        }
        Ok(None)
    }

    /// A server that numbers its events may hang up, and give the rest to a GET.
    async fn resume(&self, client: Client<'_>, from: &Resumption) -> Option<Response<Incoming>> {
        let last = from.last_event_id.as_ref().filter(|_| !self.is_modern())?.try_into().ok()?;
        sleep(from.retry.max(MIN_RETRY)).await;
        let mut request = self.http(Method::GET, None);
        request.headers_mut().insert(LAST_EVENT_ID, last);
        self.send(client, request).await.ok().filter(|response| response.status().is_success())
    }
}
