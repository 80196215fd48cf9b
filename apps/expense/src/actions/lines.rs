//! Editing the open draft's lines, and linking their receipts.

use loggia_kit::{Refusal, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, open_report, reports::Cursor, view};
use crate::{
    rules::{Category, Edit, Field, Invalid, Line, Report},
    session::own_receipt,
    store::{self, receipts},
};

#[derive(Deserialize, JsonSchema)]
pub struct NewLine {
    /// When it was paid, as YYYY-MM-DD.
    #[schemars(length(max = 40))]
    date: String,
    /// The business that was paid.
    #[schemars(length(max = 120))]
    merchant: String,
    category: Category,
    /// The total paid, in `currency`, such as 20.5.
    amount: f64,
    #[serde(flatten)]
    details: Details,
}

#[derive(Deserialize, JsonSchema)]
pub struct ChangedLine {
    /// From `add_expense_line` or `get_open_report`.
    #[schemars(length(max = 40))]
    line_id: String,
    /// YYYY-MM-DD.
    #[schemars(length(max = 40))]
    date: Option<String>,
    #[schemars(length(max = 120))]
    merchant: Option<String>,
    category: Option<Category>,
    amount: Option<f64>,
    #[serde(flatten)]
    details: Details,
}

#[derive(Deserialize, JsonSchema)]
struct Details {
    /// A three-letter code. A new line is in USD unless this says otherwise.
    #[schemars(length(max = 10))]
    currency: Option<String>,
    /// The business purpose.
    #[schemars(length(max = 500))]
    description: Option<String>,
    /// For meals: how many people ate, the employee included.
    #[schemars(range(min = 1, max = 500))]
    attendees: Option<u32>,
    /// For lodging.
    #[schemars(range(min = 1, max = 365))]
    nights: Option<u32>,
    /// Every item on the bill, in the line's currency.
    #[schemars(length(max = Line::MAX_ITEMS))]
    itemization: Option<Vec<NewItem>>,
    /// From `list_receipts`. An empty string means none.
    #[schemars(length(max = 40))]
    receipt_id: Option<String>,
    #[serde(flatten)]
    expected: ExpectedReport,
}

#[derive(Deserialize, JsonSchema)]
struct NewItem {
    #[schemars(length(max = 60))]
    label: String,
    /// Zero for a free item, and negative for a discount.
    amount: f64,
}

#[derive(Deserialize, JsonSchema)]
pub struct ExpectedReport {
    /// Refuses the call unless this is the open report.
    #[schemars(length(max = 40))]
    pub report_id: Option<String>,
}

impl Details {
    fn into_edit(self) -> Edit {
        let pair = |item: NewItem| (item.label, item.amount);
        Edit {
            currency: self.currency,
            description: self.description,
            attendees: self.attendees,
            nights: self.nights,
            itemization: self.itemization.map(|items| items.into_iter().map(pair).collect()),
            ..Edit::default()
        }
    }
}

pub async fn add(call: &mut Call, input: NewLine) -> Result<Value> {
    let mut report = draft(call, &input.details.expected)?;
    if report.lines.len() >= Report::MAX_LINES {
        let message = format!("A report holds {} lines. Create another.", Report::MAX_LINES);
        return Err(Refusal::conflict("report_full", message).into());
    }
    let receipt_id = input.details.receipt_id.clone();
    let edit = Edit {
        date: Some(input.date),
        merchant: Some(input.merchant),
        category: Some(input.category),
        amount: Some(input.amount),
        ..input.details.into_edit()
    };
    let id = store::new_id("L");
    let mut line =
        Line::new(id.clone(), edit, call.caller, &call.app.data.policy).map_err(refuse)?;
    set_receipt(call, &mut line, receipt_id.as_deref()).await?;
    report.lines.push(line);
    save(call, report, &id).await
}

