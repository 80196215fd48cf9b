//! Finds entries, newest first, a page at a time.

use loggia_database::Database;

use super::{
    Line,
    facts::Facts,
    filter::Query,
    line,
    people::Names,
    reader::{Candidates, Reader},
};

const PAGE: usize = 50;
/// Bounds the work of one request. A search that stops here says where to go on.
pub(super) const MAX_BLOCKS: usize = 256;

pub struct Page<T> {
    pub found: Vec<T>,
    pub next: Option<i64>,
}

pub async fn entries(database: &Database, query: &Query) -> sqlx::Result<Page<Line>> {
    let mut reader = Reader::open(database).await?;
    let Candidates { blocks, mut next } = reader.candidates(query, MAX_BLOCKS).await?;
    let mut numbers = Vec::new();
    for number in blocks {
        let block = reader.block(number).await?;
        numbers.extend(reader.matching(&block, query).map(|entry| entry.seq));
        if let Some(seq) = numbers.get(PAGE) {
            next = Some(seq + 1);
            numbers.truncate(PAGE);
            break;
        }
    }
    let mut found = lines(&mut reader, query, &numbers, &mut Names::default()).await?;
    found.reverse();
    Ok(Page { found, next })
}

/// Those of these entries that the reader may see, in order.
pub(super) async fn lines(
    reader: &mut Reader,
    query: &Query,
    numbers: &[i64],
    names: &mut Names,
) -> sqlx::Result<Vec<Line>> {
    let mut rows = line::rows(&mut reader.store, numbers).await?;
    rows.retain(|(_, _, text, _)| match Facts::parse(text) {
        Some(facts) => query.scope.allows(facts.sub.as_deref(), facts.app.as_deref()),
        None => query.scope.allows(None, None),
    });
    let mut lines = Vec::from_iter(rows.into_iter().map(Line::new));
    line::name(&mut reader.store, names, &mut lines).await?;
    Ok(lines)
}

#[cfg(test)]
mod tests;
