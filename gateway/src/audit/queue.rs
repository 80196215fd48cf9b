//! Where entries wait for the writer.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

use http::StatusCode;
use loggia_database::Database;
use loggia_protocol::Refusal;
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, oneshot},
    time::timeout,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    Claimed, Entry, KeyClaim, Kind, chain::Unchained, health::Probe, tally::Tally, writer,
};

/// How long a caller waits for a commit.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(6);
/// The most that one commit holds.
pub(super) const BATCH: usize = 2048;
/// A commit takes no more entries once their arguments have this size.
const BATCH_BYTES: usize = 4 << 20;
/// The most that the arguments of waiting entries may take.
const MAX_KEPT_BYTES: usize = 64 << 20;

/// A gateway's way into the log.
pub struct Audit {
    queue: Arc<Queue>,
    writer: TaskTracker,
    chains_at_once: bool,
    pub(super) probe: Probe,
}

/// Proof that an entry is on disk. Only the writer makes one.
#[derive(Clone, Copy, Debug)]
pub struct Durable {
    /// Its number, if it was chained as it was written.
    pub(super) seq: Option<i64>,
    /// Otherwise, what an `intent` entry is known by.
    pub(super) id: Option<i64>,
}

#[derive(Default)]
pub(super) struct Queue {
    items: Mutex<VecDeque<Item>>,
    /// Counts an item until it is written, not just until the writer takes it.
    unwritten: AtomicUsize,
    /// The size of those items' arguments.
    kept_bytes: AtomicUsize,
    tally: Mutex<Tally>,
    /// The writer's last attempt failed.
    pub is_failing: AtomicBool,
    pub urgent: Notify,
    pub closing: CancellationToken,
}

pub(super) enum Item {
    /// Stays queued until it is written.
    Note(Unchained),
    /// Tried once, since its caller goes no further without it.
    Commit { entry: Unchained, claim: Option<KeyClaim>, reply: oneshot::Sender<CommitResult> },
    /// Stays queued until it is done.
    Release { claim: KeyClaim, done: oneshot::Sender<()> },
}

pub(super) type CommitResult = Result<Durable, Claimed>;

impl Audit {
    pub fn start(database: Database) -> Self {
        let (queue, writer) = (Arc::<Queue>::default(), TaskTracker::new());
        let chains_at_once = database.has_one_writer();
        writer.spawn(writer::run(database.reserved(), queue.clone()));
        writer.close();
        Self { queue, writer, chains_at_once, probe: Probe::default() }
    }

    /// Queues `entry`. It is never turned away, so whatever a client can repeat at will asks
    /// [`check_room`](Self::check_room) before it starts.
    pub fn note(&self, entry: &Entry) {
        if self.queue.push(Item::Note(entry.into())).is_multiple_of(BATCH) {
            self.queue.urgent.notify_one();
        }
    }

    /// Refuses while `limit` entries are waiting to be written, or fewer with large arguments.
    pub fn check_room(&self, limit: usize) -> Result<(), Refusal> {
        if self.waiting() < limit && self.queue.kept_bytes.load(Ordering::Relaxed) < MAX_KEPT_BYTES
        {
            return Ok(());
        }
        let refusal = unavailable("has too many entries waiting for its database");
        self.queue.tally.lock().count(&refusal.code);
        Err(refusal)
    }

    /// Whether something that anyone can cause gets an entry of its own. If not, it is counted.
    pub fn allow_signed_out(&self, outcome: &str) -> bool {
        let mut tally = self.queue.tally.lock();
        let is_allowed = tally.allow();
        if !is_allowed {
            tally.count(outcome);
        }
        is_allowed
    }

    pub fn waiting(&self) -> usize {
        self.queue.unwritten.load(Ordering::Relaxed)
    }

    pub(super) fn is_failing(&self) -> bool {
        self.queue.is_failing.load(Ordering::Relaxed)
    }

    /// Returns once `entry`, and everything noted before it, is on disk. Never call it while
    /// holding a write transaction, which it would wait for: use [`append`](super::append) there.
    pub async fn commit(&self, entry: &Entry<'_>) -> Result<Durable, Refusal> {
        let result = self.commit_claiming(entry, None).await?;
        Ok(result.expect("nothing was claimed"))
    }

