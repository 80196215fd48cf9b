//! Payment runs, and their rows.

use loggia_kit::{Db, Paging, Refusal, Result};
use serde::{Deserialize, Serialize, de::IntoDeserializer};
use sqlx::{AssertSqlSafe, FromRow};

use super::{Flag, TWINS, items::POLICY, new_items::NewItem, sql_list};

/// Even the longest rows then fit in one event.
pub const ROWS_PER_PART: u32 = 100;

#[derive(Clone, Debug, FromRow, Serialize, Deserialize)]
pub struct Run {
    pub number: i64,
    pub id: String,
    #[sqlx(try_from = "String")]
    #[serde(skip)]
    pub stage: Stage,
    pub approved_by: String,
    pub approved_ms: i64,
    pub item_count: i64,
    pub total_cents: i64,
}

/// [`crate::payments`] explains these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    #[default]
    Reserved,
    Copying,
    Paid,
}

/// One payment. It holds all that is needed to put its item back in a restored queue.
#[derive(Debug, FromRow, Serialize, Deserialize)]
pub struct Row {
    #[sqlx(flatten)]
    #[serde(flatten)]
    pub claim: NewItem,
    #[sqlx(try_from = "i64")]
    pub by_hand: Flag,
    pub decided_by: String,
    pub decided_ms: Option<i64>,
}

/// An item that the next run would take.
#[derive(FromRow, Serialize)]
pub struct Payable {
    pub id: String,
    pub employee_sub: String,
    pub employee_name: String,
    pub amount_cents: i64,
    /// A twin that is approved too, or was paid.
    pub payable_twin: Option<String>,
}

impl Run {
    pub fn parts(&self) -> i64 {
        Paging::new(None, ROWS_PER_PART, self.item_count).pages
    }
}

impl Row {
    pub fn approved_by(&self) -> &str {
        if self.by_hand.0 { &self.decided_by } else { POLICY }
    }
}

impl Stage {
    fn as_str(self) -> &'static str {
        match self {
            Self::Reserved => "reserved",
            Self::Copying => "copying",
            Self::Paid => "paid",
        }
    }
}

impl TryFrom<String> for Stage {
    type Error = serde::de::value::Error;

    fn try_from(column: String) -> Result<Self, Self::Error> {
        Self::deserialize(column.into_deserializer())
    }
}

pub async fn find(db: &mut Db, number: i64) -> sqlx::Result<Option<Run>> {
    let run = sqlx::query_as("SELECT * FROM payment_runs WHERE number = $1");
    run.bind(number).fetch_optional(db).await
}

pub async fn get(db: &mut Db, number: i64) -> Result<Run> {
    let missing = || Refusal::not_found("not_found", "There is no payment run with this number.");
    Ok(find(db, number).await?.ok_or_else(missing)?)
}

pub async fn latest(db: &mut Db) -> sqlx::Result<Option<Run>> {
    let run = sqlx::query_as("SELECT * FROM payment_runs ORDER BY number DESC LIMIT 1");
    run.fetch_optional(db).await
}

/// Newest first.
pub async fn list(db: &mut Db, page: Option<u32>, size: u32) -> sqlx::Result<(Vec<Run>, Paging)> {
    let total = sqlx::query_scalar("SELECT COUNT(*) FROM payment_runs").fetch_one(&mut *db).await?;
    let paging = Paging::new(page, size, total);
    let runs = sqlx::query_as("SELECT * FROM payment_runs ORDER BY number DESC LIMIT $1 OFFSET $2");
    Ok((runs.bind(paging.limit()).bind(paging.offset()).fetch_all(db).await?, paging))
}

pub async fn payable(db: &mut Db) -> sqlx::Result<Vec<Payable>> {
    let payable = sqlx::query_as(AssertSqlSafe(format!(
        "SELECT id, employee_sub, employee_name, amount_cents,
             CASE WHEN duplicate = 1 THEN (
                 SELECT MIN(t.id) FROM {TWINS} AND t.status NOT IN ('pending', 'flagged')
             ) END AS payable_twin
         FROM items i WHERE status = 'approved' AND run IS NULL ORDER BY seq"
    )));
    payable.fetch_all(db).await
}

