//! `called_from`: lets the pages of some apps fetch from another, and embed it.
//!
//! The gateway speaks CORS for the app, since the app cannot know who may call it here.

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode, header};

use crate::{apps::App, base::headers::RESOURCE_POLICY, config::PublicUrl};

/// The id in the host of the page that sent a request. A script can withhold these headers, but
/// cannot name another origin in them.
pub fn sender<'a, B>(request: &'a Request<B>, page: &PublicUrl) -> Option<&'a str> {
    let headers = request.headers();
    // A browser leaves `Origin` out only of a request that reads.
    let referer = || headers.get(header::REFERER).filter(|_| request.method().is_safe());
    let url = headers.get(header::ORIGIN).or_else(referer)?.to_str().ok()?;
    let (scheme, authority) = page.origin().split_once("://")?;
    let (id, rest) = url.strip_prefix(scheme)?.strip_prefix("://")?.split_once('.')?;
    let path = rest.strip_prefix(authority)?;
    (!id.contains('/') && (path.is_empty() || path.starts_with('/'))).then_some(id)
}

/// The origin of the page that sent a request, if `called_from` names its app.
pub fn caller<B>(app: &App, request: &Request<B>) -> Option<HeaderValue> {
    if app.config.called_from.is_empty() {
        return None;
    }
    let id = sender(request, &app.public_url)?;
    let id = app.config.called_from.iter().find(|it| *it == id)?;
    app.public_url.app_origin(id).try_into().ok()
}

/// A preflight has no cookie, so it cannot go to the app.
pub fn preflight<B>(caller: &HeaderValue, request: &Request<B>) -> Option<Response> {
    let asked = request.headers();
    let method = asked.get(header::ACCESS_CONTROL_REQUEST_METHOD)?;
    if request.method() != Method::OPTIONS {
        return None;
    }
    let mut response = (StatusCode::NO_CONTENT, Body::empty()).into_response();
    let headers = response.headers_mut();
    allow_origin(headers, caller.clone());
    headers.insert(header::ACCESS_CONTROL_ALLOW_METHODS, method.clone());
    headers.insert(header::ACCESS_CONTROL_MAX_AGE, HeaderValue::from_static("600"));
    if let Some(names) = asked.get(header::ACCESS_CONTROL_REQUEST_HEADERS) {
        headers.insert(header::ACCESS_CONTROL_ALLOW_HEADERS, names.clone());
    }
    Some(response)
}

/// Lets `caller` read a response of an app that has `called_from`.
pub fn share(headers: &mut HeaderMap, caller: Option<HeaderValue>) {
    // Apps share the browser's cache, and what one may read must not be there for another.
    headers.append(header::VARY, HeaderValue::from_static("Origin, Sec-Fetch-Site"));
    let Some(caller) = caller else { return };
    headers.append(header::VARY, HeaderValue::from_static("Referer"));
    let names = Vec::from_iter(headers.keys().map(|name| name.as_str())).join(", ");
    let names = names.try_into().expect("headers' names are ASCII");
    headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, names);
    headers.insert(RESOURCE_POLICY, HeaderValue::from_static("same-site"));
    allow_origin(headers, caller);
}

pub fn allow_origin(headers: &mut HeaderMap, origin: HeaderValue) {
    headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    headers.insert(header::ACCESS_CONTROL_ALLOW_CREDENTIALS, HeaderValue::from_static("true"));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_app_s_exact_origin_names_it() {
        let page = "https://work.example".parse().unwrap();
        for (method, headers, expected) in [
            ("POST", &[("origin", "https://a.work.example")][..], Some("a")),
            ("GET", &[("referer", "https://a.work.example/x.y")], Some("a")),
            ("POST", &[("referer", "https://a.work.example/")], None),
            ("GET", &[("origin", "null"), ("referer", "https://a.work.example/")], None),
            ("GET", &[("origin", "http://a.work.example")], None),
            ("GET", &[("origin", "https://a.work.example:8443")], None),
            ("GET", &[("origin", "https://a.work.example.other")], None),
            ("GET", &[("origin", "https://a.b.work.example")], None),
            ("GET", &[("referer", "https://other/a.work.example/")], None),
        ] {
            let request = Request::builder().method(method);
            let request =
                headers.iter().fold(request, |it, (name, value)| it.header(*name, *value));
            assert_eq!(sender(&request.body(()).unwrap(), &page), expected, "{headers:?}");
        }
    }
}
