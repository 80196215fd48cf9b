//! Notes in the audit log each tool that appears or changes its definition. The store has the last
//! digest of each, so neither a restart nor a second gateway notes a tool again.

use std::{collections::HashMap, io};

use loggia_database::Database;
use loggia_protocol::Digest;
use serde_json::json;
use sqlx::AnyExecutor;
use tokio::time::{Instant, timeout_at};

use crate::{
    apps::upstream::Failure,
    audit::{self, Entry, Kind},
    base::{
        json,
        store::lock::{self, Lock},
    },
    tools::{ToolSet, VettedTool},
};

/// Calls get their turn at SQLite's one writer between two of these.
const TOOLS_PER_TRANSACTION: usize = 100;

pub async fn record(
    database: &Database,
    app: &str,
    list: &ToolSet,
    deadline: Instant,
) -> Result<(), Failure> {
    let recorded = timeout_at(deadline, record_changes(database, app, list)).await;
    recorded.unwrap_or_else(|_| Err(loggia_database::no_answer())).map_err(|cause| {
        let cause = format!("its tools cannot be noted in the audit log: {cause}");
        Failure::Unreachable(io::Error::other(cause))
    })
}

async fn record_changes(database: &Database, app: &str, list: &ToolSet) -> sqlx::Result<()> {
    let known = digests(database.readers(), app).await?;
    let mut changed: Vec<(&VettedTool, String)> = Vec::new();
    for tool in list.steady() {
        let digest = Digest::of_bytes(json::raw(&tool.declared).get()).to_string();
        if known.get(&*tool.name) != Some(&digest) {
            changed.push((tool, digest));
        }
    }
    for tools in changed.chunks(TOOLS_PER_TRANSACTION) {
        let mut transaction = lock::begin(database, Lock::Tools(app)).await?;
        // Another session may have noted them meanwhile.
        let known = digests(&mut *transaction, app).await?;
        for (tool, digest) in tools {
            let previous = known.get(&*tool.name);
            if previous == Some(digest) {
                continue;
            }
            let upsert = sqlx::query(
                "INSERT INTO tool_definitions VALUES ($1, $2, $3)
                 ON CONFLICT (app, tool) DO UPDATE SET digest = excluded.digest",
            );
            upsert.bind(app).bind(&*tool.name).bind(digest).execute(&mut *transaction).await?;
            let detail = json!({
                "definition": digest,
                "previous": previous,
                "read_only": !tool.is_changing(),
                "needs_approval": tool.declared.annotations.consequential_hint,
            });
            let entry =
                Entry::new(Kind::Tool, if previous.is_some() { "changed" } else { "added" });
            let entry =
                Entry { app: Some(app), tool: Some(&tool.name), ..entry.with_detail(detail) };
            audit::append(&mut transaction, &entry).await?;
        }
        transaction.commit().await?;
    }
    Ok(())
}

async fn digests(store: impl AnyExecutor<'_>, app: &str) -> sqlx::Result<HashMap<String, String>> {
    let query = sqlx::query_as("SELECT tool, digest FROM tool_definitions WHERE app = $1");
    Ok(query.bind(app).fetch_all(store).await?.into_iter().collect())
}
