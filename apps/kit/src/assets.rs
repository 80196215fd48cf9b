//! Style sheets and scripts, compiled in and served under `/assets/`.

use axum::{
    Router,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use loggia_protocol::Digest;

use crate::{App, Kit};

/// A `.css` file or a `.js` module that every page of the app loads.
///
/// ```
/// const ASSETS: &[loggia_kit::Asset] = &[("notes.css", "li { list-style: none }")];
/// ```
pub type Asset = (&'static str, &'static str);

const KIT: &[Asset] = &[
    ("kit.css", include_str!("../web/kit.css")),
    ("kit.js", include_str!("../web/kit.js")),
    ("kit-guard.js", include_str!("../web/kit-guard.js")),
    ("kit-refusal.js", include_str!("../web/kit-refusal.js")),
    ("kit-input.js", include_str!("../web/kit-input.js")),
    ("kit-patch.js", include_str!("../web/kit-patch.js")),
];

pub(crate) fn all<A: App>() -> impl Iterator<Item = Asset> {
    KIT.iter().chain(A::ASSETS).copied()
}

pub(crate) fn is_style(name: &str) -> bool {
    name.ends_with(".css")
}

pub(crate) fn router<A: App>() -> Router<Kit<A>> {
    all::<A>().fold(Router::new(), |router, asset| {
        let etag = format!("\"{}\"", Digest::of_bytes(asset.1));
        let handler = async move |headers: HeaderMap| serve(asset, &etag, &headers);
        router.route(&format!("/assets/{}", asset.0), get(handler))
    })
}

fn serve((name, text): Asset, etag: &str, request: &HeaderMap) -> Response {
    let caching = [(header::ETAG, etag), (header::CACHE_CONTROL, "private, no-cache")];
    if request.get(header::IF_NONE_MATCH).is_some_and(|held| held == etag) {
        return (StatusCode::NOT_MODIFIED, caching).into_response();
    }
    let kind = if is_style(name) { "text/css" } else { "text/javascript" };
    (caching, [(header::CONTENT_TYPE, format!("{kind}; charset=utf-8"))], text).into_response()
}
