//! The tools that one tab's frames have registered.
//!
//! The gateway keeps none of this. Tabs differ, and the next request may reach another gateway, so
//! each request that needs the lists brings them.

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::response::Response;
use http::{HeaderMap, Request, StatusCode, header};
use hyper::body::Incoming;
use loggia_protocol::Refusal;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::Instant;

use super::{Offer, Part, Status, Surface, wire::Parts};
use crate::{
    Gateway,
    config::ToolSource,
    estate::{Entry, Estate},
    reply,
    session::{self, Session},
};

/// Marks a call whose body is an [`Envelope`], and not just the arguments.
const CONTENT_TYPE: &str = "application/vnd.loggia.frames+json";
/// The page holds each frame to this, so that none can spoil a request for the others.
const MAX_BYTES_PER_APP: usize = 260 * 1024;
const TIME_LIMIT: Duration = Duration::from_secs(15);

/// By app id.
#[derive(Default)]
pub struct Frames(HashMap<String, (Status, Arc<Offer>)>);

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    frames: HashMap<String, Report<'a>>,
    input: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Report<'a> {
    #[serde(borrow)]
    tools: Vec<&'a RawValue>,
    #[serde(default)]
    needs_signin: bool,
}

impl Frames {
    pub fn come_with(request: &HeaderMap) -> bool {
        request.get(header::CONTENT_TYPE).is_some_and(|kind| kind == CONTENT_TYPE)
    }

    pub fn max_bytes(estate: &Estate) -> usize {
        let apps = estate.apps.iter().filter(|app| app.config.tools == ToolSource::Page);
        MAX_BYTES_PER_APP * apps.count().max(1)
    }

    /// The vetted lists, and the call's arguments. A list counts only for a page app that the
    /// person may enter.
    pub fn unpack<'a>(
        estate: &Estate,
        session: Option<&Session>,
        envelope: &'a [u8],
    ) -> Result<(Self, &'a [u8]), Refusal> {
        let Envelope { frames, input } = serde_json::from_slice(envelope).map_err(|cause| {
            reply::bad_request("malformed_json", format!("The body cannot be read: {cause}."))
        })?;
        let vetted = frames.into_iter().filter_map(|(id, report)| {
            let app = estate.app(&id).filter(|app| app.config.tools == ToolSource::Page)?;
            let status = if report.needs_signin { Status::NeedsSignin } else { Status::Up };
            let person = &session?.person;
            let is_admitted = app.config.admits(&person.roles);
            is_admitted.then(|| {
                (id, (status, app.lists.catalog.page_offer(app.id(), &person.sub, report.tools)))
            })
        });
        Ok((Self(vetted.collect()), input.map_or("", RawValue::get).as_bytes()))
    }

    pub fn offer(&self, app: &str) -> Option<&Arc<Offer>> {
        self.0.get(app).map(|(_, offer)| offer)
    }

    pub fn needs_signin(&self, app: &str) -> bool {
        self.0.get(app).is_some_and(|(status, _)| *status == Status::NeedsSignin)
    }

    fn fill(&self, part: &mut Part) {
        if let Some((status, offer)) = self.0.get(part.entry.app.id()) {
            (part.status, part.offer) = (*status, Some(offer.clone()));
        }
    }
}

impl Surface<'_> {
    pub fn with(mut self, frames: &Frames) -> Self {
        let up = self.parts.iter_mut().filter(|part| part.status == Status::Up);
        up.for_each(|part| frames.fill(part));
        self
    }
}

pub fn needs_signin(entry: &Entry) -> Refusal {
    let title = &entry.app.config.title;
    let message = format!("{title} has a login of its own. Ask the person to sign in to it.");
    Refusal::forbidden("needs_signin", message)
        .with_next("open_app", serde_json::json!({ "app": entry.app.id() }))
}

/// Says which of the frames' tools the page may register.
pub async fn endpoint(
    gateway: &Gateway,
    estate: &Estate,
    request: Request<Incoming>,
) -> Result<Response, Refusal> {
    let (head, body) = request.into_parts();
    let session = gateway.sessions.find(&head.headers, None).await?;
    let session = session.ok_or_else(session::not_signed_in)?;
    let body =
        reply::read_body(body, Frames::max_bytes(estate), Instant::now() + TIME_LIMIT).await?;
    let (frames, _) = Frames::unpack(estate, Some(&session), &body)?;
    let parts = frames.0.iter().filter_map(|(id, (status, offer))| {
        let entry = Entry::admit(session.clone(), estate.app(id)?).ok()?;
        let mut part = Part::offering(entry, offer.clone(), &estate.config.policy);
        part.status = *status;
        Some(part)
    });
    Ok(reply::json(StatusCode::OK, &Parts(&Vec::from_iter(parts))))
}
