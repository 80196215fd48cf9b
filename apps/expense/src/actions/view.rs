//! Results as an agent reads them, a page at a time.

use std::collections::BTreeSet;

use loggia_kit::{Caller, Result};
use serde::Serialize;
use serde_json::{Value, json};

use super::Call;
use crate::{
    rules::{Category, Decision, Line, State},
    session::CheckedReport,
    store::{lines, receipts},
};

/// Characters of `data` in one page: a report of twenty lines fits.
const PAGE_CHARS: usize = 12_000;
/// Findings come with every edit, so they get less.
const FINDINGS_CHARS: usize = 1350;
/// The most rows of a stored list in one page.
pub const PAGE_ROWS: usize = 20;
/// How many flagged or rejected lines a report's row in a list explains.
const PROBLEMS_PER_ROW: usize = 5;

/// Puts as many of `items` under `key` as fit, and always one. Each comes with the cursor at
/// which a page would begin with it. Returns the cursor of the first that was left out.
pub fn fill_page<T: Serialize>(
    result: &mut Value,
    key: &str,
    items: impl IntoIterator<Item = (i64, T)>,
) -> Option<i64> {
    fill(result, key, items, PAGE_CHARS, usize::MAX)
}

/// [`fill_page`] for a stored list, of which the caller has read one more than [`PAGE_ROWS`].
pub fn fill_rows(result: &mut Value, key: &str, rows: Vec<(i64, Value)>) -> Option<i64> {
    fill(result, key, rows, PAGE_CHARS, PAGE_ROWS)
}

fn fill<T: Serialize>(
    result: &mut Value,
    key: &str,
    items: impl IntoIterator<Item = (i64, T)>,
    max_chars: usize,
    max_items: usize,
) -> Option<i64> {
    let size = |value: &Value| value.to_string().chars().count() + 1;
    let (mut used, mut taken, mut next) = (size(result), Vec::new(), None);
    for (cursor, item) in items {
        let item = json!(item);
        used += size(&item);
        if used > max_chars && !taken.is_empty() || taken.len() == max_items {
            next = Some(cursor);
            break;
        }
        taken.push(item);
    }
    result[key] = taken.into();
    next
}

/// Says how to get the next page, if there is one.
pub fn link_next_page(
    call: &mut Call,
    result: &mut Value,
    next: Option<i64>,
    tool: &str,
    mut input: Value,
) {
    if let Some(cursor) = next {
        result["next_cursor"] = cursor.into();
        input["cursor"] = cursor.into();
        call.set_next(tool, input);
    }
}

/// Numbers a list held in memory, and starts at `cursor`.
pub fn from_cursor<T>(
    items: impl IntoIterator<Item = T>,
    cursor: Option<u32>,
) -> impl Iterator<Item = (i64, T)> {
    (0..).zip(items).skip(cursor.unwrap_or_default() as usize)
}

/// Holds no text that a person wrote, so any tool can return it.
pub fn summary(checked: &CheckedReport) -> Value {
    let CheckedReport { report, findings, progress, .. } = checked;
    let mut summary = json!({
        "report_id": report.id,
        "status": checked.state(),
        "project": report.project,
        "line_count": report.lines.len(),
        "total_usd": report.total(),
        "clean": findings.is_clean(),
        "blocking": findings.blocks().len(),
        "warnings": findings.warnings().len(),
    });
    if checked.signature.is_none() {
        return summary;
    }
    for (key, states) in [
        ("undecided_usd", &[State::Submitted, State::Flagged][..]),
        ("approved_unpaid_usd", &[State::Approved]),
        ("paid_usd", &[State::Paid]),
        ("rejected_usd", &[State::Rejected]),
    ] {
        summary[key] = json!(progress.total(report, states));
    }
    let waits_for = report.lines.iter().filter_map(|line| progress.waits_for(line));
    summary["waits_for"] = json!(BTreeSet::from_iter(waits_for));
    let payments = progress.decisions.values().filter_map(|decision| decision.payment);
    summary["payments"] = json!(BTreeSet::from_iter(payments));
    summary["damage"] = json!(checked.damage);
    without_blanks(summary)
}

/// The summary with the findings that fit, those about `line_id` first.
pub fn summary_with_findings(checked: &CheckedReport, line_id: Option<&str>) -> Value {
    let mut result = summary(checked);
    let mut findings: Vec<_> = checked.findings.all().iter().collect();
    if let Some(id) = line_id {
        result["line_id"] = id.into();
        findings.sort_by_key(|finding| finding.line_id.as_deref() != line_id);
    }
    let numbered = from_cursor(&findings, None);
    if let Some(shown) = fill(&mut result, "findings", numbered, FINDINGS_CHARS, usize::MAX) {
        result["findings_not_shown"] = (findings.len() as i64 - shown).into();
    }
    result
}

