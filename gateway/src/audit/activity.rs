//! Counts for the chart: calls over time, and the tools and clients used most.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
};

use jiff::Timestamp;
use loggia_database::Database;
use serde::Serialize;

use super::{
    facts::Facts,
    filter::Query,
    people::Names,
    reader::{Candidates, Reader},
    search,
    term::{Field, Series, Term},
};

/// About a million entries.
const MAX_BLOCKS: usize = 1024;
/// Every time zone's hours and days are made of these.
const QUARTER_MS: i64 = 15 * 60_000;
const MAX_TOOLS: usize = 5;
const MAX_CLIENTS: usize = 20;

#[derive(Serialize)]
pub struct Activity {
    /// Each quarter of an hour in which something happened, oldest first.
    pub quarters: Vec<Quarter>,
    pub tools: Vec<Used>,
    pub clients: Vec<Used>,
    /// Whether older entries that match may be left out.
    pub partial: bool,
}

#[derive(Serialize)]
pub struct Quarter {
    pub at: Timestamp,
    pub ran: u64,
    pub refused: u64,
    pub approved: u64,
}

#[derive(Serialize)]
pub struct Used {
    pub name: String,
    pub calls: u64,
}

/// How often each term came up, and an entry from which to read what it stands for.
#[derive(Default)]
struct Ranking(HashMap<Term, (u64, i64)>);

pub async fn count(database: &Database, query: &Query) -> sqlx::Result<Activity> {
    let mut reader = Reader::open(database).await?;
    let Candidates { blocks, next } = reader.candidates(query, MAX_BLOCKS).await?;
    let mut quarters = BTreeMap::<i64, [u64; 3]>::new();
    let (mut tools, mut clients) = (Ranking::default(), Ranking::default());
    for number in blocks {
        let block = reader.block(number).await?;
        for entry in reader.matching(&block, query) {
            let Some(series) = Series::ALL.into_iter().find(|it| entry.has(it.term())) else {
                continue;
            };
            quarters.entry(entry.at_ms.div_euclid(QUARTER_MS)).or_default()[series as usize] += 1;
            if !matches!(series, Series::Approved) {
                tools.add(entry.term(Field::Tool), entry.seq);
                clients.add(entry.term(Field::ClientName).or(entry.term(Field::Client)), entry.seq);
            }
        }
    }
    let quarters = quarters.into_iter().filter_map(|(quarter, [ran, refused, approved])| {
        let at = Timestamp::from_millisecond(quarter.checked_mul(QUARTER_MS)?).ok()?;
        Some(Quarter { at, ran, refused, approved })
    });
    let client = |facts: Facts| facts.client_name.or(facts.client);
    Ok(Activity {
        quarters: quarters.collect(),
        tools: tools.top(&mut reader, query, MAX_TOOLS, |facts| facts.tool).await?,
        clients: clients.top(&mut reader, query, MAX_CLIENTS, client).await?,
        partial: next.is_some(),
    })
}

impl Ranking {
    fn add(&mut self, term: Option<Term>, seq: i64) {
        if let Some(term) = term {
            self.0.entry(term).or_insert((0, seq)).0 += 1;
        }
    }

    async fn top(
        self,
        reader: &mut Reader,
        query: &Query,
        limit: usize,
        name: fn(Facts) -> Option<String>,
    ) -> sqlx::Result<Vec<Used>> {
        let mut ranked = Vec::from_iter(self.0.into_values());
        ranked.sort_unstable_by_key(|it| Reverse(*it));
        ranked.truncate(limit);
        let numbers = Vec::from_iter(ranked.iter().map(|(_, seq)| *seq));
        let lines = search::lines(reader, query, &numbers, &mut Names::default()).await?;
        let used = ranked.into_iter().filter_map(|(calls, seq)| {
            let line = lines.iter().find(|line| line.seq == seq)?;
            Some(Used { name: name(Facts::parse(line.entry.get())?)?, calls })
        });
        Ok(used.collect())
    }
}
