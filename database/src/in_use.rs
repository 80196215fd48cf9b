//! Whether another program is using a database, whichever release that program is.

use std::time::Duration;

use sqlx::{AnyConnection, Connection};

use crate::{
    OpenError,
    dialect::{Dialect, is_busy},
};

/// PostgreSQL's statistics lag by up to a second.
const WATCH_FOR: Duration = Duration::from_secs(2);

/// On SQLite, whether any other connection is open. On PostgreSQL, whether anything reads
/// `polled_table`. It can take a few seconds.
pub async fn is_in_use(url: &str, polled_table: &str) -> Result<bool, OpenError> {
    let (dialect, url) = Dialect::prepare(url)?;
    let mut connection = AnyConnection::connect(&url).await?;
    let is_in_use = match dialect {
        Dialect::Sqlite => {
            let alone = "PRAGMA busy_timeout = 1000; PRAGMA locking_mode = EXCLUSIVE;
                BEGIN EXCLUSIVE; COMMIT";
            match sqlx::raw_sql(alone).execute(&mut connection).await {
                Err(error) if is_busy(&error) => true,
                other => other.map(|_| false)?,
            }
        }
        // Twice, since the last reads of a program that has just stopped can be counted late.
        Dialect::Postgres => {
            is_read(&mut connection, polled_table).await?
                && is_read(&mut connection, polled_table).await?
        }
    };
    connection.close().await?;
    Ok(is_in_use)
}

async fn is_read(connection: &mut AnyConnection, table: &str) -> sqlx::Result<bool> {
    let scans = || {
        let query = "SELECT seq_scan + COALESCE(idx_scan, 0) FROM pg_stat_user_tables
            WHERE relid = to_regclass($1)";
        sqlx::query_scalar::<_, i64>(query).bind(table)
    };
    let before = scans().fetch_one(&mut *connection).await?;
    tokio::time::sleep(WATCH_FOR).await;
    Ok(scans().fetch_one(connection).await? != before)
}
