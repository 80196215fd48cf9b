//! Sessions, their cookies and their tickets in the database. A transaction that changes one holds
//! its person's lock.

use loggia_database::{Database, Transaction, bulk};
use loggia_protocol::{Digest, random_id};

use super::{Person, Session};
use crate::{
    audit::{self, Kind},
    base::store::{
        lock::{self, Lock},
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
    end(transaction, &surplus).await?;

    audit::people::remember(transaction, &person.named()).await?;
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

pub async fn remove_cookie(transaction: &mut Transaction, cookie: &str) -> sqlx::Result<()> {
    let query = sqlx::query("DELETE FROM cookies WHERE digest = $1");
    query.bind(Digest::of_bytes(cookie).to_string()).execute(&mut **transaction).await.map(drop)
}

/// Voids every cookie of the page's host, so that no copy of one gains from what the session is
/// about to be allowed.
pub async fn remove_page_cookies(transaction: &mut Transaction, id: &str) -> sqlx::Result<()> {
    let query = sqlx::query("DELETE FROM cookies WHERE session = $1 AND app IS NULL");
    query.bind(id).execute(&mut **transaction).await?;
    notices::post(transaction, &Notice::SessionChanged { id: id.into() }).await
}

/// The id and the `sub` of the live session that a cookie of the page's host is for.
pub async fn holder(
    store: impl sqlx::AnyExecutor<'_>,
    cookie: &str,
) -> sqlx::Result<Option<(String, String)>> {
    let query = sqlx::query_as(
        "SELECT id, sub FROM cookies JOIN sessions ON id = session, clock
         WHERE digest = $1 AND app IS NULL AND expires_ms > now_ms",
    );
    query.bind(Digest::of_bytes(cookie).to_string()).fetch_optional(store).await
}

/// A live session.
#[derive(Clone, Default, sqlx::FromRow)]
pub struct StoredSession {
    pub id: String,
    /// As JSON.
    person: String,
    /// Until the provider must be asked before the session is served. A persona has no provider.
    pub stale_in_ms: Option<i64>,
    /// Until the provider is next asked, unless it is being asked now.
    pub due_in_ms: Option<i64>,
}

#[derive(Clone, sqlx::FromRow)]
pub struct StoredCookie {
    pub digest: String,
    /// The app whose host it is for.
    pub app: Option<String>,
    #[sqlx(flatten)]
    pub session: StoredSession,
}

impl StoredSession {
    pub fn person(&self) -> sqlx::Result<Person> {
        decode(&self.person)
    }
}

macro_rules! select_live {
    ($more:literal, $join:literal, $condition:literal) => {
        concat!(
            "SELECT id, person, stale_ms - now_ms AS stale_in_ms,
                CASE WHEN lease IS NULL THEN due_ms - now_ms END AS due_in_ms",
            $more,
            " FROM sessions LEFT JOIN oidc_links ON oidc_links.session = id ",
            $join,
            ", clock WHERE expires_ms > now_ms AND ",
            $condition
        )
    };
}

pub async fn find(database: &Database, session: &str) -> sqlx::Result<Option<StoredSession>> {
    let query = sqlx::query_as(select_live!("", "", "id = $1"));
    query.bind(session).fetch_optional(database.readers()).await
}

pub async fn find_cookies(
    database: &Database,
    digests: &[String],
) -> sqlx::Result<Vec<StoredCookie>> {
    let select =
        select_live!(", digest, app", "JOIN cookies ON cookies.session = id", "digest IN ({rows})");
    let digests = bulk::column(digests);
    bulk::fetch(&mut *database.readers().acquire().await?, select, &[], &digests).await
}

/// Changes a session's person on every gateway.
pub async fn set_person(
    transaction: &mut Transaction,
    id: &str,
    person: &Person,
) -> sqlx::Result<()> {
    audit::people::remember(transaction, &person.named()).await?;
    let query = sqlx::query("UPDATE sessions SET person = $2 WHERE id = $1");
    query.bind(id).bind(serde_json::json!(person).to_string()).execute(&mut **transaction).await?;
    notices::post(transaction, &Notice::SessionChanged { id: id.into() }).await
}

/// Records that the person has just proved who they are.
pub async fn mark_proved(transaction: &mut Transaction, id: &str) -> sqlx::Result<()> {
    let query = "UPDATE sessions SET proved_ms = (SELECT now_ms FROM clock) WHERE id = $1";
    sqlx::query(query).bind(id).execute(&mut **transaction).await.map(drop)
}

/// Ends a session before its time, and records why, unless it has ended.
pub async fn sign_out(
    transaction: &mut Transaction,
    id: &str,
    sub: &str,
    why: &str,
) -> sqlx::Result<()> {
    if !end(transaction, &[id.into()]).await?.is_empty() {
        audit::append(transaction, &audit::Entry::new(Kind::Signout, why).by(sub, id)).await?;
        tracing::info!(sub, session = id, why, "signed out");
    }
    Ok(())
}

/// Ends sessions on every gateway. Returns those that had not ended.
pub async fn end(transaction: &mut Transaction, ids: &[String]) -> sqlx::Result<Vec<String>> {
    let delete = "DELETE FROM sessions WHERE id IN ({rows}) RETURNING id";
    let ended: Vec<(String,)> = bulk::fetch(transaction, delete, &[], &bulk::column(ids)).await?;
    let ended = Vec::from_iter(ended.into_iter().map(|(id,)| id));
    let changed = Vec::from_iter(ended.iter().cloned().map(|id| Notice::SessionChanged { id }));
    notices::post_all(transaction, &changed).await.map(|()| ended)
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
pub async fn add_ticket(
    database: &Database,
    digest: Digest,
    session: &Session,
) -> sqlx::Result<bool> {
    let mut transaction = lock::begin(database, Lock::Person(&session.person.sub)).await?;
    let added = sqlx::query(
        "INSERT INTO tickets SELECT $1, $2, now_ms + $3 FROM clock
         WHERE (SELECT COUNT(*) FROM tickets WHERE session = $2 AND expires_ms > now_ms) < $4",
    )
    .bind(digest.to_string())
    .bind(&session.id)
    .bind(TICKET_LIFETIME_MS)
    .bind(MAX_TICKETS_PER_SESSION)
    .execute(&mut *transaction)
    .await?;
    transaction.commit().await.map(|()| added.rows_affected() == 1)
}

/// Uses up the ticket that has one of these digests, in a transaction that it returns with the id
/// and the `sub` of the ticket's session. A dead ticket, which anyone can bring, costs one read.
pub async fn take_ticket(
    database: &Database,
    digests: &[String],
) -> sqlx::Result<Option<(Transaction, String, String)>> {
    let select = "SELECT digest, id, sub FROM tickets JOIN sessions ON id = session, clock
        WHERE digest IN ({rows}) AND tickets.expires_ms > now_ms";
    let digests = bulk::column(digests);
    let mut found: Vec<(String, String, String)> =
        bulk::fetch(&mut *database.readers().acquire().await?, select, &[], &digests).await?;
    let Some((digest, id, sub)) = found.pop() else { return Ok(None) };
    let mut transaction = lock::begin(database, Lock::Person(&sub)).await?;
    let delete = sqlx::query(
        "DELETE FROM tickets WHERE digest = $1 AND EXISTS (SELECT 1 FROM sessions WHERE id = $2)",
    );
    let taken = delete.bind(digest).bind(&id).execute(&mut *transaction).await?;
    Ok((taken.rows_affected() == 1).then_some((transaction, id, sub)))
}
