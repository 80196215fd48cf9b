//! A server with sessions that follows the specification, except where a test says otherwise.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    body::Body,
    http::{HeaderMap, Method, StatusCode},
    response::{IntoResponse, Response},
    routing::any,
};
use futures_util::{Stream, StreamExt};
use loggia_tests::{Client, Mock, Stack};
use serde_json::{Value, json};

use super::config;

type Exception = Box<dyn Fn(&Seen) -> Option<Response> + Send>;

#[derive(Default)]
pub struct Script {
    pub sessions: Mutex<HashSet<String>>,
    seen: Mutex<Vec<Seen>>,
    exception: Mutex<Option<Exception>>,
}

/// A request that reached the server.
#[derive(Clone, Debug)]
pub struct Seen {
    /// The JSON-RPC method, or else HTTP's.
    pub method: String,
    pub headers: HeaderMap,
    pub message: Value,
}

impl Script {
    pub fn serve() -> (Mock, Arc<Self>) {
        let script = Arc::<Self>::default();
        let serving = script.clone();
        let answer = async move |method, headers, body| serving.answer(method, headers, body);
        let router = Router::new().route("/mcp", any(answer));
        (Mock::serve(router), script)
    }

    /// With a gateway in front, where Chen is signed in and has listed the tools.
    pub async fn behind_gateway(more_config: &str) -> (Stack, Client, Arc<Self>, Mock) {
        let (mock, script) = Self::serve();
        let stack = Stack::gateway(&(config(&[mock.url()]) + more_config)).await;
        let chen = stack.client("chen").await;
        (stack, chen, script, mock)
    }

    /// Replaces the last exception. Where it gives `None`, the server answers as usual.
    pub fn except(&self, exception: impl Fn(&Seen) -> Option<Response> + Send + 'static) {
        *self.exception.lock().unwrap() = Some(Box::new(exception));
    }

    pub fn on(&self, method: &'static str, answer: impl Fn(&Seen) -> Response + Send + 'static) {
        self.except(move |seen| (seen.method == method).then(|| answer(seen)));
    }

    pub fn seen(&self, method: &str) -> Vec<Seen> {
        self.seen.lock().unwrap().iter().filter(|seen| seen.method == method).cloned().collect()
    }

    fn answer(&self, method: Method, headers: HeaderMap, body: String) -> Response {
        let message: Value = serde_json::from_str(&body).unwrap_or_default();
        let method = message["method"].as_str().unwrap_or(method.as_str()).to_owned();
        let seen = Seen { method, headers, message };
        self.seen.lock().unwrap().push(seen.clone());
        let exception = self.exception.lock().unwrap().as_ref().and_then(|it| it(&seen));
        exception.unwrap_or_else(|| self.usual_answer(&seen))
    }

    fn usual_answer(&self, seen: &Seen) -> Response {
        let mut sessions = self.sessions.lock().unwrap();
        match (seen.method.as_str(), seen.session()) {
            ("initialize", _) => {
                let id = loggia_protocol::random_id();
                sessions.insert(id.clone());
                let result = seen.result(json!({ "protocolVersion": "2025-06-18" }));
                ([("mcp-session-id", id)], result).into_response()
            }
            (_, "") => StatusCode::BAD_REQUEST.into_response(),
            (_, id) if !sessions.contains(id) => StatusCode::NOT_FOUND.into_response(),
            ("GET", _) => StatusCode::METHOD_NOT_ALLOWED.into_response(),
            ("DELETE", id) => sessions.remove(id).to_string().into_response(),
            ("tools/list", _) => seen.result(json!({ "tools": [tool("read"), tool("pay")] })),
            ("tools/call", _) => seen.result(text("Done.")),
            _ => StatusCode::ACCEPTED.into_response(),
        }
    }
}

impl Seen {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn session(&self) -> &str {
        self.header("mcp-session-id")
    }

    pub fn response(&self, result: Value) -> Value {
        json!({ "jsonrpc": "2.0", "id": self.message["id"], "result": result })
    }

    pub fn result(&self, result: Value) -> Response {
        Json(self.response(result)).into_response()
    }

    /// `template` with this request's id in place of `ID`.
    pub fn fill(&self, template: &str) -> String {
        template.replace("ID", &self.message["id"].to_string())
    }
}

pub fn tool(name: &str) -> Value {
    let annotations = json!({ "readOnlyHint": name.starts_with("read") });
    json!({ "name": name, "inputSchema": { "type": "object" }, "annotations": annotations })
}

pub fn text(text: &str) -> Value {
    json!({ "content": [{ "type": "text", "text": text }] })
}

pub fn events(chunks: impl Stream<Item = String> + Send + 'static) -> Response {
    let body = Body::from_stream(chunks.map(std::io::Result::Ok));
    ([("content-type", "text/event-stream")], body).into_response()
}
