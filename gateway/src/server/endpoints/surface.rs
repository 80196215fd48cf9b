//! `/_loggia/surface`: a session's tools, and the vetting of those that its frames register.

use std::{collections::HashMap, time::Duration};

use axum::response::{IntoResponse, Response};
use http::{HeaderMap, Method, Request, StatusCode, header};
use hyper::body::Incoming;
use loggia_protocol::Refusal;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::Instant;

use crate::{
    apps::AppAccess,
    base::refusal::{self, not_signed_in},
    config::Config,
    identity::session::Session,
    server::{Gateway, gateway::Snapshot, reply},
    tools::{AppSurface, AppSurfaces, Catalog, Frames, Report, Surface},
};

/// Marks a call whose body is an [`Envelope`], and not just the arguments.
const CONTENT_TYPE: &str = "application/vnd.loggia.frames+json";
/// The page holds each frame to this, so that none can spoil a request for the others.
const MAX_BYTES_PER_APP: usize = 260 * 1024;
const BODY_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Deserialize)]
pub struct Envelope<'a> {
    #[serde(borrow)]
    pub frames: HashMap<String, Report<'a>>,
    input: Option<&'a RawValue>,
}

pub async fn endpoint<B>(
    gateway: &Gateway,
    snapshot: &Snapshot,
    request: Request<B>,
) -> Result<Response, Refusal> {
    let (request, _) = request.into_parts();
    reply::require_method(&request.method, Method::GET)?;
    let session = gateway.sessions.find(&request.headers, None).await?;
    let surface = Surface::compose(&snapshot.catalog, session, None, &Frames::default()).await;
    let etag = surface.etag();
    let body = match reply::is_fresh(&request.headers, &etag) {
        true => StatusCode::NOT_MODIFIED.into_response(),
        false => reply::json(StatusCode::OK, &surface),
    };
    Ok(([(header::ETAG, etag)], body).into_response())
}

/// Says which of the frames' tools the page may register.
pub async fn vet_frames(
    gateway: &Gateway,
    snapshot: &Snapshot,
    request: Request<Incoming>,
) -> Result<Response, Refusal> {
    let ((head, body), catalog) = (request.into_parts(), &snapshot.catalog);
    let session = gateway.sessions.find(&head.headers, None).await?.ok_or_else(not_signed_in)?;
    let body =
        reply::read_body(body, max_frames_bytes(&catalog.config), Instant::now() + BODY_TIMEOUT)
            .await?;
    let (frames, _) = unpack(catalog, Some(&session), &body)?;
    let parts = frames.apps().filter_map(|id| {
        let tools = catalog.app(id)?;
        let access = AppAccess::check(session.clone(), &tools.app).ok()?;
        let (listing, _) = tools.cached(&access, &frames);
        Some(AppSurface::new(tools, access, listing, &catalog.policy))
    });
    Ok(reply::json(StatusCode::OK, &AppSurfaces(&Vec::from_iter(parts))))
}

pub fn is_envelope(request: &HeaderMap) -> bool {
    request.get(header::CONTENT_TYPE).is_some_and(|kind| kind == CONTENT_TYPE)
}

pub fn max_frames_bytes(config: &Config) -> usize {
    MAX_BYTES_PER_APP * config.apps.iter().filter(|app| app.tools.runs_in_page()).count().max(1)
}

/// The vetted lists, and the call's arguments.
pub fn unpack<'a>(
    catalog: &Catalog,
    session: Option<&Session>,
    envelope: &'a [u8],
) -> Result<(Frames, &'a [u8]), Refusal> {
    let Envelope { frames, input } = Envelope::parse(envelope)?;
    let frames = session.map(|session| Frames::vet(catalog, session, frames)).unwrap_or_default();
    Ok((frames, input.map_or("", RawValue::get).as_bytes()))
}

impl<'a> Envelope<'a> {
    pub fn parse(body: &'a [u8]) -> Result<Self, Refusal> {
        serde_json::from_slice(body).map_err(|cause| refusal::malformed_json("The body", cause))
    }
}