    /// Commits `entry` and `claim` together, or neither if the key is taken.
    pub async fn commit_claiming(
        &self,
        entry: &Entry<'_>,
        claim: Option<KeyClaim>,
    ) -> Result<CommitResult, Refusal> {
        // Until an entry is chained, nothing would show that it was altered.
        if self.probe.is_stalled() {
            return Err(unavailable("cannot be chained"));
        }
        let (reply, result) = oneshot::channel();
        let id = (entry.kind == Kind::Intent && !self.chains_at_once).then(rand::random);
        self.push_urgent(Item::Commit { entry: Unchained { id, ..entry.into() }, claim, reply });
        if let Ok(Ok(result)) = timeout(COMMIT_TIMEOUT, result).await {
            return Ok(result);
        }
        // A commit that failed or was late may still have happened.
        if let Some(claim) = claim {
            self.push_urgent(Item::Release { claim, done: oneshot::channel().0 });
        }
        Err(unavailable("cannot be written"))
    }

    /// Frees the key of a call that was never sent.
    pub async fn release(&self, claim: KeyClaim) {
        let (done, released) = oneshot::channel();
        self.push_urgent(Item::Release { claim, done });
        _ = timeout(COMMIT_TIMEOUT, released).await;
    }

    /// Writes what is queued, for as long as the store takes it, and stops the writer.
    pub async fn close(&self) {
        self.queue.closing.cancel();
        let mut waiting = self.waiting();
        while timeout(COMMIT_TIMEOUT, self.writer.wait()).await.is_err() {
            if std::mem::replace(&mut waiting, self.waiting()) <= waiting {
                return tracing::error!(lost = waiting, "stopped with audit entries unwritten");
            }
        }
    }

    fn push_urgent(&self, item: Item) {
        self.queue.push(item);
        self.queue.urgent.notify_one();
    }
}

impl Entry<'_> {
    /// Names the call's `intent` entry, if it has one.
    #[must_use]
    pub fn after(self, intent: Option<Durable>) -> Self {
        let (intent, intent_id) = intent.map(|it| (it.seq, it.id)).unwrap_or_default();
        Self { intent, intent_id, ..self }
    }
}

impl Item {
    pub fn kept_bytes(&self) -> usize {
        let (Self::Note(entry) | Self::Commit { entry, .. }) = self else { return 0 };
        entry.kept.as_ref().map_or(0, String::len)
    }
}

impl Queue {
    /// Returns the queue's new length.
    fn push(&self, item: Item) -> usize {
        self.unwritten.fetch_add(1, Ordering::Relaxed);
        if let bytes @ 1.. = item.kept_bytes() {
            self.kept_bytes.fetch_add(bytes, Ordering::Relaxed);
        }
        let mut items = self.items.lock();
        items.push_back(item);
        items.len()
    }

    /// The next batch, and whether it left any behind.
    pub fn take(&self) -> (Vec<Item>, bool) {
        let mut items = self.items.lock();
        let mut bytes = 0;
        let fits = |item: &&Item| {
            let has_room = bytes < BATCH_BYTES;
            bytes += item.kept_bytes();
            has_room
        };
        let count = items.iter().take(BATCH).take_while(fits).count();
        (items.drain(..count).collect(), !items.is_empty())
    }

    pub fn settle(&self, count: usize, kept_bytes: usize) {
        self.unwritten.fetch_sub(count, Ordering::Relaxed);
        self.kept_bytes.fetch_sub(kept_bytes, Ordering::Relaxed);
    }

    pub fn add_tally(&self, is_last: bool) {
        let mut tally = self.tally.lock();
        if (is_last || tally.is_due())
            && let Some(entry) = tally.restart()
        {
            self.push(Item::Note((&entry).into()));
        }
    }
}

fn unavailable(problem: &str) -> Refusal {
    let message = format!(
        "The gateway's audit log {problem}, and nothing runs unrecorded. Nothing was done. \
         Try again shortly."
    );
    Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "audit_unavailable", message)
}

#[cfg(test)]
mod tests;
