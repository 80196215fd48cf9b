//! The surface: every tool that one session has, from every app.

mod app;
mod wire;

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

pub use self::{
    app::{AppSurface, LIST_WAIT, person_only},
    wire::AppSurfaces,
};
use super::{Catalog, Frames, VettedTool, builtin};
use crate::{
    apps::{App, AppAccess},
    identity::{oauth::Connection, session::Session},
};

pub struct Surface<'a> {
    catalog: &'a Catalog,
    pub session: Option<Arc<Session>>,
    /// The apps that the person may enter.
    pub parts: Vec<AppSurface>,
    /// The apps that they may not.
    pub locked: Vec<&'a Arc<App>>,
}

impl<'a> Surface<'a> {
    /// An app that a `connection` was not given is not even among the locked ones.
    pub async fn compose(
        catalog: &'a Catalog,
        session: Option<Arc<Session>>,
        connection: Option<&Arc<Connection>>,
        frames: &Frames,
    ) -> Self {
        let Some(signed_in) = &session else {
            return Self { catalog, session, parts: Vec::new(), locked: Vec::new() };
        };
        let (mut open, mut locked) = (Vec::new(), Vec::new());
        for tools in catalog.apps_for(connection) {
            match tools.app.config.admits(&signed_in.person.roles) {
                true => open.extend(
                    AppAccess::check(signed_in.clone(), &tools.app)
                        .map(|access| (tools, access.through(connection))),
                ),
                false => locked.push(&tools.app),
            }
        }
        let parts = AppSurface::gather(open, frames, &catalog.policy).await;
        Self { catalog, session, parts, locked }
    }

    /// The gateway's own tools, then each app's.
    pub fn listed(&self) -> impl Iterator<Item = &Arc<VettedTool>> {
        builtin::listed(self.session.is_some())
            .chain(self.parts.iter().flat_map(AppSurface::listed))
    }

    /// Differs whenever the same list from a frame could be judged differently.
    fn revision(&self) -> String {
        let mut hasher = DefaultHasher::new();
        self.catalog.version.hash(&mut hasher);
        self.session.as_ref().map(|session| &session.person).hash(&mut hasher);
        format!("{:x}", hasher.finish())
    }

    /// Made from what the surface is made of, so that a 304 costs no serializing.
    pub fn etag(&self) -> String {
        let mut hasher = DefaultHasher::new();
        self.catalog.version.hash(&mut hasher);
        self.session.as_ref().map(|session| (&session.id, &session.person)).hash(&mut hasher);
        for part in &self.parts {
            let list = part.listing.tools.as_ref().map(|list| &list.digest.0[..8]);
            (part.listing.status, part.replicas, list).hash(&mut hasher);
        }
        format!("\"{:x}\"", hasher.finish())
    }
}
