//! Sessions, their cookies and their tickets in the database.

use loggia_database::{Database, Transaction};
use loggia_protocol::{Digest, random_id};

use super::Person;
use crate::{
    audit::{self, Kind},
    base::store::{
        notices::{self, Notice},
        transaction::decode,
    },
    config::SessionLimits,
};

/// Signing in once more ends the person's least recently used session.
const MAX_SESSIONS_PER_PERSON: i64 = 1000;
const TICKET_LIFETIME_MS: i64 = 60_000;
/// A ticket is traded at once, so only a browser that restores its tabs has more than a few.
const MAX_TICKETS_PER_SESSION: i64 = 200;
/// Tabs that open an app at the same moment each get a cookie. After that the browser needs none.
pub const MAX_COOKIES_PER_APP: i64 = 200;

/// Returns the new session's id.
pub async fn create(
    transaction: &mut Transaction,
    person: &Person,
    limits: SessionLimits,
) -> sqlx::Result<String> {
    let surplus: Vec<String> = sqlx::query_scalar(
        "SELECT id FROM sessions WHERE sub = $1 ORDER BY expires_ms DESC LIMIT 10 OFFSET $2",
    )
    .bind(&person.sub)
    .bind(MAX_SESSIONS_PER_PERSON - 1)
    .fetch_all(&mut **transaction)
    .await?;
    for id in &surplus {
        end(transaction, id).await?;
    }

    let id = random_id();
    sqlx::query("INSERT INTO sessions SELECT $1, $2, $3, now_ms, now_ms + $4, 0 FROM clock")
        .bind(&id)
        .bind(&person.sub)
        .bind(serde_json::json!(person).to_string())
        .bind(limits.idle.min(limits.lifetime).as_millis() as i64)
        .execute(&mut **transaction)
        .await?;
    Ok(id)
}

/// Returns the value of a new cookie for the page's host, or for `app`'s.
pub async fn add_cookie(
    transaction: &mut Transaction,
    session: &str,
    app: Option<&str>,
) -> sqlx::Result<String> {
    let cookie = random_id();
    sqlx::query("INSERT INTO cookies VALUES ($1, $2, $3)")
        .bind(Digest::of_bytes(&cookie).to_string())
        .bind(session)
        .bind(app)
        .execute(&mut **transaction)
        .await?;
    Ok(cookie)
}

/// The session and the app that a cookie is for.
pub async fn find_cookie(
    database: &Database,
    digest: Digest,
) -> sqlx::Result<Option<(String, Option<String>)>> {
    let query = sqlx::query_as("SELECT session, app FROM cookies WHERE digest = $1");
    query.bind(digest.to_string()).fetch_optional(database.readers()).await
}

pub async fn remove_cookie(transaction: &mut Transaction, cookie: &str) -> sqlx::Result<()> {
    let query = sqlx::query("DELETE FROM cookies WHERE digest = $1");
    query.bind(Digest::of_bytes(cookie).to_string()).execute(&mut **transaction).await.map(drop)
}

/// The id and the `sub` of the live session that a cookie of the page's host is for.
pub async fn holder(
    transaction: &mut Transaction,
    cookie: &str,
) -> sqlx::Result<Option<(String, String)>> {
    let query = sqlx::query_as(
        "SELECT id, sub FROM cookies JOIN sessions ON id = session, clock
         WHERE digest = $1 AND app IS NULL AND expires_ms > now_ms",
    );
    query.bind(Digest::of_bytes(cookie).to_string()).fetch_optional(&mut **transaction).await
}

pub struct Stored {
    pub person: Person,
    /// Whether the provider must be asked before the session is served. A persona has no provider.
    pub is_stale: Option<bool>,
}

pub async fn find(database: &Database, session: &str) -> sqlx::Result<Option<Stored>> {
    let query = sqlx::query_as::<_, (String, Option<i64>)>(
        "SELECT person, stale_ms - now_ms FROM sessions LEFT JOIN oidc_links ON session = id, clock
         WHERE id = $1 AND expires_ms > now_ms",
    );
    let row = query.bind(session).fetch_optional(database.readers()).await?;
    let Some((person, stale_in)) = row else { return Ok(None) };
    Ok(Some(Stored { person: decode(&person)?, is_stale: stale_in.map(|ms| ms <= 0) }))
}

