//! Whether the store takes writes. Every change writes an entry, so the log is the place to try.

use std::time::{Duration, Instant};

use loggia_database::{Database, with_timeout};
use parking_lot::Mutex;
use serde::Serialize;

use super::{Audit, backlog};

const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
/// Outlasts a takeover from a gateway that was suspended while it chained.
const STALLED_AFTER: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Health {
    pub writable: bool,
    /// Entries in this gateway's memory, which are not durable yet.
    pub audit_queued: usize,
    /// Entries of all gateways that are durable, and not yet in the chain.
    pub audit_unchained: i64,
}

#[derive(Default)]
pub(super) struct Probe(Mutex<Findings>);

#[derive(Default)]
struct Findings {
    was_refused: bool,
    unchained: i64,
    /// The oldest row of the backlog, and when it was first seen.
    oldest: Option<(i64, Instant)>,
    is_stalled: bool,
}

impl Audit {
    pub fn health(&self) -> Health {
        let found = self.probe.0.lock();
        Health {
            writable: !(found.was_refused || found.is_stalled || self.is_failing()),
            audit_queued: self.waiting(),
            audit_unchained: found.unchained,
        }
    }

    /// Tries a write, and looks at whether the chain is moving.
    pub async fn check_health(&self, database: &Database) -> sqlx::Result<()> {
        let (written, backlog) = tokio::join!(
            with_timeout(PROBE_TIMEOUT, try_writing(database)),
            with_timeout(PROBE_TIMEOUT, backlog::measure(database)),
        );
        let found = &mut *self.probe.0.lock();
        found.was_refused = written.is_err();
        let oldest;
        (found.unchained, oldest) = backlog?;
        let as_before = found.oldest.filter(|(id, _)| Some(*id) == oldest);
        found.oldest = as_before.or(oldest.map(|id| (id, Instant::now())));
        found.is_stalled = as_before.is_some_and(|(_, seen)| seen.elapsed() >= STALLED_AFTER);
        written
    }
}

impl Probe {
    pub fn is_stalled(&self) -> bool {
        self.0.lock().is_stalled
    }
}

async fn try_writing(database: &Database) -> sqlx::Result<()> {
    for statement in [
        // An insert of no rows still needs the table's lock, and the right to write to it.
        "INSERT INTO audit SELECT * FROM audit WHERE FALSE",
        "INSERT INTO audit_pending SELECT * FROM audit_pending WHERE FALSE",
        "INSERT INTO claims SELECT * FROM claims WHERE FALSE",
        // Only a real write finds a full disk, or a commit that waits for a lost standby.
        "INSERT INTO leases SELECT 'probe', 0, now_ms FROM clock WHERE TRUE
         ON CONFLICT (job) DO UPDATE SET until_ms = excluded.until_ms",
    ] {
        sqlx::query(statement).execute(database.writers()).await?;
    }
    Ok(())
}