pub async fn update(call: &mut Call, input: ChangedLine) -> Result<Value> {
    let ChangedLine { line_id, date, merchant, category, amount, details } = input;
    let mut report = draft(call, &details.expected)?;
    let receipt_id = details.receipt_id.clone();
    let edit = Edit { date, merchant, category, amount, ..details.into_edit() };
    let line = line_in(&mut report, &line_id)?;
    *line = line.clone().edited(edit, call.caller, &call.app.data.policy).map_err(refuse)?;
    set_receipt(call, line, receipt_id.as_deref()).await?;
    save(call, report, &line_id).await
}

#[derive(Deserialize, JsonSchema)]
pub struct LineId {
    /// From `add_expense_line` or `get_open_report`.
    #[schemars(length(max = 40))]
    line_id: String,
    #[serde(flatten)]
    expected: ExpectedReport,
}

pub async fn remove(call: &mut Call, input: LineId) -> Result<Value> {
    let mut report = draft(call, &input.expected)?;
    line_in(&mut report, &input.line_id)?;
    report.lines.retain(|line| line.id != input.line_id);
    save(call, report, &input.line_id).await
}

#[derive(Deserialize, JsonSchema)]
pub struct ReceiptLink {
    /// From `list_receipts`. An empty string takes the line's receipt off.
    #[schemars(length(max = 40))]
    receipt_id: String,
    #[serde(flatten)]
    line: LineId,
}

pub async fn link_receipt(call: &mut Call, input: ReceiptLink) -> Result<Value> {
    let mut report = draft(call, &input.line.expected)?;
    set_receipt(call, line_in(&mut report, &input.line.line_id)?, Some(&input.receipt_id)).await?;
    save(call, report, &input.line.line_id).await
}

/// `None` leaves the line's receipt as it is, and an empty id takes it off.
async fn set_receipt(call: &mut Call, line: &mut Line, id: Option<&str>) -> Result<()> {
    let receipt = match id {
        None => return Ok(()),
        Some("") => None,
        Some(id) => Some(own_receipt(&mut call.tx, &call.who, id).await?.attachment()),
    };
    line.set_by.set(Field::Receipt, &mut line.receipt, Some(receipt), call.caller);
    Ok(())
}

pub async fn list_receipts(call: &mut Call, Cursor { cursor }: Cursor) -> Result<Value> {
    let from = cursor.map(i64::from);
    let found = receipts::list(&mut call.tx, &call.who.sub, from, view::PAGE_ROWS + 1).await?;
    let rows = found.iter().map(|receipt| {
        let row = json!({
            "receipt_id": receipt.id,
            "name": receipt.name,
            "media_type": receipt.media_type,
            "uploaded_at": loggia_kit::format::rfc3339(receipt.uploaded_ms),
            "used_in_report": receipt.used_in,
        });
        (receipt.seq, row)
    });
    let mut result = json!({});
    let next = view::fill_rows(&mut result, "receipts", rows.collect());
    view::link_next_page(call, &mut result, next, "list_receipts", json!({}));
    Ok(result)
}

pub fn line_in<'a>(report: &'a mut Report, id: &str) -> Result<&'a mut Line, Refusal> {
    report.lines.iter_mut().find(|line| line.id == id).ok_or_else(|| {
        let message = format!("Report {} has no line with this id.", report.id);
        Refusal::not_found("line_not_found", message).with_next("get_open_report", json!({}))
    })
}

fn draft(call: &mut Call, expected: &ExpectedReport) -> Result<Report, Refusal> {
    Ok(open_report::require(call, expected.report_id.as_deref())?.report)
}

async fn save(call: &mut Call, report: Report, line_id: &str) -> Result<Value> {
    let checked = call.app.save(&mut call.tx, &call.who, report).await?;
    Ok(view::summary_with_findings(&checked, Some(line_id)))
}

fn refuse(invalid: Invalid) -> Refusal {
    Refusal::invalid_argument(&invalid.field, invalid.problem)
}
