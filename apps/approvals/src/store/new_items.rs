//! Adding items to the queue, and linking each to its twins.

use std::collections::BTreeSet;

use loggia_kit::{Db, Digest, Result};
use serde::{Deserialize, Serialize};
use sqlx::FromRow;

use super::{Flag, counts};

/// An expense as it was claimed. None of this changes once it is in the queue.
#[derive(Clone, Debug, Default, FromRow, Serialize, Deserialize)]
pub struct NewItem {
    /// Bulk results show it, so it is never text that an employee chose.
    pub id: String,
    /// The expense app's id for it. Decisions are sent back only for items that have one.
    pub line_id: Option<String>,
    pub report_id: String,
    /// Tells apart two signings of one report, between which the expense app was restored.
    pub signature_id: String,
    /// When it was signed, or 0 if that is unknown.
    pub signed_ms: i64,
    /// The id of the rejected line that this one claims again.
    pub refile_of: Option<String>,
    pub employee_sub: String,
    pub employee_name: String,
    pub vendor: String,
    pub category: String,
    pub amount_cents: i64,
    /// What the employee paid, such as `20 EUR`, or empty if that is unknown.
    pub original_amount: String,
    /// How many people shared a meal. Anything else has one.
    pub attendees: i64,
    /// As YYYY-MM-DD.
    pub date: String,
    #[sqlx(try_from = "i64")]
    pub has_receipt: Flag,
    pub receipt_sha256: String,
    pub memo: String,
    /// The title and project of its report.
    pub report: String,
}

impl NewItem {
    fn fingerprint_with(&self, amount: &str) -> String {
        Digest::of(&(&self.employee_sub, normalized(&self.vendor), amount, &self.date)).to_string()
    }

    fn fingerprint(&self) -> String {
        self.fingerprint_with(&self.amount_cents.to_string())
    }

    /// Unlike the amount in USD, this stays the same when an exchange rate changes.
    fn original_fingerprint(&self) -> Option<String> {
        (!self.original_amount.is_empty()).then(|| self.fingerprint_with(&self.original_amount))
    }

    fn is_in_foreign_currency(&self) -> bool {
        self.original_amount.split_once(' ').is_some_and(|(_, currency)| currency != "USD")
    }

    /// Whether both make the same claim, in the same words.
    pub fn is_same_claim(&self, other: &Self) -> bool {
        let claim = |it: &Self| (it.fingerprint(), it.has_receipt.0, it.memo.clone());
        claim(self) == claim(other) && self.category == other.category
    }
}

fn normalized(vendor: &str) -> String {
    vendor.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// What [`add`] did.
#[derive(Debug, Default)]
pub struct Added {
    pub seqs: Vec<i64>,
    pub has_twins: bool,
}

/// Adds each as pending, unless the queue has an item with its id.
pub async fn add(db: &mut Db, items: &[NewItem]) -> Result<Added> {
    let mut added = Added::default();
    for item in items {
        let Some(seq) = insert(db, item).await? else { continue };
        added.seqs.push(seq);
        added.has_twins |= link_twins(db, seq, item).await?;
    }
    if !added.seqs.is_empty() {
        counts::add(db, &added.seqs).await?;
    }
    Ok(added)
}

/// Returns the item's number, if it is new.
async fn insert(db: &mut Db, item: &NewItem) -> sqlx::Result<Option<i64>> {
    let search = format!("{}\n{}\n{}", item.id, item.employee_name, normalized(&item.vendor));
    sqlx::query_scalar(
        "INSERT INTO items (seq, id, line_id, report_id, signature_id, refile_of, employee_sub,
             employee_name, vendor, category, amount_cents, attendees, date, has_receipt,
             receipt_sha256, memo, report, search, fingerprint, twin_group, duplicate,
             signed_ms, original_amount, original_fingerprint)
         VALUES ((SELECT COALESCE(MAX(seq), 0) + 1 FROM items),
             $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $18, 0,
             $19, $20, $21)
         ON CONFLICT (id) DO NOTHING RETURNING seq",
    )
    .bind(&item.id)
    .bind(item.line_id.as_deref())
    .bind(&item.report_id)
    .bind(&item.signature_id)
    .bind(item.refile_of.as_deref())
    .bind(&item.employee_sub)
    .bind(&item.employee_name)
    .bind(&item.vendor)
    .bind(&item.category)
    .bind(item.amount_cents)
    .bind(item.attendees)
    .bind(&item.date)
    .bind(i64::from(item.has_receipt.0))
    .bind(&item.receipt_sha256)
    .bind(&item.memo)
    .bind(&item.report)
    .bind(search.to_lowercase())
    .bind(item.fingerprint())
    .bind(item.signed_ms)
    .bind(&item.original_amount)
    .bind(item.original_fingerprint())
    .fetch_optional(db)
    .await
}

