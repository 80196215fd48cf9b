//! What the log says about one event.

use std::{borrow::Cow, fmt, net::IpAddr};

use jiff::Timestamp;
use loggia_protocol::{Caller, Digest};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{client_address, kept::Sealed};
use crate::config::Config;

/// The outcome of a page tool's call, which runs in the browser.
pub const PERMITTED: &str = "permitted";
/// The outcome of a call whose caller hung up before its answer.
pub const ABANDONED: &str = "abandoned";
/// The outcomes of a call that was not refused. No app's code is recorded as one of them.
pub const NOT_REFUSED: [&str; 3] = ["ok", PERMITTED, ABANDONED];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A changing call is about to be forwarded. Its `call` entry follows.
    Intent,
    /// A call that passed the gateway's checks, with its outcome.
    #[default]
    Call,
    /// A call that the gateway refused.
    Refusal,
    /// A call that was given the answer of an earlier one with its `Idempotency-Key`.
    Repeat,
    /// Calls that were counted instead of recorded one by one.
    Tally,
    Approval,
    Passkey,
    Signin,
    Signout,
    /// A person allowed or denied an agent, or its connection ended.
    Connection,
    Config,
    /// An MCP server's tool appeared, or changed its definition.
    Tool,
    /// An operator's command.
    Command,
}

/// Holds names, codes and digests. An argument's value never goes in, nor a message, which could
/// quote one.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize)]
pub struct Entry<'a> {
    pub at: Timestamp,
    pub kind: Kind,
    /// `ok`, a refusal's code, or another word for what happened.
    pub outcome: Cow<'a, str>,
    /// The person concerned, who can read the entry.
    pub sub: Option<Cow<'a, str>>,
    pub session: Option<&'a str>,
    /// Of the client whose request this came of.
    pub address: Option<IpAddr>,
    pub app: Option<&'a str>,
    /// The registered name of a tool that is known to exist.
    pub tool: Option<&'a str>,
    /// Stands for any other name, which is the caller's own text.
    pub tool_digest: Option<Digest>,
    /// Who took this step. A step that the gateway took by itself has none.
    pub caller: Option<Caller>,
    /// `mcp`, with the three fields below. Absent for the page.
    pub front_end: Option<&'a str>,
    pub connection: Option<&'a str>,
    pub client: Option<Cow<'a, str>>,
    /// Unless the config names the client, these are its own words.
    pub client_name: Option<Cow<'a, str>>,
    /// Never set while the config keeps arguments, since it would outlast their erasure.
    pub arguments: Option<Digest>,
    /// The chain gets its digest, and its text goes beside the chain.
    #[serde(rename = "kept_digest")]
    pub kept: Option<&'a Sealed>,
    /// The number of this call's `intent` entry.
    pub intent: Option<i64>,
    /// Stands for `intent` until the chain fills that in.
    #[serde(skip)]
    pub intent_id: Option<i64>,
    /// An object with whatever else this kind records.
    pub detail: Option<Value>,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl<'a> Entry<'a> {
    pub fn new(kind: Kind, outcome: &'a str) -> Self {
        let at = Timestamp::from_millisecond(Timestamp::now().as_millisecond()).unwrap_or_default();
        // Anybody's request may be the one that comes across these.
        let is_incidental =
            matches!((kind, outcome), (Kind::Tool, _) | (Kind::Approval, "expired" | "outdated"));
        let address = client_address().filter(|_| !is_incidental);
        Self { at, kind, outcome: outcome.into(), address, ..Self::default() }
    }

    /// Names a config by the SHA-256 of each of its files.
    pub fn config(outcome: &'a str, config: &Config) -> Self {
        Self::new(Kind::Config, outcome).with_detail(config.sources.summary())
    }

    /// Names the session and its person.
    #[must_use]
    pub fn by(self, sub: &'a str, session: &'a str) -> Self {
        Self { sub: Some(sub.into()), session: Some(session), ..self }
    }

    /// Names the agent's connection, its client and that client's name, if it used `/mcp`.
    #[must_use]
    pub fn through(self, agent: Option<[&'a str; 3]>) -> Self {
        let Some([connection, client, name]) = agent else { return self };
        let (client, client_name) = (Some(client.into()), Some(name.into()));
        Self { front_end: Some("mcp"), connection: Some(connection), client, client_name, ..self }
    }

    #[must_use]
    pub fn with_detail(self, detail: Value) -> Self {
        Self { detail: Some(detail), ..self }
    }

    pub(super) fn text(&self) -> String {
        serde_json::to_string(self).expect("an entry has a JSON form")
    }
}
