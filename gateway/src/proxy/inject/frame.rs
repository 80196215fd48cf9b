//! Answers that a sandboxed frame cannot show: a PDF, and a redirect to another site.

use std::time::Duration;

use axum::body::Body;
use http::{HeaderMap, HeaderValue, StatusCode, header, response::Parts};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use url::Url;

use super::{is_pdf, media_type, text};
use crate::{apps::App, identity::session::cookie, proxy::outbound::edit};

const PDF_LINK: &str = r#"<!doctype html><html lang="en"><title>PDF</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="stylesheet" href="/_loggia/ui.css"><main class="empty"><h1>This is a PDF</h1>
<p>The browser shows it in a tab of its own.</p>
<a class="button primary" href="" target="_blank">Open the PDF</a></main>"#;
const ONWARD_LIFETIME: Duration = Duration::from_secs(600);
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'%').add(b',').add(b';').add(b'\\');

pub fn is_inline_pdf(head: &Parts) -> bool {
    head.status == StatusCode::OK
        && is_pdf(media_type(&head.headers))
        && !text(&head.headers, header::CONTENT_DISPOSITION).starts_with("attachment")
}

/// The document that asked for it then stays.
pub fn make_download(headers: &mut HeaderMap) {
    edit(headers, header::CONTENT_DISPOSITION, |it| {
        Some(format!("attachment;{}", it.split_once(';')?.1))
    });
    headers.entry(header::CONTENT_DISPOSITION).or_insert(HeaderValue::from_static("attachment"));
    // A tab that asks for the same address must not be given this copy.
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
}

pub fn link_to_pdf(headers: &mut HeaderMap) -> Body {
    for name in [header::CONTENT_ENCODING, header::CONTENT_DISPOSITION, header::ETAG] {
        headers.remove(name);
    }
    // The app's policy was for the file, and may forbid styles and new tabs.
    edit(headers, header::CONTENT_SECURITY_POLICY, |it| {
        it.starts_with("frame-ancestors").then(|| it.into())
    });
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("text/html; charset=utf-8"));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    PDF_LINK.into()
}

/// Keeps the other site that a post leads to. If the frame cannot show it, the page offers to open
/// it, but cannot see its address and must not repeat the post.
pub fn keep_onward_address(app: &App, head: &mut Parts) {
    let to = head.headers.get(header::LOCATION).and_then(|to| to.to_str().ok());
    let to = to.and_then(|to| Url::parse(&app.origin).ok()?.join(to).ok());
    let Some(to) = to.filter(|to| to.origin().ascii_serialization() != app.origin) else { return };
    let value = utf8_percent_encode(to.as_str(), ESCAPED).to_string();
    let cookie = cookie::set_if_fits(cookie::ONWARD, &value, ONWARD_LIFETIME);
    head.headers.append(header::SET_COOKIE, cookie);
}

pub fn onward_address(request: &HeaderMap) -> Option<Url> {
    let text = percent_decode_str(cookie::get(request, cookie::ONWARD)?).decode_utf8().ok()?;
    Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}
