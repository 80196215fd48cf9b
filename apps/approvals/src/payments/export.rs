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
            &claim.employee_name,
            &claim.vendor,
            &claim.category,
            &claim.date,
            &decimal(claim.amount_cents),
            "USD",
            row.approved_by(),
            &row.decided_ms.map(rfc3339).unwrap_or_default(),
            &run.map(|number| number.to_string()).unwrap_or_default(),
        ];
        Ok(self.0.write_record(cells.map(as_text).iter().map(|cell| cell.as_bytes()))?)
    }

    pub fn into_bytes(self) -> Result<Vec<u8>> {
        Ok(self.0.into_inner()?)
    }
}

/// A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first.
fn as_text(cell: &str) -> Cow<'_, str> {
    let risky = |c: char| c.is_control() || c.is_whitespace() || "=+-@＝＋－＠".contains(c);
    if cell.starts_with(risky) { format!("'{cell}").into() } else { cell.into() }
}
