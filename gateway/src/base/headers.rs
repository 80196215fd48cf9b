//! Headers that the `http` crate has no constant for.

use http::{HeaderName, HeaderValue, header};

pub const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
pub const ORIGIN_AGENT_CLUSTER: (HeaderName, HeaderValue) =
    (HeaderName::from_static("origin-agent-cluster"), HeaderValue::from_static("?1"));
pub const NOSNIFF: (HeaderName, HeaderValue) =
    (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
