//! Renewing and ending sessions in bulk. Each step is one short transaction, and leaves for later
//! the sessions of anyone whose lock is taken.

use loggia_database::{Database, Transaction, bulk};

use super::store;
use crate::{base::store::lock::Lock, config::SessionLimits};

pub const STEP: usize = 200;

/// A session's id, with the person whose lock guards it.
#[derive(Clone, sqlx::FromRow)]
pub struct SessionRef {
    pub id: String,
    pub sub: String,
}

/// Pushes idle deadlines back, as far as the absolute ones allow. Returns the sessions that it left.
pub async fn renew(
    database: &Database,
    used: &[SessionRef],
    limits: SessionLimits,
) -> sqlx::Result<Vec<SessionRef>> {
    let (mut transaction, ids, busy) = lock_if_free(database, used).await?;
    let update = "UPDATE sessions SET expires_ms =
            CASE WHEN now_ms + $1 < signed_in_ms + $2 THEN now_ms + $1 ELSE signed_in_ms + $2 END
        FROM clock WHERE id IN ({rows}) AND expires_ms > now_ms";
    let limits = [limits.idle, limits.lifetime].map(|limit| (limit.as_millis() as i64).into());
    bulk::fetch::<()>(&mut transaction, update, &limits, &bulk::column(&ids)).await?;
    transaction.commit().await.map(|()| busy)
}

pub async fn due(database: &Database) -> sqlx::Result<Vec<SessionRef>> {
    let query = "SELECT id, sub FROM sessions WHERE expires_ms <= (SELECT now_ms FROM clock)";
    sqlx::query_as(query).fetch_all(database.readers()).await
}

pub async fn end(database: &Database, due: &[SessionRef]) -> sqlx::Result<()> {
    let (mut transaction, ids, _) = lock_if_free(database, due).await?;
    // A renewal may have committed since they were read.
    let select = "SELECT id FROM sessions, clock WHERE id IN ({rows}) AND expires_ms <= now_ms";
    let due: Vec<(String,)> =
        bulk::fetch(&mut transaction, select, &[], &bulk::column(&ids)).await?;
    store::end(&mut transaction, &Vec::from_iter(due.into_iter().map(|(id,)| id))).await?;
    transaction.commit().await
}

/// Gives the ids of the sessions whose people it could lock, and the other sessions.
async fn lock_if_free(
    database: &Database,
    sessions: &[SessionRef],
) -> sqlx::Result<(Transaction, Vec<String>, Vec<SessionRef>)> {
    let people = Vec::from_iter(sessions.iter().map(|it| Lock::Person(&it.sub).to_string()));
    let (transaction, taken) = database.write_if_free(&people).await?;
    let (mut ids, mut busy) = (Vec::new(), Vec::new());
    for (session, is_taken) in sessions.iter().zip(taken) {
        match is_taken {
            true => ids.push(session.id.clone()),
            false => busy.push(session.clone()),
        }
    }
    Ok((transaction, ids, busy))
}
