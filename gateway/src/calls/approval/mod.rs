//! A person's approval of one exact call.
//!
//! This module decides and remembers, and sends nothing. A call's side is in `decide.rs`, the
//! person's in `answer.rs` and a second person's in `approvers.rs`. All move an approval only through [`State::after`].

mod answer;
mod approvers;
mod decide;
mod entries;
mod expiry;
mod list;
#[cfg(test)]
mod model;
mod state;
mod store;
mod transaction;
mod wait;
mod wording;

use std::sync::Arc;

use loggia_database::Database;
use loggia_protocol::{Caller, Digest, Grant, Method};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use self::approvers::Answers;
pub use self::{
    answer::ApproveRequest,
    approvers::{Approvers, Asker, Requirement},
    decide::Repeat,
    state::{Event, State},
};
use crate::{
    base::{
        json::{self, Json},
        per_person::PerPerson,
        push::PushHub,
        tool_name::ToolName,
    },
    identity::oauth::Agent,
    tools::{Delivery, ToolResult},
};

/// A grant outlasts its approval by this much, for an app whose clock is ahead.
const CLOCK_SKEW_SECONDS: i64 = 60;
/// Database connections that listing approvals must leave free for calls.
const SPARE_READERS: usize = 2;

pub struct Approvals {
    database: Database,
    push: Arc<PushHub>,
    /// A person's tabs read their list in turn, since it can be large.
    listing: PerPerson<tokio::sync::Mutex<()>>,
    /// Every tab reads its lists after a restart, and calls need some connections meanwhile.
    list_permits: Semaphore,
}

/// What a person is asked to approve.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub session: String,
    pub sub: String,
    pub app: String,
    pub tool: ToolName,
    /// Kept because running the call may withdraw the tool, and a repeat still needs it.
    pub declared: Json,
    pub arguments: Json,
    pub caller: Caller,
    /// The connection that asked, which alone may run it unless it has `approvers`.
    pub agent: Option<Agent>,
    /// The page's origin, if someone must be sent there.
    pub page: Option<String>,
    pub context: Option<String>,
    pub review: Option<Json>,
    /// The reason of each rule that asks for a person.
    pub reasons: Vec<String>,
    /// The names of those rules.
    #[serde(default)]
    pub rules: Vec<String>,
    pub rules_digest: Digest,
    pub approvers: Option<Approvers>,
    /// Set where the audit log keeps arguments, or one is a secret. Without it, the digest that the
    /// log has for ever would confirm a guess at one that was blanked or erased.
    pub salt: Option<String>,
}

/// What the policy asks of a call now, which may not be what it asked when the call was approved.
#[derive(Default)]
pub struct Terms {
    /// Covers every rule that applies, and `definition`.
    pub digest: Digest,
    pub needs_asker: bool,
    /// The digests of the rules with `approvers`.
    pub approver_rules: Vec<Digest>,
    /// The digest of an imported tool's definition. Such a tool has no review by which its app
    /// could refuse a call whose meaning has changed.
    pub definition: Option<Digest>,
}

#[derive(Clone, Debug)]
pub struct Approval {
    pub id: String,
    pub state: State,
    pub request: Request,
    /// The asker's approval or, if that is not needed, the last approver's.
    pub consent: Option<Consent>,
    answers: Answers,
    pub outcome: Option<ToolResult>,
    /// When a live approval lapses, on the database's clock.
    pub expires_ms: i64,
    /// The database's clock when the row was read.
    now_ms: i64,
    session_ended: bool,
    /// Who sent the call that names it now. This need not be who asked for it.
    sender: Option<Sender>,
}

