//! A row that every gateway keeps writing. It proves that the store takes writes, and tells a
//! command that a gateway is running.

use std::time::Duration;

use loggia_database::Database;
use tokio::time::{Instant, sleep};

pub const PERIOD: Duration = Duration::from_secs(2);
const LASTS: Duration = Duration::from_secs(3);

pub async fn beat(database: &Database) -> sqlx::Result<()> {
    let upsert = sqlx::query(
        "INSERT INTO leases SELECT 'heartbeat', 0, now_ms + $1 FROM clock WHERE TRUE
         ON CONFLICT (job) DO UPDATE SET until_ms = excluded.until_ms",
    );
    upsert.bind(LASTS.as_millis() as i64).execute(database.writers()).await.map(drop)
}

/// Takes a few seconds if one has only just stopped.
pub async fn is_any_gateway_running(database: &Database) -> sqlx::Result<bool> {
    let last = || {
        let query =
            "SELECT until_ms FROM leases, clock WHERE job = 'heartbeat' AND until_ms > now_ms";
        sqlx::query_scalar::<_, i64>(query).fetch_optional(database.readers())
    };
    let (first, deadline) = (last().await?, Instant::now() + LASTS);
    while Instant::now() < deadline {
        match last().await? {
            None => break,
            latest if latest != first => return Ok(true),
            _ => sleep(Duration::from_millis(100)).await,
        }
    }
    Ok(false)
}
