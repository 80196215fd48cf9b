//! What the database keeps between a session and the provider.

use std::{collections::BTreeSet, time::Duration};

use http::HeaderMap;
use loggia_database::Transaction;
use loggia_protocol::Digest;
use oauth2::TokenResponse;
use serde::{Deserialize, Serialize};
use sqlx::AnyExecutor;

use super::{
    claims::ClaimsReport,
    provider::{Issued, Provider},
    verify::{CLOCK_SKEW_SECONDS, MAX_LOGOUT_AGE_SECONDS},
};
use crate::{config::OidcSignIn, identity::session::cookie};

/// A longer ID token would not fit in the address that signs a person out.
const MAX_HINT_BYTES: usize = 6 * 1024;

#[derive(Serialize, Deserialize)]
pub struct Tokens {
    /// These two are the first ID token's, and a later one must agree.
    pub nonce: String,
    pub audiences: BTreeSet<String>,
    pub refresh: Option<String>,
    /// The latest ID token.
    pub hint: Option<String>,
}

#[derive(sqlx::FromRow)]
pub struct ProviderSession {
    pub issuer: String,
    pub tokens: String,
    pub report: String,
    pub lease: Option<String>,
    /// The session's, as JSON.
    pub person: String,
    pub unconfirmed_ms: i64,
    pub due_in_ms: i64,
    due_ms: i64,
}

impl Tokens {
    /// A provider sends again only the tokens that it replaces.
    pub fn updated(self, issued: &Issued) -> Self {
        let hint = issued.extra_fields().id_token.clone().filter(|it| it.len() <= MAX_HINT_BYTES);
        let refresh = issued.refresh_token().map(|token| token.secret().clone());
        Self { refresh: refresh.or(self.refresh), hint: hint.or(self.hint), ..self }
    }
}

pub async fn find(
    executor: impl AnyExecutor<'_>,
    session: &str,
) -> sqlx::Result<Option<ProviderSession>> {
    let query = sqlx::query_as(
        "SELECT issuer, tokens, report, lease, person, due_ms,
            now_ms - vouched_ms AS unconfirmed_ms, due_ms - now_ms AS due_in_ms
         FROM oidc_links JOIN sessions ON id = session, clock WHERE session = $1",
    );
    query.bind(session).fetch_optional(executor).await
}

/// Replaces any link that the session had, and with it the lease of a refresh under way.
pub async fn create(
    transaction: &mut Transaction,
    provider: &Provider,
    session: &str,
    sid: Option<&str>,
    tokens: &Tokens,
    headers: &HeaderMap,
) -> sqlx::Result<()> {
    let delete = sqlx::query("DELETE FROM oidc_links WHERE session = $1");
    delete.bind(session).execute(&mut **transaction).await?;
    sqlx::query("INSERT INTO oidc_links VALUES ($1, $2, $3, $4, '', 0, 0, 0, NULL, $5)")
        .bind(session)
        .bind(&provider.settings.issuer)
        .bind(sid)
        .bind(provider.tokens.seal(tokens))
        .bind(browser(headers))
        .execute(&mut **transaction)
        .await
        .map(drop)
}

/// The id and the `sub` of the live session that this browser signed in to.
pub async fn session_of_browser(
    transaction: &mut Transaction,
    headers: &HeaderMap,
) -> sqlx::Result<Option<(String, String)>> {
    let Some(browser) = browser(headers) else { return Ok(None) };
    let query = sqlx::query_as(
        "SELECT id, sub FROM sessions JOIN oidc_links ON id = session, clock
         WHERE browser = $1 AND expires_ms > now_ms",
    );
    query.bind(browser).fetch_optional(&mut **transaction).await
}

fn browser(headers: &HeaderMap) -> Option<String> {
    cookie::get(headers, cookie::SIGNIN).map(|value| Digest::of_bytes(value).to_string())
}

/// Records that the provider has just confirmed the person, and ends `lease`. Returns whether the
/// link still had it.
pub async fn mark_confirmed(
    store: impl AnyExecutor<'_>,
    settings: &OidcSignIn,
    session: &str,
    lease: Option<&str>,
    report: &ClaimsReport,
) -> sqlx::Result<bool> {
    let update = sqlx::query(
        "UPDATE oidc_links
         SET report = $3, vouched_ms = now_ms, stale_ms = now_ms + $4, due_ms = now_ms + $5, lease = NULL
         FROM clock WHERE session = $1 AND COALESCE(lease, '') = $2",
    )
    .bind(session)
    .bind(lease.unwrap_or_default())
    .bind(serde_json::json!(report).to_string())
    // Late enough that a session in use has been refreshed by then.
    .bind((settings.refresh + settings.grace.min(settings.refresh / 5)).as_millis() as i64)
    .bind(settings.refresh.as_millis() as i64);
    Ok(update.execute(store).await?.rows_affected() == 1)
}

/// Sets when the next refresh is due and who has the lease, if the link is still as it was `read`.
pub async fn schedule(
    store: impl AnyExecutor<'_>,
    session: &str,
    read: &ProviderSession,
    due_in: Duration,
    lease: Option<&str>,
) -> sqlx::Result<bool> {
    let update = sqlx::query(
        "UPDATE oidc_links SET due_ms = (SELECT now_ms FROM clock) + $2, lease = $3
         WHERE session = $1 AND due_ms = $4 AND tokens = $5",
    );
    let update = update.bind(session).bind(due_in.as_millis() as i64).bind(lease);
    Ok(update.bind(read.due_ms).bind(&read.tokens).execute(store).await?.rows_affected() == 1)
}

pub async fn keep_tokens(
    store: impl AnyExecutor<'_>,
    session: &str,
    lease: &str,
    sealed: &str,
) -> sqlx::Result<()> {
    let query = sqlx::query("UPDATE oidc_links SET tokens = $3 WHERE session = $1 AND lease = $2");
    query.bind(session).bind(lease).bind(sealed).execute(store).await.map(drop)
}

/// The id and the `sub` of each session that a logout token names. A session whose ID token had no
/// `sid` is named by its person alone.
pub async fn named(
    store: impl AnyExecutor<'_>,
    issuer: &str,
    sub: Option<&str>,
    sid: Option<&str>,
) -> sqlx::Result<Vec<(String, String)>> {
    let query = match sub {
        Some(sub) => sqlx::query_as(
            "SELECT id, sub FROM sessions JOIN oidc_links ON id = session
             WHERE sub = $1 AND COALESCE(sid = $2, TRUE)",
        )
        .bind(sub),
        None => sqlx::query_as(
            "SELECT id, sub FROM sessions JOIN oidc_links ON id = session
             WHERE issuer = $1 AND sid = $2",
        )
        .bind(issuer),
    };
    query.bind(sid).fetch_all(store).await
}

/// Whether this is the first use of a logout token.
pub async fn spend(transaction: &mut Transaction, token: Digest) -> sqlx::Result<bool> {
    let insert = sqlx::query(
        "INSERT INTO oidc_logouts VALUES ($1, (SELECT now_ms FROM clock) + $2)
         ON CONFLICT DO NOTHING",
    );
    let insert = insert
        .bind(token.to_string())
        .bind((MAX_LOGOUT_AGE_SECONDS + 2 * CLOCK_SKEW_SECONDS) * 1000);
    Ok(insert.execute(&mut **transaction).await?.rows_affected() == 1)
}
