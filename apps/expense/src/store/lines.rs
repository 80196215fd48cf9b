//! What is looked up across reports: shared receipts, identical lines and refiles.

use std::collections::HashMap;

use loggia_kit::Db;
use loggia_protocol::Digest;
use sqlx::{AssertSqlSafe, FromRow};

use super::{DECISION_OF_LINE, from_json};
use crate::rules::{Line, Original, Report, SignedTwin};

#[derive(FromRow)]
pub struct LineRow {
    pub owner: String,
    /// Absent while its report is a draft.
    pub signature_id: Option<String>,
}

pub(super) async fn replace(db: &mut Db, report: &Report) -> sqlx::Result<()> {
    let delete = sqlx::query("DELETE FROM lines WHERE report_id = $1");
    delete.bind(&report.id).execute(&mut *db).await?;
    for line in &report.lines {
        sqlx::query(
            "INSERT INTO lines (id, report_id, receipt_sha256, copy_of, fingerprint)
             VALUES ($1, $2, $3, $4, $5)",
        )
        .bind(&line.id)
        .bind(&report.id)
        .bind(line.receipt.as_ref().map(|receipt| receipt.sha256.to_string()))
        .bind(line.copy_of.clone())
        .bind(fingerprint(report, line))
        .execute(&mut *db)
        .await?;
    }
    Ok(())
}

fn fingerprint(report: &Report, line: &Line) -> String {
    Digest::of(&(&report.employee.sub, line.identity())).to_string()
}

/// For lines that were stored before there were fingerprints. An unreadable report gets none.
pub async fn add_missing_fingerprints(db: &mut Db) -> sqlx::Result<()> {
    let ids = sqlx::query_scalar("SELECT DISTINCT report_id FROM lines WHERE fingerprint IS NULL");
    let ids: Vec<String> = ids.fetch_all(&mut *db).await?;
    for id in ids {
        let document = sqlx::query_scalar("SELECT document FROM reports WHERE id = $1");
        let document: Option<String> = document.bind(id).fetch_optional(&mut *db).await?;
        let Some(report) = document.and_then(|it| from_json::<Report>(&it).ok()) else { continue };
        for line in &report.lines {
            let update = sqlx::query("UPDATE lines SET fingerprint = $1 WHERE id = $2");
            update.bind(fingerprint(&report, line)).bind(&line.id).execute(&mut *db).await?;
        }
    }
    Ok(())
}

pub async fn find(db: &mut Db, id: &str) -> sqlx::Result<Option<LineRow>> {
    let line = sqlx::query_as(
        "SELECT r.owner, l.signature_id FROM lines l JOIN reports r ON r.id = l.report_id
         WHERE l.id = $1",
    );
    line.bind(id).fetch_optional(db).await
}

/// The signed report that holds the line, if it can be read.
pub async fn signed_report_of(db: &mut Db, id: &str) -> sqlx::Result<Option<Report>> {
    let document = sqlx::query_scalar(
        "SELECT r.document FROM lines l JOIN reports r ON r.id = l.report_id
         WHERE l.id = $1 AND r.signed_seq IS NOT NULL",
    );
    let document: Option<String> = document.bind(id).fetch_optional(db).await?;
    Ok(document.and_then(|document| from_json(&document).ok()))
}

/// The report's receipts that also back a line elsewhere that was not rejected: in a signed report
/// of anybody's, or in another draft of the same person's. Somebody else's draft never blocks one.
pub async fn claimed_elsewhere(db: &mut Db, report: &Report) -> sqlx::Result<Vec<Digest>> {
    if report.lines.iter().all(|line| line.receipt.is_none()) {
        return Ok(Vec::new());
    }
    let hashes: Vec<String> = sqlx::query_scalar(AssertSqlSafe(format!(
        "SELECT mine.receipt_sha256 FROM lines mine
         WHERE mine.report_id = $1 AND EXISTS (
             SELECT 1 FROM lines l JOIN reports r ON r.id = l.report_id {DECISION_OF_LINE}
             WHERE l.receipt_sha256 = mine.receipt_sha256 AND l.report_id <> $1
               AND (r.signed_seq IS NOT NULL OR r.owner = $2) AND COALESCE(d.rejected, 0) = 0)"
    )))
    .bind(&report.id)
    .bind(&report.employee.sub)
    .fetch_all(db)
    .await?;
    hashes.iter().map(|hash| hash.parse().map_err(sqlx::Error::decode)).collect()
}

/// For each line of the draft, an identical one that its owner signed and that was not rejected.
pub async fn signed_twins(
    db: &mut Db,
    draft_id: &str,
) -> sqlx::Result<HashMap<String, SignedTwin>> {
    let rows: Vec<(String, String, Option<String>)> = sqlx::query_as(AssertSqlSafe(format!(
        "SELECT mine.id, l.report_id, d.decision
         FROM lines mine JOIN lines l ON l.fingerprint = mine.fingerprint {DECISION_OF_LINE}
         WHERE mine.report_id = $1 AND l.signature_id IS NOT NULL AND COALESCE(d.rejected, 0) = 0
         ORDER BY COALESCE(d.paid, 0)"
    )))
    .bind(draft_id)
    .fetch_all(db)
    .await?;
    let twin = |(line_id, report_id, decision): (_, _, Option<String>)| {
        let decision = decision.as_deref().map(from_json).transpose()?;
        Ok((line_id, SignedTwin { report_id, decision }))
    };
    rows.into_iter().map(twin).collect()
}

/// For each line of the report that is a refile, the rejected line that it claims again.
pub async fn originals(db: &mut Db, report: &Report) -> sqlx::Result<HashMap<String, Original>> {
    let mut originals = HashMap::new();
    for line in &report.lines {
        if let Some(id) = &line.copy_of
            && let Some(signed) = signed_report_of(db, id).await?
            && let Some(date) = signed.line(id).map(|original| original.date)
        {
            originals.insert(line.id.clone(), Original { report_id: signed.id, date });
        }
    }
    Ok(originals)
}

/// For each line of the report that was refiled, the report that holds the refile, if that is
/// signed or is the reader's own.
pub async fn refiles(
    db: &mut Db,
    report_id: &str,
    reader: &str,
) -> sqlx::Result<HashMap<String, String>> {
    sqlx::query_as::<_, (String, String)>(
        "SELECT original.id, r.id FROM lines original
         JOIN lines refile ON refile.copy_of = original.id JOIN reports r ON r.id = refile.report_id
         WHERE original.report_id = $1 AND (r.signed_seq IS NOT NULL OR r.owner = $2)",
    )
    .bind(report_id)
    .bind(reader)
    .fetch_all(db)
    .await
    .map(HashMap::from_iter)
}
