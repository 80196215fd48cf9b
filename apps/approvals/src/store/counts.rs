//! Counts and totals of the queue. Whatever adds an item or changes its status updates the counts.

use loggia_kit::Db;
use sqlx::AssertSqlSafe;

use super::sql_list;
use crate::engine::Status;

/// How many items have each status.
#[derive(Debug)]
pub struct Counts(Vec<(String, i64)>);

/// For each status, the items that no payment run has taken.
#[derive(Debug)]
pub struct Unpaid(Vec<(String, i64, i64)>);

#[derive(Clone, Copy, Debug, Default)]
pub struct Total {
    pub count: i64,
    pub cents: i64,
}

impl Counts {
    pub fn of(&self, status: Status) -> i64 {
        self.0.iter().find(|(name, _)| name == status.as_str()).map_or(0, |(_, count)| *count)
    }
}

impl Unpaid {
    pub fn of(&self, status: Status) -> Total {
        let found = self.0.iter().find(|(name, ..)| name == status.as_str());
        found.map_or_else(Total::default, |&(_, count, cents)| Total { count, cents })
    }
}

pub async fn by_status(db: &mut Db) -> sqlx::Result<Counts> {
    let sql = "SELECT status, CAST(SUM(items) AS BIGINT) FROM item_counts GROUP BY status";
    sqlx::query_as(sql).fetch_all(db).await.map(Counts)
}

pub async fn unpaid(db: &mut Db) -> sqlx::Result<Unpaid> {
    let totals = sqlx::query_as(
        "SELECT status, COUNT(*), CAST(SUM(amount_cents) AS BIGINT) FROM items
         WHERE status IN ('pending', 'flagged', 'approved', 'held') AND run IS NULL
         GROUP BY status",
    );
    totals.fetch_all(db).await.map(Unpaid)
}

pub async fn pending_of(db: &mut Db, employee_sub: &str) -> sqlx::Result<i64> {
    let sql = "SELECT COUNT(*) FROM items WHERE status = 'pending' AND employee_sub = $1";
    sqlx::query_scalar(sql).bind(employee_sub).fetch_one(db).await
}

/// Counts these items under the status that they have now.
pub(super) async fn add(db: &mut Db, seqs: &[i64]) -> sqlx::Result<()> {
    adjust(db, seqs, '+').await
}

/// Stops counting them, before their status changes.
pub(super) async fn subtract(db: &mut Db, seqs: &[i64]) -> sqlx::Result<()> {
    adjust(db, seqs, '-').await
}

async fn adjust(db: &mut Db, seqs: &[i64], sign: char) -> sqlx::Result<()> {
    let adjust = sqlx::query(AssertSqlSafe(format!(
        "INSERT INTO item_counts
         SELECT status, category, {sign}COUNT(*) FROM items WHERE seq IN ({})
         GROUP BY status, category
         ON CONFLICT (status, category) DO UPDATE SET items = item_counts.items + excluded.items",
        sql_list(seqs)
    )));
    adjust.persistent(false).execute(db).await.map(drop)
}
