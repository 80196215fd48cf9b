//! What approvals decided about each signed line.

use loggia_kit::Db;
use serde_json::json;

use super::from_json;
use crate::rules::{Decision, Progress, State};

/// Replaces the last decision about this signing of the line. Paid is final.
pub async fn record(
    db: &mut Db,
    line_id: &str,
    signature_id: &str,
    decision: &Decision,
) -> sqlx::Result<()> {
    sqlx::query(
        "INSERT INTO line_decisions (line_id, signature_id, rejected, paid, decision)
         VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (line_id, signature_id) DO UPDATE
         SET rejected = excluded.rejected, paid = excluded.paid, decision = excluded.decision
         WHERE line_decisions.paid = 0",
    )
    .bind(line_id)
    .bind(signature_id)
    .bind(i64::from(decision.state() == State::Rejected))
    .bind(i64::from(decision.state() == State::Paid))
    .bind(json!(decision).to_string())
    .execute(db)
    .await
    .map(drop)
}

pub async fn progress(db: &mut Db, report_id: &str, is_signed: bool) -> sqlx::Result<Progress> {
    let rows: Vec<(String, Option<String>, String, String)> = sqlx::query_as(
        "SELECT l.id, l.signature_id, d.signature_id, d.decision
         FROM lines l JOIN line_decisions d ON d.line_id = l.id
         WHERE l.report_id = $1 ORDER BY d.paid",
    )
    .bind(report_id)
    .fetch_all(db)
    .await?;
    let mut progress = Progress { is_signed, ..Progress::default() };
    for (line_id, current_signing, decided_signing, decision) in rows {
        let decision: Decision = from_json(&decision)?;
        if current_signing == Some(decided_signing) {
            progress.decisions.insert(line_id, decision);
        } else if decision.state() != State::Rejected {
            progress.earlier.insert(line_id, decision);
        }
    }
    Ok(progress)
}
