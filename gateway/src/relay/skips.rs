//! Events that an operator has given up on. The relay leaves them out of what it delivers, so the
//! receiver's cursor passes them with the next event. A skip is kept for good, since a receiver
//! that is restored asks for the same events again.

use std::collections::HashSet;

use loggia_database::Database;
use serde_json::json;

use super::Problem;
use crate::{
    audit::{self, Entry, Kind},
    base::store::lock,
    config::Flow,
};

pub async fn of(database: &Database, flow: &Flow) -> sqlx::Result<HashSet<String>> {
    let query = sqlx::query_scalar("SELECT event FROM skipped_events WHERE flow = $1");
    Ok(HashSet::from_iter(query.bind(flow.to_string()).fetch_all(database.readers()).await?))
}

/// Skips the event behind `problem`. Returns whether it was not skipped already.
pub async fn skip(
    database: &Database,
    flow: &Flow,
    problem: &Problem,
    user: &str,
    reason: Option<&str>,
) -> sqlx::Result<bool> {
    let name = flow.to_string();
    let mut transaction = lock::begin_all(database, []).await?;
    let insert = sqlx::query("INSERT INTO skipped_events VALUES ($1, $2) ON CONFLICT DO NOTHING");
    let insert = insert.bind(name).bind(problem.event.as_deref());
    if insert.execute(&mut *transaction).await?.rows_affected() == 0 {
        return Ok(false);
    }
    let Problem { event, code, .. } = problem;
    let detail =
        json!({ "flow": flow, "event": event, "code": code, "user": user, "reason": reason });
    let entry = Entry { app: Some(&flow.to), ..Entry::new(Kind::Command, "flows_skip") };
    audit::append(&mut transaction, &entry.with_detail(detail)).await?;
    transaction.commit().await.map(|()| true)
}
