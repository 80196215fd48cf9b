//! Keeps a batch from being chained twice. A commit that seemed to fail may have happened, or may
//! yet, so a writer sends the batch again under the same number.

use std::collections::HashMap;

use loggia_database::{Transaction, bulk};

/// A writer sends its batches one at a time, in order.
#[derive(Clone, Copy, Debug)]
pub struct BatchId {
    pub writer: i64,
    pub number: i64,
}

/// The last batch that was chained from each of some writers. Needs the chain's lock.
#[derive(Default)]
pub struct Receipts(HashMap<i64, i64>);

impl Receipts {
    pub async fn load(transaction: &mut Transaction, writers: Vec<i64>) -> sqlx::Result<Self> {
        let select = "SELECT id, batch FROM audit_writers WHERE id IN ({rows})";
        let rows = bulk::fetch(transaction, select, &[], &bulk::column(writers)).await?;
        Ok(Self(HashMap::from_iter(rows)))
    }

    /// Whether the batch is new. From then on it is not.
    pub fn admit(&mut self, batch: BatchId) -> bool {
        let last = self.0.entry(batch.writer).or_default();
        let is_new = batch.number > *last;
        *last = batch.number.max(*last);
        is_new
    }

    pub async fn save(self, transaction: &mut Transaction) -> sqlx::Result<()> {
        let rows = Vec::from_iter(self.0.into_iter().map(|(id, batch)| [id.into(), batch.into()]));
        let upsert = "WITH new (id, batch) AS ({rows})
            INSERT INTO audit_writers SELECT id, batch, now_ms FROM new, clock WHERE TRUE
            ON CONFLICT (id) DO UPDATE SET batch = excluded.batch, chained_ms = excluded.chained_ms";
        bulk::execute(transaction, upsert, &rows).await
    }
}
