//! What an operator does to sessions from the command line.

use jiff::Timestamp;
use loggia_database::Database;
use serde::Serialize;
use serde_json::json;

use super::{Person, store};
use crate::{
    audit::{self, Kind},
    base::store::lock::{self, Lock},
};

/// These people wait for their lock while one batch is revoked.
const BATCH: usize = 50;

#[derive(Serialize)]
pub struct SessionInfo {
    pub id: String,
    #[serde(flatten)]
    pub person: Person,
    pub signed_in: Timestamp,
    pub expires: Timestamp,
}

/// Live sessions, oldest first: all, or those whose id, `sub`, subject or email address is `who`.
pub async fn list(database: &Database, who: Option<&str>) -> anyhow::Result<Vec<SessionInfo>> {
    let query = sqlx::query_as::<_, (String, String, i64, i64)>(
        "SELECT id, person, signed_in_ms, expires_ms FROM sessions, clock
         WHERE expires_ms > now_ms ORDER BY signed_in_ms, id",
    );
    let mut listed = Vec::new();
    for (id, person, signed_in, expires) in query.fetch_all(database.readers()).await? {
        let person: Person = serde_json::from_str(&person)?;
        let is_named = |who: &str| {
            let names = [&id, &person.sub, &person.subject];
            let matches =
                names.iter().any(|it| *it == who) || person.email.eq_ignore_ascii_case(who);
            matches && !who.is_empty()
        };
        if who.is_none_or(is_named) {
            let signed_in = Timestamp::from_millisecond(signed_in)?;
            let expires = Timestamp::from_millisecond(expires)?;
            listed.push(SessionInfo { id, person, signed_in, expires });
        }
    }
    Ok(listed)
}

pub async fn revoke(database: &Database, sessions: &[SessionInfo]) -> sqlx::Result<()> {
    for batch in sessions.chunks(BATCH) {
        let people = Vec::from_iter(batch.iter().map(|it| Lock::Person(&it.person.sub)));
        let mut transaction = lock::begin_all(database, people).await?;
        let entry = audit::Entry::new(Kind::Command, "sessions_revoke");
        audit::append(&mut transaction, &entry.with_detail(json!({ "count": batch.len() })))
            .await?;
        for session in batch {
            store::sign_out(&mut transaction, &session.id, &session.person.sub, "revoked").await?;
        }
        transaction.commit().await?;
    }
    Ok(())
}
