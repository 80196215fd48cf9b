//! Hints to the open tabs that they should fetch something again.

use std::{collections::HashMap, sync::Arc};

use http::StatusCode;
use loggia_protocol::Refusal;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::broadcast::{Receiver, Sender};

use super::usage::{Held, Usage};

/// Chromium opens at most 255 WebSockets in all.
const MAX_SOCKETS_PER_SESSION: usize = 512;

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Push {
    Tools {
        app: Arc<str>,
    },
    Pages {
        app: Arc<str>,
    },
    Approvals,
    /// The same hint, for the holders of these roles.
    #[serde(rename = "approvals")]
    Approvers {
        #[serde(skip)]
        roles: Arc<[String]>,
    },
    Agents,
    Everything,
    SignedOut,
}

pub struct PushHub {
    sockets: Usage,
    everyone: Sender<Push>,
    people: Mutex<HashMap<String, Sender<Push>>>,
}

impl Default for PushHub {
    fn default() -> Self {
        Self { sockets: <_>::default(), everyone: Sender::new(256), people: Mutex::default() }
    }
}

impl PushHub {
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

    /// To one person's tabs, or to everybody's.
    pub fn send(&self, sub: Option<&str>, push: Push) {
        match sub {
            Some(sub) => _ = self.people.lock().get(sub).map(|tabs| tabs.send(push)),
            None => _ = self.everyone.send(push),
        }
    }

    pub fn forget_absent_people(&self) {
        self.people.lock().retain(|_, tabs| tabs.receiver_count() > 0);
    }

    /// What is sent to everybody, and what is sent to this person.
    pub fn subscribe(&self, sub: &str) -> [Receiver<Push>; 2] {
        let mut people = self.people.lock();
        let personal = people.entry(sub.into()).or_insert_with(|| Sender::new(8));
        [self.everyone.subscribe(), personal.subscribe()]
    }
}
