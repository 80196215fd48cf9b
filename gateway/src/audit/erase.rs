//! Deletes what is kept beside the chain. The chain itself stays as it is, and verifies.

use loggia_database::Database;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{Entry, Kind, append, catch_up, people};
use crate::base::store::lock::{self, Lock};

/// How many entries' arguments one transaction looks at.
const STEP: i64 = 2000;

/// Erases a person's names, addresses and arguments. Returns how many entries had arguments kept.
pub async fn person(database: &Database, sub: &str) -> anyhow::Result<u64> {
    catch_up(database).await?;
    let count = arguments(database, i64::MAX, Some(sub)).await?;
    let mut transaction = lock::begin(database, Lock::Person(sub)).await?;
    people::erase(&mut transaction, sub).await?;
    let entry = Entry { sub: Some(sub.into()), ..Entry::new(Kind::Command, "audit_erased") };
    append(&mut transaction, &entry.with_detail(json!({ "arguments": count }))).await?;
    transaction.commit().await?;
    if database.has_one_writer() {
        // SQLite's write-ahead log still has the pages as they were.
        let checkpoint = sqlx::query_scalar::<_, i64>("PRAGMA wal_checkpoint(TRUNCATE)");
        anyhow::ensure!(
            checkpoint.fetch_all(database.writers()).await? == [0],
            "{sub} is erased, but a long read of the store, such as a backup, keeps the old pages \
             on disk. When it has ended, run `loggia audit erase {sub}` again"
        );
    }
    Ok(count)
}

/// Erases the arguments of the entries up to `through`: everybody's, or one person's.
pub(super) async fn arguments(
    database: &Database,
    through: i64,
    sub: Option<&str>,
) -> sqlx::Result<u64> {
    // A quotation mark within a value is escaped, so no other part of an entry looks like this.
    let field = sub.map(|sub| format!(r#""sub":{}"#, json!(sub))).unwrap_or_default();
    let (mut after, mut erased) = (0, 0);
    loop {
        let step = sqlx::query_scalar(
            "SELECT COALESCE(MAX(seq), 0) FROM (
                SELECT seq FROM audit_arguments WHERE seq > $1 AND seq <= $2 ORDER BY seq LIMIT $3
             ) AS step",
        );
        let step = step.bind(after).bind(through).bind(STEP);
        let last @ 1.. = step.fetch_one(database.readers()).await? else { return Ok(erased) };
        let delete = sqlx::query(
            "DELETE FROM audit_arguments WHERE seq > $1 AND seq <= $2 AND ($3 = '' OR EXISTS (
                SELECT 1 FROM audit WHERE seq = audit_arguments.seq AND replace(entry, $3, '') <> entry
             ))",
        );
        let began = Instant::now();
        let delete = delete.bind(after).bind::<i64>(last).bind(&field);
        erased += delete.execute(database.writers()).await?.rows_affected();
        after = last;
        // SQLite's lock has no queue, so those who poll for it need to find it free.
        sleep(began.elapsed()).await;
    }
}
