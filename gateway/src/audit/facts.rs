//! An entry as it is read back, whichever release wrote it.

use jiff::Timestamp;
use loggia_protocol::{Caller, Digest, Method};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use super::{Kind, NOT_REFUSED};

/// Refusals that only say that a person has yet to answer.
const WAITING: [&str; 2] = ["approval_required", "approval_pending"];

#[derive(Deserialize)]
pub struct Facts {
    pub at: Timestamp,
    pub kind: Kind,
    pub outcome: String,
    pub sub: Option<String>,
    pub address: Option<String>,
    pub app: Option<String>,
    pub tool: Option<String>,
    pub tool_digest: Option<String>,
    pub caller: Option<Caller>,
    pub front_end: Option<String>,
    pub client: Option<String>,
    pub client_name: Option<String>,
    pub kept_digest: Option<Digest>,
    pub intent: Option<i64>,
    #[serde(default, deserialize_with = "or_default")]
    pub detail: Detail,
}

/// What calls and approvals say in `detail`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Detail {
    pub approval: Option<String>,
    pub asked_by: Option<Caller>,
    /// Whose request it is, in an approver's entry.
    pub asker: Option<String>,
    pub method: Option<Method>,
    /// The session in which this answer was given.
    pub answered_in: Option<String>,
    pub approvers: Vec<String>,
    pub declined_by: Option<String>,
    pub rule: Option<String>,
    pub rules: Vec<String>,
    pub observed: Vec<Observed>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Observed {
    pub rule: String,
    pub would: String,
}

impl Facts {
    pub fn parse(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    /// Who wanted the call, which need not be who took this step of it.
    pub fn asked_by(&self) -> Option<Caller> {
        self.detail.asked_by.or(self.caller)
    }

    pub fn front_end(&self) -> Option<&str> {
        self.front_end.as_deref().or(self.asked_by().map(|_| "page"))
    }

    /// The rules that acted.
    pub fn rules(&self) -> impl Iterator<Item = &String> {
        self.detail.rule.iter().chain(&self.detail.rules)
    }

    pub fn is_refused(&self) -> bool {
        matches!(self.kind, Kind::Call | Kind::Refusal | Kind::Repeat)
            && !NOT_REFUSED.contains(&&*self.outcome)
    }

    pub fn is_waiting(&self) -> bool {
        self.kind == Kind::Refusal && WAITING.contains(&&*self.outcome)
    }
}

/// Another kind of entry may use one of these names for something else.
fn or_default<'de, D: Deserializer<'de>>(json: D) -> Result<Detail, D::Error> {
    Ok(serde_json::from_str(<&RawValue>::deserialize(json)?.get()).unwrap_or_default())
}
