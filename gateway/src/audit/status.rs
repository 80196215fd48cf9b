//! The last check of the whole chain, so that the page can say so without making another.

use jiff::Timestamp;
use loggia_database::Database;
use serde::Serialize;
use serde_json::{Value, json};

use super::{chain, checkpoint::Purpose, verify::Report};

#[derive(Serialize)]
pub struct Status {
    /// The numbers of the first entry that is kept, and of the last.
    pub first: i64,
    pub last: i64,
    /// That check's report, with `at`.
    pub verification: Option<Value>,
}

pub async fn read(database: &Database) -> sqlx::Result<Status> {
    let mut store = database.read().await?;
    let report = sqlx::query_scalar("SELECT report FROM audit_verification");
    let report: Option<String> = report.fetch_optional(&mut *store).await?;
    Ok(Status {
        first: Purpose::PrunedThrough.seq(&mut store).await? + 1,
        last: chain::head(&mut store).await?.seq,
        verification: report.and_then(|text| serde_json::from_str(&text).ok()),
    })
}

/// A report is worth giving even if it cannot be kept, as on a full disk.
pub async fn record(database: &Database, report: &Report) {
    let mut dated = json!(report);
    dated["at"] = json!(Timestamp::now());
    let upsert = sqlx::query(
        "INSERT INTO audit_verification VALUES (1, $1) ON CONFLICT (id) DO UPDATE SET report = $1",
    );
    if let Err(cause) = upsert.bind(dated.to_string()).execute(database.writers()).await {
        tracing::warn!(%cause, "cannot keep the result of verifying the audit log");
    }
}
