//! Whom the proxy forwards a request for.

use std::sync::Arc;

use super::{App, AppAccess, AppRegistry};
use crate::{base::Current, identity::session::Sessions};

#[derive(Clone)]
pub enum Visitor {
    /// A person or a service.
    Known(AppAccess),
    /// A client with no session, on a route that is open to it.
    Anonymous(Arc<App>),
}

impl Visitor {
    pub fn app(&self) -> &Arc<App> {
        match self {
            Self::Known(access) => &access.app,
            Self::Anonymous(app) => app,
        }
    }

    /// What its sockets are counted under. An app's anonymous clients share one count.
    pub fn socket_owner(&self) -> &str {
        match self {
            Self::Known(access) => &access.session.id,
            Self::Anonymous(app) => &app.mount,
        }
    }

    /// Completes when its request might no longer be let in.
    pub async fn revoked(self, sessions: &Sessions, registry: &Current<AppRegistry>) {
        let mut app = match self {
            Self::Known(access) => return access.revoked(sessions, registry).await,
            Self::Anonymous(app) => app,
        };
        loop {
            app.retired.cancelled().await;
            match registry.load().app(app.id()) {
                Some(next)
                    if !next.retired.is_cancelled() && next.config.routes == app.config.routes =>
                {
                    app = next.clone();
                }
                _ => return,
            }
        }
    }
}
