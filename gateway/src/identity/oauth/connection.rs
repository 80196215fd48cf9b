//! An agent's link to `/mcp`, what the person allowed it, and what it is working on.

use std::{collections::HashMap, time::Duration};

use loggia_database::Database;
use loggia_protocol::Refusal;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::cache::LEASE_MS;
use crate::base::store::{
    lock::{self, Lock},
    notices::{self, Notice},
};

/// How long a notice takes to reach every gateway.
const NOTICE_DELAY: Duration = Duration::from_millis(700);

/// A connection as it was when it was loaded.
pub struct Connection {
    pub agent: Agent,
    pub scope: Scope,
    /// Cancelled when it, or another of its session's, has changed or ended.
    pub changed: CancellationToken,
    /// By app id.
    pub(super) contexts: HashMap<String, String>,
    pub(super) sub: String,
    pub(super) session: String,
    pub(super) database: Database,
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

impl Connection {
    pub fn cached_context(&self, app: &str) -> Option<String> {
        self.contexts.get(app).cloned()
    }

    pub fn has_context(&self, app: &str, context: &str) -> bool {
        self.contexts.get(app).is_some_and(|it| it == context) && !self.changed.is_cancelled()
    }

    pub async fn stored_context(&self, app: &str) -> sqlx::Result<Option<String>> {
        let query = "SELECT context FROM connection_contexts WHERE connection = $1 AND app = $2";
        let query = sqlx::query_scalar(query).bind(&self.agent.connection).bind(app);
        query.fetch_optional(self.database.readers()).await
    }

    /// Returns once other gateways have heard of it. The caller invalidates this one's cache.
    pub async fn set_context(&self, app: &str, context: &str) -> sqlx::Result<()> {
        let id = &self.agent.connection;
        let mut transaction = lock::begin(&self.database, Lock::Person(&self.sub)).await?;
        sqlx::query(
            "INSERT INTO connection_contexts SELECT id, $2, $3 FROM connections WHERE id = $1
             ON CONFLICT (connection, app) DO UPDATE SET context = excluded.context",
        )
        .bind(id)
        .bind(app)
        .bind(context)
        .execute(&mut *transaction)
        .await?;
        let notice = Notice::ConnectionsChanged { session: self.session.clone(), sub: None };
        notices::post(&mut transaction, &notice).await?;
        transaction.commit().await?;

        let query = "SELECT 1 FROM connections, clock WHERE id = $1 AND shared_ms > now_ms - $2";
        let shared = sqlx::query(query).bind(id).bind(2 * LEASE_MS);
        if shared.fetch_optional(self.database.readers()).await?.is_some() {
            tokio::time::sleep(NOTICE_DELAY).await;
        }
        Ok(())
    }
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
