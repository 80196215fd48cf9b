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
//!
//! Names and arguments are kept beside the chain, where they can be erased. [`search`], [`story`] and
//! [`activity`] read the log through its index.

pub mod activity;
mod address;
mod backlog;
mod blocks;
mod chain;
pub mod checkpoint;
mod claims;
mod entry;
pub mod erase;
pub mod export;
mod facts;
pub mod feed;
mod filter;
mod health;
mod intents;
pub mod kept;
mod line;
pub mod people;
mod prune;
mod queue;
mod reader;
mod receipts;
pub mod retention;
pub mod search;
pub mod status;
pub mod story;
mod tally;
mod term;
#[cfg(test)]
mod testing;
pub mod upkeep;
pub mod verify;
mod writer;

pub use self::{
    address::{client_address, from_address},
    backlog::{append, catch_up, catch_up_or_warn},
    claims::{Claimed, KeyClaim},
    entry::{ABANDONED, Entry, Kind, NOT_REFUSED, PERMITTED},
    filter::{Filter, Query, Scope, not_an_auditor},
    line::Line,
    prune::prune,
    queue::{Audit, Durable},
};
