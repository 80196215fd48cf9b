//! Which sessions have had untrusted content from which apps.

use std::sync::Arc;

use loggia_database::{Database, with_timeout};
use loggia_protocol::Refusal;
use moka::future::Cache;

use crate::base::store::{self, REQUEST_TIMEOUT};

const MAX_CACHED_MARKS: u64 = 200_000;

#[derive(Clone)]
pub struct History {
    database: Database,
    /// Session and app. A mark is never taken back, so one that is here is in the store. An
    /// absence proves nothing: another gateway may have made the mark.
    stored: Cache<(String, String), ()>,
}

impl History {
    pub fn new(database: Database) -> Self {
        Self { database, stored: Cache::new(MAX_CACHED_MARKS) }
    }

    /// The apps from which the session has had untrusted content.
    pub async fn untrusted(&self, session: &str) -> Result<Vec<String>, Refusal> {
        let apps = sqlx::query_scalar("SELECT app FROM untrusted_reads WHERE session = $1");
        apps.bind(session).fetch_all(self.database.readers()).await.map_err(store::unavailable)
    }

    pub fn is_marked(&self, session: &str, app: &str) -> bool {
        self.stored.contains_key(&(session.into(), app.into()))
    }

    /// Returns once the mark is durable. Calls that arrive together share one write.
    pub async fn mark(self, session: String, app: String) -> Result<(), Refusal> {
        let key = (session, app);
        // No call's deadline covers a mark in the background, and later calls would wait for it.
        let write = async {
            with_timeout(REQUEST_TIMEOUT, self.write(&key.0, &key.1))
                .await
                .map_err(store::unavailable)
        };
        self.stored.try_get_with_by_ref(&key, write).await.map_err(Arc::unwrap_or_clone)
    }

    async fn write(&self, session: &str, app: &str) -> sqlx::Result<()> {
        let query = sqlx::query(
            "INSERT INTO untrusted_reads SELECT id, $2 FROM sessions WHERE id = $1
             ON CONFLICT DO NOTHING",
        )
        .bind(session)
        .bind(app);
        self.database.execute(query).await
    }
}
