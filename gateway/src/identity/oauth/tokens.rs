//! Codes and tokens.
//!
//! Each pair of tokens is derived from the refresh token before it, and a salt. So a client whose
//! processes refresh at the same time can be given the current pair again, although the store
//! holds only digests.

use aws_lc_rs::hmac;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use loggia_database::{Database, Transaction};
use loggia_protocol::{Digest, Refusal};
use serde::Serialize;
use sqlx::AnyExecutor;

use super::consents::StoredConnection;
use crate::{
    base::{
        refusal::bad_request,
        store::{
            lock::{self, Lock},
            notices,
            transaction::{TxResult, decode},
        },
    },
    config::Config,
};

pub(super) const ACCESS_LIFETIME_MS: i64 = 3_600_000;
/// How long a replaced refresh token still gets the current pair. After that it counts as stolen.
const GRACE_MS: i64 = 600_000;
/// Each replaced token is kept for a day at least, or a thief could refresh until the reuse of one
/// went unseen.
const MAX_GENERATIONS: i64 = 1000;
const RETENTION_MS: i64 = 86_400_000;
/// The prefixes let secret scanners recognize tokens.
pub const ACCESS_PREFIX: &str = "loggia_at_";
const REFRESH_PREFIX: &str = "loggia_rt_";

#[derive(Serialize)]
pub struct Tokens {
    access_token: String,
    token_type: &'static str,
    expires_in: i64,
    refresh_token: String,
}

