//! Entries that are durable and not yet chained.
//!
//! Only the chain must be written by one transaction at a time. So on PostgreSQL an entry commits
//! to `audit_pending`, with no lock, and one gateway moves what has gathered there to the chain.
//! A lease says which, to save work. What fences it is the move itself: under the chain's lock, a
//! transaction chains only the rows that it has deleted.

use std::time::Duration;

use loggia_database::{
    Database, Transaction,
    bulk::{self, Value},
};
use sqlx::AnyConnection;

use super::{
    Entry,
    chain::{self, Unchained},
    claims::{self, KeyClaim},
    receipts::{BatchId, Receipts},
};
use crate::base::store::{
    lock::{self, Lock},
    transaction::decode,
};

/// With the lease, this keeps a killed gateway from delaying the chain by more than a second.
pub(super) const TICK: Duration = Duration::from_millis(200);
const LEASE_MS: i64 = 600;
const ENTRIES_PER_STEP: i64 = 8192;
/// Kept arguments can be large, and a step that ran out of time would be taken again for ever.
const BYTES_PER_STEP: i64 = 8 << 20;

#[derive(sqlx::FromRow)]
struct Pending {
    id: i64,
    writer: Option<i64>,
    batch: Option<i64>,
    size: i64,
    entries: String,
}

/// Records `entry` as part of the caller's transaction.
pub async fn append(transaction: &mut Transaction, entry: &Entry<'_>) -> sqlx::Result<()> {
    let entry = Unchained::from(entry);
    match loggia_database::has_one_writer(transaction) {
        true => chain::extend(transaction, &[&entry]).await.map(drop),
        false => push(transaction, None, &[&entry], Vec::new()).await,
    }
}

/// Takes `claims` in the same statement, which fails if one of their keys is taken.
pub(super) async fn push(
    connection: &mut AnyConnection,
    batch: Option<BatchId>,
    entries: &[&Unchained],
    mut claims: Vec<KeyClaim>,
) -> sqlx::Result<()> {
    if entries.is_empty() {
        return Ok(());
    }
    let json = serde_json::to_string(entries).expect("entries have a JSON form");
    let (writer, number) = batch.map(|it| (it.writer, it.number)).unzip();
    let size = entries.len() as i64;
    let insert = "INSERT INTO audit_pending (writer, batch, size, entries) VALUES ($1, $2, $3, $4)";
    if claims.is_empty() {
        let insert = sqlx::query(insert).bind(writer).bind(number).bind(size).bind(json);
        return insert.execute(connection).await.map(drop);
    }
    let row = [Value::Int(writer), Value::Int(number), size.into(), (&json).into()];
    let both = format!("{}, claimed AS ({}) {insert}", claims::WITH_NEW, claims::INSERT);
    bulk::fetch::<()>(connection, &both, &row, &claims::rows(&mut claims)).await.map(drop)
}

/// Returns once every entry that was durable before the call is in the chain.
pub async fn catch_up(database: &Database) -> sqlx::Result<()> {
    let newest = sqlx::query_scalar("SELECT MAX(id) FROM audit_pending");
    let Some(newest): Option<i64> = newest.fetch_one(database.readers()).await? else {
        return Ok(());
    };
    while step(database).await?.is_some_and(|full_through| full_through < newest) {}
    Ok(())
}

/// For those who read the log, which a store that takes no writes still allows.
pub async fn catch_up_or_warn(database: &Database) {
    if let Err(cause) = catch_up(database).await {
        tracing::warn!(%cause, "the newest audit entries cannot be chained, and are left out");
    }
}

/// Chains some entries, unless none waits or another gateway has the lease. Returns whether more
/// are waiting for this one.
pub(super) async fn take_turn(database: &Database, holder: i64) -> sqlx::Result<bool> {
    // A lease that ends later than any could was taken before the clock stepped back.
    let lease = sqlx::query(
        "INSERT INTO leases SELECT 'chain', $1, now_ms + $2 FROM clock
         WHERE EXISTS (SELECT 1 FROM audit_pending)
         ON CONFLICT (job) DO UPDATE SET holder = $1, until_ms = excluded.until_ms
         WHERE leases.holder = $1
            OR leases.until_ms NOT BETWEEN excluded.until_ms - $2 AND excluded.until_ms + $2",
    );
    let lease = lease.bind(holder).bind(LEASE_MS).execute(database.writers()).await?;
    Ok(lease.rows_affected() == 1 && step(database).await?.is_some())
}

/// How many entries wait, and the id of the oldest row.
pub(super) async fn measure(database: &Database) -> sqlx::Result<(i64, Option<i64>)> {
    let query = "SELECT CAST(COALESCE(SUM(size), 0) AS BIGINT), MIN(id) FROM audit_pending";
    sqlx::query_as(query).fetch_one(database.readers()).await
}

/// Chains the oldest entries. If that was as many as one step takes, gives the last row's id.
async fn step(database: &Database) -> sqlx::Result<Option<i64>> {
    // Before the lock: the server cannot time out a suspended process that it is sending rows to.
    let oldest = sqlx::query_as::<_, Pending>(
        "SELECT id, writer, batch, size, entries FROM (
            SELECT *, SUM(size) OVER (ORDER BY id) - size AS earlier,
                SUM(OCTET_LENGTH(entries)) OVER (ORDER BY id) - OCTET_LENGTH(entries) AS earlier_bytes
            FROM audit_pending ORDER BY id LIMIT $1
         ) AS oldest WHERE earlier < $1 AND earlier_bytes < $2 ORDER BY id",
    );
    let oldest =
        oldest.bind(ENTRIES_PER_STEP).bind(BYTES_PER_STEP).fetch_all(database.readers()).await?;
    let Some(last) = oldest.last() else { return Ok(None) };
    let is_full = oldest.iter().map(|it| it.size).sum::<i64>() >= ENTRIES_PER_STEP
        || oldest.iter().map(|it| it.entries.len() as i64).sum::<i64>() >= BYTES_PER_STEP;

    let mut transaction = lock::begin(database, Lock::Chain).await?;
    let delete = "DELETE FROM audit_pending WHERE id IN ({rows}) RETURNING id";
    let ids = bulk::column(oldest.iter().map(|it| it.id));
    let mut deleted: Vec<(i64,)> = bulk::fetch(&mut transaction, delete, &[], &ids).await?;
    deleted.sort_unstable();
    let writers = Vec::from_iter(oldest.iter().filter_map(|it| it.writer));
    let mut receipts = Receipts::load(&mut transaction, writers).await?;
    let mut entries = Vec::new();
    for row in oldest.iter().filter(|row| deleted.binary_search(&(row.id,)).is_ok()) {
        let batch = row.writer.zip(row.batch).map(|(writer, number)| BatchId { writer, number });
        if batch.is_none_or(|batch| receipts.admit(batch)) {
            entries.extend(decode::<Vec<Unchained>>(&row.entries)?);
        }
    }
    receipts.save(&mut transaction).await?;
    chain::extend(&mut transaction, &Vec::from_iter(&entries)).await?;
    transaction.commit().await.map(|()| is_full.then_some(last.id))
}
