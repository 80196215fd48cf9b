//! The gateway's database: opening it, and what a failure in it means to a caller.

pub mod lock;
pub mod notices;
pub mod sweep;
pub mod transaction;

use std::{path::Path, time::Duration};

use anyhow::{Context, anyhow, ensure};
use http::StatusCode;
use loggia_database::{Database, OpenError};
use loggia_protocol::Refusal;

/// How long a request waits for the store. A query to a database that vanished waits for minutes.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);

const STOP_FIRST: &str = "an older release is using the store, and cannot run beside this one. Stop \
    every gateway first, or use that release's `loggia`. Nothing was changed";

/// Each part of the gateway migrates its own tables.
const SCHEMAS: &[(&str, &[&str])] = &[
    (
        "gateway/audit",
        &[include_str!("audit.sql"), include_str!("audit_2.sql"), include_str!("audit_3.sql")],
    ),
    ("gateway/keys", &[include_str!("keys.sql")]),
    ("gateway/notices", &[include_str!("notices.sql"), include_str!("notices_2.sql")]),
    ("gateway/relay", &[include_str!("relay.sql"), include_str!("relay_2.sql")]),
    ("gateway/sessions", &[include_str!("sessions.sql")]),
    ("gateway/oidc", &[include_str!("oidc.sql")]),
    ("gateway/services", &[include_str!("services.sql")]),
    ("gateway/approvals", &[include_str!("approvals.sql"), include_str!("approvers.sql")]),
    ("gateway/passkeys", &[include_str!("passkeys.sql")]),
    ("gateway/invitations", &[include_str!("invitations.sql")]),
    ("gateway/policy", &[include_str!("history.sql"), include_str!("rollout.sql")]),
    ("gateway/tools", &[include_str!("tools.sql")]),
    ("gateway/connections", &[include_str!("connections.sql")]),
];

pub async fn open(url: &str) -> anyhow::Result<Database> {
    let database = Database::open(url).await.map_err(cannot_open)?;
    // Gateways that start together may be why it is in use, and one has then upgraded it.
    if !database.has_one_writer() && needs_a_stop(&database).await && is_in_use(url).await? {
        ensure!(!needs_a_stop(&database).await, STOP_FIRST);
    }
    for (owner, scripts) in SCHEMAS {
        database.migrate(owner, scripts).await.map_err(cannot_open)?;
    }
    Ok(database)
}

/// For a command, which must not mistake a wrong address for a store with nothing in it.
pub async fn open_existing(url: &str) -> anyhow::Result<Database> {
    let advice = "Check `store` in the config; `loggia serve` creates it";
    if let Some(file) = url.strip_prefix("sqlite:") {
        ensure!(Path::new(file).is_file(), "there is no store at {file}. {advice}");
    }
    let probe = Database::open(url).await.map_err(cannot_open)?;
    let (version, needs_a_stop) = (probe.version("gateway/keys").await, needs_a_stop(&probe).await);
    probe.close().await;
    let not_ours = format!("the database is not a gateway's store. {advice}");
    ensure!(version.context(not_ours.clone())? > 0, not_ours);
    ensure!(!(probe.has_one_writer() && needs_a_stop && is_in_use(url).await?), STOP_FIRST);
    open(url).await
}

/// Whether a gateway of any release is running on the store. Each reads the keys twice a second.
/// On SQLite any connection counts, this process's too.
pub async fn is_in_use(url: &str) -> anyhow::Result<bool> {
    loggia_database::is_in_use(url, "signing_keys").await.map_err(cannot_open)
}

/// Whether upgrading it would break a running gateway, which would miss every revocation.
async fn needs_a_stop(database: &Database) -> bool {
    database.version("gateway/notices").await.is_ok_and(|version| version == 1)
}

/// The driver's text has its cause in it already, and calls an absent server a pool's timeout.
fn cannot_open(cause: OpenError) -> anyhow::Error {
    let why = match cause {
        OpenError::Sql(sqlx::Error::PoolTimedOut) => {
            "the database does not answer; check that it runs, and the host and port in `store`"
                .into()
        }
        OpenError::Sql(sqlx::Error::Database(refusal)) => refusal.message().into(),
        other => other.to_string(),
    };
    anyhow!("cannot open the store: {why}")
}

/// Logs a database failure, and gives the refusal that stands for it.
pub fn unavailable(cause: sqlx::Error) -> Refusal {
    tracing::error!(%cause, "the store failed");
    let message = "The gateway cannot reach its database, so nothing was done. Try again shortly.";
    Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "store_unavailable", message)
}

#[cfg(test)]
mod tests;
