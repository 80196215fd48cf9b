//! Payments as CSV, for whoever pays them.

use std::borrow::Cow;

use loggia_kit::{
    Result,
    format::{decimal, rfc3339},
};

use crate::store::runs::Row;

const COLUMNS: [&str; 11] = [
    "id",
    "employee_id",
    "employee",
    "vendor",
    "category",
    "date",
    "amount",
    "currency",
    "approved_by",
    "approved_at",
    "run",
];

pub struct CsvFile(csv::Writer<Vec<u8>>);

impl CsvFile {
    pub fn new() -> Result<Self> {
        // Quoting all text keeps a `;` or a tab from starting a cell in a spreadsheet that splits there.
        let mut builder = csv::WriterBuilder::new();
        let mut writer = builder.quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
        writer.write_record(COLUMNS)?;
        Ok(Self(writer))
    }

    pub fn add(&mut self, row: &Row, run: Option<i64>) -> Result<()> {
        let claim = &row.claim;
        let cells: [&str; COLUMNS.len()] = [
            &claim.id,
            &claim.employee_sub,
            &free_text(&claim.employee_name),
            &free_text(&claim.vendor),
            &free_text(&claim.category),
            &claim.date,
            &decimal(claim.amount_cents),
            "USD",
            &free_text(row.approved_by()),
            &row.decided_ms.map(rfc3339).unwrap_or_default(),
            &run.map(|number| number.to_string()).unwrap_or_default(),
        ];
        Ok(self.0.write_record(cells.map(without_formula).iter().map(|cell| cell.as_bytes()))?)
    }

    pub fn into_bytes(self) -> Result<Vec<u8>> {
        Ok(self.0.into_inner()?)
    }
}

/// A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first.
fn without_formula(cell: &str) -> Cow<'_, str> {
    let risky = |c: char| c.is_control() || c.is_whitespace() || "=+-@＝＋－＠".contains(c);
    if cell.starts_with(risky) { format!("'{cell}").into() } else { cell.into() }
}

/// The same apostrophe keeps a name such as `0042`, `1e5` or `May 5` from becoming a number or a
/// date. Ids do not get it, since a payroll system must match them.
fn free_text(cell: &str) -> Cow<'_, str> {
    const MONTHS: &str =
        "january february march april may june july august september october november december";
    let text = cell.trim().to_lowercase();
    // As in `1e5`, `9 pm` or `2026-03-02T09:00`.
    let is_marker = |word: &str| ["e", "t", "a", "p", "am", "pm"].contains(&word);
    let is_part_of_a_value = |word: &str| {
        word.is_empty()
            || is_marker(word) && !text.starts_with(char::is_alphabetic)
            || word.len() >= 3 && MONTHS.split(' ').any(|month| month.starts_with(word))
    };
    let is_value = ["true", "false"].contains(&text.as_str())
        || text.contains(char::is_numeric)
            && text.split(|c: char| !c.is_alphabetic()).all(is_part_of_a_value);
    if is_value { format!("'{cell}").into() } else { cell.into() }
}
