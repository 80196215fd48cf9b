//! A person's approval of one exact call.
//!
//! This module decides and remembers, and sends nothing. A call's side is in `decide.rs`, the
//! person's in `answer.rs`, and both move an approval only through [`State::after`].

pub mod answer;
mod decide;
mod ledger;
#[cfg(test)]
mod model;
mod state;
mod wording;

use std::{sync::Arc, time::Duration};

use loggia_database::Database;
use loggia_protocol::{Caller, Digest, Method, Outcome, Review, Tool};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::{decide::Repeat, state::State};
use crate::live::Hub;

/// The argument with which a call names its approval.
pub const ID_ARGUMENT: &str = "approval_id";

pub struct Approvals {
    database: Database,
    live: Arc<Hub>,
}

/// `[approval]` in the config.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The least that is accepted. A person who has a passkey always needs it.
    pub method: Method,
    pub answer_within: Duration,
    pub use_within: Duration,
}

/// What a person is asked to approve.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub session: String,
    pub sub: String,
    pub app: String,
    /// The registered name.
    pub tool: String,
    /// Kept because running the call may withdraw the tool, and a repeat still needs it.
    pub declared: Tool,
    pub arguments: Value,
    pub caller: Caller,
    pub context: Option<String>,
    pub review: Option<Review>,
    /// Of the rules that ask for a person.
    pub reasons: Vec<String>,
    pub rules_digest: Digest,
}

#[derive(Clone, Debug)]
pub struct Approval {
    pub id: String,
    pub state: State,
    pub request: Request,
    pub consent: Option<Consent>,
    pub outcome: Option<Outcome>,
    /// When a live approval lapses, on the database's clock.
    pub expires_ms: i64,
    /// That clock, when this was read.
    now_ms: i64,
    session_ended: bool,
    /// Who sent the call that names it now. This need not be who asked for it.
    sender: Option<Caller>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Consent {
    pub method: Method,
    pub at_ms: i64,
}

impl Approvals {
    pub fn new(database: Database, live: Arc<Hub>) -> Self {
        Self { database, live }
    }
}

impl Request {
    /// Of everything that an approval binds.
    pub fn digest(&self) -> Digest {
        Digest::of(&json!({
            "session": self.session,
            "tool": self.tool,
            "arguments_digest": self.arguments_digest(),
            "state_digest": self.state_digest(),
            "rules_digest": self.rules_digest,
        }))
    }

    pub fn arguments_digest(&self) -> Digest {
        Digest::of(&self.arguments)
    }

    pub fn state_digest(&self) -> Option<&str> {
        self.review.as_ref()?.state_digest.as_deref()
    }

    /// What a button began is not the agent's to see or to run.
    fn is_open_to(&self, caller: Caller) -> bool {
        self.caller == Caller::Agent || caller == Caller::Person
    }
}

impl Approval {
    /// Its state, counting a lapse that nobody has recorded yet.
    fn present_state(&self) -> State {
        let lapsed = self.state.after(state::Event::Lapse).filter(|_| self.is_due());
        lapsed.unwrap_or(self.state)
    }

    /// Who causes `event`, or `None` for the gateway itself.
    fn actor(&self, event: state::Event) -> Option<Caller> {
        use state::Event::*;
        match event {
            Approve | Decline | Revoke => Some(Caller::Person),
            Forward | Finish => self.sender,
            Lapse | Outdate => None,
        }
    }

    fn is_due(&self) -> bool {
        self.session_ended || self.left_ms() == 0
    }

    fn left_ms(&self) -> i64 {
        (self.expires_ms - self.now_ms).max(0)
    }
}