/// Changes a session's person on every gateway.
pub async fn set_person(
    transaction: &mut Transaction,
    id: &str,
    person: &Person,
) -> sqlx::Result<()> {
    let query = sqlx::query("UPDATE sessions SET person = $2 WHERE id = $1");
    query.bind(id).bind(serde_json::json!(person).to_string()).execute(&mut **transaction).await?;
    notices::post(transaction, &Notice::SessionChanged { id: id.into() }).await
}

/// Records that the person has just proved who they are.
pub async fn mark_proved(transaction: &mut Transaction, id: &str) -> sqlx::Result<()> {
    let query = "UPDATE sessions SET proved_ms = (SELECT now_ms FROM clock) WHERE id = $1";
    sqlx::query(query).bind(id).execute(&mut **transaction).await.map(drop)
}

/// Ends a session before its time, and records why.
pub async fn sign_out(
    transaction: &mut Transaction,
    id: &str,
    sub: &str,
    why: &str,
) -> sqlx::Result<()> {
    end(transaction, id).await?;
    audit::append(transaction, &audit::Entry::new(Kind::Signout, why).by(sub, id)).await?;
    tracing::info!(sub, session = id, why, "signed out");
    Ok(())
}

/// Ends a session on every gateway.
pub async fn end(transaction: &mut Transaction, id: &str) -> sqlx::Result<()> {
    sqlx::query("DELETE FROM sessions WHERE id = $1").bind(id).execute(&mut **transaction).await?;
    notices::post(transaction, &Notice::SessionChanged { id: id.into() }).await
}

/// Pushes the idle deadline back, as far as the absolute one allows.
pub async fn renew(
    transaction: &mut Transaction,
    id: &str,
    limits: SessionLimits,
) -> sqlx::Result<()> {
    sqlx::query(
        "UPDATE sessions SET expires_ms = (
            SELECT CASE WHEN now_ms + $2 < signed_in_ms + $3
                THEN now_ms + $2 ELSE signed_in_ms + $3 END FROM clock)
         WHERE id = $1 AND expires_ms > (SELECT now_ms FROM clock)",
    )
    .bind(id)
    .bind(limits.idle.as_millis() as i64)
    .bind(limits.lifetime.as_millis() as i64)
    .execute(&mut **transaction)
    .await
    .map(drop)
}

pub async fn expired<'a>(
    executor: impl sqlx::Executor<'a, Database = sqlx::Any>,
) -> sqlx::Result<Vec<String>> {
    let query = "SELECT id FROM sessions WHERE expires_ms <= (SELECT now_ms FROM clock) LIMIT 1000";
    sqlx::query_scalar(query).fetch_all(executor).await
}

pub async fn count_cookies(
    transaction: &mut Transaction,
    session: &str,
    app: &str,
) -> sqlx::Result<i64> {
    let count = sqlx::query_scalar("SELECT COUNT(*) FROM cookies WHERE session = $1 AND app = $2");
    count.bind(session).bind(app).fetch_one(&mut **transaction).await
}

/// Returns whether the session had room for it.
pub async fn add_ticket(database: &Database, digest: Digest, session: &str) -> sqlx::Result<bool> {
    let mut transaction = database.write().await?;
    sqlx::query("DELETE FROM tickets WHERE expires_ms <= (SELECT now_ms FROM clock)")
        .execute(&mut *transaction)
        .await?;
    let added = sqlx::query(
        "INSERT INTO tickets SELECT $1, $2, now_ms + $3 FROM clock
         WHERE (SELECT COUNT(*) FROM tickets WHERE session = $2) < $4",
    )
    .bind(digest.to_string())
    .bind(session)
    .bind(TICKET_LIFETIME_MS)
    .bind(MAX_TICKETS_PER_SESSION)
    .execute(&mut *transaction)
    .await?;
    transaction.commit().await.map(|()| added.rows_affected() == 1)
}

/// Uses a ticket up. Returns the id and the `sub` of its session, if both are still good.
pub async fn take_ticket(
    transaction: &mut Transaction,
    digest: Digest,
) -> sqlx::Result<Option<(String, String)>> {
    let digest = digest.to_string();
    let session = sqlx::query_as(
        "SELECT id, sub FROM tickets JOIN sessions ON id = session, clock
         WHERE digest = $1 AND tickets.expires_ms > now_ms",
    );
    let session = session.bind(&digest).fetch_optional(&mut **transaction).await?;
    let delete = sqlx::query("DELETE FROM tickets WHERE digest = $1");
    delete.bind(&digest).execute(&mut **transaction).await?;
    Ok(session)
}
