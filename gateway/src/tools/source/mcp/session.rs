//! Each gateway session has a session of its own with the server, and no other ever uses it.

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use axum::body::Body;
use bytes::Bytes;
use http::{Method, Request};
use serde_json::json;
use tokio::{
    sync::{Mutex, oneshot},
    time::{Duration, Instant, timeout, timeout_at},
};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    changes,
    client::{Client, Server},
    connection::Connection,
    handshake::{self, Era},
    message,
    rejection::Error,
};
use crate::{
    apps::{AppAccess, upstream::Failure},
    identity::session::PerSession,
};

/// Some servers send a stream's head only with its first event.
const STREAM_WAIT: Duration = Duration::from_millis(200);

pub struct Sessions {
    server: Arc<Server>,
    slots: PerSession<Slot>,
}

#[derive(Default)]
struct Slot {
    current: ArcSwapOption<Session>,
    opening: Mutex<()>,
}

/// Held by its slot and by each request in flight. It is closed when the last lets go.
struct Session {
    connection: Arc<Connection>,
    _in_use: DropGuard,
}

impl Sessions {
    pub fn new(server: Arc<Server>) -> Self {
        Self { server, slots: PerSession::default() }
    }

    /// Sends a request. If its session turns out to be gone, it goes once more in a new one,
    /// provided that it `can_repeat` or that the answer proves that it did not run.
    pub async fn ask(
        &self,
        access: &AppAccess,
        can_repeat: bool,
        deadline: Instant,
        request: impl Fn(&Connection) -> (u64, Request<Body>),
    ) -> Result<Bytes, Error> {
        let (slot, client) = (self.slots.of(&access.session), Client::of(&self.server, access));
        let (mut is_first_try, mut has_moved) = (true, false);
        loop {
            let session = match slot.current.load_full() {
                // A replica that hangs never says that the session is gone.
                Some(session)
                    if session.connection.replica.as_ref().is_some_and(|it| !it.is_up())
                        && access.app.tool_replicas().any_up()
                        && !std::mem::replace(&mut has_moved, true) =>
                {
                    slot.current.compare_and_swap(&Some(session), None);
                    continue;
                }
                Some(session) => session,
                None => {
                    let opened = timeout_at(deadline, Box::pin(self.open(&slot, access))).await;
                    opened.unwrap_or(Err(Failure::TimedOut)).map_err(Error::NotRun)?
                }
            };
            let (id, request) = request(&session.connection);
            let error =
                match timeout_at(deadline, session.connection.ask(client, (id, request))).await {
                    Ok(Ok(result)) => return Ok(result),
                    Ok(Err(error)) if error.needs_handshake(&session.connection) => error,
                    Ok(Err(error)) => return Err(error),
                    Err(_) => {
                        self.cancel(session, access, id);
                        return Err(Failure::TimedOut.into());
                    }
                };

            slot.current.compare_and_swap(&Some(session.clone()), None);
            if session.connection.is_modern() {
                self.server.era.send_replace(Era::Unknown);
            }
            match (is_first_try, error.proves_not_run(&session.connection)) {
                (true, did_not_run) if did_not_run || can_repeat => is_first_try = false,
                (false, true) if !can_repeat => return Err(Error::NotRun(error.into())),
                _ => return Err(error),
            }
        }
    }

    async fn open(&self, slot: &Arc<Slot>, access: &AppAccess) -> Result<Arc<Session>, Failure> {
        let _opening = slot.opening.lock().await;
        if let Some(session) = slot.current.load_full() {
            return Ok(session);
        }
        let era = *self.server.era.borrow();
        let connection = Arc::new(handshake::connect(Client::of(&self.server, access), era).await?);
        let era = if connection.is_modern() { Era::Modern } else { Era::Legacy };
        self.server.era.send_replace(era);

        let unused = CancellationToken::new();
        let session = Arc::new(Session {
            connection: connection.clone(),
            _in_use: unused.clone().drop_guard(),
        });
        if era == Era::Legacy {
            let (listening, is_listening) = oneshot::channel();
            let (server, access, slot) = (self.server.clone(), access.clone(), slot.clone());
            tokio::spawn(async move {
                let client = Client::of(&server, &access);
                let listen = changes::listen_in_session(client, &connection, listening);
                unused
                    .run_until_cancelled(async { tokio::join!(listen, slot.clear_after(&access)) })
                    .await;
                unused.cancelled().await;
                connection.close(client).await;
            });
            // A server drops what it sends before the stream is open.
            _ = timeout(STREAM_WAIT, is_listening).await;
        }
        slot.current.store(Some(session.clone()));
        Ok(session)
    }

    /// Without sessions, hanging up is the cancellation.
    fn cancel(&self, session: Arc<Session>, access: &AppAccess, id: u64) {
        if !session.connection.is_modern() {
            let (server, access) = (self.server.clone(), access.clone());
            let cancelled =
                message::notification("notifications/cancelled", json!({ "requestId": id }));
            tokio::spawn(async move {
                let client = Client::of(&server, &access);
                session.connection.notify(client, Method::POST, Some(cancelled)).await;
            });
        }
    }
}

impl Slot {
    /// Lets go when the gateway's session ends or changes, or a new config replaces the app.
    async fn clear_after(&self, access: &AppAccess) {
        access.app.retired.run_until_cancelled(access.session.invalidated()).await;
        let _not_opening = self.opening.lock().await;
        self.current.store(None);
    }
}
