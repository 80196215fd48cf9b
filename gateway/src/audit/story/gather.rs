//! Finds which entries make up each story, from the index alone.

use std::collections::HashSet;

use crate::audit::{
    blocks::{self, Indexed},
    filter::Query,
    reader::{Candidates, Reader},
    search::{MAX_BLOCKS, Page},
    term::{Field, Term},
};

/// Of one story. `approval=` finds all of its entries.
const MAX_ENTRIES: usize = 40;
const MAX_REFUSALS: usize = 4;
/// A call's outcome is noted within its deadline, which is well within this.
const OUTCOME_WITHIN_MS: i64 = 60_000;

pub struct Gathered {
    /// The entry that it was found by.
    pub seq: i64,
    pub entries: Vec<i64>,
    pub left_out: usize,
}

/// An [`Indexed`] that outlives its block.
struct Member {
    seq: i64,
    at_ms: i64,
    terms: Vec<Term>,
}

/// A story belongs on the page of its latest entry that matches, and so on only one.
pub async fn page(
    reader: &mut Reader,
    query: &Query,
    count: usize,
) -> sqlx::Result<Page<Gathered>> {
    let (finding, rest) = query.for_stories();
    let own = query.scope.person.as_ref().map(|own| Field::Person.is(&own.sub));
    let Candidates { blocks, next } = reader.candidates(&finding, MAX_BLOCKS).await?;
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    for number in blocks {
        let block = reader.block(number).await?;
        let matching = Vec::from_iter(reader.matching(&block, &finding));
        for entry in matching {
            let key = entry.term(Field::Approval).or(entry.term(Field::Intent));
            if key.is_some_and(|key| !seen.insert(key)) {
                continue;
            }
            let mut members = match key {
                Some(key) => members(reader, key, entry).await?,
                None => vec![entry.into()],
            };
            members.retain(|it| own.is_none_or(|own| it.indexed().has(own)));
            let all = || members.iter().map(Member::indexed);
            if all().any(|it| it.seq > entry.seq && finding.matches(it))
                || !rest.iter().all(|clause| all().any(|it| clause.matches(it)))
            {
                continue;
            }
            if found.len() == count {
                return Ok(Page { found, next: Some(entry.seq + 1) });
            }
            found.push(Gathered::new(entry.seq, &members));
        }
    }
    Ok(Page { found, next })
}

/// The entries that share `key` with `known`, in order.
async fn members(reader: &mut Reader, key: Term, known: Indexed<'_>) -> sqlx::Result<Vec<Member>> {
    let mut members = Vec::new();
    let Some(intent) = key.intent() else {
        for number in reader.blocks_with_approval(key).await? {
            let block = reader.block(number).await?;
            let found = block.entries().filter(|it| it.has(key) && reader.is_kept(it.seq));
            members.extend(found.map(Member::from));
        }
        return Ok(members);
    };
    if intent < known.seq {
        if reader.is_kept(intent) {
            let block = reader.block(blocks::of(intent)).await?;
            members.extend(
                block.entries().find(|it| it.seq == intent && it.has(key)).map(Member::from),
            );
        }
        members.push(known.into());
        return Ok(members);
    }
    members.push(known.into());
    for number in (blocks::of(known.seq)..=blocks::of(reader.head)).take(MAX_BLOCKS) {
        let block = reader.block(number).await?;
        members.extend(block.entries().find(|it| it.seq > intent && it.has(key)).map(Member::from));
        if members.len() > 1 || block.entries().all(|it| it.at_ms > known.at_ms + OUTCOME_WITHIN_MS)
        {
            break;
        }
    }
    Ok(members)
}

impl Gathered {
    /// An agent that waits, or someone whose passkey fails, can add entries without end.
    fn new(seq: i64, members: &[Member]) -> Self {
        let refusal = Field::Kind.is("refusal");
        let numbers = |is_refusal: bool| {
            let members = members.iter().filter(|it| it.indexed().has(refusal) == is_refusal);
            Vec::from_iter(members.map(|it| it.seq))
        };
        let mut entries = both_ends(numbers(false), MAX_ENTRIES - MAX_REFUSALS);
        entries.extend(both_ends(numbers(true), MAX_REFUSALS).into_iter().chain([seq]));
        entries.sort_unstable();
        entries.dedup();
        Self { seq, left_out: members.len().saturating_sub(entries.len()), entries }
    }
}

fn both_ends(mut numbers: Vec<i64>, limit: usize) -> Vec<i64> {
    if numbers.len() > limit {
        numbers.drain(limit / 2..numbers.len() - limit / 2);
    }
    numbers
}

impl Member {
    fn indexed(&self) -> Indexed<'_> {
        Indexed { seq: self.seq, at_ms: self.at_ms, terms: &self.terms }
    }
}

impl From<Indexed<'_>> for Member {
    fn from(Indexed { seq, at_ms, terms }: Indexed) -> Self {
        Self { seq, at_ms, terms: terms.into() }
    }
}
