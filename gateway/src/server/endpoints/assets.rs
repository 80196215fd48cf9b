//! The page, and the browser files that are embedded in the binary.

use axum::{
    extract::Path,
    response::{AppendHeaders, Html, IntoResponse, Redirect, Response},
    routing::{MethodRouter, get},
};
use bytes::Bytes;
use http::{HeaderMap, Request, StatusCode, Uri, header};
use include_dir::{Dir, include_dir};
use loggia_protocol::{Digest, Refusal};

use crate::{
    base::{
        headers::{NOSNIFF, ORIGIN_AGENT_CLUSTER},
        keys::Keys,
        refusal,
    },
    proxy::inject::script::Scripts,
    server::{
        gateway::Snapshot,
        reply::{self, Refused},
    },
};

pub const KEYS_PATH: &str = "/.well-known/jwks.json";
pub static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/web");

pub fn page(snapshot: &Snapshot) -> Response {
    let public = &snapshot.config.public_url;
    let origin = public.origin();
    let socket = origin.replacen("http", "ws", 1);
    let app_hosts = public.url().domain().map(|_| public.app_origin("*")).unwrap_or_default();
    // Not 'self': that would also allow any app's scripts, through its mount.
    let policy = format!(
        "script-src {origin}/_loggia/; style-src {origin}/_loggia/; img-src 'self' data:; \
         connect-src 'self' {socket} {app_hosts}; font-src 'none'; manifest-src 'none'; \
         media-src 'none'; object-src 'none'; worker-src 'none'; form-action 'self'; \
         base-uri 'none'; frame-ancestors 'none'"
    );
    // Enforced, by itself or by `default-src`, it would also stop `mailto:` and redirected downloads.
    // The page hears each report, and removes another site's document from its frame.
    let frames = format!("frame-src 'self' {app_hosts}");
    let headers = [
        (header::CONTENT_SECURITY_POLICY, policy.as_str()),
        (header::CONTENT_SECURITY_POLICY_REPORT_ONLY, frames.as_str()),
        (header::CACHE_CONTROL, "no-cache"),
        // A mount's address is the page for a navigation, and the app for a fetch.
        (header::VARY, "Sec-Fetch-Dest"),
        // Frames are admitted by the page's origin in their Referer.
        (header::REFERRER_POLICY, "strict-origin"),
    ];
    let tokens = snapshot.config.surface.origin_trial.iter();
    let trial = AppendHeaders(tokens.map(|token| ("origin-trial", token.as_str())));
    (headers, [ORIGIN_AGENT_CLUSTER, NOSNIFF], trial, Html(include_str!("../../../web/index.html")))
        .into_response()
}

pub fn is_shared_file(path: &str) -> bool {
    matches!(path, "/_loggia/ui.css" | "/_loggia/bridge.js")
}

pub fn shared_file<B>(snapshot: &Snapshot, request: &Request<B>) -> Result<Response, Refusal> {
    let name = request.uri().path().trim_start_matches("/_loggia/");
    let text = FILES.get_file(name).and_then(|file| file.contents_utf8());
    let text = text.ok_or_else(refusal::not_found)?;
    let text = text.replace("__PAGE_ORIGIN__", snapshot.config.public_url.origin());
    file(name, text.into(), request.headers())
}

pub fn bridge(scripts: &Scripts, uri: &Uri) -> Response {
    let script = scripts.at(uri.path());
    let is_this_version = uri.query() == Some(&script.version);
    let caching = if is_this_version { "max-age=31536000, immutable" } else { "no-store" };
    let kind = (header::CONTENT_TYPE, "text/javascript; charset=utf-8");
    ([kind, (header::CACHE_CONTROL, caching)], [NOSNIFF], script.text.clone()).into_response()
}

/// Serves the scripts, styles and images in `folder`, on a route that ends in a wildcard.
pub fn files<S: Clone + Send + Sync + 'static>(folder: &'static Dir) -> MethodRouter<S> {
    get(async move |Path(name): Path<String>, request: HeaderMap| {
        let found = folder.get_file(&name).ok_or_else(refusal::not_found)?;
        file(&name, found.contents().into(), &request).map_err(Refused)
    })
}

fn file(name: &str, contents: Bytes, request: &HeaderMap) -> Result<Response, Refusal> {
    let kind = match name.rsplit_once('.') {
        Some((_, "js")) => "text/javascript; charset=utf-8",
        Some((_, "css")) => "text/css; charset=utf-8",
        Some((_, "svg")) => "image/svg+xml",
        _ => return Err(refusal::not_found()),
    };
    let etag = format!("\"{}\"", Digest::of_bytes(&contents));
    let caching = [(header::ETAG, etag.as_str()), (header::CACHE_CONTROL, "no-cache")];
    Ok(match reply::is_fresh(request, &etag) {
        true => (StatusCode::NOT_MODIFIED, caching).into_response(),
        false => (caching, [(header::CONTENT_TYPE, kind)], [NOSNIFF], contents).into_response(),
    })
}

pub fn keys(keys: &Keys) -> Response {
    let headers = [(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "no-cache")];
    (headers, keys.published()).into_response()
}

pub fn redirect_to_public_url(snapshot: &Snapshot, uri: &Uri) -> Response {
    let target = uri.path_and_query().map_or("/", |target| target.as_str());
    Redirect::temporary(&format!("{}{target}", snapshot.config.public_url)).into_response()
}
