//! Locks that a transaction takes as it begins, and holds until it ends.
//!
//! PostgreSQL has an advisory lock for each name. SQLite has one writer, which holds them all.

use sqlx::AssertSqlSafe;
use tokio::sync::Semaphore;

use crate::{Database, QUERY_TIMEOUT, Transaction, bulk, dialect::Dialect, postgres, with_timeout};

const QUEUES: usize = 1024;
/// More than one, so that a waiter on a dead connection does not stop the rest.
const WAITING_CONNECTIONS: usize = 2;
/// [`Database::write`] takes it alone, and every other transaction shares it.
const WHOLE_DATABASE: &str = "hashtext('loggia ' || current_schema())";

/// Those who want the same lock wait here, so that they cannot fill the pool.
#[derive(Debug)]
pub struct Queues(Vec<Semaphore>);

impl Default for Queues {
    fn default() -> Self {
        Self((0..QUEUES).map(|_| Semaphore::new(WAITING_CONNECTIONS)).collect())
    }
}

impl Database {
    /// Begins a transaction that has the whole database to itself, so that what it reads stays true
    /// until it commits. Dropping it rolls it back.
    pub async fn write(&self) -> sqlx::Result<Transaction> {
        let begin = format!(
            "{}; SET LOCAL idle_in_transaction_session_timeout = '10s';
             SET LOCAL client_min_messages = warning;
             SELECT pg_advisory_xact_lock({WHOLE_DATABASE})",
            postgres::BEGIN
        );
        self.begin_in_turn(&[0], begin).await
    }

    /// Begins a transaction that excludes only those that name one of the same locks, and
    /// [`write`](Self::write). Locks are taken in one order, so two such cannot deadlock on them.
    pub async fn write_locking(&self, names: &[String]) -> sqlx::Result<Transaction> {
        let mut keys = Vec::from_iter(names.iter().map(|name| key(name)));
        keys.sort_unstable();
        keys.dedup();
        let lock =
            |key| format!("; SELECT pg_advisory_xact_lock(hashtext(current_schema()), {key})");
        let begin = format!(
            "{}; SELECT pg_advisory_xact_lock_shared({WHOLE_DATABASE}){}",
            postgres::BEGIN,
            String::from_iter(keys.iter().map(lock))
        );
        self.begin_in_turn(&keys, begin).await
    }

    /// Like [`write_locking`](Self::write_locking), but takes only the locks that are free, and
    /// says of each whether it did.
    pub async fn write_if_free(&self, names: &[String]) -> sqlx::Result<(Transaction, Vec<bool>)> {
        let mut transaction = self.write_locking(&[]).await?;
        if self.has_one_writer() {
            return Ok((transaction, vec![true; names.len()]));
        }
        let keys = Vec::from_iter(names.iter().map(|name| i64::from(key(name))));
        let try_each = "SELECT key FROM ({rows}) AS wanted (key)
            WHERE pg_try_advisory_xact_lock(hashtext(current_schema()), CAST(key AS INT))";
        let rows = bulk::column(keys.clone());
        let taken: Vec<(i64,)> = bulk::fetch(&mut transaction, try_each, &[], &rows).await?;
        Ok((transaction, keys.iter().map(|key| taken.contains(&(*key,))).collect()))
    }

    async fn begin_in_turn(&self, keys: &[i32], on_postgres: String) -> sqlx::Result<Transaction> {
        let begin = async {
            let Dialect::Postgres = self.dialect else {
                return self.writers.begin_with("BEGIN IMMEDIATE").await;
            };
            let mut queues = Vec::from_iter(keys.iter().map(|key| *key as usize % QUEUES));
            queues.sort_unstable();
            queues.dedup();
            let mut turns = Vec::new();
            for queue in queues {
                turns.push(self.queues.0[queue].acquire().await);
            }
            self.writers.begin_with(AssertSqlSafe(on_postgres)).await
        };
        with_timeout(2 * QUERY_TIMEOUT, begin).await
    }
}

/// FNV-1a, which every release computes alike. Names that collide merely share a lock.
fn key(name: &str) -> i32 {
    let step = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    (name.bytes().fold(0x811c_9dc5, step) >> 1) as i32
}
