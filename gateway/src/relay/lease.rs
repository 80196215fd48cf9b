//! Which gateway carries a flow, and how far it has got.

use std::{collections::HashMap, time::Duration};

use loggia_database::{Database, QUERY_TIMEOUT, with_timeout};
use serde_json::json;

use super::Progress;
use crate::config::Flow;

/// How long a flow stands still after its gateway is killed.
const LEASE_MS: i64 = 6000;
pub const RENEW_INTERVAL: Duration = Duration::from_secs(2);

/// Takes the flow if no other gateway has it.
pub async fn take(
    database: &Database,
    flow: &Flow,
    holder: &str,
) -> sqlx::Result<Option<Progress>> {
    // A lease that ends later than any could was taken before the clock stepped back.
    let progress: Vec<String> = sqlx::query_scalar(
        "INSERT INTO flows VALUES ($1, $2, (SELECT now_ms FROM clock) + $3, '{}')
         ON CONFLICT (name) DO UPDATE SET holder = $2, leased_until_ms = excluded.leased_until_ms
         WHERE flows.holder = $2 OR flows.leased_until_ms
            NOT BETWEEN excluded.leased_until_ms - $3 AND excluded.leased_until_ms + $3
         RETURNING progress",
    )
    .bind(flow.to_string())
    .bind(holder)
    .bind(LEASE_MS)
    .fetch_all(database.writers())
    .await?;
    Ok(progress.first().map(|it| parse(it)))
}

/// Returns whether the flow is still this holder's.
pub async fn renew(
    database: &Database,
    flow: &Flow,
    holder: &str,
    progress: &Progress,
) -> sqlx::Result<bool> {
    let updated = sqlx::query(
        "UPDATE flows SET leased_until_ms = (SELECT now_ms FROM clock) + $3, progress = $4
         WHERE name = $1 AND holder = $2",
    )
    .bind(flow.to_string())
    .bind(holder)
    .bind(LEASE_MS)
    .bind(json!(progress).to_string())
    .execute(database.writers())
    .await?;
    Ok(updated.rows_affected() == 1)
}

pub async fn release(database: &Database, holder: &str) -> sqlx::Result<()> {
    let release = sqlx::query("UPDATE flows SET leased_until_ms = 0 WHERE holder = $1");
    release.bind(holder).execute(database.writers()).await.map(drop)
}

/// The progress of each of `flows`, as its lease's holder last recorded it.
pub async fn progress_of(database: &Database, flows: &[Flow]) -> sqlx::Result<Vec<Progress>> {
    let query = sqlx::query_as("SELECT name, progress FROM flows");
    let rows = with_timeout(QUERY_TIMEOUT, query.fetch_all(database.readers())).await?;
    let stored = HashMap::<String, String>::from_iter(rows);
    let of = |flow: &Flow| stored.get(&flow.to_string()).map(|it| parse(it)).unwrap_or_default();
    Ok(flows.iter().map(of).collect())
}

/// Progress that cannot be read costs nothing: the receiver says where to resume.
fn parse(progress: &str) -> Progress {
    serde_json::from_str(progress).unwrap_or_default()
}
