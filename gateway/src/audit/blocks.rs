//! The log's only index: one row for each block of entries, made well after they were written.
//!
//! An ordinary index on people and tools would cost every call several times what its entry does.

use std::ops::Range;

use bytes::{Buf, BufMut};
use loggia_database::{Database, bulk};
use sqlx::AnyConnection;

use super::{
    chain,
    checkpoint::Purpose,
    facts::Facts,
    term::{Field, Term},
};

pub const SIZE: i64 = 1024;
/// The time of text that is no entry.
const NO_TIME: i64 = i64::MIN;

/// The time and the terms of each entry in a block, in order.
#[derive(Default)]
pub struct Block {
    entries: Vec<(i64, i64, Range<usize>)>,
    terms: Vec<Term>,
}

/// One entry, as the index knows it.
#[derive(Clone, Copy)]
pub struct Indexed<'a> {
    pub seq: i64,
    pub at_ms: i64,
    pub terms: &'a [Term],
}

/// A block's columns in `audit_blocks`.
pub type Row = (i64, i64, String, String, Vec<u8>);

impl Indexed<'_> {
    pub fn has(&self, term: Term) -> bool {
        self.terms.contains(&term)
    }

    pub fn term(&self, field: Field) -> Option<Term> {
        self.terms.iter().copied().find(|term| term.is_of(field))
    }

    pub fn is_readable(&self) -> bool {
        self.at_ms != NO_TIME
    }
}

impl Block {
    /// Makes the block from the chain itself.
    pub async fn build(store: &mut AnyConnection, number: i64) -> sqlx::Result<Self> {
        // One long value costs far less to fetch than a thousand rows.
        let query = "SELECT COALESCE(string_agg(seq || ' ' || entry, $1), '') FROM audit
                     WHERE seq > $2 AND seq <= $3";
        let query = sqlx::query_scalar(query).bind("\n").bind(number * SIZE);
        let texts: String = query.bind((number + 1) * SIZE).fetch_one(store).await?;
        let numbered = texts.lines().filter_map(|line| {
            let (seq, text) = line.split_once(' ')?;
            Some((seq.parse().ok().filter(|seq| of(*seq) == number)?, text))
        });
        let mut numbered = Vec::from_iter(numbered);
        numbered.sort_unstable();
        let mut block = Self::default();
        for (seq, text) in numbered {
            block.add(seq, Facts::parse(text).as_ref());
        }
        Ok(block)
    }

    /// Reads the block from the index, or makes it if the index does not have it whole.
    pub async fn load(store: &mut AnyConnection, number: i64) -> sqlx::Result<Self> {
        let query = sqlx::query_scalar("SELECT entries FROM audit_blocks WHERE block = $1");
        let stored: Option<Vec<u8>> = query.bind(number).fetch_optional(&mut *store).await?;
        match stored.and_then(|bytes| Self::decode(number, &bytes)) {
            Some(block) => Ok(block),
            None => Self::build(store, number).await,
        }
    }

    pub fn add(&mut self, seq: i64, facts: Option<&Facts>) {
        let start = self.terms.len();
        self.terms.extend(facts.into_iter().flat_map(|facts| Term::all_in(seq, facts)));
        let at_ms = facts.map_or(NO_TIME, |facts| facts.at.as_millisecond());
        self.entries.push((seq, at_ms, start..self.terms.len()));
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = Indexed<'_>> {
        self.entries.iter().map(|&(seq, at_ms, ref terms)| Indexed {
            seq,
            at_ms,
            terms: &self.terms[terms.clone()],
        })
    }

    pub fn to_row(&self) -> Row {
        let mut distinct = self.terms.clone();
        distinct.sort_unstable();
        distinct.dedup();
        let listed = |is_wanted: fn(Term) -> bool| {
            distinct.iter().filter(|term| is_wanted(**term)).map(|term| term.short()).collect()
        };
        let times = || self.entries().filter(Indexed::is_readable).map(|entry| entry.at_ms);
        (
            times().min().unwrap_or(NO_TIME),
            times().max().unwrap_or(NO_TIME),
            listed(|term| term.is_of(Field::Approval)),
            // An intent's number says where to look for it.
            listed(|term| !term.is_of(Field::Intent)),
            self.encode(&distinct),
        )
    }

