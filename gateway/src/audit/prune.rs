//! Deletes the oldest entries, and leaves a signed record of where the chain now starts.

use anyhow::ensure;
use loggia_database::Database;
use serde_json::json;

use super::{
    Entry, Kind, blocks, chain,
    checkpoint::{Checkpoint, Purpose},
    erase,
};
use crate::base::{
    keys::Keys,
    store::lock::{self, Lock},
};

/// Small enough that a running gateway hardly notices its wait for SQLite's one writer.
const STEP: i64 = 5000;

/// Deletes the entries up to and including the checkpoint's. Returns how many there were.
pub async fn prune(
    database: &Database,
    keys: &Keys,
    through: &Checkpoint,
    progress: impl Fn(u64),
) -> anyhow::Result<u64> {
    move_start(database, keys, through).await?;
    erase::arguments(database, through.head.seq, None).await?;
    let mut deleted = 0;
    loop {
        let began = tokio::time::Instant::now();
        let delete = sqlx::query(
            "DELETE FROM audit WHERE seq <= $1 AND seq < (SELECT MIN(seq) FROM audit) + $2",
        );
        let delete = delete.bind(through.head.seq).bind(STEP);
        let count = delete.execute(database.writers()).await?.rows_affected();
        if count == 0 {
            return Ok(deleted);
        }
        deleted += count;
        progress(deleted);
        // SQLite's lock has no queue, so those who poll for it need to find it free.
        tokio::time::sleep(began.elapsed()).await;
    }
}

/// Commits first, so that a pruning that is interrupted leaves a chain that verifies.
async fn move_start(database: &Database, keys: &Keys, through: &Checkpoint) -> anyhow::Result<()> {
    let head = through.head;
    ensure!(through.is_signed_by(&keys.all_public()), "the checkpoint is not this store's");
    let mut transaction = lock::begin(database, Lock::Chain).await?;
    if Purpose::PrunedThrough.seq(&mut transaction).await? >= head.seq {
        return Ok(());
    }
    let stored = chain::at(&mut transaction, head.seq).await?;
    ensure!(stored == Some(head), "entry {} is not the one in the checkpoint", head.seq);

    let entry = Entry::new(Kind::Command, "audit_pruned").with_detail(json!({ "through": head }));
    let newest = chain::extend(&mut transaction, &[&(&entry).into()]).await?;
    let start = Checkpoint::sign(keys, Purpose::PrunedThrough, head);
    start.store(&mut transaction, Purpose::PrunedThrough).await?;
    let latest = Checkpoint::sign(keys, Purpose::Latest, newest);
    latest.store(&mut transaction, Purpose::Latest).await?;
    sqlx::query("DELETE FROM audit_blocks WHERE block <= $1")
        .bind(blocks::of(head.seq + 1))
        .execute(&mut *transaction)
        .await?;
    Ok(transaction.commit().await?)
}
