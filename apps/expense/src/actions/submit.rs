//! Validating a draft, and signing it.

use anyhow::Context;
use loggia_kit::{Caller, Change, Digest, Result, Review, format};
use serde_json::{Value, json};

use super::{Call, lines::ExpectedReport, open_report, reports::Cursor, view};
use crate::{
    events,
    rules::{Line, State},
    session::{self, CheckedReport},
    store::day_book::{self, DayBookEntry},
};

pub async fn validate(call: &mut Call, Cursor { cursor }: Cursor) -> Result<Value> {
    let checked = open_report::require(call, None)?;
    let mut result = view::summary(&checked);
    result["policy_version"] = json!(checked.report.policy.version);
    let findings = view::from_cursor(checked.findings.all(), cursor);
    let next = view::fill_page(&mut result, "findings", findings);
    view::link_next_page(call, &mut result, next, "validate_expense_report", json!({}));
    Ok(result)
}

/// The kit runs this again under the write lock, and refuses if the report's digest has changed.
/// The report names its policy's digest, so a new policy changes it too.
pub async fn review(call: &mut Call, expected: ExpectedReport) -> Result<Review> {
    let CheckedReport { report, findings, .. } =
        open_report::require(call, expected.report_id.as_deref())?;
    let mut review = Review::new(
        format!("Sign and submit “{}”", report.title),
        "You confirm that you paid these expenses for the company, and that they are correct. \
         The report goes for approval and can no longer be changed.",
    )
    .with_fact("Report", &report.id)
    .with_fact("Employee", &report.employee.name)
    .with_fact("Project", &report.project)
    .with_fact("Total", report.total())
    .with_fact("Policy version", &report.policy.version);
    for warning in findings.warnings() {
        let line = warning.line_id.as_deref().and_then(|id| report.line(id));
        let about = line.map(|line| format!("{}: ", line.merchant)).unwrap_or_default();
        review = review.with_fact("Warning", format!("{about}{}", warning.message));
    }
    let columns = ["Date", "Amount", "Merchant", "Details"];
    Ok(review.with_table(columns, report.lines.iter().map(row)).of_state(&report))
}

fn row(line: &Line) -> [String; 4] {
    let items = line.itemization.iter().map(|item| format!("{} {}", item.label, item.amount));
    let items = items.collect::<Vec<_>>().join(", ");
    let by_agent = line.set_by.fields_of(Caller::Agent);
    let by_agent = by_agent.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    let details = [
        Some(format::capitalized(line.category.as_str())),
        Some(line.description.clone()).filter(|text| !text.is_empty()),
        line.count_text(),
        (!items.is_empty()).then(|| format!("Items: {items}")),
        Some(
            line.receipt
                .as_ref()
                .map_or("No receipt".into(), |it| format!("Receipt: {}", shortened(&it.name))),
        ),
        (!by_agent.is_empty()).then(|| format!("Set by the agent: {by_agent}")),
    ];
    let amount = line.usd.map_or(line.paid(), |usd| line.in_both_currencies(line.amount, usd));
    let details = details.into_iter().flatten().collect::<Vec<_>>().join(" · ");
    [format::day(line.date), amount, line.merchant.clone(), details]
}

/// A file's name has no spaces to wrap at, so a long one loses its middle.
fn shortened(name: &str) -> String {
    const KEPT: usize = 12;
    match Vec::from_iter(name.chars()).as_slice() {
        chars if chars.len() > 2 * KEPT + 1 => {
            chars[..KEPT].iter().chain(&['…']).chain(&chars[chars.len() - KEPT..]).collect()
        }
        _ => name.into(),
    }
}

pub async fn submit(call: &mut Call, expected: ExpectedReport) -> Result<Value> {
    let CheckedReport { report, findings, .. } =
        open_report::require(call, expected.report_id.as_deref())?;
    let grant = call.grant.as_ref().context("a consequential action ran without a grant")?;
    let entry = DayBookEntry {
        report_id: report.id.clone(),
        report_digest: Digest::of(&report),
        employee: report.employee.clone(),
        total_usd: report.total(),
        policy: report.policy.clone(),
        warnings: findings,
        signed_at: session::now(&mut call.tx).await?,
        method: grant.method,
        approval_id: grant.id.clone(),
    };
    let signature = day_book::sign(&mut call.tx, &report, &call.app.data.policy, entry).await?;
    events::submitted(&mut call.tx, &report, &signature.entry.approval_id).await?;
    // The app cannot name its auditors, whose pages list this report now.
    call.tx.announce(Change::Pages { sub: None });
    Ok(json!({
        "report_id": report.id,
        "status": State::Submitted,
        "total_usd": report.total(),
        "policy_version": report.policy.version,
        "report_digest": signature.entry.report_digest,
        "day_book_entry": signature.seq,
    }))
}
