//! Reports, and the one that each session has open.

use loggia_kit::Db;
use loggia_protocol::{Digest, chain::Head};
use sqlx::{AssertSqlSafe, FromRow};

use super::{day_book::Signature, from_json, lines};
use crate::rules::{Policy, Report};

/// How long a session's open report is remembered. No session lasts as long.
const OPEN_FOR_MS: i64 = 90 * 24 * 60 * 60 * 1000;
const SEARCH_BATCH: usize = 200;

const SELECT: &str = "SELECT r.seq, r.id, r.owner, r.document, r.signed_seq, b.hash, b.entry,
        (SELECT hash FROM day_book WHERE seq = r.signed_seq - 1) AS previous_hash
    FROM reports r LEFT JOIN day_book b ON b.seq = r.signed_seq";

/// A report and its day book entry, not yet parsed.
#[derive(FromRow)]
pub struct ReportRow {
    seq: i64,
    pub id: String,
    pub owner: String,
    document: String,
    pub signed_seq: Option<i64>,
    hash: Option<String>,
    entry: Option<String>,
    previous_hash: Option<String>,
}

/// A draft under today's policy, or a signed report as it is stored.
#[derive(Clone, Debug)]
pub struct StoredReport {
    pub report: Report,
    pub signature: Option<Signature>,
    /// How it differs from what was signed.
    pub damage: Option<String>,
}

impl ReportRow {
    /// The error is a sentence that says what cannot be read.
    pub fn parse(&self, policy: &Policy) -> Result<StoredReport, &'static str> {
        let mut report: Report =
            from_json(&self.document).map_err(|_| "Its text is unreadable.")?;
        let Some(seq) = self.signed_seq else {
            report.adopt(policy);
            return Ok(StoredReport { report, signature: None, damage: None });
        };
        let stored = self.hash.as_deref().zip(self.entry.as_deref());
        let (hash, entry) = stored.ok_or("Its day book entry was removed.")?;
        let signature =
            Signature::parse(seq, hash, entry).ok_or("Its day book entry is unreadable.")?;
        let previous = match seq {
            1 => Some(Head::GENESIS),
            _ => self
                .previous_hash
                .as_ref()
                .and_then(|hash| Some(Head { seq: seq - 1, hash: hash.parse().ok()? })),
        };
        let damage = if previous.is_some_and(|head| head.append(entry).hash != signature.hash) {
            Some("Its day book entry does not match its hash.")
        } else if signature.entry.report_digest != Digest::of_bytes(&self.document) {
            Some("It was altered after it was signed.")
        } else {
            None
        };
        Ok(StoredReport { report, signature: Some(signature), damage: damage.map(Into::into) })
    }

    /// Whether every one of the lower-case `words` is somewhere in the report.
    fn matches(&self, words: &[&str]) -> bool {
        let text = from_json(&self.document).map_or(self.id.clone(), |it: Report| it.search_text());
        let text = text.to_lowercase();
        words.iter().all(|word| text.contains(word))
    }
}

pub async fn find(db: &mut Db, id: &str) -> sqlx::Result<Option<ReportRow>> {
    let sql = AssertSqlSafe(format!("{SELECT} WHERE r.id = $1"));
    sqlx::query_as(sql).bind(id).fetch_optional(db).await
}

pub async fn open_in(db: &mut Db, sid: &str) -> sqlx::Result<Option<ReportRow>> {
    let sql = format!("{SELECT} WHERE r.id = (SELECT report_id FROM open_reports WHERE sid = $1)");
    sqlx::query_as(AssertSqlSafe(sql)).bind(sid).fetch_optional(db).await
}

#[derive(Clone, Copy)]
pub enum ReportSet<'a> {
    OwnedBy(&'a str),
    Signed,
}

impl ReportSet<'_> {
    /// The number by which this set is ordered and paged.
    pub fn position(self, row: &ReportRow) -> i64 {
        match (self, row.signed_seq) {
            (Self::Signed, Some(seq)) => seq,
            _ => row.seq,
        }
    }
}

/// Those that hold every word of `search`, newest first, from the position `from` down.
pub async fn list(
    db: &mut Db,
    set: ReportSet<'_>,
    search: &str,
    mut from: Option<i64>,
    limit: usize,
) -> sqlx::Result<Vec<ReportRow>> {
    let search = search.to_lowercase();
    let words: Vec<_> = search.split_whitespace().collect();
    if words.is_empty() {
        return read_page(db, set, from, limit).await;
    }
    // Matched here, since the two databases fold case differently and the text is inside JSON.
    let mut found = Vec::new();
    while found.len() < limit {
        let rows = read_page(db, set, from, SEARCH_BATCH).await?;
        let Some(last) = rows.last() else { break };
        from = Some(set.position(last) - 1);
        found.extend(rows.into_iter().filter(|row| row.matches(&words)));
    }
    found.truncate(limit);
    Ok(found)
}

async fn read_page(
    db: &mut Db,
    set: ReportSet<'_>,
    from: Option<i64>,
    limit: usize,
) -> sqlx::Result<Vec<ReportRow>> {
    let filter = match set {
        ReportSet::OwnedBy(_) => "r.seq <= $1 AND r.owner = $3 ORDER BY r.seq",
        ReportSet::Signed => "r.signed_seq <= $1 ORDER BY r.signed_seq",
    };
    let sql = AssertSqlSafe(format!("{SELECT} WHERE {filter} DESC LIMIT $2"));
    let mut query = sqlx::query_as(sql).bind(from.unwrap_or(i64::MAX)).bind(limit as i64);
    if let ReportSet::OwnedBy(owner) = set {
        query = query.bind(owner);
    }
    query.fetch_all(db).await
}

/// Writes a new or changed draft.
pub async fn save(db: &mut Db, report: &Report) -> sqlx::Result<()> {
    sqlx::query(
        "INSERT INTO reports (seq, id, owner, document)
         VALUES ((SELECT COALESCE(MAX(seq), 0) + 1 FROM reports), $1, $2, $3)
         ON CONFLICT (id) DO UPDATE SET document = excluded.document",
    )
    .bind(&report.id)
    .bind(&report.employee.sub)
    .bind(report.document())
    .execute(&mut *db)
    .await?;
    lines::replace(db, report).await
}

pub async fn discard(db: &mut Db, id: &str) -> sqlx::Result<()> {
    for sql in ["DELETE FROM lines WHERE report_id = $1", "DELETE FROM reports WHERE id = $1"] {
        sqlx::query(sql).bind(id).execute(&mut *db).await?;
    }
    Ok(())
}

pub async fn set_open(db: &mut Db, sid: &str, id: &str) -> sqlx::Result<()> {
    sqlx::query("DELETE FROM open_reports WHERE opened_ms < (SELECT now_ms FROM clock) - $1")
        .bind(OPEN_FOR_MS)
        .execute(&mut *db)
        .await?;
    sqlx::query(
        "INSERT INTO open_reports (sid, report_id, opened_ms)
         VALUES ($1, $2, (SELECT now_ms FROM clock))
         ON CONFLICT (sid)
         DO UPDATE SET report_id = excluded.report_id, opened_ms = excluded.opened_ms",
    )
    .bind(sid)
    .bind(id)
    .execute(db)
    .await
    .map(drop)
}
