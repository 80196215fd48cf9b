//! One MCP server, and who is speaking to it.

use std::sync::Arc;

use axum::body::Body;
use http::{Request, Response, Uri};
use hyper::body::Incoming;
use tokio::sync::{Semaphore, watch};

use super::{changes::Changes, handshake::Era};
use crate::{
    apps::{
        App, AppAccess,
        upstream::{Failure, Replica},
    },
    base::open_files,
    config::McpConfig,
    tools::source::import,
};

const MAX_LARGE_ANSWERS: usize = 4;

pub struct Server {
    pub app: Arc<App>,
    pub config: Arc<McpConfig>,
    /// What the last handshake found.
    pub era: watch::Sender<Era>,
    pub changes: Changes,
    pub large_answers: Arc<Semaphore>,
    /// Each session's stream holds a socket, and must leave enough for the calls.
    pub streams: Semaphore,
    endpoint: Uri,
}

/// Speaks as a person, or with no `access` as the gateway.
#[derive(Clone, Copy)]
pub struct Client<'a> {
    pub server: &'a Server,
    pub access: Option<&'a AppAccess>,
}

impl Server {
    pub fn new(app: Arc<App>, config: Arc<McpConfig>) -> Self {
        Self {
            endpoint: config.path.parse().expect("the config has checked the path"),
            era: watch::Sender::default(),
            changes: Changes::default(),
            large_answers: Semaphore::new(MAX_LARGE_ANSWERS).into(),
            streams: Semaphore::new(*open_files::LIMIT / 16),
            app,
            config,
        }
    }
}

impl<'a> Client<'a> {
    pub fn of(server: &'a Server, access: &'a AppAccess) -> Self {
        Self { server, access: Some(access) }
    }

    /// Sends to `replica`, or else to any, and says which answered.
    pub async fn send(
        self,
        replica: Option<&'a Arc<Replica>>,
        mut request: Request<Body>,
    ) -> Result<(&'a Arc<Replica>, Response<Incoming>), Failure> {
        let Server { app, config, endpoint, .. } = self.server;
        *request.uri_mut() = endpoint.clone();
        import::add_credentials(app, &config.import, self.access, request.headers_mut());
        let Some(replica) = replica else {
            return app.tool_replicas().send_to_any(&mut request).await;
        };
        Ok((replica, replica.send_within_share(&mut request).await.map_err(|error| error.failure)?))
    }

    /// What the gateway itself hears concerns everybody.
    pub fn report_change(self) {
        self.server.changes.add(self.access.map(|access| access.session.person.sub.clone()));
    }
}
