//! Claims on idempotency keys. A claim commits with its call's `intent` entry, so whichever
//! gateway commits first is the only one that forwards the call.

use std::collections::HashSet;

use loggia_database::{Database, Transaction, now_ms};
use loggia_protocol::Digest;
use sqlx::AssertSqlSafe;

use super::chain::{ROWS_PER_INSERT, placeholders};

const KEPT_MS: i64 = 24 * 3_600_000;

#[derive(Clone, Copy, Debug)]
pub struct KeyClaim {
    key: Digest,
    request: Digest,
    attempt: i64,
}

/// The key was claimed before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claimed {
    ForThisRequest,
    ForAnotherRequest,
}

impl KeyClaim {
    pub fn new(key: Digest, request: Digest) -> Self {
        Self { key, request, attempt: rand::random() }
    }

    /// Whether an earlier attempt has claimed this key for this request.
    pub async fn is_held(self, database: &Database) -> sqlx::Result<bool> {
        let query = sqlx::query("SELECT 1 FROM claims WHERE digest = $1 AND request = $2");
        let query = query.bind(&self.key.0[..]).bind(&self.request.0[..]);
        Ok(query.fetch_optional(database.readers()).await?.is_some())
    }
}

/// Returns the claims' attempts that succeeded.
pub(super) async fn take(
    transaction: &mut Transaction,
    claims: &[KeyClaim],
) -> sqlx::Result<Taken> {
    let mut taken = HashSet::new();
    for claims in claims.chunks(ROWS_PER_INSERT) {
        let now = now_ms(transaction).await?;
        let rows = placeholders(claims.len(), 4);
        let sql =
            format!("INSERT INTO claims VALUES {rows} ON CONFLICT DO NOTHING RETURNING attempt");
        let mut insert = sqlx::query_scalar::<_, i64>(AssertSqlSafe(sql));
        for KeyClaim { key, request, attempt } in claims {
            insert = insert.bind(&key.0[..]).bind(&request.0[..]).bind(attempt).bind(now);
        }
        taken.extend(insert.fetch_all(&mut **transaction).await?);
    }
    Ok(Taken(taken))
}

pub(super) struct Taken(HashSet<i64>);

impl Taken {
    /// What stood in the way of `claim`, if anything did.
    pub async fn conflict(
        &self,
        transaction: &mut Transaction,
        claim: &KeyClaim,
    ) -> sqlx::Result<Option<Claimed>> {
        if self.0.contains(&claim.attempt) {
            return Ok(None);
        }
        let query = sqlx::query_scalar("SELECT request FROM claims WHERE digest = $1");
        let request: Vec<u8> = query.bind(&claim.key.0[..]).fetch_one(&mut **transaction).await?;
        Ok(Some(match request == claim.request.0 {
            true => Claimed::ForThisRequest,
            false => Claimed::ForAnotherRequest,
        }))
    }
}

pub(super) async fn release(transaction: &mut Transaction, claim: &KeyClaim) -> sqlx::Result<()> {
    sqlx::query("DELETE FROM claims WHERE digest = $1 AND attempt = $2")
        .bind(&claim.key.0[..])
        .bind(claim.attempt)
        .execute(&mut **transaction)
        .await
        .map(drop)
}

/// Works in small steps, so that calls get their turn at the write lock.
pub(super) async fn prune(database: &Database) -> sqlx::Result<()> {
    loop {
        let mut transaction = database.write().await?;
        let lapsed = now_ms(&mut transaction).await? - KEPT_MS;
        let delete = sqlx::query(
            "DELETE FROM claims
             WHERE digest IN (SELECT digest FROM claims WHERE claimed_ms < $1 LIMIT 1000)",
        );
        let deleted = delete.bind(lapsed).execute(&mut *transaction).await?.rows_affected();
        transaction.commit().await?;
        if deleted < 1000 {
            return Ok(());
        }
    }
}
