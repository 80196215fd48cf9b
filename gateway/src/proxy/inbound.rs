//! What an app receives: the browser's request without anything that only the gateway may say,
//! and then what the gateway says.

use http::{HeaderMap, HeaderName, HeaderValue, Request, Uri, Version, header};
use loggia_protocol::{Scope, header::FORWARDED_PREFIX};

use super::hop;
use crate::{
    apps::{Via, Visitor, upstream::ResponseTimeout},
    base::{
        headers::{FORWARDED_FOR, is_like, starts_like},
        identity_headers::names_a_person,
    },
    config::HostHeader,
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

pub fn rewrite<B>(
    request: &mut Request<B>,
    visitor: &Visitor,
    via: Via,
    forwarded_for: HeaderValue,
) {
    let app = visitor.app();
    let headers = request.headers_mut();
    let is_person = matches!(visitor, Visitor::Known(access) if !access.session.is_service());
    hop::strip(headers, |name| {
        // hyper has answered `Expect` already. Without `Trailer` it sends no fields after a body,
        // where any of these names could come again.
        matches!(name, "expect" | "trailer")
            || PROXY_ONLY.iter().any(|family| starts_like(name, family))
            || app.config.claim_headers.keys().any(|ours| is_like(name, ours))
            || !is_person && names_a_person(name)
    });

    let addresses = app.addresses(via);
    match app.config.host_header {
        HostHeader::Public => headers.insert(header::HOST, addresses.host.clone()),
        // Each replica puts in its own.
        HostHeader::Upstream => headers.remove(header::HOST),
    };
    headers.insert(FORWARDED_HOST, addresses.host.clone());
    headers.insert(FORWARDED_PROTO, addresses.scheme.clone());
    headers.insert(FORWARDED_FOR, forwarded_for);
    if via == Via::Mount {
        headers.insert(FORWARDED_PREFIX, addresses.prefix.clone());
    }
    match visitor {
        Visitor::Known(access) => {
            keep_app_cookies(headers);
            access.identify(headers, Scope::Browse);
        }
        Visitor::Anonymous(_) => _ = headers.remove(header::COOKIE),
    }

    if let Some(timeout) = app.config.timeout {
        request.extensions_mut().insert(ResponseTimeout(timeout));
    }
    *request.uri_mut() = below(request.uri(), addresses.prefix.len());
    *request.version_mut() = Version::HTTP_11;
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
