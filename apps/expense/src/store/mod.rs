//! Every query. Each reads a bounded number of rows by an index, except a search and the day
//! book's verification.

pub mod day_book;
pub mod decisions;
pub mod lines;
pub mod receipts;
pub mod reports;

use rand::seq::IndexedRandom;
use serde::de::DeserializeOwned;

pub const MIGRATIONS: &[&str] = &[include_str!("schema.sql"), include_str!("payments.sql")];

/// Joins the line `l` to its decision `d`, if it has one.
const DECISION_OF_LINE: &str =
    "LEFT JOIN line_decisions d ON d.line_id = l.id AND d.signature_id = l.signature_id";

/// Random, so that a restored database never reuses one, and short enough to read aloud.
pub fn new_id(prefix: &str) -> String {
    let mut rng = rand::rng();
    let letters = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ".choose_iter(&mut rng).into_iter().flatten();
    format!("{prefix}-{}", letters.take(10).copied().map(char::from).collect::<String>())
}

fn from_json<T: DeserializeOwned>(text: &str) -> sqlx::Result<T> {
    serde_json::from_str(text).map_err(sqlx::Error::decode)
}
