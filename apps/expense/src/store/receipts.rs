//! Uploaded files, and the lines that they back.

use loggia_kit::Db;
use loggia_protocol::Digest;
use sqlx::AssertSqlSafe;

use super::{DECISION_OF_LINE, new_id};
use crate::rules::{Attachment, Report};

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct Receipt {
    pub seq: i64,
    pub id: String,
    pub owner: String,
    pub name: String,
    pub media_type: String,
    pub size: i64,
    #[sqlx(try_from = "String")]
    pub sha256: Digest,
    pub uploaded_ms: i64,
    /// A report of the owner's in which it backs a line that was not rejected.
    pub used_in: Option<String>,
    /// One in which it backs a rejected line. It can be used again, but not deleted.
    pub rejected_in: Option<String>,
}

impl Receipt {
    pub fn attachment(&self) -> Attachment {
        Attachment { id: self.id.clone(), name: self.name.clone(), sha256: self.sha256 }
    }
}

fn select(rest: &str) -> AssertSqlSafe<String> {
    let report = format!(
        "SELECT l.report_id FROM lines l {DECISION_OF_LINE} WHERE l.receipt_sha256 = c.sha256
           AND (SELECT owner FROM reports WHERE id = l.report_id) = c.owner"
    );
    AssertSqlSafe(format!(
        "SELECT c.*, ({report} AND COALESCE(d.rejected, 0) = 0 LIMIT 1) AS used_in,
             ({report} AND d.rejected = 1 LIMIT 1) AS rejected_in
         FROM receipts c WHERE {rest}"
    ))
}

pub async fn find(db: &mut Db, id: &str) -> sqlx::Result<Option<Receipt>> {
    sqlx::query_as(select("c.id = $1")).bind(id).fetch_optional(db).await
}

/// Newest first, from the number `from` down.
pub async fn list(
    db: &mut Db,
    owner: &str,
    from: Option<i64>,
    limit: usize,
) -> sqlx::Result<Vec<Receipt>> {
    let sql = select("c.owner = $1 AND c.seq <= $2 ORDER BY c.seq DESC LIMIT $3");
    let query = sqlx::query_as(sql).bind(owner).bind(from.unwrap_or(i64::MAX));
    query.bind(limit as i64).fetch_all(db).await
}

pub async fn has_unused(db: &mut Db, owner: &str) -> sqlx::Result<bool> {
    let AssertSqlSafe(own) = select("c.owner = $1");
    let sql = AssertSqlSafe(format!("SELECT 1 FROM ({own}) own WHERE used_in IS NULL LIMIT 1"));
    Ok(sqlx::query(sql).bind(owner).fetch_optional(db).await?.is_some())
}

pub struct Upload {
    pub name: String,
    pub media_type: &'static str,
    pub sha256: Digest,
    pub bytes: Vec<u8>,
}

/// Returns the receipt's id. The same bytes from the same person are the same receipt, which
/// then moves to the top of their list.
pub async fn add(db: &mut Db, owner: &str, upload: Upload) -> sqlx::Result<String> {
    let new = new_id("F");
    let id: String = sqlx::query_scalar(
        "INSERT INTO receipts (seq, id, owner, name, media_type, size, sha256, uploaded_ms)
         VALUES ((SELECT COALESCE(MAX(seq), 0) + 1 FROM receipts), $1, $2, $3, $4, $5, $6,
                 (SELECT now_ms FROM clock))
         ON CONFLICT (owner, sha256) DO UPDATE SET seq = excluded.seq RETURNING id",
    )
    .bind(&new)
    .bind(owner)
    .bind(upload.name)
    .bind(upload.media_type)
    .bind(upload.bytes.len() as i64)
    .bind(upload.sha256.to_string())
    .fetch_one(&mut *db)
    .await?;
    if id == new {
        let insert = sqlx::query("INSERT INTO receipt_files (id, bytes) VALUES ($1, $2)");
        insert.bind(&id).bind(upload.bytes).execute(db).await?;
    }
    Ok(id)
}

pub async fn bytes(db: &mut Db, id: &str) -> sqlx::Result<Option<Vec<u8>>> {
    sqlx::query_scalar("SELECT bytes FROM receipt_files WHERE id = $1")
        .bind(id)
        .fetch_optional(db)
        .await
}

/// Whether the stored file still has the hash that `receipt` gives.
pub async fn is_intact(db: &mut Db, receipt: &Attachment) -> sqlx::Result<bool> {
    Ok(bytes(db, &receipt.id).await?.is_some_and(|bytes| Digest::of_bytes(bytes) == receipt.sha256))
}

/// The id of the first of the report's receipts that is not intact.
pub async fn first_altered(db: &mut Db, report: &Report) -> sqlx::Result<Option<String>> {
    for line in &report.lines {
        if let Some(receipt) = &line.receipt
            && !is_intact(db, receipt).await?
        {
            return Ok(Some(receipt.id.clone()));
        }
    }
    Ok(None)
}

pub async fn is_in_a_signed_report(db: &mut Db, receipt: &Receipt) -> sqlx::Result<bool> {
    let signed = sqlx::query(
        "SELECT 1 FROM lines l JOIN reports r ON r.id = l.report_id
         WHERE l.receipt_sha256 = $1 AND r.owner = $2 AND r.signed_seq IS NOT NULL LIMIT 1",
    );
    let signed = signed.bind(receipt.sha256.to_string()).bind(&receipt.owner);
    Ok(signed.fetch_optional(db).await?.is_some())
}

/// Returns false, and keeps the receipt, if any line of its owner's refers to it. A rejected
/// line counts: its report was signed with this file.
pub async fn delete(db: &mut Db, receipt: &Receipt) -> sqlx::Result<bool> {
    let deleted = sqlx::query(
        "DELETE FROM receipts WHERE id = $1 AND NOT EXISTS (
             SELECT 1 FROM lines l WHERE l.receipt_sha256 = receipts.sha256
               AND (SELECT owner FROM reports WHERE id = l.report_id) = receipts.owner)",
    );
    let deleted = deleted.bind(&receipt.id).execute(&mut *db).await?.rows_affected() == 1;
    if deleted {
        sqlx::query("DELETE FROM receipt_files WHERE id = $1")
            .bind(&receipt.id)
            .execute(db)
            .await?;
    }
    Ok(deleted)
}