pub enum Grant<'a> {
    Code { code: &'a str, verifier: &'a str, redirect_uri: Option<&'a str> },
    Refresh(&'a str),
}

pub enum Exchange {
    Issued(Tokens),
    /// Two parties have had this refresh token, so the connection must end.
    Reused(Box<StoredConnection>),
}

/// A code or a refresh token, as the store knows it.
struct PresentedToken {
    stored: StoredConnection,
    salt: String,
    generation: i64,
    newest: i64,
    newest_age_ms: i64,
    /// How long ago it was replaced, if it has been.
    replaced_ms: Option<i64>,
    is_code_live: bool,
}

/// Writes only for a grant that is good, so a stranger takes no lock.
pub async fn exchange(
    database: &Database,
    config: &Config,
    client_id: &str,
    grant: Grant<'_>,
) -> TxResult<Exchange> {
    let (Grant::Code { code: secret, .. } | Grant::Refresh(secret)) = grant;
    let checked = |found: Option<PresentedToken>| {
        let found = found.ok_or_else(|| invalid("It is unknown, or its session has ended."))?;
        found.check(config, client_id, &grant).map(|()| found)
    };
    let mut presented = checked(find(database.readers(), secret).await?)?;
    if presented.replaced_ms.is_none() {
        let sub = presented.stored.sub.clone();
        let mut transaction = lock::begin(database, Lock::Person(&sub)).await?;
        presented = checked(find(&mut *transaction, secret).await?)?;
        if presented.replaced_ms.is_none() {
            let tokens = presented.replace(&mut transaction, secret).await?;
            transaction.commit().await?;
            return Ok(Exchange::Issued(tokens));
        }
    }
    Ok(match presented.replaced_ms {
        Some(..=GRACE_MS) => {
            let steps = presented.newest - presented.generation;
            Exchange::Issued(derive(&presented.salt, secret, steps, presented.newest_age_ms))
        }
        _ => Exchange::Reused(presented.stored.into()),
    })
}

/// The connection that an access or a refresh token belongs to.
pub async fn connection_of(database: &Database, token: &str) -> sqlx::Result<Option<String>> {
    let query = "SELECT connection FROM connection_tokens WHERE access = $1 OR refresh = $1";
    let query = sqlx::query_scalar(query).bind(Digest::of_bytes(token).to_string());
    query.fetch_optional(database.readers()).await
}

pub(super) async fn store(
    transaction: &mut Transaction,
    connection: &str,
    generation: i64,
    refresh: &str,
    access: &str,
) -> sqlx::Result<()> {
    let query =
        sqlx::query("INSERT INTO connection_tokens SELECT $1, $2, $3, $4, now_ms FROM clock")
            .bind(Digest::of_bytes(refresh).to_string())
            .bind(Digest::of_bytes(access).to_string())
            .bind(connection)
            .bind(generation);
    query.execute(&mut **transaction).await.map(drop)
}

impl PresentedToken {
    fn check(&self, config: &Config, client_id: &str, grant: &Grant) -> Result<(), Refusal> {
        let consent = &self.stored.consent;
        if consent.client_id != Digest::of_bytes(client_id) {
            return Err(invalid("It was issued to another client."));
        }
        if !consent.is_valid_under(config) {
            return Err(invalid("The gateway no longer allows this client."));
        }
        let Grant::Code { verifier, redirect_uri, .. } = *grant else {
            // As a refresh token, a code would need no verifier.
            return (self.generation > 0).then_some(()).ok_or_else(|| invalid("It is a code."));
        };
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(Digest::of_bytes(verifier).0);
        if self.generation > 0 || !self.is_code_live {
            Err(invalid("The code has been used, or has expired."))
        } else if redirect_uri.is_some_and(|it| it.parse().as_ref() != Ok(&consent.redirect_uri)) {
            Err(invalid("`redirect_uri` is not the one that the code was sent to."))
        } else if !(43..=128).contains(&verifier.len()) || challenge != consent.code_challenge {
            Err(invalid("`code_verifier` does not match the challenge."))
        } else {
            Ok(())
        }
    }

    async fn replace(&self, transaction: &mut Transaction, secret: &str) -> TxResult<Tokens> {
        let (id, generation) = (&self.stored.consent.agent.connection, self.generation + 1);
        let tokens = derive(&self.salt, secret, 1, 0);
        store(transaction, id, generation, &tokens.refresh_token, &tokens.access_token).await?;
        if generation == 1 {
            let query = sqlx::query("UPDATE connections SET code_expires_ms = NULL WHERE id = $1");
            query.bind(id).execute(&mut **transaction).await?;
            notices::post(transaction, &self.stored.notice()).await?;
        } else if generation >= MAX_GENERATIONS {
            let query = sqlx::query(
                "DELETE FROM connection_tokens WHERE connection = $1 AND generation = $2
                 AND issued_ms < (SELECT now_ms FROM clock) - $3",
            );
            let query = query.bind(id).bind(generation - MAX_GENERATIONS).bind(RETENTION_MS);
            if query.execute(&mut **transaction).await?.rows_affected() == 0 {
                return Err(invalid("It has been refreshed 1,000 times in a day.").into());
            }
        }
        Ok(tokens)
    }
}

async fn find(
    executor: impl AnyExecutor<'_>,
    secret: &str,
) -> sqlx::Result<Option<PresentedToken>> {
    type Row = (String, String, String, String, i64, i64, i64, Option<i64>, Option<i64>);
    let query = sqlx::query_as::<_, Row>(
        "SELECT consent, sessions.sub, session, salt, this.generation, newest.generation,
                now_ms - newest.issued_ms, now_ms - successor.issued_ms, code_expires_ms - now_ms
         FROM connection_tokens this
         JOIN connections ON connections.id = this.connection
         JOIN sessions ON sessions.id = session
         JOIN connection_tokens newest ON newest.connection = this.connection
         LEFT JOIN connection_tokens successor
            ON successor.connection = this.connection AND successor.generation = this.generation + 1
         CROSS JOIN clock
         WHERE this.refresh = $1 AND expires_ms > now_ms ORDER BY newest.generation DESC LIMIT 1",
    );
    let row = query.bind(Digest::of_bytes(secret).to_string()).fetch_optional(executor).await?;
    let Some(row) = row else { return Ok(None) };
    let (consent, sub, session, salt, generation, newest, newest_age_ms, replaced_ms, code_ms) =
        row;
    let stored = StoredConnection { consent: decode(&consent)?, sub, session };
    let is_code_live = code_ms.is_some_and(|left| left > 0);
    Ok(Some(PresentedToken {
        stored,
        salt,
        generation,
        newest,
        newest_age_ms,
        replaced_ms,
        is_code_live,
    }))
}

/// The pair that comes `steps` after `secret`, and was issued `age_ms` ago.
fn derive(salt: &str, secret: &str, steps: i64, age_ms: i64) -> Tokens {
    let key = hmac::Key::new(hmac::HMAC_SHA256, salt.as_bytes());
    let token = |prefix: &str, from: &str| {
        let tag = hmac::sign(&key, format!("{prefix}{from}").as_bytes());
        format!("{prefix}{}", BASE64_URL_SAFE_NO_PAD.encode(tag))
    };
    let previous = (1..steps).fold(secret.to_owned(), |from, _| token(REFRESH_PREFIX, &from));
    Tokens {
        access_token: token(ACCESS_PREFIX, &previous),
        token_type: "Bearer",
        expires_in: (ACCESS_LIFETIME_MS - age_ms) / 1000,
        refresh_token: token(REFRESH_PREFIX, &previous),
    }
}

fn invalid(why: &str) -> Refusal {
    bad_request("invalid_grant", format!("This grant cannot be used. {why}"))
}
