//! Messages to a session's open tabs about its connected agents: their calls for Activity, and what
//! they want the page to do.

use std::{
    collections::HashMap,
    mem,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use loggia_database::Database;
use loggia_protocol::random_id;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{sync::mpsc, time::Instant};

use super::call::Outcome;
use crate::{
    base::{
        json,
        store::{
            lock,
            notices::{self, Notice},
        },
        tool_name::ToolName,
    },
    calls::{Call, plain_code},
    identity::oauth::Bearer,
};

/// Messages that wait for one tab, or for one session's tabs on other gateways. More are dropped.
const MAX_WAITING: usize = 32;
const MAX_SESSIONS_PER_NOTICE: usize = 2000;
/// Activity shows no result that is larger.
const MAX_SHOWN_BYTES: usize = 64 * 1024;

pub struct Tabs {
    /// Tells this gateway's notices from others'.
    gateway: String,
    by_session: Mutex<HashMap<String, Vec<mpsc::Sender<Arc<str>>>>>,
    for_other_gateways: Mutex<HashMap<String, Vec<Value>>>,
    last_call: AtomicU64,
}

/// A call in Activity. If its agent hangs up, dropping it still ends its row.
pub struct ActivityRow<'a> {
    tabs: &'a Tabs,
    bearer: &'a Bearer,
    tool: ToolName,
    began: Instant,
    /// Set if a tab on this gateway saw it begin.
    id: Option<u64>,
    has_ended: bool,
}

impl Default for Tabs {
    fn default() -> Self {
        let (by_session, for_other_gateways, last_call) = <_>::default();
        Self { gateway: random_id(), by_session, for_other_gateways, last_call }
    }
}

impl Tabs {
    pub fn subscribe(&self, session: &str) -> mpsc::Receiver<Arc<str>> {
        let (sender, receiver) = mpsc::channel(MAX_WAITING);
        let mut by_session = self.by_session.lock();
        let tabs = by_session.entry(session.into()).or_default();
        tabs.retain(|tab| !tab.is_closed());
        tabs.push(sender);
        receiver
    }

    pub fn count(&self) -> usize {
        self.by_session.lock().values().flatten().filter(|tab| !tab.is_closed()).count()
    }

    pub fn forget_closed(&self) {
        self.by_session.lock().retain(|_, tabs| tabs.iter().any(|tab| !tab.is_closed()));
    }

    pub fn send_here(&self, session: &str, message: &Value) {
        let text = Arc::<str>::from(message.to_string());
        for tab in self.by_session.lock().get(session).into_iter().flatten() {
            _ = tab.try_send(text.clone());
        }
    }

    pub fn send_everywhere(&self, session: &str, message: Value) {
        self.send_here(session, &message);
        self.send_elsewhere(session, || message);
    }

    /// For a message that cannot wait for the next batch.
    pub fn notice(&self, session: &str, message: Value) -> Notice {
        let messages = HashMap::from([(session.into(), vec![message])]);
        Notice::ForTabs { from: self.gateway.clone(), messages }
    }

    pub fn receive(&self, from: &str, messages: &HashMap<String, Vec<Value>>) {
        for (session, messages) in messages.iter().filter(|_| from != self.gateway) {
            messages.iter().for_each(|message| self.send_here(session, message));
        }
    }

    /// Posts all that waits for other gateways in one notice, so that no call writes for it.
    pub async fn flush(&self, database: &Database) -> sqlx::Result<()> {
        let messages = mem::take(&mut *self.for_other_gateways.lock());
        if messages.is_empty() {
            return Ok(());
        }
        let mut transaction = lock::begin_all(database, []).await?;
        notices::post(&mut transaction, &Notice::ForTabs { from: self.gateway.clone(), messages })
            .await?;
        transaction.commit().await
    }

    pub(super) fn call_began<'a>(&'a self, bearer: &'a Bearer, call: &Call) -> ActivityRow<'a> {
        let session = &bearer.session.id;
        let has_room = |tabs: &Vec<mpsc::Sender<_>>| {
            tabs.iter().any(|it| !it.is_closed() && it.capacity() > 1)
        };
        let is_watched = self.by_session.lock().get(session).is_some_and(has_room);
        let id = is_watched.then(|| self.last_call.fetch_add(1, Relaxed));
        let (tool, began) = (call.tool.clone(), Instant::now());
        let row = ActivityRow { tabs: self, bearer, tool, began, id, has_ended: false };
        if is_watched {
            let mut message = row.message();
            message["input"] = call.arguments.clone();
            self.send_here(session, &message);
        }
        row
    }

    fn send_elsewhere(&self, session: &str, message: impl FnOnce() -> Value) {
        let mut waiting = self.for_other_gateways.lock();
        let has_room = waiting.len() < MAX_SESSIONS_PER_NOTICE;
        match waiting.get_mut(session) {
            Some(messages) if messages.len() < MAX_WAITING => messages.push(message()),
            None if has_room => _ = waiting.insert(session.into(), vec![message()]),
            _ => {}
        }
    }
}

impl ActivityRow<'_> {
    pub(super) fn end(mut self, outcome: &Outcome) {
        self.announce(outcome.code.as_deref(), &outcome.text);
    }

    /// Other gateways hear through the store, which is no place for arguments or results.
    fn announce(&mut self, code: Option<&str>, text: &str) {
        self.has_ended = true;
        let session = &self.bearer.session.id;
        let ended = || {
            let mut message = self.message();
            message["ms"] = json!(self.began.elapsed().as_millis() as u64);
            message["result"] = json!({ "ok": code.is_none(), "code": code.map(plain_code) });
            message
        };
        if !self.bearer.session.is_service() {
            self.tabs.send_elsewhere(session, ended);
        }
        if self.id.is_some() {
            let mut message = ended();
            if text.len() <= MAX_SHOWN_BYTES {
                message["output"] = json::parse(text).unwrap_or_else(|_| json!(text));
            }
            self.tabs.send_here(session, &message);
        }
    }

    fn message(&self) -> Value {
        let id = self.id.map(|id| format!("{}{id}", self.tabs.gateway));
        let client = &self.bearer.connection.agent.client_name;
        json!({ "type": "agent_activity", "id": id, "name": self.tool, "client": client })
    }
}

impl Drop for ActivityRow<'_> {
    fn drop(&mut self) {
        if !self.has_ended {
            self.announce(Some("cancelled"), "null");
        }
    }
}
