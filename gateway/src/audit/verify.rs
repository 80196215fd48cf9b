//! Walks a chain, in the store or in an export, and names the first place where it is wrong.

use std::io::{self, BufRead, Read};

use futures_util::{FutureExt, TryStreamExt};
use jsonwebtoken::jwk::JwkSet;
use loggia_database::{Database, with_timeout};
use loggia_protocol::{
    Digest,
    chain::{self as link, Head},
};
use serde::Serialize;
use sqlx::AnyConnection;

use super::{
    Line,
    blocks::{self, Block},
    chain,
    checkpoint::{Checkpoint, Purpose},
    facts::Facts,
    line,
};
use crate::base::store::REQUEST_TIMEOUT;

const MAX_LINE_BYTES: u64 = 4 * 1024 * 1024;

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub ok: bool,
    /// The number of the first entry that is kept.
    pub first: i64,
    /// How many entries, from that one on, are as they were written.
    pub verified: i64,
    /// The last of those.
    pub head: Head,
    pub fault: Option<Fault>,
}

#[derive(Clone, Debug, Serialize, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub code: &'static str,
    pub seq: i64,
    pub message: String,
}

struct Walk {
    start: Head,
    head: Head,
    /// The heads in the checkpoints.
    checkpoints: Vec<Head>,
    /// The entry at which to stop, if that is before the log's end.
    end: i64,
}

/// Why a walk ended early.
#[derive(Debug, thiserror::Error)]
enum Stop {
    #[error(transparent)]
    Fault(#[from] Fault),
    #[error(transparent)]
    Store(#[from] sqlx::Error),
}

/// Checks the store's chain against its own checkpoints, and against one that was kept elsewhere.
/// `progress` hears how many entries are done.
pub async fn store(
    database: &Database,
    keys: &JwkSet,
    kept: Option<&Checkpoint>,
    progress: impl Fn(u64),
) -> sqlx::Result<Report> {
    Walk::new(Head::GENESIS, kept).run(database, keys, kept, progress).await
}

/// Checks the entries up to number `end`.
pub(super) async fn up_to(database: &Database, keys: &JwkSet, end: i64) -> sqlx::Result<Report> {
    Walk { end, ..Walk::new(Head::GENESIS, None) }.run(database, keys, None, drop).await
}

/// Checks what `loggia audit export` wrote.
pub fn export(mut file: impl BufRead, kept: Option<&Checkpoint>) -> io::Result<Report> {
    let mut walk = Walk::new(Head::GENESIS, kept);
    let mut bytes = Vec::new();
    while file.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes)? > 0 {
        let line = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        if !line.is_empty()
            && let Err(fault) = walk.through_line(line, kept)
        {
            return Ok(walk.report(Some(fault)));
        }
        bytes.clear();
    }
    Ok(walk.report(walk.finish().err()))
}

impl Walk {
    fn new(start: Head, kept: Option<&Checkpoint>) -> Self {
        let checkpoints = Vec::from_iter(kept.map(|it| it.head));
        Self { start, head: start, checkpoints, end: i64::MAX }
    }

    async fn run(
        mut self,
        database: &Database,
        keys: &JwkSet,
        kept: Option<&Checkpoint>,
        progress: impl Fn(u64),
    ) -> sqlx::Result<Report> {
        match self.through_store(&mut *database.read().await?, keys, kept, progress).await {
            Ok(()) => Ok(self.report(None)),
            Err(Stop::Fault(fault)) => Ok(self.report(Some(fault))),
            Err(Stop::Store(cause)) => Err(cause),
        }
    }

    async fn through_store(
        &mut self,
        store: &mut AnyConnection,
        keys: &JwkSet,
        kept: Option<&Checkpoint>,
        progress: impl Fn(u64),
    ) -> Result<(), Stop> {
        let forged = || fault("forged", 0, "a checkpoint in the store is not signed by its keys");
        let pruned =
            with_timeout(REQUEST_TIMEOUT, Purpose::PrunedThrough.head(store, keys)).await?;
        *self = Self { end: self.end, ..Self::new(pruned.ok_or_else(forged)?, kept) };
        let latest = with_timeout(REQUEST_TIMEOUT, Purpose::Latest.head(store, keys)).await?;
        self.checkpoints.extend(latest.filter(|it| it.seq > self.start.seq));
        self.check_checkpoints()?;

        let (first, summarised) = with_timeout(REQUEST_TIMEOUT, blocks::bounds(store)).await?;
        for block in first.. {
            let Some(summary) =
                with_timeout(REQUEST_TIMEOUT, self.through_block(store, block).map(Ok)).await??
            else {
                break;
            };
            progress(self.head.seq.abs_diff(self.start.seq));
            if (first + 1..=summarised).contains(&block)
                && with_timeout(REQUEST_TIMEOUT, blocks::stored(store, block)).await?
                    != Some(summary.to_row())
            {
                let seq = block * blocks::SIZE + 1;
                let message = format!("the search index was altered for the entries from {seq}");
                return Err(fault("index_altered", seq, message).into());
            }
        }
        if self.head.seq < self.end {
            self.finish()?;
        }
        latest.ok_or_else(forged)?;
        if let Some(kept) = kept.filter(|it| !it.is_signed_by(keys)) {
            let message = "the checkpoint is signed by a key that this store does not have";
            return Err(fault("forged", kept.head.seq, message).into());
        }
        Ok(())
    }

