//! New databases for tests, so that one suite runs on SQLite and on PostgreSQL.

use std::{
    env,
    path::Path,
    process,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::UNIX_EPOCH,
};

use sqlx::{AnyConnection, AssertSqlSafe, Connection};

/// Holds the URL of a throwaway PostgreSQL database.
pub const VARIABLE: &str = "LOGGIA_TEST_POSTGRES";

/// The URL of an empty database: a new schema where [`VARIABLE`] points, or else SQLite in `file`.
pub async fn new_database(file: &Path) -> String {
    match env::var(VARIABLE) {
        Ok(url) => new_schema(&url).await,
        Err(_) => format!("sqlite:{}", file.display()),
    }
}

/// The URL of a new schema in the PostgreSQL database at `url`.
pub async fn new_schema(url: &str) -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let name = format!("test_{now}_{}_{}", process::id(), COUNT.fetch_add(1, Relaxed));

    crate::dialect::install_drivers();
    let mut connection = AnyConnection::connect(url).await.expect("PostgreSQL answers");
    let create = sqlx::raw_sql(AssertSqlSafe(format!("CREATE SCHEMA {name}")));
    create.execute(&mut connection).await.expect("a new schema");
    connection.close().await.expect("PostgreSQL answers");
    let separator = if url.contains('?') { '&' } else { '?' };
    format!("{url}{separator}options[search_path]={name}")
}
