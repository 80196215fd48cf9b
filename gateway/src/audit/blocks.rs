//! The log's only index: one summary for each block of entries, made well after they were written.
//!
//! An ordinary index on people and tools would cost every call several times what its entry does.

use std::collections::BTreeSet;

use loggia_database::{Database, bulk};
use loggia_protocol::Digest;
use sqlx::AnyConnection;

use super::{Entry, Kind, chain, checkpoint::Purpose};

pub const SIZE: i64 = 1024;
/// As an outcome to search for, it stands for every way in which a call can fail.
pub const REFUSED: &str = "refused";

/// Something that an entry can be found by.
#[derive(Clone, Copy, PartialEq)]
pub enum Term {
    Person(Digest),
    /// An app's id or a tool's name.
    Tool(Digest),
    Kind(Kind),
    Outcome(Digest),
}

pub struct Summary {
    earliest_ms: i64,
    latest_ms: i64,
    marks: BTreeSet<u32>,
}

/// A summary's columns: the earliest time, the latest, and the terms.
pub type Row = (i64, i64, String);

impl Term {
    /// Stored summaries are verified against this, so it never changes. It marks every call that
    /// is not `ok` as refused, and a search leaves out those that were not.
    pub fn all_in(entry: &Entry) -> impl Iterator<Item = Self> {
        let is_call = matches!(entry.kind, Kind::Call | Kind::Refusal | Kind::Repeat);
        let refused = (is_call && entry.outcome != "ok").then_some(REFUSED);
        let terms = [
            entry.sub.as_deref().map(Digest::of_bytes).map(Self::Person),
            entry.app.map(Digest::of_bytes).map(Self::Tool),
            entry.tool.map(Digest::of_bytes).or(entry.tool_digest).map(Self::Tool),
            Some(Self::Kind(entry.kind)),
            Some(Self::Outcome(Digest::of_bytes(&*entry.outcome))),
            refused.map(Digest::of_bytes).map(Self::Outcome),
        ];
        terms.into_iter().flatten()
    }

    /// Matches the summary of every block that has this term, and by chance a very few others.
    pub fn pattern(self) -> String {
        format!("% {:x} %", self.mark())
    }

    fn mark(self) -> u32 {
        let (field, Digest([a, b, c, ..])) = match self {
            Self::Person(digest) => (0, digest),
            Self::Tool(digest) => (1, digest),
            Self::Outcome(digest) => (2, digest),
            Self::Kind(kind) => (3, Digest::of_bytes(kind.to_string())),
        };
        u32::from_be_bytes([field, a, b, c])
    }
}

impl Default for Summary {
    fn default() -> Self {
        Self { earliest_ms: i64::MAX, latest_ms: i64::MIN, marks: BTreeSet::new() }
    }
}

impl Summary {
    pub fn add(&mut self, text: &str) {
        let Ok(entry) = serde_json::from_str::<Entry>(text) else { return };
        self.earliest_ms = self.earliest_ms.min(entry.at.as_millisecond());
        self.latest_ms = self.latest_ms.max(entry.at.as_millisecond());
        self.marks.extend(Term::all_in(&entry).map(Term::mark));
    }

    pub fn into_row(self) -> Row {
        let marks: Vec<_> = self.marks.iter().map(|mark| format!("{mark:x}")).collect();
        (self.earliest_ms, self.latest_ms, format!(" {} ", marks.join(" ")))
    }
}

/// The block that holds entry `seq`.
pub fn of(seq: i64) -> i64 {
    (seq - 1).div_euclid(SIZE)
}

/// The log's first block, which pruning may have cut and so has no summary, and the last block
/// that a search need not read without one.
pub async fn bounds(store: &mut AnyConnection) -> sqlx::Result<(i64, i64)> {
    let first = of(Purpose::PrunedThrough.seq(store).await? + 1);
    let last = sqlx::query_scalar("SELECT COALESCE(MAX(block), 0) FROM audit_blocks");
    Ok((first, first.max(last.fetch_one(store).await?)))
}

/// Summarises some of the blocks that have filled up. Returns whether it found any.
pub async fn summarise(database: &Database) -> sqlx::Result<bool> {
    let mut reader = database.read().await?;
    let (_, last) = bounds(&mut reader).await?;
    let filling = of(chain::head(&mut reader).await?.seq + 1);
    let mut rows = Vec::new();
    for block in (last + 1..filling).take(32) {
        // One long value costs far less to fetch than a thousand rows.
        let query = "SELECT COALESCE(string_agg(entry, $1), '') FROM audit
                     WHERE seq > $2 AND seq <= $3";
        let query = sqlx::query_scalar(query).bind("\n").bind(block * SIZE);
        let texts: String = query.bind((block + 1) * SIZE).fetch_one(&mut *reader).await?;
        let mut summary = Summary::default();
        texts.lines().for_each(|text| summary.add(text));
        rows.push((block, summary.into_row()));
    }
    drop(reader);
    if rows.is_empty() {
        return Ok(false);
    }

    let mut values = Vec::new();
    for (block, (earliest_ms, latest_ms, terms)) in &rows {
        values.push([(*block).into(), (*earliest_ms).into(), (*latest_ms).into(), terms.into()]);
    }
    let insert = "INSERT INTO audit_blocks {rows} ON CONFLICT DO NOTHING";
    bulk::execute(&mut *database.writers().acquire().await?, insert, &values).await.map(|()| true)
}

pub async fn stored(store: &mut AnyConnection, block: i64) -> sqlx::Result<Option<Row>> {
    let query = "SELECT earliest_ms, latest_ms, terms FROM audit_blocks WHERE block = $1";
    sqlx::query_as(query).bind(block).fetch_optional(store).await
}
