//! Pauses in the database. A change commits together with its audit entry.

use jiff::Timestamp;
use loggia_database::{Database, Transaction};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::base::store::lock::{self, Lock};
use crate::{
    audit::{self, Entry, Kind},
    config::rules::{Pause, parse_glob},
    identity::session::Session,
};

#[derive(Clone)]
pub struct StoredPause {
    pub pause: Pause,
    pub by: String,
    pub since: Timestamp,
}

#[derive(Clone, Copy)]
pub enum Operator<'a> {
    SignedIn(&'a Session),
    /// At the command line, as this user of the operating system.
    Shell(&'a str),
}

/// Pauses of named tools come first, since their reasons are more specific.
pub async fn list(database: &Database) -> sqlx::Result<Vec<StoredPause>> {
    let query = sqlx::query_as::<_, (String, Option<String>, String, i64)>(
        "SELECT tools, reason, paused_by, since_ms FROM pauses ORDER BY LENGTH(tools) DESC, tools",
    );
    let rows = query.fetch_all(database.readers()).await?.into_iter();
    let parse = |(tools, reason, by, since_ms): (String, _, _, _)| {
        let tools = Some(tools).filter(|it| !it.is_empty()).map(|it| parse_glob(&it)).transpose();
        let tools = tools.map_err(|problem| sqlx::Error::Decode(problem.into()))?;
        let since = Timestamp::from_millisecond(since_ms).unwrap_or_default();
        Ok(StoredPause { pause: Pause { tools, reason }, by, since })
    };
    rows.map(parse).collect()
}

/// Pausing again replaces the reason.
pub async fn pause(database: &Database, pauses: &[Pause], by: Operator<'_>) -> sqlx::Result<()> {
    let mut transaction = lock::begin(database, Lock::Pauses).await?;
    let name = match by {
        Operator::SignedIn(session) => session.person.name.clone(),
        Operator::Shell(user) => format!("{user} (command line)"),
    };
    for pause in pauses {
        sqlx::query(
            "INSERT INTO pauses VALUES ($1, $2, $3, (SELECT now_ms FROM clock))
             ON CONFLICT (tools) DO UPDATE SET reason = $2, paused_by = $3",
        )
        .bind(pause.pattern().unwrap_or_default())
        .bind(pause.reason.as_deref())
        .bind(&name)
        .execute(&mut *transaction)
        .await?;
        let detail = json!({ "tools": Vec::from_iter(pause.pattern()), "reason": pause.reason });
        record(&mut transaction, "pause", detail, by).await?;
    }
    transaction.commit().await
}

/// Returns how many of `pauses` were in force.
pub async fn resume(
    database: &Database,
    pauses: &[Pause],
    by: Operator<'_>,
) -> sqlx::Result<usize> {
    let mut transaction = lock::begin(database, Lock::Pauses).await?;
    let mut lifted = 0;
    for pause in pauses {
        let delete = sqlx::query("DELETE FROM pauses WHERE tools = $1");
        let delete = delete.bind(pause.pattern().unwrap_or_default());
        if delete.execute(&mut *transaction).await?.rows_affected() > 0 {
            let detail = json!({ "tools": Vec::from_iter(pause.pattern()) });
            record(&mut transaction, "resume", detail, by).await?;
            lifted += 1;
        }
    }
    transaction.commit().await.map(|()| lifted)
}

pub async fn resume_all(database: &Database, by: Operator<'_>) -> sqlx::Result<usize> {
    let pauses = Vec::from_iter(list(database).await?.into_iter().map(|it| it.pause));
    resume(database, &pauses, by).await
}

async fn record(
    transaction: &mut Transaction,
    outcome: &str,
    mut detail: Value,
    by: Operator<'_>,
) -> sqlx::Result<()> {
    let mut entry = Entry::new(Kind::Command, outcome);
    match by {
        Operator::SignedIn(session) => entry = entry.by(&session.person.sub, &session.id),
        Operator::Shell(user) => detail["user"] = json!(user),
    }
    audit::append(transaction, &entry.with_detail(detail)).await.map(drop)
}

impl Serialize for StoredPause {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { pause, by, since } = self;
        json!({ "tools": pause.pattern(), "reason": pause.reason, "by": by, "since": since })
            .serialize(serializer)
    }
}
