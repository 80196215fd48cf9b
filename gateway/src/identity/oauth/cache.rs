//! Connections in memory. Finding one by its token takes a hash and a lock-free lookup.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use loggia_database::{Database, QUERY_TIMEOUT, with_timeout};
use loggia_protocol::{Digest, Refusal, random_id};
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    Agent, Connection, Scope,
    consents::{self, Consent},
    tokens::{ACCESS_LIFETIME_MS, ACCESS_PREFIX},
};
use crate::{
    base::store::unavailable,
    config::Config,
    identity::session::{Session, Sessions},
};

/// A connection is loaded again after this long, which is also how its last use is known.
pub(super) const LEASE_MS: i64 = 60_000;
const LEASE: Duration = Duration::from_millis(LEASE_MS as u64);
/// A store that cannot be written holds up no read for longer.
const NOTE_USE_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Connections {
    database: Database,
    sessions: Arc<Sessions>,
    /// Tells this gateway from others on the store.
    gateway: String,
    cached: papaya::HashMap<Key, Arc<Bearer>>,
    /// For each session, the token that its loaded connections share.
    changes: Mutex<HashMap<String, (Weak<Session>, CancellationToken)>>,
}

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Token(Digest),
    Service(String),
}

/// The session and the connection behind a request to `/mcp`.
pub struct Bearer {
    pub session: Arc<Session>,
    pub connection: Arc<Connection>,
    /// When its token expires.
    pub expires: Instant,
    /// `None` for a service.
    consent: Option<Consent>,
    loaded: Instant,
}

impl Connections {
    pub fn new(database: Database, sessions: Arc<Sessions>) -> Self {
        let (cached, changes) = <_>::default();
        Self { database, sessions, gateway: random_id(), cached, changes }
    }

    pub async fn by_token(
        &self,
        token: &str,
        config: &Config,
    ) -> Result<Option<Arc<Bearer>>, Refusal> {
        if !token.starts_with(ACCESS_PREFIX) {
            return Ok(None);
        }
        self.sessions.require_trusted()?;
        let digest = Digest::of_bytes(token);
        let bearer = match self.current(&Key::Token(digest)) {
            Some(bearer) => Some(bearer),
            None => Box::pin(self.load_token(digest)).await?,
        };
        Ok(bearer.filter(|it| it.is_allowed_by(config)))
    }

    pub async fn of_service(&self, session: Arc<Session>) -> Result<Arc<Bearer>, Refusal> {
        let key = Key::Service(session.id.clone());
        if let Some(bearer) = self.current(&key) {
            return Ok(bearer);
        }
        let (id, client_name) = (session.id.clone(), session.person.name.clone());
        let agent = Agent { connection: id.clone(), client: id, client_name, is_verified: true };
        let changed = self.watch(&session);
        let connection = Box::pin(self.load(&session, agent, Scope::default(), changed));
        let connection = connection.await.map_err(unavailable)?;
        let (loaded, lifetime) = (Instant::now(), Duration::from_millis(ACCESS_LIFETIME_MS as u64));
        Ok(self.keep(
            key,
            Bearer { session, connection, expires: loaded + lifetime, consent: None, loaded },
        ))
    }

    /// The connection of a call that was handed to one of `session`'s tabs, unless it has ended.
    pub async fn by_id(
        &self,
        session: &Session,
        id: &str,
    ) -> sqlx::Result<Option<Arc<Connection>>> {
        let stored = consents::find(&self.database, id).await?;
        let Some(stored) = stored.filter(|it| it.session == session.id) else { return Ok(None) };
        let Consent { agent, scope, .. } = stored.consent;
        Ok(Some(self.connection(session, agent, scope, CancellationToken::new(), Vec::new())))
    }

    /// Call after a change to one of the session's connections has committed.
    pub fn invalidate(&self, session: &str) {
        self.changes.lock().remove(session).inspect(|(_, changed)| changed.cancel());
    }

    /// A session that nothing holds any more has no stream to wake either.
    pub fn forget_unused(&self) {
        self.cached.pin().retain(|_, bearer| bearer.is_current());
        self.changes.lock().retain(|_, (session, _)| session.strong_count() > 0);
    }

    fn current(&self, key: &Key) -> Option<Arc<Bearer>> {
        self.cached.pin().get(key).filter(|bearer| bearer.is_current()).cloned()
    }

    fn keep(&self, key: Key, bearer: Bearer) -> Arc<Bearer> {
        let bearer = Arc::new(bearer);
        self.cached.pin().insert(key, bearer.clone());
        bearer
    }

