//! Deletes rows that have expired, a few at a time. Nothing depends on when it does.

use loggia_database::{Database, now_ms};
use sqlx::AssertSqlSafe;

use super::lock::{self, Lock};

const ROWS_PER_STEP: u64 = 2000;

/// A table, its key, and when a row may go.
const EXPIRING: &[(&str, &str, &str)] = &[
    ("approvals", "id", "live = 0 AND expires_ms <= now_ms"),
    ("tickets", "digest", "expires_ms <= now_ms"),
    ("oidc_logouts", "digest", "expires_ms <= now_ms"),
    ("passkey_invitations", "sub", "expires_ms <= now_ms"),
    ("connections", "id", "code_expires_ms <= now_ms"),
    ("tab_calls", "id", "asked_ms < now_ms - 30000"),
    // A day.
    ("claims", "digest", "claimed_ms < now_ms - 86400000"),
    ("audit_intents", "id", "chained_ms < now_ms - 86400000"),
    // Thirty days.
    ("audit_writers", "id", "chained_ms < now_ms - 2592000000"),
    // Ninety days.
    ("observations", "digest", "last_ms < now_ms - 7776000000"),
    // A minute after the next batch: a gateway knows a restored store by its last notice.
    (
        "notices",
        "id",
        "batch < (SELECT MAX(batch) FROM notices
            WHERE batch < 9223372036854775807 AND posted_ms < now_ms - 60000)",
    ),
];

/// Each step commits, so giving up midway loses nothing.
pub async fn run(database: &Database) -> sqlx::Result<()> {
    let mut unfinished = std::collections::VecDeque::from(EXPIRING.to_vec());
    while let Some(expiring @ (table, key, condition)) = unfinished.pop_front() {
        let Some(mut transaction) = lock::begin_if_free(database, Lock::Sweep).await? else {
            break;
        };
        // Twice, since PostgreSQL checks only the outer one again on a row that has just changed.
        let condition = condition.replace("now_ms", "$1");
        let delete = format!(
            "DELETE FROM {table} WHERE {condition}
             AND {key} IN (SELECT {key} FROM {table} WHERE {condition} LIMIT {ROWS_PER_STEP})"
        );
        let delete = sqlx::query(AssertSqlSafe(delete)).bind(now_ms(&mut transaction).await?);
        if delete.execute(&mut *transaction).await?.rows_affected() == ROWS_PER_STEP {
            unfinished.push_back(expiring);
        }
        transaction.commit().await?;
    }
    Ok(())
}
