//! Everything that differs between SQLite and PostgreSQL.

use std::{fs::OpenOptions, time::Duration};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sqlx::{AnyConnection, AssertSqlSafe, Connection, any::AnyPoolOptions};

use crate::{OpenError, QUERY_TIMEOUT, with_timeout};

const PING_TIMEOUT: Duration = Duration::from_secs(2);
const SQLITE_SETTINGS: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL";

#[derive(Clone, Copy, Debug)]
pub enum Dialect {
    Sqlite,
    Postgres,
}

impl Dialect {
    /// The dialect of `url`, and the URL as the driver wants it.
    pub fn prepare(url: &str) -> Result<(Self, String), OpenError> {
        sqlx::any::install_default_drivers();
        match url.split_once(':') {
            Some(("postgres" | "postgresql", _)) => Ok((Self::Postgres, url.into())),
            Some(("sqlite", path)) => {
                let path = path.strip_prefix("//").unwrap_or(path);
                create_private(path)
                    .map_err(|cause| OpenError::Create { path: path.into(), cause })?;
                let path = utf8_percent_encode(path, NON_ALPHANUMERIC);
                Ok((Self::Sqlite, format!("sqlite:{path}")))
            }
            _ => Err(OpenError::UnknownScheme),
        }
    }

    /// Fails for a file that SQLite cannot use, which a pool would try until its time ran out.
    pub async fn probe(self, url: &str) -> sqlx::Result<()> {
        let Self::Sqlite = self else { return Ok(()) };
        let mut connection = AnyConnection::connect(url).await?;
        let tried = sqlx::raw_sql(SQLITE_SETTINGS).execute(&mut connection).await;
        connection.close().await?;
        tried.map(drop).or_else(|error| if is_busy(&error) { Ok(()) } else { Err(error) })
    }

    pub fn readers(self) -> AnyPoolOptions {
        match self {
            Self::Sqlite => sqlite_pool().max_connections(8),
            Self::Postgres => postgres_pool("30s").max_connections(8),
        }
    }

    pub fn writers(self) -> AnyPoolOptions {
        match self {
            // One, so that this process's writers queue in order instead of polling the lock.
            Self::Sqlite => sqlite_pool().max_connections(1),
            // Several, so that one caller on a dead connection does not stop the rest. The others
            // wait for a stalled process's lock, so it has less time than a reader.
            Self::Postgres => postgres_pool("10s").max_connections(3),
        }
    }

    pub fn begin_write(self) -> &'static str {
        match self {
            Self::Sqlite => "BEGIN IMMEDIATE",
            Self::Postgres => {
                "BEGIN ISOLATION LEVEL READ COMMITTED;
                 SELECT 1 FROM pg_advisory_xact_lock(hashtext('loggia ' || current_schema()))"
            }
        }
    }

    pub fn begin_read(self) -> &'static str {
        match self {
            Self::Sqlite => "BEGIN",
            Self::Postgres => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
        }
    }

    pub fn clock_view(self) -> &'static str {
        match self {
            Self::Sqlite => {
                "CREATE VIEW IF NOT EXISTS clock AS
                 SELECT CAST(unixepoch('subsec') * 1000 AS BIGINT) AS now_ms"
            }
            Self::Postgres => {
                "CREATE OR REPLACE VIEW clock AS
                 SELECT CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT) AS now_ms"
            }
        }
    }

    /// A query whose one value is a script that empties every table but `migrations`.
    pub fn clearing_script(self) -> &'static str {
        match self {
            Self::Sqlite => {
                "SELECT 'PRAGMA defer_foreign_keys = ON;'
                     || group_concat(format('DELETE FROM \"%w\"', name), ';')
                 FROM sqlite_schema
                 WHERE type = 'table' AND name <> 'migrations' AND name NOT GLOB 'sqlite_*'"
            }
            Self::Postgres => {
                "SELECT 'TRUNCATE ' || string_agg(quote_ident(tablename), ', ') FROM pg_tables
                 WHERE schemaname = current_schema() AND tablename <> 'migrations'"
            }
        }
    }

    /// SQLite keys a table by its number, without a second index, only under this spelling.
    pub fn adapt(self, script: &str) -> String {
        match self {
            Self::Sqlite => script.replace("BIGINT PRIMARY KEY", "INTEGER PRIMARY KEY"),
            Self::Postgres => script.into(),
        }
    }
}

fn sqlite_pool() -> AnyPoolOptions {
    pool(SQLITE_SETTINGS.into())
}

/// SQLITE_BUSY, in any of its extended forms: another process is opening the file too.
fn is_busy(error: &sqlx::Error) -> bool {
    let code = error.as_database_error().and_then(|it| it.code()?.parse::<u32>().ok());
    code.is_some_and(|code| code & 0xff == 5)
}

/// `stall` is how long a transaction may sit idle before the server ends it.
fn postgres_pool(stall: &str) -> AnyPoolOptions {
    let settings = format!(
        "SET lock_timeout = '5s'; SET client_min_messages = warning;
         SET idle_in_transaction_session_timeout = '{stall}'"
    );
    // The pool's own checks wait for ever, so after a failover it would stay full of the dead.
    pool(settings)
        .before_acquire(|connection, _| Box::pin(answers(connection)))
        .after_release(|connection, _| Box::pin(answers(connection)))
}

fn pool(settings: String) -> AnyPoolOptions {
    let options = AnyPoolOptions::new().acquire_timeout(QUERY_TIMEOUT).test_before_acquire(false);
    options.after_connect(move |connection, _| {
        let settings = sqlx::raw_sql(AssertSqlSafe(settings.clone()));
        Box::pin(async move { settings.execute(connection).await.map(drop) })
    })
}

/// An error, since the pool would wait to say goodbye to a connection that it merely dislikes.
async fn answers(connection: &mut AnyConnection) -> sqlx::Result<bool> {
    with_timeout(PING_TIMEOUT, connection.ping()).await.map(|()| true)
}

/// Creates the file for its owner alone: a database holds keys and people's records.
fn create_private(path: &str) -> std::io::Result<()> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    // Closing a file drops this process's SQLite locks on it, so an existing one is not opened.
    match options.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}
