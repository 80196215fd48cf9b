//! An agent's link to `/mcp`, and what the person allowed it.

use loggia_protocol::Refusal;
use serde::{Deserialize, Serialize};

pub struct Connection {
    pub agent: Agent,
    pub scope: Scope,
}

/// Names a connection and its client, for rules, approvals and the audit log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Agent {
    pub connection: String,
    /// A name from the config, the URL of a metadata document, `dynamic:…` or `service:…`.
    pub client: String,
    pub client_name: String,
    /// The operator chose the name. Otherwise it is the client's own claim.
    pub is_verified: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Scope {
    /// `None` for every app that the person has, now or later.
    pub apps: Option<Vec<String>>,
    pub read_only: bool,
}

impl Agent {
    pub fn for_audit(&self) -> [&str; 3] {
        [&self.connection, &self.client, &self.client_name]
    }
}

impl Scope {
    pub fn allows_app(&self, id: &str) -> bool {
        self.apps.as_ref().is_none_or(|apps| apps.iter().any(|app| app == id))
    }

    /// The refusal of a tool that may change something.
    pub fn refuse_change(&self) -> Option<Refusal> {
        let message = "The person connected this agent as read-only, and this tool may change \
                       something. They can do it on the page, or connect the agent again.";
        self.read_only.then(|| Refusal::forbidden("read_only_connection", message))
    }
}
