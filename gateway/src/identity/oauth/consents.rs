//! Connections in the store: making, listing and ending them.

use loggia_database::{Database, Transaction};
use loggia_protocol::{Digest, Refusal, random_id};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Agent, Client, Scope, tokens};
use crate::{
    audit::{self, Kind},
    base::{
        refusal::not_signed_in,
        store::{
            lock::{self, Lock},
            notices::{self, Notice},
            transaction::{TxResult, commit, decode},
            unavailable,
        },
    },
    config::{Config, RedirectUri},
    identity::session::Session,
};

const CODE_LIFETIME_MS: i64 = 120_000;
const MAX_PER_SESSION: i64 = 100;

/// What a person allowed, and to whom.
#[derive(Clone, Serialize, Deserialize)]
pub struct Consent {
    pub agent: Agent,
    pub scope: Scope,
    /// Only a digest, since a `client_id` can be long.
    pub client_id: Digest,
    pub redirect_uri: RedirectUri,
    pub code_challenge: String,
    /// The gateway's `public_url`.
    pub resource: String,
}

pub struct StoredConnection {
    pub consent: Consent,
    pub sub: String,
    pub session: String,
}

pub struct ListedConnection {
    pub consent: Consent,
    pub session: String,
    pub allowed_ms: i64,
    /// To within a minute.
    pub used_ms: Option<i64>,
}

impl Consent {
    pub fn is_valid_under(&self, config: &Config) -> bool {
        let is_allowed =
            |mcp| Client::is_still_allowed(&self.agent.client, &self.redirect_uri, mcp);
        self.resource == config.public_url.origin() && config.mcp.as_ref().is_some_and(is_allowed)
    }
}

/// Returns the authorization code.
pub async fn allow(
    database: &Database,
    session: &Session,
    consent: &Consent,
) -> Result<String, Refusal> {
    let begun = lock::begin(database, Lock::Person(&session.person.sub)).await;
    let mut transaction = begun.map_err(unavailable)?;
    let code = insert(&mut transaction, session, consent).await;
    commit(transaction, code).await
}

async fn insert(
    transaction: &mut Transaction,
    session: &Session,
    consent: &Consent,
) -> TxResult<String> {
    let count = sqlx::query_scalar::<_, i64>("SELECT COUNT(*) FROM connections WHERE session = $1");
    if count.bind(&session.id).fetch_one(&mut **transaction).await? >= MAX_PER_SESSION {
        let message = format!(
            "You have connected {MAX_PER_SESSION} agents since you signed in. Disconnect one first."
        );
        return Err(Refusal::conflict("too_many_connections", message).into());
    }
    let added = sqlx::query(
        "INSERT INTO connections (id, session, sub, consent, salt, allowed_ms, code_expires_ms)
         SELECT $1, id, sub, $3, $4, now_ms, now_ms + $5 FROM sessions, clock WHERE id = $2",
    )
    .bind(&consent.agent.connection)
    .bind(&session.id)
    .bind(json!(consent).to_string())
    .bind(random_id())
    .bind(CODE_LIFETIME_MS);
    if added.execute(&mut **transaction).await?.rows_affected() == 0 {
        return Err(not_signed_in().into());
    }
    let code = random_id();
    tokens::store(transaction, &consent.agent.connection, 0, &code, &random_id()).await?;

    let Consent { scope, redirect_uri, .. } = consent;
    let detail = json!({ "apps": scope.apps, "read_only": scope.read_only, "to": redirect_uri });
    let entry = audit::Entry::new(Kind::Connection, "allowed").with_detail(detail);
    let entry = entry.by(&session.person.sub, &session.id).through(Some(consent.agent.for_audit()));
    audit::append(transaction, &entry).await?;
    Ok(code)
}

/// A connection whose code has been exchanged, and whose session is live.
pub async fn find(database: &Database, id: &str) -> sqlx::Result<Option<StoredConnection>> {
    let query = sqlx::query_as::<_, (String, String, String)>(
        "SELECT consent, sessions.sub, session FROM connections JOIN sessions ON sessions.id = session, clock
         WHERE connections.id = $1 AND code_expires_ms IS NULL AND expires_ms > now_ms",
    );
    // PostgreSQL fails on a NUL, which no id has.
    let row = query.bind(id.replace('\0', " ")).fetch_optional(database.readers()).await?;
    row.map(|(consent, sub, session)| {
        Ok(StoredConnection { consent: decode(&consent)?, sub, session })
    })
    .transpose()
}

/// From all of a person's sessions, newest first.
pub async fn of_person(database: &Database, sub: &str) -> sqlx::Result<Vec<ListedConnection>> {
    let query = sqlx::query_as::<_, (String, String, i64, i64)>(
        "SELECT consent, session, allowed_ms, used_ms
         FROM connections JOIN sessions ON sessions.id = session, clock
         WHERE connections.sub = $1 AND code_expires_ms IS NULL AND expires_ms > now_ms
         ORDER BY allowed_ms DESC LIMIT 1000",
    );
    let rows = query.bind(sub).fetch_all(database.readers()).await?.into_iter();
    rows.map(|(consent, session, allowed_ms, used_ms)| {
        let used_ms = (used_ms > 0).then_some(used_ms);
        Ok(ListedConnection { consent: decode(&consent)?, session, allowed_ms, used_ms })
    })
    .collect()
}

/// Ends a connection on every gateway, and records why.
pub async fn end(database: &Database, stored: &StoredConnection, why: &str) -> sqlx::Result<()> {
    let StoredConnection { consent: Consent { agent, .. }, sub, session } = stored;
    let mut transaction = lock::begin(database, Lock::Person(sub)).await?;
    let delete = sqlx::query("DELETE FROM connections WHERE id = $1").bind(&agent.connection);
    if delete.execute(&mut *transaction).await?.rows_affected() > 0 {
        let entry = audit::Entry::new(Kind::Connection, why).by(sub, session);
        audit::append(&mut transaction, &entry.through(Some(agent.for_audit()))).await?;
        notices::post(&mut transaction, &stored.notice()).await?;
    }
    transaction.commit().await
}

impl StoredConnection {
    pub(super) fn notice(&self) -> Notice {
        Notice::ConnectionsChanged { session: self.session.clone(), sub: Some(self.sub.clone()) }
    }
}
