//! Puts the bridge, the script from `web/frame/`, into the documents of an app that opens in a frame.

pub mod csp;
pub mod frame;
pub mod script;
pub mod splice;

use axum::body::Body;
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode, header, response::Parts};
use tokio_util::io::ReaderStream;

use self::script::Script;
use super::{Proxy, outbound::edit};
use crate::{
    apps::{
        App, Visitor,
        upstream::{Failure, decoded},
    },
    base::fetch_dest::FetchDest,
    config::Open,
    identity::session::cookie,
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
const OPENER_POLICY: &str = "cross-origin-opener-policy";

/// A request whose answer may be shown as a document.
pub struct Injection {
    dest: FetchDest,
    script: Script,
    is_post: bool,
    /// The value of [`cookie::OWN_FRAME`].
    own_frame: Option<String>,
    /// The ids of the apps whose `called_from` names this one.
    calls: Vec<String>,
}

impl Injection {
    pub fn begin(
        visitor: &Visitor,
        proxy: &Proxy,
        dest: FetchDest,
        request: &mut Request<Body>,
    ) -> Option<Box<Self>> {
        let app = visitor.app();
        let is_wanted =
            dest.is_navigation() || (dest == FetchDest::Data && is_precache(app, request));
        if !is_wanted
            || app.config.open != Open::Frame
            || request.method() == Method::HEAD
            || matches!(visitor, Visitor::Anonymous(_))
        {
            return None;
        }
        let registry = proxy.registry.load();
        let called =
            registry.apps.iter().filter(|it| it.config.called_from.contains(&app.config.id));
        let injection = Self {
            dest,
            script: proxy.scripts.of(app).served_on(&app.origin),
            is_post: request.method() != Method::GET,
            own_frame: cookie::get(request.headers(), cookie::OWN_FRAME).map(String::from),
            calls: called.map(|it| it.id().to_owned()).collect(),
        };
        if dest.is_navigation() {
            let headers = request.headers_mut();
            headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
            // The app may confirm only a copy that has this very bridge in it.
            headers.remove(header::IF_MODIFIED_SINCE);
            let mark = injection.etag_mark();
            edit(headers, header::IF_NONE_MATCH, |tags| {
                let ours = tags.split(',').filter_map(|tag| tag.trim().strip_suffix(&mark));
                ours.map(|tag| format!("{tag}\"")).next()
            });
        }
        Some(Box::new(injection))
    }

    pub fn finish(&self, app: &App, head: &mut Parts, mut body: Body) -> Result<Body, Failure> {
        if self.dest.is_navigation() {
            body = self.fit_frame(app, head, body);
        }
        let headers = &mut head.headers;
        let is_cached = head.status == StatusCode::NOT_MODIFIED && self.dest.is_navigation();
        if !is_cached && !is_document(head.status, headers) {
            return Ok(body);
        }
        let mark = self.etag_mark();
        edit(headers, header::ETAG, |tag| Some(format!("{}{mark}", tag.strip_suffix('"')?)));
        let tag = csp::admit(headers, &self.script, &self.attributes(app));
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

    fn fit_frame(&self, app: &App, head: &mut Parts, body: Body) -> Body {
        let headers = &mut head.headers;
        let is_framed = self.dest == FetchDest::Frame;
        let wants_isolation = headers.contains_key(OPENER_POLICY)
            && headers.contains_key("cross-origin-embedder-policy");
        if is_framed && wants_isolation {
            let message = "Its pages ask for cross-origin isolation, as `SharedArrayBuffer` needs. \
                           They get it only in a tab of their own.";
            app.hints.note(r#"open = "tab""#, message);
        }
        if app.config.tools.runs_in_page() || !wants_isolation {
            // It would cut off the window in which the person comes back from another site.
            headers.remove(OPENER_POLICY);
        }
        if self.own_frame.as_deref() == Some("post") && !app.config.shared_origin {
            frame::keep_onward_address(app, head);
        }
        // Behind a service worker, a frame's request looks like a tab's.
        let is_own_frame =
            self.own_frame.is_some() && (is_framed || app.config.has_service_workers());
        if frame::is_inline_pdf(head) {
            if is_own_frame || (is_framed && self.is_post) {
                frame::make_download(&mut head.headers);
            } else if is_framed {
                return frame::link_to_pdf(&mut head.headers);
            }
        }
        body
    }

    /// What the script reads as `fromGateway`.
    fn attributes(&self, app: &App) -> String {
        let mut attributes = String::from(if self.is_post { r#" data-posted="true""# } else { "" });
        if !self.calls.is_empty() {
            let origins = Vec::from_iter(self.calls.iter().map(|id| app.public_url.app_origin(id)));
            attributes += &format!(r#" data-calls="{}""#, origins.join(" "));
        }
        attributes
    }

    fn etag_mark(&self) -> String {
        let calls = self.calls.iter().flat_map(|id| [".", id]);
        ["+", &self.script.version].into_iter().chain(calls).chain(["\""]).collect()
    }
}

/// A service worker fetches documents ahead of time, to show them later. Only its script's usual names
/// tell it from another worker, whose HTML may be data that must not change.
fn is_precache(app: &App, request: &Request<Body>) -> bool {
    app.config.has_service_workers() && request.method() == Method::GET && {
        let referer = text(request.headers(), header::REFERER).replace(['-', '_'], "");
        let path = referer.split('?').next().unwrap_or_default();
        ["/sw.js", "serviceworker.js", "/ngswworker.js"].iter().any(|name| path.ends_with(name))
    }
}

/// What a script fetched has no bridge, or is a PDF, so a cache must not show it in a frame later.
pub fn keep_apart_in_caches(app: &App, head: &mut Parts) {
    let headers = &mut head.headers;
    let kind = media_type(headers);
    let may_differ = head.status == StatusCode::NOT_MODIFIED || is_html(kind) || is_pdf(kind);
    if may_differ && app.config.open == Open::Frame {
        headers.append(header::VARY, HeaderValue::from_static("Sec-Fetch-Dest"));
    }
}

fn is_document(status: StatusCode, headers: &HeaderMap) -> bool {
    let is_shown = match status.as_u16() {
        101 | 204..=206 => false,
        300..400 => !headers.contains_key(header::LOCATION),
        _ => true,
    };
    is_shown
        && is_html(media_type(headers))
        && !text(headers, header::CONTENT_DISPOSITION).starts_with("attachment")
}

fn is_html(kind: &[u8]) -> bool {
    kind.eq_ignore_ascii_case(b"text/html") || kind.eq_ignore_ascii_case(b"application/xhtml+xml")
}

fn is_pdf(kind: &[u8]) -> bool {
    kind.eq_ignore_ascii_case(b"application/pdf")
}

fn media_type(headers: &HeaderMap) -> &[u8] {
    let kind = headers.get(header::CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes);
    kind.split(|byte| *byte == b';').next().unwrap_or_default().trim_ascii()
}

fn text(headers: &HeaderMap, name: header::HeaderName) -> String {
    let value = headers.get(name).map_or(&[][..], HeaderValue::as_bytes);
    String::from_utf8_lossy(value).to_ascii_lowercase()
}
