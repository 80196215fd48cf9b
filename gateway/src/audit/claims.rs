//! Claims on idempotency keys. A claim commits with its call's `intent` entry, so whichever
//! gateway commits first is the only one that forwards the call.

use std::collections::{HashMap, HashSet};

use loggia_database::{Database, bulk};
use loggia_protocol::Digest;
use sqlx::AnyConnection;

#[derive(Clone, Copy, Debug)]
pub struct KeyClaim {
    key: Digest,
    request: Digest,
    /// As 0.1.0 stored `request`, in a claim that may outlast the upgrade.
    unsalted: Digest,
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
        Self { key, request, unsalted: request, attempt: rand::random() }
    }

    /// Mixes in the key as it was sent, which the store does not have. Otherwise the row would
    /// confirm a guess at an argument that the audit log blanks.
    #[must_use]
    pub fn salted_with(self, key: &str) -> Self {
        Self { request: Digest::of_bytes([&self.unsalted.0, key.as_bytes()].concat()), ..self }
    }

    fn is_for(&self, request: &[u8]) -> bool {
        request == self.request.0 || request == self.unsalted.0
    }

    /// Whether an earlier attempt has claimed this key for this request.
    pub async fn is_held(self, database: &Database) -> sqlx::Result<bool> {
        let query = sqlx::query_scalar("SELECT request FROM claims WHERE digest = $1");
        let held: Option<Vec<u8>> =
            query.bind(&self.key.0[..]).fetch_optional(database.readers()).await?;
        Ok(held.is_some_and(|request| self.is_for(&request)))
    }
}

/// What stood in the way of the claims that failed, by attempt.
#[derive(Default)]
pub(super) struct Conflicts(HashMap<i64, Claimed>);

impl Conflicts {
    pub fn of(&self, claim: KeyClaim) -> Option<Claimed> {
        self.0.get(&claim.attempt).copied()
    }
}

/// Inserts [`rows`], which a statement has as `new`.
pub(super) const INSERT: &str =
    "INSERT INTO claims SELECT digest, request, attempt, now_ms FROM new, clock WHERE TRUE";
pub(super) const WITH_NEW: &str = "WITH new (digest, request, attempt) AS ({rows})";

/// In one order, so that two gateways that want the same keys cannot deadlock.
pub(super) fn rows(claims: &mut [KeyClaim]) -> Vec<[bulk::Value<'_>; 3]> {
    claims.sort_by_key(|claim| claim.key.0);
    claims
        .iter()
        .map(|it| [it.key.0[..].into(), it.request.0[..].into(), it.attempt.into()])
        .collect()
}

pub(super) async fn take(
    connection: &mut AnyConnection,
    mut claims: Vec<KeyClaim>,
) -> sqlx::Result<Conflicts> {
    let insert = &format!("{WITH_NEW} {INSERT} ON CONFLICT DO NOTHING RETURNING attempt");
    let rows = rows(&mut claims);
    let taken = HashSet::<(i64,)>::from_iter(bulk::fetch(connection, insert, &[], &rows).await?);
    claims.retain(|claim| !taken.contains(&(claim.attempt,)));

    let keys = bulk::column(claims.iter().map(|claim| &claim.key.0[..]));
    let select = "SELECT digest, request FROM claims WHERE digest IN ({rows})";
    let held = bulk::fetch(connection, select, &[], &keys).await?;
    let held = HashMap::<Vec<u8>, Vec<u8>>::from_iter(held);
    // A key that was released meanwhile counts as taken: the caller is told to check, and may retry.
    let conflict = |claim: &KeyClaim| match held.get(&claim.key.0[..]) {
        Some(request) if !claim.is_for(request) => (claim.attempt, Claimed::ForAnotherRequest),
        _ => (claim.attempt, Claimed::ForThisRequest),
    };
    Ok(Conflicts(claims.iter().map(conflict).collect()))
}

pub(super) async fn release(
    connection: &mut AnyConnection,
    claims: &[KeyClaim],
) -> sqlx::Result<()> {
    let keys = bulk::column(claims.iter().map(|claim| &claim.key.0[..]));
    let rows = keys.iter().zip(claims).map(|([key], claim)| [*key, claim.attempt.into()]);
    let rows = Vec::from_iter(rows);
    let delete = "WITH released (digest, attempt) AS ({rows}) DELETE FROM claims
        WHERE digest IN (SELECT digest FROM released) AND attempt IN (SELECT attempt FROM released)";
    bulk::execute(connection, delete, &rows).await
}
