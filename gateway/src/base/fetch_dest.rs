//! `Sec-Fetch-Dest`.

use http::{HeaderMap, HeaderName, header};

const SEC_FETCH_DEST: HeaderName = HeaderName::from_static("sec-fetch-dest");
const SEC_FETCH_MODE: HeaderName = HeaderName::from_static("sec-fetch-mode");

/// What the browser will do with the response.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FetchDest {
    /// Show it as a tab's top-level document.
    Document,
    /// Show it in a frame.
    Frame,
    /// Run or display it as part of a document: a script, a worker, an image.
    Resource,
    /// Hand it to a script, or the client is no browser.
    Data,
}

impl FetchDest {
    pub fn of(headers: &HeaderMap) -> Self {
        match headers.get(SEC_FETCH_DEST).map(|value| value.as_bytes()) {
            Some(b"empty") if is_relayed_navigation(headers) => Self::Document,
            None | Some(b"empty" | b"websocket") => Self::Data,
            Some(b"document") => Self::Document,
            Some(b"iframe" | b"frame" | b"embed" | b"object") => Self::Frame,
            Some(_) => Self::Resource,
        }
    }

    pub fn is_navigation(self) -> bool {
        matches!(self, Self::Document | Self::Frame)
    }
}

/// A navigation that a service worker passes on no longer says whether it is for a tab or a frame.
/// A download has the same mode, and accepts no type.
fn is_relayed_navigation(headers: &HeaderMap) -> bool {
    headers.get(SEC_FETCH_MODE).is_some_and(|mode| mode == "navigate")
        && headers.get(header::ACCEPT).is_some_and(|it| it.as_bytes().starts_with(b"text/html"))
}
