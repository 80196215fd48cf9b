//! Puts the bridge into the documents of an app with `tools = "page"`.

mod csp;
pub mod script;
mod splice;

use axum::body::Body;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header, request, response::Parts};
use tokio_util::io::ReaderStream;
use url::Url;

use self::script::Script;
use super::outbound::edit;
use crate::{
    apps::{
        App,
        upstream::{Failure, decoded},
    },
    base::fetch_dest::FetchDest,
};

/// What describes the app's own bytes, and not those with the bridge in them.
const OUTDATED: &[&str] = &[
    "accept-ranges",
    "content-digest",
    "content-encoding",
    "content-length",
    "content-md5",
    "digest",
    "last-modified",
    "repr-digest",
];
const SIGN_IN_NOTICE: &str = "<!doctype html><title>Sign in</title>";

/// A navigation in a page app, whose answer may be a document.
pub struct Injection(FetchDest, Script);

impl Injection {
    pub fn begin(
        app: &App,
        bridge: &Script,
        dest: FetchDest,
        request: &mut request::Parts,
    ) -> Option<Self> {
        if !app.config.tools.runs_in_page()
            || !dest.is_navigation()
            || request.method == Method::HEAD
        {
            return None;
        }
        let headers = &mut request.headers;
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        // The app may confirm only a copy that has this very bridge in it.
        headers.remove(header::IF_MODIFIED_SINCE);
        let mark = etag_mark(bridge);
        edit(headers, header::IF_NONE_MATCH, |tags| {
            let ours = tags.split(',').filter_map(|tag| tag.trim().strip_suffix(&mark));
            ours.map(|tag| format!("{tag}\"")).next()
        });
        Some(Self(dest, bridge.served_on(&app.origin)))
    }

    pub fn finish(self, app: &App, head: &mut Parts, mut body: Body) -> Result<Body, Failure> {
        // The page's pop-up for signing in tells its opener when it is back.
        head.headers.remove("cross-origin-opener-policy");
        if self.0 == FetchDest::Frame && leaves_the_app(app, head) {
            body = ask_to_sign_in(head);
        }
        let headers = &mut head.headers;
        let is_cached = head.status == StatusCode::NOT_MODIFIED;
        if !is_cached && !is_document(head.status, headers) {
            return Ok(body);
        }
        let script = &self.1;
        let mark = etag_mark(script);
        edit(headers, header::ETAG, |tag| Some(format!("{}{mark}", tag.strip_suffix('"')?)));
        let tag = csp::admit(headers, script);
        if !is_cached {
            let kind = text(headers, header::CONTENT_TYPE);
            let spliced = splice::insert(
                ReaderStream::with_capacity(decoded(headers, body)?, 16 * 1024),
                tag,
                &kind,
            );
            body = Body::from_stream(spliced);
        }
        OUTDATED.iter().for_each(|name| _ = headers.remove(*name));
        Ok(body)
    }
}

/// HTML that a script fetched has no bridge, so a cache must not show it in a frame later.
pub fn keep_apart_in_caches(app: &App, head: &mut Parts) {
    if app.config.tools.runs_in_page()
        && (is_html(&head.headers) || head.status == StatusCode::NOT_MODIFIED)
    {
        head.headers.append(header::VARY, HeaderValue::from_static("Sec-Fetch-Dest"));
    }
}

fn etag_mark(script: &Script) -> String {
    format!("+{}\"", script.version)
}

fn is_document(status: StatusCode, headers: &HeaderMap) -> bool {
    let is_shown = match status.as_u16() {
        101 | 204..=206 => false,
        300..400 => !headers.contains_key(header::LOCATION),
        _ => true,
    };
    is_shown
        && is_html(headers)
        && !text(headers, header::CONTENT_DISPOSITION).starts_with("attachment")
}

fn is_html(headers: &HeaderMap) -> bool {
    let kind = headers.get(header::CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes);
    let essence = kind.split(|byte| *byte == b';').next().unwrap_or_default().trim_ascii();
    essence.eq_ignore_ascii_case(b"text/html")
        || essence.eq_ignore_ascii_case(b"application/xhtml+xml")
}

/// A redirect to another site, which the page would not frame. It is taken to be a login.
fn leaves_the_app(app: &App, head: &Parts) -> bool {
    let target = || Url::parse(&app.origin).ok()?.join(&text(&head.headers, header::LOCATION)).ok();
    head.status.is_redirection()
        && target().is_some_and(|target| target.origin().ascii_serialization() != app.origin)
}

/// The bridge reports a 401 to the page, which offers the pop-up.
fn ask_to_sign_in(head: &mut Parts) -> Body {
    head.status = StatusCode::UNAUTHORIZED;
    let headers = &mut head.headers;
    for name in [header::LOCATION, header::CONTENT_ENCODING, header::ETAG] {
        headers.remove(name);
    }
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("text/html; charset=utf-8"));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    SIGN_IN_NOTICE.into()
}

fn text(headers: &HeaderMap, name: header::HeaderName) -> String {
    let value = headers.get(name).map_or(&[][..], HeaderValue::as_bytes);
    String::from_utf8_lossy(value).to_ascii_lowercase()
}
