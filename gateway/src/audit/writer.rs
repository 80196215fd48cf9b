//! Empties the queue into the chain, one commit for everything that gathered during the last.

use std::{sync::Arc, time::Duration};

use loggia_database::{Database, Transaction};
use loggia_protocol::chain::Head;
use tokio::time::{sleep, timeout};

use super::{
    Durable, chain, claims,
    queue::{BATCH, CommitResult, Item, Queue},
};

/// How long a note may wait for company, and how long the writer rests after a failure.
const PAUSE: Duration = Duration::from_millis(250);
/// A connection to a database that vanished can hang for minutes.
const WRITE_TIMEOUT: Duration = Duration::from_secs(15);

struct Batch {
    items: Vec<Item>,
    /// The head that the last attempt tried to commit. An error does not prove that it failed.
    attempted: Option<Head>,
}

pub async fn run(database: Database, queue: Arc<Queue>) {
    loop {
        let is_last_round = queue.closing.is_cancelled();
        queue.add_tally(is_last_round);
        let items = queue.take();
        let count = items.len();
        if count > 0 {
            Batch { items, attempted: None }.write(&database, &queue).await;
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
        let mut has_failed = false;
        let results = loop {
            let attempt = timeout(WRITE_TIMEOUT, self.attempt(database)).await;
            match attempt.unwrap_or(Err(sqlx::Error::PoolTimedOut)) {
                Ok(results) => break results,
                Err(cause) if !has_failed => tracing::error!(%cause, "cannot write the audit log"),
                Err(_) => {}
            }
            has_failed = true;
            // Dropping a commit's reply refuses its caller.
            self.items.retain(|item| !matches!(item, Item::Commit { .. }));
            sleep(PAUSE).await;
        };
        if has_failed {
            tracing::info!("the audit log is being written again");
        }
        queue.settle(count);
        self.answer(results);
    }

    /// Returns a verdict for each [`Item::Commit`], in order.
    async fn attempt(&mut self, database: &Database) -> sqlx::Result<Vec<CommitResult>> {
        let mut transaction = database.write().await?;
        if let Some(head) = self.attempted
            && chain::at(&mut transaction, head.seq).await? == Some(head)
        {
            return Ok(Vec::new());
        }
        let taken = self.settle_claims(&mut transaction).await?;
        let head = chain::head(&mut transaction).await?;
        let (mut texts, mut results) = (Vec::with_capacity(self.items.len()), Vec::new());
        for item in &self.items {
            match item {
                Item::Note(text) => texts.push(text.as_str()),
                Item::Commit { text, claim, .. } => {
                    if let Some(claim) = claim
                        && let Some(conflict) = taken.conflict(&mut transaction, claim).await?
                    {
                        results.push(Err(conflict));
                        continue;
                    }
                    texts.push(text);
                    results.push(Ok(Durable { seq: head.seq + texts.len() as i64 }));
                }
                Item::Release { .. } => {}
            }
        }
        let extended = chain::extend(&mut transaction, head, &texts).await?;
        self.attempted = (extended != head).then_some(extended);
        transaction.commit().await?;
        Ok(results)
    }

    /// Releases come first, so that a retry finds its key free.
    async fn settle_claims(&self, transaction: &mut Transaction) -> sqlx::Result<claims::Taken> {
        let mut wanted = Vec::new();
        for item in &self.items {
            match item {
                Item::Release { claim, .. } => claims::release(transaction, claim).await?,
                Item::Commit { claim, .. } => wanted.extend(*claim),
                Item::Note(_) => {}
            }
        }
        claims::take(transaction, &wanted).await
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

#[cfg(test)]
mod tests;
