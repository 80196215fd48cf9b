//! Every query.

pub mod counts;
pub mod decisions;
pub mod disclosures;
pub mod items;
pub mod new_items;
pub mod runs;

use serde::{Deserialize, Serialize, de::IntoDeserializer};

use crate::engine::{Reason, Status};

pub const MIGRATIONS: &[&str] = &[include_str!("schema.sql"), include_str!("payment_runs.sql")];

/// How many items one statement names.
const BATCH_SIZE: usize = 1000;

/// The items `t` that are twins of the item `i`. A rejected item is nobody's twin, unless it was
/// approved before there were payment runs, and so may have been paid.
const TWINS: &str = "items t WHERE t.twin_group = i.twin_group AND t.seq <> i.seq
    AND (t.status <> 'rejected' OR t.approved_before_ms IS NOT NULL)";

/// The twins `t` and `i` match each other, and are not merely linked through a third item.
const DIRECT_MATCH: &str = "(t.fingerprint = i.fingerprint
    OR t.original_fingerprint = i.original_fingerprint
    OR t.receipt_sha256 = NULLIF(i.receipt_sha256, '')
    OR t.line_id IN (i.line_id, i.refile_of) OR t.refile_of IN (i.line_id, i.refile_of))";

/// For `IN (…)`: the two databases share no way to bind a list.
fn sql_list(numbers: &[i64]) -> String {
    numbers.iter().map(i64::to_string).collect::<Vec<_>>().join(",")
}

/// A boolean that is stored as 0 or 1.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Flag(pub bool);

/// Stored as JSON.
#[derive(Debug, Serialize)]
pub struct Reasons(pub Vec<Reason>);

impl Reasons {
    pub fn sentences(&self) -> Vec<String> {
        self.0.iter().map(Reason::to_string).collect()
    }

    pub fn already_paid(&self) -> Option<Reason> {
        self.0.iter().copied().find(|reason| matches!(reason, Reason::AlreadyPaid(_)))
    }
}

impl From<i64> for Flag {
    fn from(column: i64) -> Self {
        Self(column != 0)
    }
}

impl TryFrom<String> for Status {
    type Error = serde::de::value::Error;

    fn try_from(column: String) -> Result<Self, Self::Error> {
        Self::deserialize(column.into_deserializer())
    }
}

impl TryFrom<String> for Reasons {
    type Error = serde_json::Error;

    fn try_from(column: String) -> Result<Self, Self::Error> {
        serde_json::from_str(&column).map(Self)
    }
}
