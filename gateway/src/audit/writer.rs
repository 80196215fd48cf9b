//! Empties the queue into the store, one commit for everything that gathered during the last.

use std::{sync::Arc, time::Duration};

use loggia_database::{Database, with_timeout};
use sqlx::AnyConnection;
use tokio::time::{sleep, timeout};

use super::{
    Claimed, Durable, backlog,
    chain::{self, Unchained},
    claims,
    queue::{BATCH, CommitResult, Item, Queue},
    receipts::{BatchId, Receipts},
};
use crate::base::store::lock::{self, Lock};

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
        let items = queue.take();
        let count = items.len();
        if count > 0 {
            id.number += 1;
            Batch { id, items, is_retry: false }.write(&database, &queue).await;
        }
        match (count < BATCH, is_last_round) {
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
        let count = self.items.len();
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
            // Dropping a commit's reply refuses its caller.
            self.items.retain(|item| !matches!(item, Item::Commit { .. }));
            sleep(PAUSE).await;
        };
        if self.is_retry {
            tracing::info!("the audit log is being written again");
        }
        queue.settle(count);
        self.answer(results);
    }

    /// Returns a verdict for each [`Item::Commit`], in order.
    async fn attempt(&self, database: &Database) -> sqlx::Result<Vec<CommitResult>> {
        match database.has_one_writer() {
            true => self.add_to_chain(database).await,
            false => self.add_to_backlog(database).await,
        }
    }

    async fn add_to_chain(&self, database: &Database) -> sqlx::Result<Vec<CommitResult>> {
        let mut transaction = lock::begin(database, Lock::Chain).await?;
        let (entries, mut results) = self.settle_claims(&mut transaction).await?;
        let earlier = Vec::from_iter(self.is_retry.then_some(self.id.writer));
        let mut receipts = Receipts::load(&mut transaction, earlier).await?;
        if receipts.admit(self.id) {
            receipts.save(&mut transaction).await?;
            let before =
                chain::extend(&mut transaction, &entries).await?.seq - entries.len() as i64;
            for (durable, position) in results.iter_mut().flatten() {
                durable.seq = Some(before + *position);
            }
        }
        transaction.commit().await.map(|()| verdicts(results))
    }

    /// Each statement commits itself, which halves the round trips. A claim that a crash leaves
    /// without its entry does what a crash just after the entry would: its call is never sent.
    async fn add_to_backlog(&self, database: &Database) -> sqlx::Result<Vec<CommitResult>> {
        let mut connection = database.writers().acquire().await?;
        let (entries, results) = self.settle_claims(&mut connection).await?;
        if !entries.is_empty() {
            backlog::push(&mut connection, Some(self.id), &entries).await?;
        }
        Ok(verdicts(results))
    }

    /// Gives the entries to write, and what becomes of each commit. Releases come first, so that a
    /// retry finds its key free.
    async fn settle_claims(
        &self,
        connection: &mut AnyConnection,
    ) -> sqlx::Result<(Vec<&Unchained>, Vec<Placed>)> {
        let (mut released, mut wanted) = (Vec::new(), Vec::new());
        for item in &self.items {
            match item {
                Item::Release { claim, .. } => released.push(*claim),
                Item::Commit { claim, .. } => wanted.extend(*claim),
                Item::Note(_) => {}
            }
        }
        claims::release(connection, &released).await?;
        let conflicts = claims::take(connection, wanted).await?;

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
        Ok((entries, results))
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
