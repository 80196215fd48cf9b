//! What goes to approvals, and what comes back.

use loggia_kit::{Db, Event, Result, Tx, event_data, unknown_event};
use serde::Deserialize;
use serde_json::json;

use crate::{
    rules::{Category, Decision, Line, Report},
    store::{decisions, lines},
};

/// The signature id of a decision whose signing was lost in a restore.
const LOST_SIGNING: &str = "lost";

pub async fn submitted(tx: &mut Tx, report: &Report, signature_id: &str) -> Result<()> {
    let signed_ms = tx.now_ms().await?;
    let line = |line: &Line| {
        json!({
            "id": line.id,
            "date": line.date,
            "merchant": line.merchant,
            "category": line.category,
            "amount_cents": line.usd.unwrap_or_default().cents(),
            "original": { "amount": line.amount.normalize().to_string(), "currency": line.currency },
            "attendees": (line.category == Category::Meals).then_some(line.attendees),
            "has_receipt": line.receipt.is_some(),
            "receipt_sha256": line.receipt.as_ref().map(|receipt| receipt.sha256),
            "description": line.description,
            "refile_of": line.copy_of,
        })
    };
    let data = json!({
        "report_id": report.id,
        "signature_id": signature_id,
        "signed_ms": signed_ms,
        "title": report.title,
        "project": report.project,
        "employee": report.employee,
        "lines": report.lines.iter().map(line).collect::<Vec<_>>(),
    });
    tx.emit("expense.report.submitted", data).await
}

pub async fn receive(tx: &mut Tx, event: &Event) -> Result<()> {
    match event.kind.as_str() {
        "approvals.expense.decided" => record_decision(tx, event_data(event)?).await,
        // The outbox is the copy: if approvals is restored, the relay gives the run back from there.
        "approvals.payment_run.created" => {
            tx.emit("expense.payment_run.stored", event.json()).await
        }
        _ => Err(unknown_event(event)),
    }
}

#[derive(Deserialize)]
struct Decided {
    line_id: String,
    /// Absent for a line that reached approvals before signings had ids.
    signature_id: Option<String>,
    #[serde(flatten)]
    decision: Decision,
}

async fn record_decision(tx: &mut Tx, decided: Decided) -> Result<()> {
    let Decided { line_id, signature_id, decision } = decided;
    let line = lines::find(tx, &line_id).await?;
    let current = line.as_ref().and_then(|line| line.signature_id.as_deref());
    let signature_id = match (signature_id.as_deref(), current) {
        (Some(named), _) => named,
        (None, Some(current)) if amount_fits(tx, &line_id, &decision).await? => current,
        (None, _) => LOST_SIGNING,
    };
    decisions::record(tx, &line_id, signature_id, &decision).await?;
    if let Some(line) = line {
        // A rejection frees a receipt, which can make another draft clean.
        tx.tools_changed(&line.owner);
    }
    Ok(())
}

/// False if the decision names another amount than the signed line has.
async fn amount_fits(db: &mut Db, line_id: &str, decision: &Decision) -> Result<bool> {
    let Some(cents) = decision.amount_cents else { return Ok(true) };
    let report = lines::signed_report_of(db, line_id).await?;
    Ok(report.and_then(|report| report.line(line_id)?.usd).is_some_and(|usd| usd.cents() == cents))
}
