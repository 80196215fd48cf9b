//! What only the person does. Each names its report, so none depends on which one is open.

use loggia_kit::{Refusal, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Call,
    lines::line_in,
    open_report,
    reports::{Heading, ReportId, blank, save_and_open},
    view,
};
use crate::{
    rules::{Line, Report, State},
    session::own_receipt,
    store::{self, receipts, reports},
};

#[derive(Deserialize, JsonSchema)]
pub struct NewHeading {
    #[serde(flatten)]
    report: ReportId,
    #[serde(flatten)]
    heading: Heading,
}

pub async fn edit_report(call: &mut Call, input: NewHeading) -> Result<Value> {
    let mut report = own_draft(call, &input.report).await?;
    input.heading.apply(call, &mut report)?;
    Ok(view::summary(&call.app.save(&mut call.tx, &call.who, report).await?))
}

pub async fn discard_report(call: &mut Call, input: ReportId) -> Result<Value> {
    let report = own_draft(call, &input).await?;
    reports::discard(&mut call.tx, &report.id).await?;
    Ok(json!({ "report_id": report.id }))
}

#[derive(Deserialize, JsonSchema)]
pub struct RejectedLine {
    #[serde(flatten)]
    report: ReportId,
    #[schemars(length(max = 40))]
    line_id: String,
}

/// The copy keeps the line's receipt and its record of who set what.
pub async fn copy(
    call: &mut Call,
    RejectedLine { report, line_id }: RejectedLine,
) -> Result<Value> {
    let checked = call.app.own_report(&mut call.tx, &call.who, &report.report_id).await?;
    let mut signed = checked.report;
    let mut line = line_in(&mut signed, &line_id)?.clone();
    if checked.progress.state_of(&line) != State::Rejected {
        return Err(Refusal::conflict("not_rejected", "Only a rejected line is copied.").into());
    }
    let refiles = store::lines::refiles(&mut call.tx, &signed.id, &call.who.sub).await?;
    if let Some(holder) = refiles.get(&line_id) {
        let message = format!("Report {holder} already holds a copy of this line.");
        return Err(Refusal::conflict("already_copied", message).into());
    }
    line.convert(&call.app.data.policy);
    let lines = vec![Line { id: store::new_id("L"), copy_of: Some(line_id), ..line }];
    let Report { title, project, set_by, .. } = signed;
    save_and_open(call, Report { title, project, set_by, lines, ..blank(call) }).await
}

#[derive(Deserialize, JsonSchema)]
pub struct ReceiptId {
    #[schemars(length(max = 40))]
    receipt_id: String,
}

pub async fn delete_receipt(call: &mut Call, input: ReceiptId) -> Result<Value> {
    let receipt = own_receipt(&mut call.tx, &call.who, &input.receipt_id).await?;
    if !receipts::delete(&mut call.tx, &receipt).await? {
        let message = "This receipt is part of a report, so it is kept.";
        return Err(Refusal::conflict("receipt_in_use", message).into());
    }
    Ok(json!({ "receipt_id": receipt.id }))
}

pub async fn show_report(call: &mut Call, input: ReportId) -> Result<Value> {
    let checked = call.app.readable_report(&mut call.tx, &call.who, &input.report_id).await?;
    open_report::set(call, &checked.report.id).await?;
    Ok(view::summary(&checked))
}

async fn own_draft(call: &mut Call, report: &ReportId) -> Result<Report> {
    let checked = call.app.own_report(&mut call.tx, &call.who, &report.report_id).await?;
    checked.require_draft()?;
    Ok(checked.report)
}
