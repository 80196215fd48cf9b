//! The hash chain of signatures.

use jiff::Timestamp;
use loggia_kit::Db;
use loggia_protocol::{Digest, Method, canonical_json, chain::Head};
use serde::{Deserialize, Serialize};

use super::{from_json, receipts, reports};
use crate::rules::{Employee, Findings, Policy, PolicyStamp, Report, Usd};

/// The text that is chained, as RFC 8785 JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DayBookEntry {
    pub report_id: String,
    pub report_digest: Digest,
    pub employee: Employee,
    pub total_usd: Usd,
    pub policy: PolicyStamp,
    /// What the person was warned of, and signed anyway.
    pub warnings: Findings,
    pub signed_at: Timestamp,
    pub method: Method,
    /// The same id is in the gateway's audit log. Events call it the signature's id.
    pub approval_id: String,
}

#[derive(Clone, Debug)]
pub struct Signature {
    pub seq: i64,
    pub hash: Digest,
    pub entry: DayBookEntry,
}

impl Signature {
    pub(super) fn parse(seq: i64, hash: &str, entry: &str) -> Option<Self> {
        Some(Self { seq, hash: hash.parse().ok()?, entry: from_json(entry).ok()? })
    }
}

/// Freezes the report as it stands, and chains its signature.
pub async fn sign(
    db: &mut Db,
    report: &Report,
    policy: &Policy,
    entry: DayBookEntry,
) -> sqlx::Result<Signature> {
    let last: Option<(i64, String)> =
        sqlx::query_as("SELECT seq, hash FROM day_book ORDER BY seq DESC LIMIT 1")
            .fetch_optional(&mut *db)
            .await?;
    let head = match last {
        Some((seq, hash)) => Head { seq, hash: hash.parse().map_err(sqlx::Error::decode)? },
        None => Head::GENESIS,
    };
    let text = canonical_json(&entry);
    let Head { seq, hash } = head.append(&text);
    let insert = sqlx::query("INSERT INTO day_book (seq, hash, entry) VALUES ($1, $2, $3)");
    insert.bind(seq).bind(hash.to_string()).bind(text).execute(&mut *db).await?;

    reports::save(db, report).await?;
    let freeze = sqlx::query("UPDATE reports SET signed_seq = $1 WHERE id = $2");
    freeze.bind(seq).bind(&report.id).execute(&mut *db).await?;
    let send = sqlx::query("UPDATE lines SET signature_id = $1 WHERE report_id = $2");
    send.bind(&entry.approval_id).bind(&report.id).execute(&mut *db).await?;
    sqlx::query("INSERT INTO policies (digest, policy) VALUES ($1, $2) ON CONFLICT DO NOTHING")
        .bind(policy.stamp().digest.to_string())
        .bind(canonical_json(policy))
        .execute(db)
        .await?;
    Ok(Signature { seq, hash, entry })
}

/// Each entry's number, and the entry unless it is too damaged to read. Newest first, from the
/// number `from` down.
pub async fn list(
    db: &mut Db,
    from: Option<i64>,
    limit: usize,
) -> sqlx::Result<Vec<(i64, Option<Signature>)>> {
    let query = sqlx::query_as::<_, (i64, String, String)>(
        "SELECT seq, hash, entry FROM day_book WHERE seq <= $1 ORDER BY seq DESC LIMIT $2",
    );
    let rows = query.bind(from.unwrap_or(i64::MAX)).bind(limit as i64).fetch_all(db).await?;
    Ok(rows.iter().map(|(seq, hash, entry)| (*seq, Signature::parse(*seq, hash, entry))).collect())
}

pub async fn policy(db: &mut Db, digest: Digest) -> sqlx::Result<Option<Policy>> {
    let query = sqlx::query_scalar("SELECT policy FROM policies WHERE digest = $1");
    let text: Option<String> = query.bind(digest.to_string()).fetch_optional(db).await?;
    text.as_deref().map(from_json).transpose()
}

#[derive(Debug, Serialize)]
pub struct Verification {
    pub intact: bool,
    /// The last entry up to which everything holds.
    pub head: Head,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
}

/// Recomputes the whole chain, and the digest of every signed report and receipt.
pub async fn verify(db: &mut Db) -> sqlx::Result<Verification> {
    let mut head = Head::GENESIS;
    let broken = |head, fault| Ok(Verification { intact: false, head, fault: Some(fault) });
    loop {
        let rows: Vec<ChainRow> = sqlx::query_as(
            "SELECT b.seq, b.hash, b.entry, r.document
             FROM day_book b LEFT JOIN reports r ON r.signed_seq = b.seq
             WHERE b.seq > $1 ORDER BY b.seq LIMIT 200",
        )
        .bind(head.seq)
        .fetch_all(&mut *db)
        .await?;
        if rows.is_empty() {
            break;
        }
        for row in rows {
            let (next, report) = match verify_row(head, row) {
                Ok(verified) => verified,
                Err(fault) => return broken(head, fault),
            };
            if let Some(id) = receipts::first_altered(db, &report).await? {
                let fault = format!("receipt {id} of entry {} was altered or removed", next.seq);
                return broken(head, fault);
            }
            head = next;
        }
    }
    let beyond = sqlx::query("SELECT 1 FROM reports WHERE signed_seq > $1 LIMIT 1").bind(head.seq);
    if beyond.fetch_optional(db).await?.is_some() {
        return broken(head, format!("entry {} was removed", head.seq + 1));
    }
    Ok(Verification { intact: true, head, fault: None })
}

/// An entry's number, hash and text, and its report's text.
type ChainRow = (i64, String, String, Option<String>);

fn verify_row(
    head: Head,
    (seq, hash, entry, document): ChainRow,
) -> Result<(Head, Report), String> {
    #[derive(Deserialize)]
    struct Signed {
        report_digest: Digest,
    }

    let stored = Head { seq, hash: hash.parse().unwrap_or_default() };
    let next = head.verify(stored, &entry).map_err(|fault| fault.to_string())?;
    let document = document.ok_or_else(|| format!("the report of entry {seq} was removed"))?;
    match (from_json::<Signed>(&entry), from_json(&document)) {
        (Ok(signed), Ok(report)) if signed.report_digest == Digest::of_bytes(&document) => {
            Ok((next, report))
        }
        _ => Err(format!("the report of entry {seq} was altered after it was signed")),
    }
}
