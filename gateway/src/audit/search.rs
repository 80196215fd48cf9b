//! Finds entries, newest first, a page at a time.

use jiff::Timestamp;
use loggia_database::Database;
use loggia_protocol::Digest;
use serde::Deserialize;
use sqlx::{AnyConnection, AssertSqlSafe};

use super::{
    Entry, Kind, NOT_REFUSED,
    blocks::{self, REFUSED, SIZE, Term},
    chain,
    checkpoint::Purpose,
    export::Line,
};

const PAGE: usize = 50;
/// Bounds the work of one request. A search that stops here says where to go on.
const MAX_BLOCKS: usize = 256;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    pub person: Option<String>,
    /// An app's id or a tool's registered name.
    tool: Option<String>,
    kind: Option<Kind>,
    outcome: Option<String>,
    since: Option<Timestamp>,
    until: Option<Timestamp>,
    /// The `next` of the previous page.
    before: Option<i64>,
}

#[derive(Default)]
pub struct Page {
    pub entries: Vec<Line>,
    pub next: Option<i64>,
}

pub async fn page(database: &Database, filter: &Filter) -> sqlx::Result<Page> {
    let mut store = database.read().await?;
    let pruned = Purpose::PrunedThrough.seq(&mut store).await?;
    let end = chain::head(&mut store).await?.seq + 1;
    let before = filter.before.map_or(end, |before| before.clamp(1, end));
    let candidates = filter.candidates(&mut store, blocks::of(before - 1)).await?;

    let (terms, mut page) = (filter.terms(), Page::default());
    for block in candidates.iter().take(MAX_BLOCKS) {
        let range = (pruned.max(block * SIZE), before.min((block + 1) * SIZE + 1));
        for (seq, hash, text) in filter.likely_entries(&mut store, range).await? {
            if !filter.matches(&terms, &text) {
                continue;
            }
            if page.entries.len() == PAGE {
                return Ok(Page { next: Some(seq + 1), ..page });
            }
            page.entries.push(Line::new(chain::stored_head((seq, hash)), &text));
        }
    }
    Ok(Page { next: candidates.get(MAX_BLOCKS).map(|block| (block + 1) * SIZE + 1), ..page })
}

impl Filter {
    fn terms(&self) -> Vec<Term> {
        let digest = |text: &Option<String>| text.as_ref().map(Digest::of_bytes);
        let terms = [
            digest(&self.person).map(Term::Person),
            digest(&self.tool).map(Term::Tool),
            self.kind.map(Term::Kind),
            digest(&self.outcome).map(Term::Outcome),
        ];
        terms.into_iter().flatten().collect()
    }

    /// The blocks up to `top` that may hold a match, from the last, and one more than will be read.
    async fn candidates(&self, store: &mut AnyConnection, top: i64) -> sqlx::Result<Vec<i64>> {
        let (first, summarised) = blocks::bounds(store).await?;
        let terms = self.terms();
        let conditions = (0..terms.len()).map(|at| format!("AND terms LIKE ${} ", at + 5));
        let sql = format!(
            "SELECT block FROM audit_blocks
             WHERE block > $1 AND block <= $2 AND latest_ms >= $3 AND earliest_ms <= $4 {}
             ORDER BY block DESC LIMIT {MAX_BLOCKS} + 1",
            String::from_iter(conditions)
        );
        let query = sqlx::query_scalar(AssertSqlSafe(sql)).bind(first).bind(top);
        let query = query.bind(self.since.map_or(i64::MIN, Timestamp::as_millisecond));
        let query = query.bind(self.until.map_or(i64::MAX, Timestamp::as_millisecond));
        let query = terms.iter().fold(query, |query, term| query.bind(term.pattern()));
        let matching: Vec<i64> = query.fetch_all(store).await?;
        let all = (summarised + 1..=top).rev().chain(matching).chain([first]);
        Ok(all.take(MAX_BLOCKS + 1).collect())
    }

    /// Lets the database leave out most of what cannot match, between two numbers.
    async fn likely_entries(
        &self,
        store: &mut AnyConnection,
        (after, before): (i64, i64),
    ) -> sqlx::Result<Vec<(i64, Vec<u8>, String)>> {
        // A wildcard stands in for a backslash, which only PostgreSQL reads as an escape.
        let quoting = |text: Option<&str>| match text {
            Some(text) => format!("%{}%", serde_json::json!(text)).replace('\\', "_"),
            None => "%".into(),
        };
        let outcome = self.outcome.as_deref().filter(|it| *it != REFUSED);
        sqlx::query_as(
            "SELECT seq, hash, entry FROM audit WHERE seq > $1 AND seq < $2
             AND entry LIKE $3 AND entry LIKE $4 AND entry LIKE $5
             AND (entry LIKE $6 OR entry LIKE '%\"tool_digest\"%') ORDER BY seq DESC",
        )
        .bind(after)
        .bind(before)
        .bind(quoting(self.person.as_deref()))
        .bind(quoting(self.kind.map(|kind| kind.to_string()).as_deref()))
        .bind(quoting(outcome))
        .bind(quoting(self.tool.as_deref()))
        .fetch_all(store)
        .await
    }

    /// Text that is no entry matches only a search for everything.
    fn matches(&self, terms: &[Term], text: &str) -> bool {
        let Ok(entry) = serde_json::from_str::<Entry>(text) else { return terms.is_empty() };
        let wants_refused = self.outcome.as_deref() == Some(REFUSED);
        !(wants_refused && NOT_REFUSED.contains(&&*entry.outcome))
            && self.since.is_none_or(|since| entry.at >= since)
            && self.until.is_none_or(|until| entry.at < until)
            && terms.iter().all(|wanted| Term::all_in(&entry).any(|term| term == *wanted))
    }
}

#[cfg(test)]
mod tests;
