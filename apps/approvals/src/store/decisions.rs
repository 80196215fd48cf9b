//! Finding what is left to decide, and storing decisions.

use loggia_kit::{Db, Result};
use sqlx::{AssertSqlSafe, FromRow};

use super::{BATCH_SIZE, DIRECT_MATCH, Flag, Reasons, TWINS, counts, sql_list};
use crate::engine::{Facts, Status, Verdict};

/// An item as the rules read it. Its memo and vendor never leave the database.
#[derive(FromRow)]
pub struct Candidate {
    pub seq: i64,
    #[sqlx(try_from = "String")]
    pub reasons: Reasons,
    category: String,
    amount_cents: i64,
    attendees: i64,
    #[sqlx(try_from = "i64")]
    has_receipt: Flag,
    #[sqlx(try_from = "i64")]
    rejected_before: Flag,
    #[sqlx(try_from = "i64")]
    has_twin: Flag,
    #[sqlx(try_from = "i64")]
    pub has_paid_twin: Flag,
    pub twin_paid_in: Option<i64>,
}

pub struct Decision<'a> {
    pub verdict: &'a Verdict,
    pub by: &'a str,
    pub by_hand: bool,
    pub note: &'a str,
}

/// What the expense app is told about one of its lines.
#[derive(FromRow)]
pub struct LineState {
    pub line_id: String,
    pub signature_id: String,
    pub amount_cents: i64,
    #[sqlx(try_from = "String")]
    pub status: Status,
    #[sqlx(try_from = "String")]
    pub reasons: Reasons,
    #[sqlx(try_from = "i64")]
    pub by_hand: Flag,
    pub decided_by: String,
    pub note: String,
    pub run: Option<i64>,
    pub paid_ms: Option<i64>,
}

impl Candidate {
    pub fn facts(&self) -> Facts<'_> {
        Facts {
            category: &self.category,
            amount_cents: self.amount_cents,
            attendees: self.attendees,
            has_receipt: self.has_receipt.0,
            duplicate: self.has_twin.0,
            twin_paid_in: self.twin_paid_in,
            rejected_before: self.rejected_before.0,
        }
    }
}

fn candidates(condition: &str) -> AssertSqlSafe<String> {
    AssertSqlSafe(format!(
        "SELECT seq, reasons, category, amount_cents, attendees, has_receipt,
             rejected_before,
             CAST(CASE WHEN duplicate = 1 AND EXISTS (SELECT 1 FROM {TWINS}) THEN 1 ELSE 0 END
                 AS BIGINT) AS has_twin,
             CAST(CASE WHEN duplicate = 1 AND EXISTS (SELECT 1 FROM {TWINS} AND t.status = 'paid')
                 THEN 1 ELSE 0 END AS BIGINT) AS has_paid_twin,
             CASE WHEN duplicate = 1 THEN (
                 SELECT MAX(CASE WHEN t.status = 'paid' THEN t.run END)
                 FROM {TWINS} AND {DIRECT_MATCH}
             ) END AS twin_paid_in
         FROM items i WHERE run IS NULL AND {condition}"
    ))
}

/// Other people's pending items, and any unpaid one that triage approved before its twin arrived.
pub async fn for_triage(db: &mut Db, reviewer: &str) -> sqlx::Result<Vec<Candidate>> {
    let sql = candidates(&format!(
        "employee_sub <> $1 AND (status = 'pending' OR (duplicate = 1 AND status = 'approved'
             AND by_hand = 0 AND EXISTS (SELECT 1 FROM {TWINS})))"
    ));
    sqlx::query_as(sql).bind(reviewer).fetch_all(db).await
}

/// Items that could still be paid, and have had a twin.
pub async fn unpaid_twins(db: &mut Db) -> sqlx::Result<Vec<Candidate>> {
    let sql = candidates("duplicate = 1 AND status IN ('pending', 'flagged', 'approved')");
    sqlx::query_as(sql).fetch_all(db).await
}

/// Items that could still be paid, although a later signing has replaced them.
pub async fn unpaid_replaced(db: &mut Db) -> sqlx::Result<Vec<i64>> {
    let replaced = sqlx::query_scalar(
        "SELECT seq FROM items
         WHERE status IN ('pending', 'flagged', 'approved') AND run IS NULL AND replaced = 1",
    );
    replaced.fetch_all(db).await
}

pub async fn record(db: &mut Db, seqs: &[i64], decision: &Decision<'_>) -> Result<()> {
    let reasons = serde_json::to_string(&decision.verdict.reasons)?;
    for batch in seqs.chunks(BATCH_SIZE) {
        counts::subtract(db, batch).await?;
        sqlx::query(AssertSqlSafe(format!(
            "UPDATE items SET status = $1, reasons = $2, decided_by = $3, by_hand = $4, note = $5,
                 decided_ms = (SELECT now_ms FROM clock)
             WHERE seq IN ({})",
            sql_list(batch)
        )))
        .persistent(false)
        .bind(decision.verdict.status.as_str())
        .bind(&reasons)
        .bind(decision.by)
        .bind(i64::from(decision.by_hand))
        .bind(decision.note)
        .execute(&mut *db)
        .await?;
        counts::add(db, batch).await?;
    }
    Ok(())
}

/// Makes the items paid in `run` or, with `None`, approved and known to be unpaid.
pub async fn set_paid(db: &mut Db, seqs: &[i64], run: Option<i64>) -> sqlx::Result<()> {
    let status = if run.is_some() { Status::Paid } else { Status::Approved };
    for batch in seqs.chunks(BATCH_SIZE) {
        counts::subtract(db, batch).await?;
        let update = sqlx::query(AssertSqlSafe(format!(
            "UPDATE items SET status = $1, run = $2, approved_before_ms = NULL WHERE seq IN ({})",
            sql_list(batch)
        )));
        update.persistent(false).bind(status.as_str()).bind(run).execute(&mut *db).await?;
        counts::add(db, batch).await?;
    }
    Ok(())
}

/// For those of the items that came from a report.
pub async fn line_states(db: &mut Db, seqs: &[i64]) -> sqlx::Result<Vec<LineState>> {
    let mut states = Vec::new();
    for batch in seqs.chunks(BATCH_SIZE) {
        let select = sqlx::query_as(AssertSqlSafe(format!(
            "SELECT line_id, signature_id, amount_cents, status, reasons, by_hand, decided_by, note,
                 run, (SELECT approved_ms FROM payment_runs WHERE number = run) AS paid_ms
             FROM items WHERE seq IN ({}) AND COALESCE(line_id, '') <> '' ORDER BY seq",
            sql_list(batch)
        )));
        states.extend(select.persistent(false).fetch_all(&mut *db).await?);
    }
    Ok(states)
}
