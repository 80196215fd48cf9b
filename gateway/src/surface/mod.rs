//! The surface: every tool that one session has, from every app.

mod fan_out;
pub mod frames;
mod lists;
mod offer;
pub mod own;
mod part;
mod tool;
mod wire;

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use axum::response::{IntoResponse, Response};
use http::{Method, Request, StatusCode, header};
use loggia_protocol::Refusal;

pub use self::{
    frames::Frames,
    lists::{Lists, Slot},
    offer::{Catalog, Offer, Standing},
    part::{PATIENCE, Part, Status, person_only},
    tool::{VettedTool, registered_name},
};
use crate::{
    Gateway,
    estate::{App, Entry, Estate},
    reply,
    session::Session,
};

pub struct Surface<'a> {
    estate: &'a Estate,
    pub session: Option<Arc<Session>>,
    /// The apps that the person may enter.
    pub parts: Vec<Part>,
    /// The others.
    pub locked: Vec<&'a Arc<App>>,
}

impl<'a> Surface<'a> {
    pub async fn compose(estate: &'a Estate, session: Option<Arc<Session>>) -> Self {
        let Some(signed_in) = &session else {
            return Self { estate, session, parts: Vec::new(), locked: Vec::new() };
        };
        let (open, locked): (Vec<_>, _) =
            estate.apps.iter().partition(|app| app.config.admits(&signed_in.person.roles));
        let entries = open.into_iter().filter_map(|app| Entry::admit(signed_in.clone(), app).ok());
        let parts = Part::gather(entries.collect(), &estate.config.policy).await;
        Self { estate, session, parts, locked }
    }

    /// The gateway's own tools, then each app's.
    pub fn listed(&self) -> impl Iterator<Item = &Arc<VettedTool>> {
        own::listed(self.session.is_some()).chain(self.parts.iter().flat_map(Part::listed))
    }

    /// Differs whenever the same list from a frame could be judged differently.
    fn revision(&self) -> String {
        let mut hasher = DefaultHasher::new();
        self.estate.version.hash(&mut hasher);
        self.session.as_ref().map(|session| &session.person).hash(&mut hasher);
        format!("{:x}", hasher.finish())
    }

    /// Made from what the surface is made of, so that a 304 costs no serializing.
    fn etag(&self) -> String {
        let mut hasher = DefaultHasher::new();
        self.estate.version.hash(&mut hasher);
        self.session.as_ref().map(|session| (&session.id, &session.person)).hash(&mut hasher);
        for part in &self.parts {
            (part.status, part.offer.as_ref().map(|offer| &offer.digest.0[..8])).hash(&mut hasher);
        }
        format!("\"{:x}\"", hasher.finish())
    }
}

pub async fn endpoint<B>(
    gateway: &Gateway,
    estate: &Estate,
    request: Request<B>,
) -> Result<Response, Refusal> {
    let (request, _) = request.into_parts();
    reply::require_method(&request.method, Method::GET)?;
    let session = gateway.sessions.find(&request.headers, None).await?;
    let surface = Surface::compose(estate, session).await;
    let etag = surface.etag();
    let body = match reply::is_fresh(&request.headers, &etag) {
        true => StatusCode::NOT_MODIFIED.into_response(),
        false => reply::json(StatusCode::OK, &surface),
    };
    Ok(([(header::ETAG, etag)], body).into_response())
}
