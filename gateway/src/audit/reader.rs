//! One moment of the log, read through its index.

use std::{collections::HashMap, sync::Arc};

use loggia_database::{Database, Transaction};
use sqlx::AssertSqlSafe;

use super::{
    blocks::{self, Block, Indexed, SIZE},
    catch_up_or_warn, chain,
    checkpoint::Purpose,
    filter::Query,
    term::Term,
};

const MAX_CACHED_BLOCKS: usize = 128;
/// A clause with more terms is quicker to check in each block than with a `LIKE` for each.
const MAX_PATTERNS: usize = 6;

pub struct Reader {
    pub store: Transaction,
    /// The last entry that has been pruned.
    pruned: i64,
    pub head: i64,
    first_block: i64,
    /// The last block in the index.
    indexed: i64,
    cached: HashMap<i64, Arc<Block>>,
    /// The indexed blocks that mention approvals, and which.
    approvals: Option<Vec<(i64, String)>>,
}

/// The blocks that may hold a match, from the last.
pub struct Candidates {
    pub blocks: Vec<i64>,
    /// The `before` at which to go on, if there are more.
    pub next: Option<i64>,
}

impl Reader {
    pub async fn open(database: &Database) -> sqlx::Result<Self> {
        catch_up_or_warn(database).await;
        let mut store = database.read().await?;
        let pruned = Purpose::PrunedThrough.seq(&mut store).await?;
        let head = chain::head(&mut store).await?.seq;
        let (first_block, indexed) = blocks::bounds(&mut store).await?;
        let (cached, approvals) = <_>::default();
        Ok(Self { store, pruned, head, first_block, indexed, cached, approvals })
    }

    pub async fn block(&mut self, number: i64) -> sqlx::Result<Arc<Block>> {
        if let Some(block) = self.cached.get(&number) {
            return Ok(block.clone());
        }
        if self.cached.len() == MAX_CACHED_BLOCKS {
            self.cached.clear();
        }
        let block = Arc::new(Block::load(&mut self.store, number).await?);
        self.cached.insert(number, block.clone());
        Ok(block)
    }

    /// Pruning moves the log's start first, and deletes afterwards.
    pub fn is_kept(&self, seq: i64) -> bool {
        seq > self.pruned
    }

    /// The block's entries that match and are on the query's page or a later one, newest first.
    pub fn matching<'a>(
        &self,
        block: &'a Block,
        query: &'a Query,
    ) -> impl Iterator<Item = Indexed<'a>> + use<'a> {
        let numbers = self.pruned + 1..query.before;
        block.entries().rev().filter(move |it| numbers.contains(&it.seq) && query.matches(*it))
    }

    /// `limit` bounds the work of one request.
    pub async fn candidates(&mut self, query: &Query, limit: usize) -> sqlx::Result<Candidates> {
        let top = blocks::of(query.before.clamp(1, self.head + 1) - 1);
        if query.entry.is_some() {
            return Ok(Candidates { blocks: vec![top], next: None });
        }
        let (mut conditions, mut patterns) = (String::new(), Vec::new());
        for clause in query.clauses().filter(|it| (1..=MAX_PATTERNS).contains(&it.terms().len())) {
            let alternatives = clause.terms().iter().map(|term| {
                patterns.push(format!("%{}%", term.short()));
                format!("terms LIKE ${}", patterns.len() + 5)
            });
            conditions += &format!(" AND ({})", Vec::from_iter(alternatives).join(" OR "));
        }
        let select = sqlx::query_scalar(AssertSqlSafe(format!(
            "SELECT block FROM audit_blocks
             WHERE block > $1 AND block <= $2 AND latest_ms >= $3 AND earliest_ms <= $4 {conditions}
             ORDER BY block DESC LIMIT $5"
        )));
        let select = select.bind(self.first_block).bind(top);
        let select = select.bind(query.since_ms).bind(query.until_ms).bind(limit as i64 + 1);
        let select = patterns.into_iter().fold(select, |select, pattern| select.bind(pattern));
        let indexed: Vec<i64> = select.fetch_all(&mut *self.store).await?;

        let mut all = (self.indexed + 1..=top).rev().chain(indexed).chain([self.first_block]);
        let blocks = all.by_ref().take(limit).collect();
        Ok(Candidates { blocks, next: all.next().map(|block| (block + 1) * SIZE + 1) })
    }

    /// The blocks that may mention an approval, in order.
    pub async fn blocks_with_approval(&mut self, approval: Term) -> sqlx::Result<Vec<i64>> {
        if self.approvals.is_none() {
            let sql = "SELECT block, approvals FROM audit_blocks
                       WHERE block > $1 AND approvals <> '' ORDER BY block";
            let select = sqlx::query_as(sql).bind(self.first_block);
            self.approvals = Some(select.fetch_all(&mut *self.store).await?);
        }
        let term = approval.short();
        let indexed = self.approvals.iter().flatten().filter(|(_, terms)| terms.contains(&term));
        Ok(self.with_unindexed(indexed.map(|(block, _)| *block)))
    }

    /// The last entry up to which all are older than `time_ms`.
    pub async fn last_before(&mut self, time_ms: i64) -> sqlx::Result<i64> {
        let sql = "SELECT block FROM audit_blocks WHERE block > $1 AND latest_ms >= $2
                   ORDER BY block LIMIT 1";
        let select = sqlx::query_scalar(sql).bind(self.first_block).bind(time_ms);
        let indexed: Option<i64> = select.fetch_optional(&mut *self.store).await?;
        for number in self.with_unindexed(indexed) {
            let block = self.block(number).await?;
            if let Some(it) = block.entries().find(|it| self.is_kept(it.seq) && it.at_ms >= time_ms)
            {
                return Ok(it.seq - 1);
            }
        }
        Ok(self.head)
    }

    fn with_unindexed(&self, indexed: impl IntoIterator<Item = i64>) -> Vec<i64> {
        let recent = self.indexed + 1..=blocks::of(self.head);
        [self.first_block].into_iter().chain(indexed).chain(recent).collect()
    }
}
