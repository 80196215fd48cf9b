//! JSON-RPC messages. What a server sends is borrowed as raw JSON, and parsed only where needed.

use std::{
    borrow::Cow,
    sync::{
        LazyLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};

use crate::base::{
    json::{self, Json},
    mcp::{METHOD_NOT_FOUND, MODERN, implementation},
};

/// No capability is declared, since no request of a server's is relayed to the person.
static META: LazyLock<Json> = LazyLock::new(|| {
    json::raw(&json!({
        "io.modelcontextprotocol/protocolVersion": MODERN,
        "io.modelcontextprotocol/clientInfo": implementation(),
        "io.modelcontextprotocol/clientCapabilities": {},
    }))
});

/// A request, and its id.
pub fn request(method: &str, params: &impl Serialize, is_modern: bool) -> (u64, Vec<u8>) {
    #[derive(Serialize)]
    struct Request<'a, P> {
        jsonrpc: &'static str,
        id: u64,
        method: &'a str,
        params: Params<'a, P>,
    }
    #[derive(Serialize)]
    struct Params<'a, P> {
        #[serde(flatten)]
        own: &'a P,
        #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
        meta: Option<&'a RawValue>,
    }
    static NEXT_ID: AtomicU64 = AtomicU64::new(1);

    let id = NEXT_ID.fetch_add(1, Relaxed);
    let params = Params { own: params, meta: is_modern.then(|| &**META) };
    let mut body = Vec::with_capacity(512);
    serde_json::to_writer(&mut body, &Request { jsonrpc: "2.0", id, method, params })
        .expect("parameters are a JSON object");
    (id, body)
}

pub fn notification(method: &str, params: Value) -> Vec<u8> {
    json!({ "jsonrpc": "2.0", "method": method, "params": params }).to_string().into()
}

/// A request, a notification or a response from the server.
#[derive(Deserialize)]
pub struct Message<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    method: Option<Cow<'a, str>>,
    #[serde(borrow)]
    pub result: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct RpcError {
    pub code: i64,
    pub message: String,
}

impl<'a> Message<'a> {
    /// One message, or a batch, which 2025-03-26 allows.
    pub fn parse_all(json: &'a [u8]) -> serde_json::Result<Vec<Self>> {
        match json.trim_ascii_start() {
            [] => Ok(Vec::new()),
            [b'[', ..] => serde_json::from_slice(json),
            _ => Ok(vec![serde_json::from_slice(json)?]),
        }
    }

    /// The server numbers its own requests, so an id alone does not make a response.
    pub fn responds_to(&self, id: u64) -> bool {
        self.method.is_none()
            && self.id.is_some_and(|it| it.get().trim_matches('"').parse() == Ok(id))
    }

    pub fn has_no_id(&self) -> bool {
        self.id.is_none()
    }

    pub fn error(&self) -> Option<RpcError> {
        self.error.map(|error| json::parse(error.get()).unwrap_or_default())
    }

    pub fn is_list_change(&self) -> bool {
        self.method.as_deref() == Some("notifications/tools/list_changed")
    }

    /// The response that this is owed, if it is a request.
    pub fn response(&self) -> Option<Vec<u8>> {
        let outcome = match self.method.as_deref()? {
            "ping" => r#""result":{}"#.into(),
            _ => format!(r#""error":{{"code":{METHOD_NOT_FOUND},"message":"Method not found"}}"#),
        };
        Some(format!(r#"{{"jsonrpc":"2.0","id":{},{outcome}}}"#, self.id?).into())
    }
}
