//! What the `http` crate does not know of headers.

use http::{HeaderName, HeaderValue, header};

pub const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
pub const ORIGIN_AGENT_CLUSTER: (HeaderName, HeaderValue) =
    (HeaderName::from_static("origin-agent-cluster"), HeaderValue::from_static("?1"));
pub const NOSNIFF: (HeaderName, HeaderValue) =
    (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));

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