    /// The distinct terms, then each entry's place, its time and its terms' positions among those.
    fn encode(&self, distinct: &[Term]) -> Vec<u8> {
        let mut bytes = Vec::new();
        bytes.put_u16(distinct.len() as u16);
        distinct.iter().for_each(|term| bytes.put_u64(term.0));
        for Indexed { seq, at_ms, terms } in self.entries() {
            bytes.put_u16((seq - 1).rem_euclid(SIZE) as u16);
            bytes.put_i64(at_ms);
            bytes.put_u16(terms.len() as u16);
            for term in terms {
                bytes.put_u16(distinct.partition_point(|other| other < term) as u16);
            }
        }
        bytes
    }

    fn decode(number: i64, mut bytes: &[u8]) -> Option<Self> {
        let count = bytes.try_get_u16().ok()?;
        let distinct = (0..count).map(|_| bytes.try_get_u64().ok().map(Term));
        let distinct: Vec<_> = distinct.collect::<Option<_>>()?;
        let mut block = Self::default();
        while bytes.has_remaining() {
            let seq = number * SIZE + 1 + i64::from(bytes.try_get_u16().ok()?);
            let (at_ms, start) = (bytes.try_get_i64().ok()?, block.terms.len());
            for _ in 0..bytes.try_get_u16().ok()? {
                block.terms.push(*distinct.get(usize::from(bytes.try_get_u16().ok()?))?);
            }
            block.entries.push((seq, at_ms, start..block.terms.len()));
        }
        Some(block)
    }
}

/// The block that holds entry `seq`.
pub fn of(seq: i64) -> i64 {
    (seq - 1).div_euclid(SIZE)
}

/// The log's first block, which pruning may have cut and so is not in the index, and the last
/// block before those that the index has yet to reach.
pub async fn bounds(store: &mut AnyConnection) -> sqlx::Result<(i64, i64)> {
    let first = of(Purpose::PrunedThrough.seq(store).await? + 1);
    let last = sqlx::query_scalar("SELECT COALESCE(MAX(block), 0) FROM audit_blocks");
    Ok((first, first.max(last.fetch_one(store).await?)))
}

/// Indexes some of the blocks that have filled up. Returns whether it found any.
pub async fn summarise(database: &Database) -> sqlx::Result<bool> {
    let mut reader = database.read().await?;
    let (_, last) = bounds(&mut reader).await?;
    let filling = of(chain::head(&mut reader).await?.seq + 1);
    let mut rows = Vec::new();
    for number in (last + 1..filling).take(32) {
        rows.push((number, Block::build(&mut reader, number).await?.to_row()));
    }
    drop(reader);
    if rows.is_empty() {
        return Ok(false);
    }

    let mut values = Vec::new();
    for (number, (earliest_ms, latest_ms, approvals, terms, entries)) in &rows {
        let [number, earliest_ms, latest_ms] = [*number, *earliest_ms, *latest_ms].map(Into::into);
        values.push([
            number,
            earliest_ms,
            latest_ms,
            approvals.into(),
            terms.into(),
            entries[..].into(),
        ]);
    }
    let insert = "INSERT INTO audit_blocks {rows} ON CONFLICT DO NOTHING";
    bulk::execute(&mut *database.writers().acquire().await?, insert, &values).await.map(|()| true)
}

pub async fn stored(store: &mut AnyConnection, number: i64) -> sqlx::Result<Option<Row>> {
    let query = "SELECT earliest_ms, latest_ms, approvals, terms, entries FROM audit_blocks
                 WHERE block = $1";
    sqlx::query_as(query).bind(number).fetch_optional(store).await
}
