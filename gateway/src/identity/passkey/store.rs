//! Passkeys and their challenges in the database.

use loggia_database::Transaction;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use sqlx::AnyExecutor;
use webauthn_rs::{DEFAULT_AUTHENTICATOR_TIMEOUT, prelude::Passkey};

use super::{Purpose, id_of};
use crate::base::store::transaction::decode;

pub async fn any(executor: impl AnyExecutor<'_>, sub: &str) -> sqlx::Result<bool> {
    let count = sqlx::query_scalar::<_, i64>("SELECT COUNT(*) FROM passkeys WHERE sub = $1");
    Ok(count.bind(sub).fetch_one(executor).await? > 0)
}

/// As the page lists them.
pub async fn list(executor: impl AnyExecutor<'_>, sub: &str) -> sqlx::Result<Vec<Value>> {
    let query = sqlx::query_as::<_, (String, String, i64, Option<i64>)>(
        "SELECT id, name, added_ms, used_ms FROM passkeys WHERE sub = $1 ORDER BY added_ms",
    );
    let rows = query.bind(sub).fetch_all(executor).await?.into_iter();
    let listed = rows.map(|(id, name, added_ms, used_ms)| {
        json!({ "id": id, "name": name, "added_ms": added_ms, "used_ms": used_ms })
    });
    Ok(listed.collect())
}

pub async fn credentials(transaction: &mut Transaction, sub: &str) -> sqlx::Result<Vec<Passkey>> {
    let query = sqlx::query_scalar::<_, String>("SELECT credential FROM passkeys WHERE sub = $1");
    query.bind(sub).fetch_all(&mut **transaction).await?.iter().map(|it| decode(it)).collect()
}

/// `false` if anybody already has this credential.
pub async fn add(
    transaction: &mut Transaction,
    sub: &str,
    name: &str,
    passkey: &Passkey,
) -> sqlx::Result<bool> {
    let added = sqlx::query(
        "INSERT INTO passkeys (id, sub, name, credential, added_ms)
         VALUES ($1, $2, $3, $4, (SELECT now_ms FROM clock)) ON CONFLICT DO NOTHING",
    )
    .bind(id_of(passkey))
    .bind(sub)
    .bind(name)
    .bind(json!(passkey).to_string());
    Ok(added.execute(&mut **transaction).await?.rows_affected() == 1)
}

pub async fn note_use(transaction: &mut Transaction, passkey: &Passkey) -> sqlx::Result<()> {
    let update =
        "UPDATE passkeys SET credential = $2, used_ms = (SELECT now_ms FROM clock) WHERE id = $1";
    let update = sqlx::query(update).bind(id_of(passkey)).bind(json!(passkey).to_string());
    update.execute(&mut **transaction).await.map(drop)
}

/// Also voids the person's open challenges, since this passkey may have authorized one.
pub async fn remove(transaction: &mut Transaction, sub: &str, id: &str) -> sqlx::Result<()> {
    let passkey = sqlx::query("DELETE FROM passkeys WHERE sub = $1 AND id = $2");
    passkey.bind(sub).bind(id).execute(&mut **transaction).await?;
    let challenges = sqlx::query(
        "DELETE FROM passkey_challenges WHERE session IN (SELECT id FROM sessions WHERE sub = $1)",
    );
    challenges.bind(sub).execute(&mut **transaction).await.map(drop)
}

/// Replaces any earlier challenge for the same purpose.
pub async fn put_challenge(
    transaction: &mut Transaction,
    session: &str,
    purpose: Purpose<'_>,
    ceremony: &impl Serialize,
) -> sqlx::Result<()> {
    let purpose = json!(purpose).to_string();
    let stale = sqlx::query(
        "DELETE FROM passkey_challenges
         WHERE session = $1 AND (purpose = $2 OR expires_ms <= (SELECT now_ms FROM clock))",
    );
    stale.bind(session).bind(&purpose).execute(&mut **transaction).await?;
    sqlx::query("INSERT INTO passkey_challenges SELECT $1, $2, $3, now_ms + $4 FROM clock")
        .bind(session)
        .bind(purpose)
        .bind(json!(ceremony).to_string())
        .bind(DEFAULT_AUTHENTICATOR_TIMEOUT.as_millis() as i64)
        .execute(&mut **transaction)
        .await
        .map(drop)
}

/// Uses a challenge up, whether or not its answer is then accepted.
pub async fn take_challenge<T: DeserializeOwned>(
    transaction: &mut Transaction,
    session: &str,
    purpose: Purpose<'_>,
) -> sqlx::Result<Option<T>> {
    let take = sqlx::query_scalar::<_, String>(
        "DELETE FROM passkey_challenges
         WHERE session = $1 AND purpose = $2 AND expires_ms > (SELECT now_ms FROM clock)
         RETURNING ceremony",
    );
    let take = take.bind(session).bind(json!(purpose).to_string());
    take.fetch_all(&mut **transaction).await?.first().map(|it| decode(it)).transpose()
}