/// Adds the run, or moves it to its new stage.
pub async fn save(db: &mut Db, run: &Run) -> sqlx::Result<()> {
    sqlx::query(
        "INSERT INTO payment_runs
             (number, id, stage, approved_by, approved_ms, item_count, total_cents)
         VALUES ($1, $2, $3, $4, $5, $6, $7)
         ON CONFLICT (number) DO UPDATE SET stage = excluded.stage",
    )
    .bind(run.number)
    .bind(&run.id)
    .bind(run.stage.as_str())
    .bind(&run.approved_by)
    .bind(run.approved_ms)
    .bind(run.item_count)
    .bind(run.total_cents)
    .execute(db)
    .await
    .map(drop)
}

/// Gives every [`payable`] item to the run.
pub async fn reserve_items(db: &mut Db, run: &Run) -> sqlx::Result<()> {
    let sql = "UPDATE items SET run = $1 WHERE status = 'approved' AND run IS NULL";
    sqlx::query(sql).bind(run.number).execute(db).await.map(drop)
}

pub async fn reserved_items(db: &mut Db, run: &Run) -> sqlx::Result<Vec<i64>> {
    let sql = "SELECT seq FROM items WHERE status = 'approved' AND run = $1";
    sqlx::query_scalar(sql).bind(run.number).fetch_all(db).await
}

pub async fn reserved_rows(db: &mut Db, run: &Run) -> sqlx::Result<Vec<Row>> {
    let sql = "SELECT * FROM items WHERE status = 'approved' AND run = $1 ORDER BY seq";
    sqlx::query_as(sql).bind(run.number).fetch_all(db).await
}

pub async fn rows_of(db: &mut Db, seqs: &[i64]) -> sqlx::Result<Vec<Row>> {
    let sql = format!("SELECT * FROM items WHERE seq IN ({}) ORDER BY seq", sql_list(seqs));
    sqlx::query_as(AssertSqlSafe(sql)).persistent(false).fetch_all(db).await
}

/// Deletes a run that has only reserved its items, and frees them.
pub async fn cancel_reserved(db: &mut Db) -> sqlx::Result<()> {
    for sql in [
        "UPDATE items SET run = NULL WHERE status = 'approved'
             AND run IN (SELECT number FROM payment_runs WHERE stage = 'reserved')",
        "DELETE FROM payment_runs WHERE stage = 'reserved'",
    ] {
        sqlx::query(sql).execute(&mut *db).await?;
    }
    Ok(())
}

/// Gives the row's item the approval under which it was paid, and returns its number.
pub async fn restore_approval(db: &mut Db, row: &Row) -> sqlx::Result<i64> {
    sqlx::query_scalar(
        "UPDATE items SET by_hand = $1, decided_by = $2, decided_ms = $3, note = '',
             reasons = CASE WHEN status = 'approved' THEN reasons ELSE '[]' END
         WHERE id = $4 RETURNING seq",
    )
    .bind(i64::from(row.by_hand.0))
    .bind(&row.decided_by)
    .bind(row.decided_ms)
    .bind(&row.claim.id)
    .fetch_one(db)
    .await
}

/// Does nothing if the part is already here.
pub async fn add_part(db: &mut Db, run: &Run, part: i64, rows: &[Row]) -> Result<()> {
    let insert = sqlx::query(
        "INSERT INTO payment_run_parts (run_id, part, content) VALUES ($1, $2, $3)
         ON CONFLICT DO NOTHING",
    );
    insert.bind(&run.id).bind(part).bind(serde_json::to_string(rows)?).execute(db).await?;
    Ok(())
}

/// Parts count from 1.
pub async fn part(db: &mut Db, run: &Run, part: i64) -> Result<Vec<Row>> {
    let sql = "SELECT content FROM payment_run_parts WHERE run_id = $1 AND part = $2";
    let content: String = sqlx::query_scalar(sql).bind(&run.id).bind(part).fetch_one(db).await?;
    Ok(serde_json::from_str(&content)?)
}

pub async fn has_all_parts(db: &mut Db, run: &Run) -> sqlx::Result<bool> {
    let count = sqlx::query_scalar("SELECT COUNT(*) FROM payment_run_parts WHERE run_id = $1");
    let count: i64 = count.bind(&run.id).fetch_one(db).await?;
    Ok(count == run.parts())
}
