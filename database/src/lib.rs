//! One way to open, migrate and write to SQLite or PostgreSQL, for the gateway and for apps.
//!
//! Each query is written once, in the SQL that both share:
//!
//! - Placeholders are `$1`, `$2`, …
//! - Columns are `TEXT`, `BIGINT` and `BYTEA`. A flag is a `BIGINT`, and a `SUM` needs
//!   `CAST(… AS BIGINT)`.
//! - Under [`Database::write`]'s lock `MAX(seq) + 1` is safe, and unlike a PostgreSQL sequence it
//!   commits in order. That lock stops every other writer, so a busy program uses
//!   [`Database::write_locking`] and random ids.
//! - `SELECT now_ms FROM clock` is the database's time, which every replica of a program shares.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

pub mod bulk;
pub mod copy;
mod dialect;
mod in_use;
mod lock;
mod postgres;
pub mod testing;

use std::{io, sync::Arc, time::Duration};

use sqlx::{Any, AnyConnection, AnyPool, AssertSqlSafe, any::AnyArguments, query::Query};

use crate::dialect::Dialect;
pub use crate::in_use::is_in_use;

pub type Transaction = sqlx::Transaction<'static, Any>;

/// How long a caller waits for a connection, for the write lock or for a brief query.
pub const QUERY_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("a database is `sqlite:FILE` or `postgres://USER@HOST/NAME`")]
    UnknownScheme,
    #[error("cannot create {path}: {cause}")]
    Create { path: String, cause: io::Error },
    #[error("a newer release wrote this database (schema {found}; this release knows {known})")]
    TooNew { found: i64, known: usize },
    #[error("the database belongs to `{owner}`; give `{wanted}` one of its own")]
    Taken { owner: String, wanted: String },
    #[error(transparent)]
    Sql(#[from] sqlx::Error),
}

/// A handle that is cheap to clone.
#[derive(Clone, Debug)]
pub struct Database {
    dialect: Dialect,
    readers: AnyPool,
    writers: AnyPool,
    /// Opens connections only if [`Self::reserved`] is used.
    reserve: AnyPool,
    queues: Arc<lock::Queues>,
}

impl Database {
    /// Opens `sqlite:FILE`, creating the file, or `postgres://…`.
    pub async fn open(url: &str) -> Result<Self, OpenError> {
        let (dialect, url) = Dialect::prepare(url)?;
        dialect.probe(&url).await?;
        let first = dialect.pool(1).connect(&url).await?;
        let sizes = match dialect {
            // One writer, so that this process's writers queue in order instead of polling the lock.
            Dialect::Sqlite => [1, 8, 5],
            Dialect::Postgres => {
                let facts = sqlx::query_scalar(postgres::IS_POOLED_AND_READ_ONLY);
                // By default PgBouncer has 20 for all its clients, commands included.
                if facts.fetch_one(&first).await? { [7, 5, 5] } else { [12, 8, 5] }
            }
        };
        first.close().await;
        let [writers, readers, reserve] = sizes.map(|size| dialect.pool(size).connect_lazy(&url));
        let (writers, readers, reserve) = (writers?, readers?, reserve?);
        Ok(Self { dialect, readers, writers, reserve, queues: Arc::default() })
    }

    /// The same database on a few connections of its own, for work that must not queue behind
    /// requests.
    #[must_use]
    pub fn reserved(&self) -> Self {
        let writers = if self.has_one_writer() { &self.writers } else { &self.reserve };
        Self { readers: self.reserve.clone(), writers: writers.clone(), ..self.clone() }
    }

    /// Whether every changing transaction excludes all others, as on SQLite.
    pub fn has_one_writer(&self) -> bool {
        matches!(self.dialect, Dialect::Sqlite)
    }

    /// How many of `owner`'s scripts have run.
    pub async fn version(&self, owner: &str) -> sqlx::Result<i64> {
        let applied = applied_versions(&self.readers).await?;
        Ok(applied.iter().find(|(name, _)| name == owner).map_or(0, |(_, version)| *version))
    }

