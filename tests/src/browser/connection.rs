//! The DevTools protocol over one WebSocket: commands out, answers and events in.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::{
    sync::{mpsc, oneshot},
    time::timeout,
};
use tokio_tungstenite::tungstenite::{Message, protocol::WebSocketConfig};

use super::observed::{Observed, text};
use crate::WAIT_TIMEOUT;

/// The session of the browser itself, as opposed to a tab's or a frame's.
pub const BROWSER: &str = "";

#[derive(Clone)]
pub struct Connection {
    outgoing: mpsc::UnboundedSender<Outgoing>,
    observed: Arc<Mutex<Observed>>,
}

struct Outgoing {
    command: Value,
    answer: oneshot::Sender<Value>,
}

impl Connection {
    pub async fn open(url: &str) -> Self {
        let any_frame_size = WebSocketConfig::default().max_frame_size(None);
        let connecting =
            tokio_tungstenite::connect_async_with_config(url, Some(any_frame_size), true);
        let (mut socket, _) = connecting.await.expect("Chromium takes a DevTools connection");
        let (outgoing, mut queue) = mpsc::unbounded_channel();
        let connection = Self { outgoing, observed: Arc::default() };
        let listener = connection.clone();
        tokio::spawn(async move {
            let mut waiting = HashMap::new();
            for id in 1_u64.. {
                tokio::select! {
                    Some(Outgoing { mut command, answer }) = queue.recv() => {
                        command["id"] = id.into();
                        waiting.insert(id, answer);
                        let _ = socket.send(Message::text(command.to_string())).await;
                    }
                    incoming = socket.next() => {
                        let Some(Ok(Message::Text(incoming))) = incoming else { return };
                        let message: Value = serde_json::from_str(&incoming).expect("JSON");
                        match message["id"].as_u64().and_then(|id| waiting.remove(&id)) {
                            Some(answer) => drop(answer.send(message)),
                            None => listener.on_event(message),
                        }
                    }
                }
            }
        });
        connection
    }

    pub async fn try_send(
        &self,
        session: &str,
        method: &str,
        params: Value,
    ) -> Result<Value, String> {
        match timeout(WAIT_TIMEOUT, self.post(session, method, params)).await {
            Ok(Ok(mut answer)) if answer["error"].is_null() => Ok(answer["result"].take()),
            Ok(Ok(answer)) => Err(format!("{method} failed: {}", answer["error"])),
            Ok(Err(_)) => Err(format!("Chromium went away during {method}")),
            Err(_) => Err(format!("{method} got no answer")),
        }
    }

    pub async fn send(&self, session: &str, method: &str, params: Value) -> Value {
        self.try_send(session, method, params).await.unwrap_or_else(|cause| panic!("{cause}"))
    }

    pub fn observed(&self) -> MutexGuard<'_, Observed> {
        self.observed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Has each new tab or out-of-process frame below `session` wait until it is watched.
    pub fn watch_targets(&self, session: &str) -> oneshot::Receiver<Value> {
        // A worker waits too, even if it is filtered out, and would then never be resumed.
        let filter = json!([{"type": "page"}, {"type": "iframe"}, {"type": "worker"}]);
        let params = json!({
            "autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true, "filter": filter,
        });
        self.post(session, "Target.setAutoAttach", params)
    }

    fn post(&self, session: &str, method: &str, params: Value) -> oneshot::Receiver<Value> {
        let mut command = json!({"method": method, "params": params});
        if session != BROWSER {
            command["sessionId"] = session.into();
        }
        let (answer, answered) = oneshot::channel();
        let _ = self.outgoing.send(Outgoing { command, answer });
        answered
    }

    fn on_event(&self, event: Value) {
        if event["method"] == "Target.attachedToTarget" {
            let session = text(&event["params"]["sessionId"]);
            for domain in ["Page", "Runtime", "Log", "WebMCP"] {
                self.post(&session, &format!("{domain}.enable"), json!({}));
            }
            self.watch_targets(&session);
            self.post(&session, "Runtime.runIfWaitingForDebugger", json!({}));
        }
        self.observed().record(event);
    }
}
