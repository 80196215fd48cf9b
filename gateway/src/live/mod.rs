//! Live push: one WebSocket for each signed-in tab, carrying hints to fetch again.

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::{
    extract::{
        State,
        ws::{Message, WebSocket, WebSocketUpgrade},
    },
    response::Response,
};
use http::StatusCode;
use loggia_protocol::Refusal;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::{
    sync::broadcast::{Receiver, Sender},
    time::{Instant, interval_at, timeout},
};

use crate::{
    Gateway, Refused,
    session::{Session, SignedIn},
    usage::{Held, Usage},
};

/// Keeps load balancers from closing a quiet socket, and finds tabs that are gone.
const PING_INTERVAL: Duration = Duration::from_secs(25);
/// A tab sends only control frames. The default buffers would cost 128 KiB a socket.
const BUFFER_BYTES: usize = 256;
/// Chromium opens at most 255 WebSockets in all.
const MAX_SOCKETS_PER_SESSION: usize = 512;

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Push {
    Tools { app: Arc<str> },
    Pages { app: Arc<str> },
    Approvals,
    Everything,
    SignedOut,
}

pub struct Hub {
    sockets: Usage,
    everyone: Sender<Push>,
    people: Mutex<HashMap<String, Sender<Push>>>,
}

impl Default for Hub {
    fn default() -> Self {
        Self { sockets: <_>::default(), everyone: Sender::new(256), people: Mutex::default() }
    }
}

impl Hub {
    /// Counts a WebSocket or an event stream, so that one runaway script cannot take the
    /// connections that everyone shares.
    pub fn open_socket(&self, session: &str) -> Result<Held, Refusal> {
        let socket = self.sockets.hold(session, 1);
        if self.sockets.of(session) <= MAX_SOCKETS_PER_SESSION {
            return Ok(socket);
        }
        let message = format!(
            "This session has {MAX_SOCKETS_PER_SESSION} sockets and streams open. Close some tabs."
        );
        Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, "too_many_sockets", message))
    }

    pub fn tell_everyone(&self, push: Push) {
        _ = self.everyone.send(push);
    }

    pub fn tell(&self, sub: &str, push: Push) {
        if let Some(tabs) = self.people.lock().get(sub) {
            _ = tabs.send(push);
        }
    }

    pub fn tabs(&self) -> usize {
        self.everyone.receiver_count()
    }

    pub fn forget_absent_people(&self) {
        self.people.lock().retain(|_, tabs| tabs.receiver_count() > 0);
    }

    fn listen_as(&self, sub: &str) -> Receiver<Push> {
        self.people.lock().entry(sub.into()).or_insert_with(|| Sender::new(8)).subscribe()
    }
}

pub async fn endpoint(
    State(gateway): State<Arc<Gateway>>,
    SignedIn(session): SignedIn,
    upgrade: WebSocketUpgrade,
) -> Result<Response, Refused> {
    // Listening starts before the answer, so a tab that fetches once it is connected misses nothing.
    let tab = Tab {
        _counted: gateway.live.open_socket(&session.id)?,
        shared: gateway.live.everyone.subscribe(),
        personal: gateway.live.listen_as(&session.person.sub),
        session,
        gateway,
    };
    Ok(upgrade
        .read_buffer_size(BUFFER_BYTES)
        .write_buffer_size(0)
        .max_frame_size(BUFFER_BYTES)
        .max_message_size(BUFFER_BYTES)
        .on_upgrade(|socket| tab.attend(socket)))
}

struct Tab {
    _counted: Held,
    gateway: Arc<Gateway>,
    session: Arc<Session>,
    shared: Receiver<Push>,
    personal: Receiver<Push>,
}

impl Tab {
    async fn attend(mut self, mut socket: WebSocket) {
        let mut pings = interval_at(Instant::now() + PING_INTERVAL, PING_INTERVAL);
        let stopping = self.gateway.stopping.child_token();
        loop {
            let push = tokio::select! {
                // Lagging is the only error: the hub outlives every tab.
                push = self.shared.recv() => push.unwrap_or(Push::Everything),
                push = self.personal.recv() => push.unwrap_or(Push::Everything),
                () = self.session.outdated() => {
                    match Box::pin(self.gateway.sessions.current(&self.session.id)).await {
                        Ok(Some(session)) => self.session = session,
                        Ok(None) => {
                            send(&mut socket, text(&Push::SignedOut)).await;
                            break;
                        }
                        Err(_) => break,
                    }
                    Push::Everything
                }
                _ = pings.tick() => match send(&mut socket, Message::Ping(<_>::default())).await {
                    true => continue,
                    false => return,
                },
                received = socket.recv() => match received {
                    Some(Ok(_)) => continue,
                    _ => return,
                },
                () = stopping.cancelled() => break,
            };
            if self.may_hear(&push) && !send(&mut socket, text(&push)).await {
                return;
            }
        }
        send(&mut socket, Message::Close(None)).await;
    }

    fn may_hear(&self, push: &Push) -> bool {
        let (Push::Tools { app } | Push::Pages { app }) = push else { return true };
        let estate = self.gateway.estate();
        estate.app(app).is_some_and(|app| app.config.admits(&self.session.person.roles))
    }
}

fn text(push: &Push) -> Message {
    Message::text(serde_json::json!(push).to_string())
}

async fn send(socket: &mut WebSocket, message: Message) -> bool {
    matches!(timeout(PING_INTERVAL, socket.send(message)).await, Ok(Ok(())))
}