    /// Runs those of `owner`'s scripts that have not run yet, all or nothing. A released script
    /// never changes: a later one follows it.
    pub async fn migrate(&self, owner: &str, scripts: &[&'static str]) -> Result<(), OpenError> {
        // The lock stops every other writer, and a database that is read-only refuses it.
        let applied = applied_versions(&self.readers).await.unwrap_or_default();
        if !applied.is_empty() && applied_version(&applied, owner)? == scripts.len() as i64 {
            return Ok(());
        }
        let mut transaction = self.write().await?;
        let bookkeeping = "CREATE TABLE IF NOT EXISTS migrations (
            owner TEXT NOT NULL, version BIGINT NOT NULL, PRIMARY KEY (owner, version))";
        sqlx::raw_sql(bookkeeping).execute(&mut *transaction).await?;
        let applied = applied_versions(&mut *transaction).await?;
        if applied.is_empty() {
            sqlx::raw_sql(self.dialect.clock_view()).execute(&mut *transaction).await?;
        }

        let found = applied_version(&applied, owner)?;
        let known = scripts.len();
        let pending = scripts.get(found as usize..).ok_or(OpenError::TooNew { found, known })?;
        for (version, script) in (found + 1..).zip(pending) {
            let script = AssertSqlSafe(self.dialect.adapt(script));
            sqlx::raw_sql(script).execute(&mut *transaction).await?;
            sqlx::query("INSERT INTO migrations (owner, version) VALUES ($1, $2)")
                .bind(owner)
                .bind(version)
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Commits one statement by itself, under the write lock.
    pub async fn execute(&self, query: Query<'_, Any, AnyArguments>) -> sqlx::Result<()> {
        let mut transaction = self.write().await?;
        query.execute(&mut *transaction).await?;
        transaction.commit().await
    }

    /// Begins a transaction whose queries all see one moment. It waits for no writer.
    pub async fn read(&self) -> sqlx::Result<Transaction> {
        with_timeout(QUERY_TIMEOUT, self.readers.begin_with(self.dialect.begin_read())).await
    }

    /// For a single reading query.
    pub fn readers(&self) -> &AnyPool {
        &self.readers
    }

    /// For a single changing statement, which commits itself and takes no lock but its rows'.
    pub fn writers(&self) -> &AnyPool {
        &self.writers
    }

    /// Deletes every row, and keeps the schema.
    pub async fn clear(&self) -> sqlx::Result<()> {
        let mut transaction = self.write().await?;
        let script = sqlx::query_scalar::<_, String>(self.dialect.clearing_script());
        let script = AssertSqlSafe(script.fetch_one(&mut *transaction).await?);
        sqlx::raw_sql(script).execute(&mut *transaction).await?;
        transaction.commit().await
    }

    /// Waits briefly for open transactions, and leaves an SQLite database whole in its one file.
    pub async fn close(&self) {
        let all = async {
            self.reserve.close().await;
            self.readers.close().await;
            self.writers.close().await;
        };
        _ = tokio::time::timeout(QUERY_TIMEOUT, all).await;
    }
}

/// Gives up on `work` after `timeout`. A query that was sent to a database that then vanished waits
/// for minutes, so whatever must carry on without an answer goes through this.
pub async fn with_timeout<T>(
    timeout: Duration,
    work: impl Future<Output = sqlx::Result<T>>,
) -> sqlx::Result<T> {
    tokio::time::timeout(timeout, work).await.unwrap_or_else(|_| Err(no_answer()))
}

/// [`Database::has_one_writer`], for code that has only a connection.
pub fn has_one_writer(connection: &AnyConnection) -> bool {
    matches!(Dialect::of(connection), Dialect::Sqlite)
}

/// Whether a row was refused because another has its key.
pub fn is_duplicate(error: &sqlx::Error) -> bool {
    error.as_database_error().is_some_and(|it| it.is_unique_violation())
}

/// Whether a row was refused because the one that it refers to is gone.
pub fn is_orphan(error: &sqlx::Error) -> bool {
    error.as_database_error().is_some_and(|it| it.is_foreign_key_violation())
}

/// The error for a database that did not answer in time.
pub fn no_answer() -> sqlx::Error {
    io::Error::from(io::ErrorKind::TimedOut).into()
}

async fn applied_versions(
    database: impl sqlx::AnyExecutor<'_>,
) -> sqlx::Result<Vec<(String, i64)>> {
    let query = sqlx::query_as("SELECT owner, MAX(version) FROM migrations GROUP BY owner");
    query.fetch_all(database).await
}

/// Owners that share a database, such as `expense` and `expense/kit`, share the name before the
/// slash. Two unrelated programs in one database would read each other's tables.
fn applied_version(applied: &[(String, i64)], wanted: &str) -> Result<i64, OpenError> {
    let program = |owner: &str| owner.split('/').next().map(str::to_owned);
    if let Some((owner, _)) = applied.iter().find(|(owner, _)| program(owner) != program(wanted)) {
        return Err(OpenError::Taken { owner: owner.clone(), wanted: wanted.into() });
    }
    Ok(applied.iter().find(|(owner, _)| owner == wanted).map_or(0, |(_, version)| *version))
}

/// The database's time in Unix milliseconds. Deadlines use it, not the machine's.
pub async fn now_ms(connection: &mut AnyConnection) -> sqlx::Result<i64> {
    sqlx::query_scalar("SELECT now_ms FROM clock").fetch_one(connection).await
}
