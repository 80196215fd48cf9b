//! The audit log: one hash chain per store, whichever gateway or command writes to it.
//!
//! There are three ways in:
//!
//! - `audit.note(&entry)` queues an entry, which is written within a second.
//! - `audit.commit(&entry).await` returns once the entry is on disk. Those who wait
//!   together share a commit.
//! - [`append`] writes inside the caller's transaction, so that a change and its entry commit
//!   together or not at all.
//!
//! On PostgreSQL an entry is durable first and chained a moment later, so whoever reads the chain
//! first calls [`catch_up`].

mod backlog;
mod blocks;
mod chain;
pub mod checkpoint;
mod claims;
mod entry;
pub mod export;
mod health;
mod intents;
mod prune;
mod queue;
mod receipts;
pub mod search;
mod tally;
#[cfg(test)]
mod testing;
pub(crate) mod upkeep;
pub mod verify;
mod writer;

pub(crate) use self::claims::{Claimed, KeyClaim};
pub use self::{
    backlog::{append, catch_up, catch_up_or_warn},
    entry::{ABANDONED, Entry, Kind, NOT_REFUSED, PERMITTED},
    prune::prune,
    queue::{Audit, Durable},
};
