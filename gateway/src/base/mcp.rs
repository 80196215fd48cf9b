//! The parts of MCP that the gateway needs both as a client and as a server.

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderName, HeaderValue};
use serde_json::{Value, json};

/// The revision without sessions.
pub const MODERN: &str = "2026-07-28";
/// The revisions with a handshake, newest first. They agree on all that tools need.
pub const LEGACY: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

pub const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
pub const PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub const METHOD: HeaderName = HeaderName::from_static("mcp-method");
pub const NAME: HeaderName = HeaderName::from_static("mcp-name");
pub const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");
/// Marks an argument, in a tool's schema, that a call repeats in a header.
pub const HEADER_MARK: &str = "x-mcp-header";

pub const PARSE_ERROR: i64 = -32700;
pub const INVALID_REQUEST: i64 = -32600;
pub const METHOD_NOT_FOUND: i64 = -32601;
pub const INVALID_PARAMS: i64 = -32602;
pub const INTERNAL_ERROR: i64 = -32603;
pub const HEADER_MISMATCH: i64 = -32020;
pub const MISSING_CAPABILITY: i64 = -32021;
pub const UNSUPPORTED_VERSION: i64 = -32022;
pub const URL_ELICITATION_REQUIRED: i64 = -32042;

pub fn implementation() -> Value {
    json!({ "name": "loggia", "version": env!("CARGO_PKG_VERSION") })
}

pub fn encode_header(text: &str) -> HeaderValue {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && text.trim() == text
        && base64_in(text.as_bytes()).is_none();
    let value = match is_plain {
        true => HeaderValue::from_str(text),
        false => format!("=?base64?{}?=", BASE64_STANDARD.encode(text)).try_into(),
    };
    value.expect("printable ASCII fits in a header")
}

pub fn header_says(header: &HeaderValue, text: &str) -> bool {
    match base64_in(header.as_bytes()) {
        Some(encoded) => BASE64_STANDARD.decode(encoded).is_ok_and(|it| it == text.as_bytes()),
        None => header == text,
    }
}

fn base64_in(header: &[u8]) -> Option<&[u8]> {
    header.strip_prefix(b"=?base64?")?.strip_suffix(b"?=")
}
