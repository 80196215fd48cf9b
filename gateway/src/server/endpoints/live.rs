//! Live push: one WebSocket for each signed-in tab, carrying hints to fetch again.

use std::{sync::Arc, time::Duration};

use axum::extract::{
    State,
    ws::{Message, WebSocket, WebSocketUpgrade},
};
use tokio::{
    sync::{broadcast::Receiver, mpsc},
    time::{Instant, interval_at, timeout},
};

use super::{Reply, Shared, SignedIn};
use crate::{
    base::{push::Push, usage::Held},
    identity::session::Session,
    server::Gateway,
};

/// Keeps load balancers from closing a quiet socket, and finds tabs that are gone.
const PING_INTERVAL: Duration = Duration::from_secs(25);
/// A tab sends only control frames. The default buffers would cost 128 KiB a socket.
const BUFFER_BYTES: usize = 256;
pub async fn endpoint(
    State(gateway): Shared,
    SignedIn(session): SignedIn,
    upgrade: WebSocketUpgrade,
) -> Reply {
    // Listening starts before the answer, so a tab that fetches once it is connected misses nothing.
    let [shared, personal] = gateway.push.subscribe(&session.person.sub);
    let tab = Tab {
        _counted: gateway.push.open_socket(&session.id)?,
        shared,
        personal,
        agents: gateway.tabs.subscribe(&session.id),
        session,
        gateway,
    };
    Ok(upgrade
        .read_buffer_size(BUFFER_BYTES)
        .write_buffer_size(0)
        .max_frame_size(BUFFER_BYTES)
        .max_message_size(BUFFER_BYTES)
        .on_upgrade(|socket| tab.serve(socket)))
}

struct Tab {
    _counted: Held,
    gateway: Arc<Gateway>,
    session: Arc<Session>,
    shared: Receiver<Push>,
    personal: Receiver<Push>,
    agents: mpsc::Receiver<Arc<str>>,
}

impl Tab {
    async fn serve(mut self, mut socket: WebSocket) {
        let mut pings = interval_at(Instant::now() + PING_INTERVAL, PING_INTERVAL);
        let stopping = self.gateway.stopping.child_token();
        loop {
            let push = tokio::select! {
                // Lagging is the only error: the hub outlives every tab.
                push = self.shared.recv() => push.unwrap_or(Push::Everything),
                push = self.personal.recv() => push.unwrap_or(Push::Everything),
                Some(message) = self.agents.recv() => match send(&mut socket, Message::text(&*message)).await {
                    true => continue,
                    false => return,
                },
                () = self.session.invalidated() => {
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
        if let Push::Approvers { roles } = push {
            return roles.iter().any(|role| self.session.person.roles.contains(role));
        }
        let (Push::Tools { app } | Push::Pages { app }) = push else { return true };
        let snapshot = self.gateway.snapshot();
        snapshot.registry.app(app).is_some_and(|app| app.config.admits(&self.session.person.roles))
    }
}

fn text(push: &Push) -> Message {
    Message::text(serde_json::json!(push).to_string())
}

async fn send(socket: &mut WebSocket, message: Message) -> bool {
    matches!(timeout(PING_INTERVAL, socket.send(message)).await, Ok(Ok(())))
}
