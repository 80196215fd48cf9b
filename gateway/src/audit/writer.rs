//! Empties the queue into the store, one commit for everything that gathered during the last.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use loggia_database::{Database, Transaction, is_duplicate, with_timeout};
use tokio::time::{sleep, timeout};

use super::{
    Claimed, Durable, backlog,
    chain::{self, Unchained},
    claims::{self, Conflicts, KeyClaim},
    queue::{CommitResult, Item, Queue},
    receipts::{BatchId, Receipts},
};

/// How long a note may wait for company, and how long the writer rests after a failure.
const PAUSE: Duration = Duration::from_millis(250);
/// A connection to a database that vanished can hang for minutes.
const WRITE_TIMEOUT: Duration = Duration::from_secs(6);

struct Batch {
    id: BatchId,
    items: Vec<Item>,
    /// An error does not prove that the last attempt failed.
    is_retry: bool,
}

pub async fn run(database: Database, queue: Arc<Queue>) {
    let mut id = BatchId { writer: rand::random(), number: 0 };
    loop {
        let is_last_round = queue.closing.is_cancelled();
        queue.add_tally(is_last_round);
        let (items, has_more) = queue.take();
        if !items.is_empty() {
            id.number += 1;
            Batch { id, items, is_retry: false }.write(&database, &queue).await;
        }
        match (!has_more, is_last_round) {
            (true, true) => return,
            (true, false) => {
                queue.closing.run_until_cancelled(timeout(PAUSE, queue.urgent.notified())).await;
            }
            (false, _) => {}
        }
    }
}

impl Batch {
    async fn write(mut self, database: &Database, queue: &Queue) {
        let (count, kept_bytes) = (self.items.len(), self.items.iter().map(Item::kept_bytes).sum());
        self.items.retain(|it| !matches!(it, Item::Commit { reply, .. } if reply.is_closed()));
        let results = loop {
            match with_timeout(WRITE_TIMEOUT, self.attempt(database)).await {
                Ok(results) => break results,
                Err(cause) if !self.is_retry => {
                    tracing::error!(%cause, "cannot write the audit log")
                }
                Err(_) => {}
            }
            self.is_retry = true;
            queue.is_failing.store(true, Relaxed);
            // Dropping a commit's reply refuses its caller.
            self.items.retain(|item| !matches!(item, Item::Commit { .. }));
            sleep(PAUSE).await;
        };
        if self.is_retry {
            queue.is_failing.store(false, Relaxed);
            tracing::info!("the audit log is being written again");
        }
        queue.settle(count, kept_bytes);
        self.answer(results);
    }

    /// Returns a verdict for each [`Item::Commit`], in order.
    async fn attempt(&self, database: &Database) -> sqlx::Result<Vec<CommitResult>> {
        let has_releases = self.items.iter().any(|item| matches!(item, Item::Release { .. }));
        if !database.has_one_writer() && !has_releases {
            match self.in_one_statement(database).await {
                Err(cause) if is_duplicate(&cause) => {}
                done => return done,
            }
        }
        self.in_a_transaction(database).await
    }

    /// One round trip, which is all that callers wait for. It fails if any key is taken.
    async fn in_one_statement(&self, database: &Database) -> sqlx::Result<Vec<CommitResult>> {
        let (entries, results) = self.place(&Conflicts::default());
        let mut connection = database.writers().acquire().await?;
        backlog::push(&mut connection, Some(self.id), &entries, self.wanted()).await?;
        Ok(verdicts(results))
    }

    /// Releases come first, so that a retry finds its key free.
    async fn in_a_transaction(&self, database: &Database) -> sqlx::Result<Vec<CommitResult>> {
        // SQLite's one writer has every lock, and the backlog needs none.
        let mut transaction = database.write_locking(&[]).await?;
        claims::release(&mut transaction, &self.released()).await?;
        let (entries, mut results) =
            self.place(&claims::take(&mut transaction, self.wanted()).await?);
        if !database.has_one_writer() {
            backlog::push(&mut transaction, Some(self.id), &entries, Vec::new()).await?;
        } else if self.is_new(&mut transaction).await? {
            let before =
                chain::extend(&mut transaction, &entries).await?.seq - entries.len() as i64;
            for (durable, position) in results.iter_mut().flatten() {
                durable.seq = Some(before + *position);
            }
        }
        transaction.commit().await.map(|()| verdicts(results))
    }

    async fn is_new(&self, transaction: &mut Transaction) -> sqlx::Result<bool> {
        let earlier = Vec::from_iter(self.is_retry.then_some(self.id.writer));
        let mut receipts = Receipts::load(transaction, earlier).await?;
        let is_new = receipts.admit(self.id);
        receipts.save(transaction).await.map(|()| is_new)
    }

    fn wanted(&self) -> Vec<KeyClaim> {
        let claim = |item: &Item| if let Item::Commit { claim, .. } = item { *claim } else { None };
        self.items.iter().filter_map(claim).collect()
    }

    fn released(&self) -> Vec<KeyClaim> {
        let claim =
            |item: &Item| if let Item::Release { claim, .. } = item { Some(*claim) } else { None };
        self.items.iter().filter_map(claim).collect()
    }

    /// Gives the entries to write, and what becomes of each commit.
    fn place(&self, conflicts: &Conflicts) -> (Vec<&Unchained>, Vec<Placed>) {
        let (mut entries, mut results) = (Vec::with_capacity(self.items.len()), Vec::new());
        for item in &self.items {
            match item {
                Item::Note(entry) => entries.push(entry),
                Item::Commit { entry, claim, .. } => match claim.and_then(|it| conflicts.of(it)) {
                    Some(conflict) => results.push(Err(conflict)),
                    None => {
                        entries.push(entry);
                        results
                            .push(Ok((Durable { seq: None, id: entry.id }, entries.len() as i64)));
                    }
                },
                Item::Release { .. } => {}
            }
        }
        (entries, results)
    }

    fn answer(self, results: Vec<CommitResult>) {
        let mut results = results.into_iter();
        for item in self.items {
            match item {
                Item::Commit { reply, .. } => _ = results.next().map(|it| reply.send(it)),
                Item::Release { done, .. } => _ = done.send(()),
                Item::Note(_) => {}
            }
        }
    }
}

/// A commit's result, with its entry's position in the batch, from 1.
type Placed = Result<(Durable, i64), Claimed>;

fn verdicts(results: Vec<Placed>) -> Vec<CommitResult> {
    results.into_iter().map(|result| result.map(|(durable, _)| durable)).collect()
}

#[cfg(test)]
mod tests;