/// Says whether the person has a receipt left to file and, if not, how they add one.
pub async fn mention_receipts(call: &mut Call, result: &mut Value) -> Result<bool> {
    let has_unused = receipts::has_unused(&mut call.tx, &call.who.sub).await?;
    result["has_unused_receipts"] = has_unused.into();
    if !has_unused {
        result["receipt_upload"] = json!({
            "instruction": "Only the person can upload a receipt. If one is needed, show them the \
                            page with open_app and ask them to.",
            "open_app": { "app": call.who.aud, "path": "/receipts" },
        });
    }
    Ok(has_unused)
}

/// A report in a list. It says where the money is, so that nobody has to open each report.
pub fn list_row(checked: &CheckedReport) -> Value {
    let CheckedReport { report, progress, .. } = checked;
    let problems = progress.lines_in(report, &[State::Flagged, State::Rejected]).map(|line| {
        json!({
            "merchant": line.merchant,
            "amount_usd": line.usd,
            "state": progress.state_of(line),
            "reasons": progress.decisions[&line.id].reasons,
        })
    });
    let mut row = summary(checked);
    row["title"] = json!(report.title);
    row["flagged_or_rejected"] = problems.take(PROBLEMS_PER_ROW).collect();
    row["has_refile"] = json!((!checked.originals.is_empty()).then_some(true));
    without_blanks(row)
}

/// A report and a page of its lines, with the cursor of the next page.
pub async fn report(
    call: &mut Call,
    checked: &CheckedReport,
    cursor: Option<u32>,
) -> Result<(Value, Option<i64>)> {
    let report = &checked.report;
    let mut result = summary(checked);
    if cursor.unwrap_or_default() == 0 {
        result["title"] = json!(report.title);
        result["employee"] = json!(report.employee.name);
        result["set_by"] = json!(report.set_by);
        result["policy_version"] = json!(report.policy.version);
        if let Some(signature) = &checked.signature {
            result["signature"] = json!({
                "day_book_entry": signature.seq,
                "signed_at": signature.entry.signed_at,
                "method": signature.entry.method,
                "report_digest": signature.entry.report_digest,
            });
        }
        if let Some(damage) = checked.verify(&mut call.tx).await? {
            result["damage"] = damage.into();
        }
    }
    let refiles = lines::refiles(&mut call.tx, &report.id, &call.who.sub).await?;
    let lines = from_cursor(&report.lines, cursor)
        .map(|(at, shown)| (at, line(checked, shown, refiles.get(&shown.id))));
    let next = fill_page(&mut result, "lines", lines);
    Ok((result, next))
}

fn line(checked: &CheckedReport, line: &Line, refiled_in: Option<&String>) -> Value {
    let CheckedReport { findings, progress, originals, .. } = checked;
    let rules: Vec<_> = findings.about(Some(&line.id)).map(|finding| finding.rule).collect();
    let decision = progress.decisions.get(&line.id);
    let decided = |it: &Decision| json!({ "status": it.status, "reasons": it.reasons, "decided_by": it.decided_by });
    let original = originals.get(&line.id);
    without_blanks(json!({
        "line_id": line.id,
        "date": line.date,
        "merchant": line.merchant,
        "category": line.category,
        "amount": line.amount,
        "currency": line.currency,
        "amount_usd": line.usd,
        "description": line.description,
        "attendees": (line.category == Category::Meals).then_some(line.attendees),
        "nights": (line.category == Category::Lodging).then_some(line.nights),
        "itemization": line.itemization,
        "receipt_id": line.receipt.as_ref().map(|receipt| &receipt.id),
        "set_by_agent": line.set_by.fields_of(Caller::Agent),
        "set_by_person": line.set_by.fields_of(Caller::Person),
        "findings": rules,
        "state": progress.state_of(line),
        "waits_for": progress.waits_for(line),
        "decision": decision.map(decided),
        "payment": decision.and_then(|decision| decision.payment),
        "refile_of": original.map(|it| json!({ "report_id": it.report_id, "line_id": line.copy_of })),
        "refiled_in": refiled_in,
        "note": progress.earlier_signing(line),
    }))
}

fn without_blanks(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, value| !(value.is_null() || *value == "" || *value == json!([])));
    }
    object
}