    /// Returns what the index should say of the block, unless the walk ends within it.
    async fn through_block(
        &mut self,
        store: &mut AnyConnection,
        block: i64,
    ) -> Result<Option<Block>, Stop> {
        let last = (block + 1) * blocks::SIZE;
        let mut summary = Block::default();
        let count = (last.min(self.end) - self.head.seq).max(0);
        let mut rows = line::rows_after(self.head.seq, count, true).fetch(store);
        loop {
            match rows.try_next().await {
                Ok(Some((seq, hash, text, kept))) => {
                    self.step(chain::stored_head((seq, hash)), &text, kept.as_deref())?;
                    summary.add(seq, Facts::parse(&text).as_ref());
                }
                Ok(None) => return Ok((self.head.seq == last).then_some(summary)),
                Err(sqlx::Error::ColumnDecode { .. } | sqlx::Error::Decode(_)) => {
                    return Err(self.unreadable().into());
                }
                Err(cause) => return Err(cause.into()),
            }
        }
    }

    fn through_line(&mut self, line: &[u8], kept: Option<&Checkpoint>) -> Result<(), Fault> {
        let Line { seq, hash, previous, entry, kept: arguments, .. } =
            serde_json::from_slice(line).map_err(|_| self.unreadable())?;
        if self.head == Head::GENESIS {
            if let Some(hash) = previous.filter(|_| (2..i64::MAX).contains(&seq)) {
                *self = Self::new(Head { seq: seq - 1, hash }, kept);
            }
            self.check_checkpoints()?;
        }
        self.step(Head { seq, hash }, entry.get(), arguments.as_ref().map(|it| it.get()))
    }

    fn step(&mut self, stored: Head, text: &str, arguments: Option<&str>) -> Result<(), Fault> {
        let head = self.head.verify(stored, text)?;
        let vouched_for = || Facts::parse(text)?.kept_digest;
        if arguments.is_some_and(|it| Some(Digest::of_bytes(it)) != vouched_for()) {
            let message =
                format!("the arguments that are kept for entry {} were altered", head.seq);
            return Err(fault("arguments_altered", head.seq, message));
        }
        self.head = head;
        self.check_checkpoints()
    }

    fn check_checkpoints(&self) -> Result<(), Fault> {
        for Head { seq, hash } in self.checkpoints.iter().copied() {
            if seq < self.start.seq {
                let first = self.start.seq + 1;
                let message = format!(
                    "the checkpoint is of entry {seq} and the log starts at {first}, so it vouches \
                     for none of it; use a later checkpoint"
                );
                return Err(fault("checkpoint_too_old", seq, message));
            }
            if seq == self.head.seq && hash != self.head.hash {
                let message = format!(
                    "entry {seq} is not the one in the checkpoint: the chain was rewritten at or \
                     before it"
                );
                return Err(fault("rewritten", seq, message));
            }
        }
        Ok(())
    }

    /// A gateway's first act is to append, and so is pruning's, so no log is ever empty.
    fn finish(&self) -> Result<(), Fault> {
        let next = self.head.seq + 1;
        match self.checkpoints.iter().map(|it| it.seq).max().filter(|seq| *seq >= next) {
            Some(last) => {
                let message = format!(
                    "entry {next} was removed: the log ends before it, and a checkpoint vouches \
                     for entries up to {last}"
                );
                Err(fault("truncated", next, message))
            }
            None if self.head == self.start => Err(link::Fault::Missing { seq: next }.into()),
            None => Ok(()),
        }
    }

    fn unreadable(&self) -> Fault {
        let seq = self.head.seq + 1;
        fault("altered", seq, format!("entry {seq} was altered: it cannot be read"))
    }

    fn report(&self, fault: Option<Fault>) -> Report {
        // A chain that was rewritten hangs together, and proves nothing.
        let is_void = fault.as_ref().is_some_and(|it| it.code == "rewritten");
        let head = if is_void { self.start } else { self.head };
        let (first, verified) = (self.start.seq + 1, head.seq - self.start.seq);
        Report { ok: fault.is_none(), first, verified, head, fault }
    }
}

impl From<link::Fault> for Fault {
    fn from(broken: link::Fault) -> Self {
        match broken {
            link::Fault::Altered { seq } => fault("altered", seq, broken.to_string()),
            link::Fault::Missing { seq } => fault("missing", seq, broken.to_string()),
        }
    }
}

fn fault(code: &'static str, seq: i64, message: impl Into<String>) -> Fault {
    Fault { code, seq, message: message.into() }
}

#[cfg(test)]
mod tests;
