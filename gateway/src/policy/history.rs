//! Which sessions have had untrusted content from which apps.

use std::{sync::Arc, time::Duration};

use loggia_database::{Database, with_timeout};
use loggia_protocol::Refusal;
use moka::future::Cache;

use crate::{
    base::store::{self, REQUEST_TIMEOUT},
    config::is_service_id,
};

const MAX_CACHED_MARKS: u64 = 200_000;
/// A service's session never ends, so its mark lasts this long after its last such read.
const SERVICE_MARK_LIFETIME: Duration = Duration::from_secs(24 * 3600);
/// Reads within this time share one write.
const CACHE_TTL: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub struct History {
    database: Database,
    /// Session and app. A mark is never taken back, so one that is here is in the store. An
    /// absence proves nothing: another gateway may have made the mark.
    stored: Cache<(String, String), ()>,
}

impl History {
    pub fn new(database: Database) -> Self {
        let stored = Cache::builder().max_capacity(MAX_CACHED_MARKS).time_to_live(CACHE_TTL);
        Self { database, stored: stored.build() }
    }

    /// The apps from which the session has had untrusted content.
    pub async fn untrusted(&self, session: &str) -> Result<Vec<String>, Refusal> {
        let apps = sqlx::query_scalar(match is_service_id(session) {
            true => "SELECT app FROM service_reads, clock WHERE sub = $1 AND expires_ms > now_ms",
            false => "SELECT app FROM untrusted_reads WHERE session = $1",
        });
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
        if is_service_id(session) {
            let query = sqlx::query(
                "INSERT INTO service_reads VALUES ($1, $2, (SELECT now_ms FROM clock) + $3)
                 ON CONFLICT (sub, app) DO UPDATE SET expires_ms = excluded.expires_ms",
            );
            let lifetime = (SERVICE_MARK_LIFETIME + CACHE_TTL).as_millis() as i64;
            let query = query.bind(session).bind(app).bind(lifetime);
            return query.execute(self.database.writers()).await.map(drop);
        }
        let query = sqlx::query(
            "INSERT INTO untrusted_reads SELECT id, $2 FROM sessions WHERE id = $1
             ON CONFLICT DO NOTHING",
        )
        .bind(session)
        .bind(app);
        match query.execute(self.database.writers()).await {
            // The session has just ended.
            Err(cause) if loggia_database::is_orphan(&cause) => Ok(()),
            done => done.map(drop),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_service_s_mark_reaches_other_gateways_and_lapses() {
        let folder = tempfile::TempDir::new().unwrap();
        let url = loggia_database::testing::new_database(&folder.path().join("db")).await;
        let database = store::open(&url).await.unwrap();
        let gateway = || History::new(database.clone());
        let lapse = || sqlx::query("UPDATE service_reads SET expires_ms = 0");
        for _ in 0..2 {
            gateway().mark("service:ci".into(), "wiki".into()).await.unwrap();
            assert_eq!(gateway().untrusted("service:ci").await.unwrap(), ["wiki"]);
            assert!(gateway().untrusted("service:other").await.unwrap().is_empty());
            database.execute(lapse()).await.unwrap();
            assert!(gateway().untrusted("service:ci").await.unwrap().is_empty());
        }
    }
}