#[derive(Clone, Debug)]
struct Sender {
    caller: Caller,
    session: String,
    agent: Option<Agent>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Consent {
    pub method: Method,
    pub at_ms: i64,
    /// Set when it is first spent.
    #[serde(default)]
    sends: Sends,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Sends {
    delivery: Delivery,
    /// How many attempts may have reached the app.
    count: u32,
    /// The deadline to restore if no attempt did.
    use_by_ms: i64,
}

impl Approvals {
    pub fn new(database: Database, push: Arc<PushHub>) -> Self {
        let readers = database.readers().options().get_max_connections() as usize;
        Self {
            database,
            push,
            listing: PerPerson::default(),
            list_permits: Semaphore::new(readers - SPARE_READERS),
        }
    }
}

impl Request {
    /// Covers everything that an approval binds.
    pub fn digest(&self) -> Digest {
        let (holder, id) = match self.approvers {
            Some(_) => ("sub", &self.sub),
            None => ("session", &self.session),
        };
        let mut bound = json!({
            holder: id,
            "tool": self.tool,
            "arguments_digest": self.arguments_digest(),
            "state_digest": self.state_digest(),
            "rules_digest": self.rules_digest,
        });
        if let Some(salt) = &self.salt {
            bound["salt"] = json!(salt);
        }
        Digest::of(&bound)
    }

    pub fn arguments(&self) -> Value {
        json::parse(self.arguments.get()).unwrap_or_default()
    }

    pub fn arguments_digest(&self) -> Digest {
        Digest::of(&self.arguments())
    }

    fn state_digest(&self) -> Option<String> {
        #[derive(Deserialize)]
        struct Review {
            state_digest: Option<String>,
        }
        json::parse::<Review>(self.review.as_ref()?.get()).ok()?.state_digest
    }

    /// Whether this session of the person's, on the page or through `agent`, may see and run it.
    fn belongs_to(&self, session: &str, agent: Option<&Agent>) -> bool {
        self.approvers.is_some() || (self.session == session && self.came_through(agent))
    }

    /// With no `agent`, whether it came from the page.
    fn came_through(&self, agent: Option<&Agent>) -> bool {
        self.agent.as_ref().map(|it| &it.connection) == agent.map(|it| &it.connection)
    }

    /// Whether approving this request approves a call under `terms`. Other rules may apply to
    /// another session or client, so one with approvers holds unless it lacks someone's approval.
    fn meets(&self, terms: &Terms) -> bool {
        let Some(approvers) = &self.approvers else { return self.rules_digest == terms.digest };
        let was_asked = |digest: &Digest| approvers.rules.iter().any(|it| it.digest == *digest);
        approvers.definition == terms.definition
            && (approvers.needs_asker || !terms.needs_asker)
            && terms.approver_rules.iter().all(was_asked)
    }

    /// An agent may neither see nor run a request that a button made.
    fn is_visible_to(&self, caller: Caller) -> bool {
        self.caller == Caller::Agent || caller == Caller::Person
    }
}

impl Approval {
    pub fn delivery(&self) -> Delivery {
        self.consent.map(|consent| consent.sends.delivery).unwrap_or_default()
    }

    /// Whether an earlier attempt may have reached the app.
    pub fn is_resend(&self) -> bool {
        self.consent.is_some_and(|consent| consent.sends.count > 1)
    }

    /// The grant, which is the same for every attempt. `tool` is the app's own name for the tool.
    pub fn grant(&self, issuer: String, tool: &str) -> Grant {
        let request = &self.request;
        let consent = self.consent.expect("only an approved call is forwarded");
        Grant {
            iss: issuer,
            aud: request.app.clone(),
            sub: request.sub.clone(),
            exp: self.expires_ms / 1000 + CLOCK_SKEW_SECONDS,
            id: self.id.clone(),
            tool: tool.into(),
            arguments_digest: request.arguments_digest(),
            state_digest: request.state_digest(),
            request_digest: request.digest(),
            method: consent.method,
            approved_at: consent.at_ms / 1000,
            approvers: self.answers.approvers.clone(),
        }
    }

    /// Its state, counting a lapse that nobody has recorded yet.
    fn current_state(&self) -> State {
        let lapsed = self.state.after(Event::Lapse).filter(|_| self.is_due());
        lapsed.unwrap_or(self.state)
    }

    /// Who causes `event`, or `None` for the gateway itself.
    fn actor(&self, event: Event) -> Option<Caller> {
        use Event::*;
        match event {
            Approve | Decline | Revoke => Some(Caller::Person),
            Forward | Finish => self.sender.as_ref().map(|it| it.caller),
            Lapse | Outdate | Unsend => None,
        }
    }

    fn is_due(&self) -> bool {
        self.session_ended || self.left_ms() == 0
    }

    fn left_ms(&self) -> i64 {
        (self.expires_ms - self.now_ms).max(0)
    }
}
