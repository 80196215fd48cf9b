//! A transaction that tells the gateway what changed, once that is committed.

use std::{
    collections::HashSet,
    ops::{Deref, DerefMut},
};

use loggia_database::Transaction;
use loggia_protocol::Change;
use serde::Serialize;
use tokio::sync::broadcast::Sender;

use crate::{Db, Result, relay};

/// A database transaction. Dropping it rolls it back and announces nothing.
pub struct Tx {
    inner: Transaction,
    changes: Sender<Change>,
    pending: Vec<Change>,
}

/// Where [`Tx::rollback_to`] returns to.
pub(crate) struct Savepoint {
    pending: usize,
}

impl Tx {
    pub(crate) fn new(inner: Transaction, changes: Sender<Change>) -> Self {
        Self { inner, changes, pending: Vec::new() }
    }

    /// What a query executes on.
    pub fn db(&mut self) -> &mut Db {
        &mut self.inner
    }

    /// The database's time in Unix milliseconds, which every replica of the app shares.
    pub async fn now_ms(&mut self) -> sqlx::Result<i64> {
        loggia_database::now_ms(self.db()).await
    }

    /// Puts an event in the outbox. It is relayed only if this transaction commits. Data of
    /// over 1,000,000 bytes is refused.
    pub async fn emit(&mut self, kind: &str, data: impl Serialize) -> Result<()> {
        self.emit_all(kind, &[data]).await
    }

    /// Like [`emit`](Self::emit) for each, in few statements.
    pub async fn emit_all(&mut self, kind: &str, events: &[impl Serialize]) -> Result<()> {
        let events = events.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?;
        relay::append(self.db(), kind, &events).await?;
        if !events.is_empty() {
            self.announce(Change::Outbox);
        }
        Ok(())
    }

    /// This person's tools and pages may differ. A changing call says so for its own person.
    pub fn tools_changed(&mut self, sub: &str) {
        self.announce(Change::Tools { sub: Some(sub.into()) });
    }

    /// This person's pages differ, and their tools do not.
    pub fn pages_changed(&mut self, sub: &str) {
        self.announce(Change::Pages { sub: Some(sub.into()) });
    }

    /// Any change, such as `Change::Pages { sub: None }` for everybody's pages.
    pub fn announce(&mut self, change: Change) {
        self.pending.push(change);
    }

    pub async fn commit(self) -> Result<()> {
        let Self { inner, changes, pending } = self;
        // Spawned, so that dropping the request cannot skip the announcements after the commit.
        let committed = tokio::spawn(async move {
            inner.commit().await?;
            let mut sent = HashSet::new();
            for change in pending {
                if sent.insert(change.clone()) {
                    // This fails only if there is no listener.
                    changes.send(change).ok();
                }
            }
            Ok(())
        });
        committed.await?
    }

    pub(crate) async fn savepoint(&mut self) -> sqlx::Result<Savepoint> {
        sqlx::query("SAVEPOINT kit").execute(self.db()).await?;
        Ok(Savepoint { pending: self.pending.len() })
    }

    pub(crate) async fn release(&mut self, _: Savepoint) -> sqlx::Result<()> {
        sqlx::query("RELEASE SAVEPOINT kit").execute(self.db()).await.map(drop)
    }

    pub(crate) async fn rollback_to(&mut self, to: Savepoint) -> sqlx::Result<()> {
        self.pending.truncate(to.pending);
        sqlx::query("ROLLBACK TO SAVEPOINT kit").execute(self.db()).await?;
        self.release(to).await
    }
}

impl Deref for Tx {
    type Target = Db;

    fn deref(&self) -> &Db {
        &self.inner
    }
}

impl DerefMut for Tx {
    fn deref_mut(&mut self) -> &mut Db {
        &mut self.inner
    }
}