/// Merges the twin groups of every item that has this one's receipt or either of its fingerprints,
/// or that is another signing, the original or a refile of its line. Returns whether there was any.
async fn link_twins(db: &mut Db, seq: i64, item: &NewItem) -> sqlx::Result<bool> {
    let fingerprint = item.fingerprint();
    let mut groups: Vec<String> = sqlx::query_scalar(
        "SELECT DISTINCT twin_group FROM items WHERE seq <> $1 AND (fingerprint = $2
             OR line_id = $3 OR line_id = $4 OR refile_of = $3 OR refile_of = $4
             OR original_fingerprint = $5 OR receipt_sha256 = $6)",
    )
    .bind(seq)
    .bind(&fingerprint)
    .bind(item.line_id.as_deref())
    .bind(item.refile_of.as_deref())
    .bind(item.original_fingerprint())
    .bind(Some(item.receipt_sha256.as_str()).filter(|hash| !hash.is_empty()))
    .fetch_all(&mut *db)
    .await?;
    if item.is_in_foreign_currency() {
        groups.extend(groups_of_unknown_currency(db, item).await?);
    }
    let Some(merged) = groups.first() else { return Ok(false) };
    for group in groups.iter().chain([&fingerprint]) {
        let merge = sqlx::query(
            "UPDATE items SET twin_group = $1, duplicate = 1
             WHERE twin_group = $2 AND (twin_group <> $1 OR duplicate = 0)",
        );
        merge.bind(merged).bind(group).execute(&mut *db).await?;
    }
    let mark_unchanged_refile = sqlx::query(
        "UPDATE items SET rejected_before = 1 WHERE seq = $1 AND EXISTS (
             SELECT 1 FROM items o
             WHERE o.twin_group = items.twin_group AND o.line_id IN (items.line_id, items.refile_of)
               AND o.status = 'rejected' AND o.by_hand = 1
               AND (o.fingerprint = items.fingerprint
                   OR o.original_fingerprint = items.original_fingerprint)
               AND o.category = items.category
               AND o.attendees = items.attendees AND o.receipt_sha256 = items.receipt_sha256)",
    );
    mark_unchanged_refile.bind(seq).execute(db).await?;
    Ok(true)
}

/// An item that has only its amount in USD may be this one at another rate, if all else matches.
async fn groups_of_unknown_currency(db: &mut Db, item: &NewItem) -> sqlx::Result<Vec<String>> {
    let same_day: Vec<(String, String)> = sqlx::query_as(
        "SELECT vendor, twin_group FROM items
         WHERE original_fingerprint IS NULL AND employee_sub = $1 AND date = $2",
    )
    .bind(&item.employee_sub)
    .bind(&item.date)
    .fetch_all(db)
    .await?;
    let vendor = normalized(&item.vendor);
    let same_vendor = same_day.into_iter().filter(|(other, _)| normalized(other) == vendor);
    Ok(same_vendor.map(|(_, group)| group).collect())
}

/// Marks all but the latest signing of these items' reports and lines, and returns whether it
/// marked any. Of two signings with no time to tell them apart, the one in `items` is the later.
pub async fn mark_replaced(db: &mut Db, items: &[NewItem], added: &Added) -> sqlx::Result<bool> {
    if added.seqs.is_empty() {
        return Ok(false);
    }
    let mut marked = 0;
    let signings: BTreeSet<_> =
        items.iter().map(|item| (&item.report_id, &item.signature_id, item.signed_ms)).collect();
    for (report_id, signature_id, signed_ms) in signings {
        let mark = sqlx::query(
            "UPDATE items SET replaced = 1 WHERE report_id = $1 AND $1 <> '' AND (
                 signed_ms < (SELECT MAX(signed_ms) FROM items WHERE report_id = $1)
                 OR (signature_id <> $2 AND signed_ms = $3))",
        );
        let mark = mark.bind(report_id).bind(signature_id).bind(signed_ms);
        marked += mark.execute(&mut *db).await?.rows_affected();
    }
    // Items from before the upgrade to payment runs do not know their report, but are twins.
    for item in items.iter().filter(|_| added.has_twins) {
        let sql =
            "UPDATE items SET replaced = 1 WHERE line_id = $1 AND id <> $2 AND signed_ms <= $3";
        let mark = sqlx::query(sql).bind(item.line_id.as_deref()).bind(&item.id);
        marked += mark.bind(item.signed_ms).execute(&mut *db).await?.rows_affected();
    }
    Ok(marked > 0)
}
