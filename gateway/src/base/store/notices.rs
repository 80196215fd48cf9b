//! How a gateway, or a command, tells every gateway on the store that something they cache has
//! changed. A notice commits with the change, and each gateway polls for new ones.

use loggia_database::{Database, Transaction};
use serde::{Deserialize, Serialize};

/// A gateway that has not polled for this long drops its whole cache anyway.
const KEPT_MS: i64 = 600_000;

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "notice", rename_all = "snake_case")]
pub enum Notice {
    /// The session ended, or its person's details changed.
    SessionChanged { id: String },
    /// One of the person's approvals changed, or the way in which they give one.
    ApprovalsChanged { sub: String },
}

pub async fn post(transaction: &mut Transaction, notice: &Notice) -> sqlx::Result<()> {
    sqlx::query(
        "INSERT INTO notices
         SELECT (SELECT COALESCE(MAX(seq), 0) + 1 FROM notices), $1, now_ms FROM clock",
    )
    .bind(serde_json::json!(notice).to_string())
    .execute(&mut **transaction)
    .await
    .map(drop)
}

pub async fn latest(database: &Database) -> sqlx::Result<i64> {
    let query = sqlx::query_scalar("SELECT COALESCE(MAX(seq), 0) FROM notices");
    query.fetch_one(database.readers()).await
}

/// Leaves out kinds that this release does not know, which a newer gateway may post.
pub async fn after(database: &Database, seen: i64) -> sqlx::Result<Vec<(i64, Notice)>> {
    let query = sqlx::query_as("SELECT seq, notice FROM notices WHERE seq > $1 ORDER BY seq");
    let rows: Vec<(i64, String)> = query.bind(seen).fetch_all(database.readers()).await?;
    let parse = |(seq, text): (i64, String)| Some((seq, serde_json::from_str(&text).ok()?));
    Ok(rows.into_iter().filter_map(parse).collect())
}

/// Keeps the newest, so that numbers never start again.
pub async fn prune(database: &Database) -> sqlx::Result<()> {
    let query = sqlx::query(
        "DELETE FROM notices WHERE posted_ms < (SELECT now_ms FROM clock) - $1
         AND seq < (SELECT MAX(seq) FROM notices)",
    )
    .bind(KEPT_MS);
    database.execute(query).await
}
