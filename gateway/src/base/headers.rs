//! What the `http` crate does not know of headers.

use std::sync::LazyLock;

use http::{HeaderMap, HeaderName, HeaderValue, header};

pub const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
pub const RESOURCE_POLICY: HeaderName = HeaderName::from_static("cross-origin-resource-policy");
pub const ORIGIN_AGENT_CLUSTER: (HeaderName, HeaderValue) =
    (HeaderName::from_static("origin-agent-cluster"), HeaderValue::from_static("?1"));
pub const NOSNIFF: (HeaderName, HeaderValue) =
    (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));

/// Compares as CGI-style servers do, to whom `_`, `.` and `-` are one character.
pub fn starts_like(name: &str, start: &str) -> bool {
    let fold = |byte: u8| if byte.is_ascii_alphanumeric() { byte | 0x20 } else { b'-' };
    name.len() >= start.len() && name.bytes().zip(start.bytes()).all(|(a, b)| fold(a) == fold(b))
}

pub fn is_like(name: &str, other: &str) -> bool {
    name.len() == other.len() && starts_like(name, other)
}

pub fn is_hop_by_hop(name: &str) -> bool {
    matches!(
        name,
        "connection"
            | "keep-alive"
            | "proxy-authenticate"
            | "proxy-authorization"
            | "proxy-connection"
            | "te"
            | "transfer-encoding"
            | "upgrade"
    )
}

/// No other upgrade is passed on: a tunnel that spoke HTTP would carry requests past every check.
pub fn is_websocket(headers: &HeaderMap) -> bool {
    headers.get(header::UPGRADE).is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

/// For a value from the config that goes on every request. Each distinct one is kept for ever, so
/// that copying it counts no references, which every core would contend for.
pub fn interned(text: &str) -> HeaderValue {
    static KEPT: LazyLock<papaya::HashMap<String, &str>> = LazyLock::new(<_>::default);
    HeaderValue::from_static(
        KEPT.pin().get_or_insert_with(text.into(), || String::from(text).leak()),
    )
}
