//! What an app receives: the browser's request without anything that only the gateway may say,
//! and then what the gateway says.

use http::{HeaderMap, HeaderName, HeaderValue, Uri, Version, header, request::Parts};
use loggia_protocol::{Scope, header::FORWARDED_PREFIX};

use super::hop;
use crate::{
    apps::{AppAccess, Via},
    base::headers::FORWARDED_FOR,
    identity::session::cookie,
};

const FORWARDED_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");
const FORWARDED_PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");

/// The families of headers that apps believe because a proxy sets them.
const PROXY_ONLY: &[&str] = &[
    "x-loggia-",
    "x-forwarded-",
    "x-auth-request-",
    "x-real-ip",
    "x-original-",
    "x-rewrite-url",
    "forwarded",
];

pub fn rewrite(head: &mut Parts, access: &AppAccess, via: Via, forwarded_for: HeaderValue) {
    let app = &access.app;
    let headers = &mut head.headers;
    let claim_headers = &app.config.claim_headers;
    hop::strip(headers, |name| {
        // hyper has answered `Expect` already. Without `Trailer` it sends no fields after a body,
        // where any of these names could come again.
        matches!(name, "expect" | "trailer")
            || PROXY_ONLY.iter().any(|family| starts_like(name, family))
            || claim_headers.keys().any(|ours| name.len() == ours.len() && starts_like(name, ours))
    });
    keep_app_cookies(headers);

    let addresses = app.addresses(via);
    headers.insert(header::HOST, addresses.host.clone());
    headers.insert(FORWARDED_HOST, addresses.host.clone());
    headers.insert(FORWARDED_PROTO, addresses.scheme.clone());
    headers.insert(FORWARDED_FOR, forwarded_for);
    if via == Via::Mount {
        headers.insert(FORWARDED_PREFIX, addresses.prefix.clone());
    }
    access.identify(headers, Scope::Browse);

    head.uri = below(&head.uri, addresses.prefix.len());
    head.version = Version::HTTP_11;
}

/// Compares as CGI-style servers do, to whom `_`, `.` and `-` are one character.
fn starts_like(name: &str, start: &str) -> bool {
    let fold = |byte: u8| if byte.is_ascii_alphanumeric() { byte | 0x20 } else { b'-' };
    name.len() >= start.len() && name.bytes().zip(start.bytes()).all(|(a, b)| fold(a) == fold(b))
}

fn keep_app_cookies(headers: &mut HeaderMap) {
    let kept: Vec<_> = cookie::pairs(headers).filter(|pair| !cookie::is_reserved(pair)).collect();
    match (!kept.is_empty()).then(|| HeaderValue::try_from(kept.join(&b"; "[..]))) {
        Some(Ok(line)) => headers.insert(header::COOKIE, line),
        _ => headers.remove(header::COOKIE),
    };
}

/// The path and query after the mount's `prefix_len` bytes, otherwise byte for byte.
fn below(uri: &Uri, prefix_len: usize) -> Uri {
    let Some(target) = uri.path_and_query() else { return Uri::default() };
    if prefix_len == 0 {
        return target.clone().into();
    }
    let rest = &target.as_str()[prefix_len..];
    let rest = if rest.starts_with('/') { rest.parse() } else { format!("/{rest}").parse() };
    rest.expect("the end of a valid target is valid")
}