    /// Taken before the connection is read, so that no change after that is missed.
    fn watch(&self, session: &Arc<Session>) -> CancellationToken {
        let mut changes = self.changes.lock();
        let (held, changed) = changes.entry(session.id.clone()).or_default();
        *held = Arc::downgrade(session);
        changed.clone()
    }

    async fn load_token(&self, digest: Digest) -> Result<Option<Arc<Bearer>>, Refusal> {
        let loaded = Instant::now();
        let query = sqlx::query_as::<_, (String, String, i64)>(
            "SELECT id, session, issued_ms + $2 - now_ms
             FROM connection_tokens JOIN connections ON id = connection, clock
             WHERE access = $1 AND issued_ms + $2 > now_ms",
        );
        let query = query.bind(digest.to_string()).bind(ACCESS_LIFETIME_MS);
        let row = with_timeout(QUERY_TIMEOUT, query.fetch_optional(self.database.readers())).await;
        let Some((id, session, left_ms)) = row.map_err(unavailable)? else { return Ok(None) };
        let Some(session) = self.sessions.find_by_id(&session).await? else { return Ok(None) };

        let changed = self.watch(&session);
        let stored = with_timeout(QUERY_TIMEOUT, consents::find(&self.database, &id)).await;
        let Some(consents::StoredConnection { consent, .. }) = stored.map_err(unavailable)? else {
            return Ok(None);
        };
        let connection = self.load(&session, consent.agent.clone(), consent.scope.clone(), changed);
        let connection = connection.await.map_err(unavailable)?;
        let expires = loaded + Duration::from_millis(left_ms as u64);
        let bearer = Bearer { session, connection, expires, consent: Some(consent), loaded };
        Ok(Some(self.keep(Key::Token(digest), bearer)))
    }

    async fn load(
        &self,
        session: &Session,
        agent: Agent,
        scope: Scope,
        changed: CancellationToken,
    ) -> sqlx::Result<Arc<Connection>> {
        // Before the contexts are read: whoever changes one later then knows to wait for this gateway.
        _ = with_timeout(NOTE_USE_TIMEOUT, self.note_use(session, &agent.connection)).await;
        let query = "SELECT app, context FROM connection_contexts WHERE connection = $1";
        let query = sqlx::query_as(query).bind(&agent.connection);
        let contexts =
            with_timeout(QUERY_TIMEOUT, query.fetch_all(self.database.readers())).await?;
        Ok(self.connection(session, agent, scope, changed, contexts))
    }

    async fn note_use(&self, session: &Session, id: &str) -> sqlx::Result<()> {
        if session.is_service() {
            let query = sqlx::query(
                "INSERT INTO connections (id, sub, consent, salt, allowed_ms)
                 VALUES ($1, $1, 'null', '', 0) ON CONFLICT (id) DO NOTHING",
            );
            query.bind(id).execute(self.database.writers()).await?;
        }
        let query = sqlx::query(
            "UPDATE connections SET gateway = $2, used_ms = clock.now_ms, shared_ms =
                CASE WHEN gateway <> $2 AND used_ms > clock.now_ms - $3 THEN clock.now_ms ELSE shared_ms END
             FROM clock WHERE id = $1",
        );
        let query = query.bind(id).bind(&self.gateway).bind(2 * LEASE_MS);
        query.execute(self.database.writers()).await.map(drop)
    }

    fn connection(
        &self,
        session: &Session,
        agent: Agent,
        scope: Scope,
        changed: CancellationToken,
        contexts: Vec<(String, String)>,
    ) -> Arc<Connection> {
        let (sub, session) = (session.person.sub.clone(), session.id.clone());
        let (contexts, database) = (contexts.into_iter().collect(), self.database.clone());
        Arc::new(Connection { agent, scope, changed, contexts, sub, session, database })
    }
}

impl Bearer {
    /// Whether it is still as it was when it was loaded.
    pub fn holds_under(&self, config: &Config) -> bool {
        self.is_unchanged() && self.is_allowed_by(config)
    }

    fn is_allowed_by(&self, config: &Config) -> bool {
        self.consent.as_ref().is_none_or(|consent| consent.is_valid_under(config))
    }

    fn is_unchanged(&self) -> bool {
        !self.session.is_invalidated() && !self.connection.changed.is_cancelled()
    }

    fn is_current(&self) -> bool {
        Instant::now() < self.expires.min(self.loaded + LEASE) && self.is_unchanged()
    }
}
