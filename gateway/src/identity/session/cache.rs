//! Sessions in memory. Finding a cached one takes a hash and a lock-free lookup.

use std::{
    collections::HashMap,
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use http::{HeaderMap, StatusCode};
use loggia_database::{Database, QUERY_TIMEOUT, with_timeout};
use loggia_protocol::{Digest, Refusal};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, RwLock},
    time::timeout_at,
};

use super::{NEVER, Session, cookie, store};
use crate::{base::store::unavailable, config::SessionLimits};

/// How long the cache is believed without hearing from the store. With a second to close its
/// sockets, a session outlives its revocation by at most 30.
const TRUSTED_SECONDS: u64 = 29;
const UNUSED_SECONDS: u64 = 600;
/// Outlasts one request to the provider that times out.
const PROVIDER_CHECK_TIMEOUT: Duration = Duration::from_secs(13);

pub struct Sessions {
    database: Database,
    by_cookie: papaya::HashMap<Digest, CookieTarget>,
    /// Every session that anything still holds, so that a notice reaches open sockets too.
    by_id: Mutex<HashMap<String, Weak<Session>>>,
    /// Read-locked while loading, write-locked to invalidate, so that a row read just before its revocation
    /// is not cached just after.
    loading: RwLock<()>,
    /// Sessions whose idle deadline is due to be pushed back.
    to_renew: Mutex<Vec<String>>,
    renew_every: AtomicU64,
    check_wanted: Notify,
    started: Instant,
    confirmed_at: AtomicU64,
}

/// What a cookie opens.
struct CookieTarget {
    session: Arc<Session>,
    app: Option<String>,
}

impl Sessions {
    pub fn new(database: Database) -> Self {
        let sessions = Self {
            database,
            by_cookie: papaya::HashMap::new(),
            by_id: Mutex::default(),
            loading: RwLock::default(),
            to_renew: Mutex::default(),
            renew_every: AtomicU64::new(1),
            check_wanted: Notify::new(),
            started: Instant::now(),
            confirmed_at: AtomicU64::default(),
        };
        sessions.confirmed_at.store(sessions.now(), Relaxed);
        sessions
    }

    /// The session behind a request to the page's host, or to `app`'s.
    pub async fn find(
        &self,
        headers: &HeaderMap,
        app: Option<&str>,
    ) -> Result<Option<Arc<Session>>, Refusal> {
        let name = if app.is_some() { cookie::APP } else { cookie::SESSION };
        let Some(digest) = cookie::get(headers, name).map(Digest::of_bytes) else {
            return Ok(None);
        };
        let now = self.require_trusted()?;
        let session = match self.cached(digest, app) {
            Some(session) => Some(session),
            None => Box::pin(self.load(digest, app)).await?,
        };
        Ok(session.inspect(|session| self.note_use(session, now)))
    }

    /// Refuses while a revocation may have been missed. Gives the time on the cache's clock.
    pub fn require_trusted(&self) -> Result<u64, Refusal> {
        let now = self.now();
        if self.is_stale(now) {
            let message = "The gateway cannot reach its database, so it cannot tell whether this \
                           session was revoked. Try again shortly.";
            let status = StatusCode::SERVICE_UNAVAILABLE;
            return Err(Refusal::new(status, "store_unavailable", message));
        }
        Ok(now)
    }

    /// [`Self::find`] for an agent's token, which names its session.
    pub async fn find_by_id(&self, id: &str) -> Result<Option<Arc<Session>>, Refusal> {
        self.confirmed(|| self.current(id)).await
    }

    /// Counts as the session's activity.
    pub fn touch(&self, session: &Session) {
        self.note_use(session, self.now());
    }

    /// The session with this id as it is now, unless it has ended.
    pub async fn current(&self, id: &str) -> sqlx::Result<Option<Arc<Session>>> {
        if !self.is_trusted() {
            return Err(loggia_database::no_answer());
        }
        let _loading = self.loading.read().await;
        self.hold(id).await
    }

    /// Completes when a request is waiting for the provider's word on its session.
    pub async fn check_wanted(&self) {
        self.check_wanted.notified().await;
    }

    /// The sessions in use that the provider should be asked about. Each is given out once, until
    /// [`Self::check_after`].
    pub fn take_due(&self) -> Vec<Arc<Session>> {
        let now = self.started.elapsed().as_millis() as u64;
        let take = |at| (at <= now).then_some(NEVER);
        let by_id = self.by_id.lock();
        let held = by_id.values().filter_map(Weak::upgrade);
        held.filter(|it| it.check_at.fetch_update(Relaxed, Relaxed, take).is_ok()).collect()
    }

    pub fn check_after(&self, session: &Session, time: Duration) {
        session.check_at.store((self.started.elapsed() + time).as_millis() as u64, Relaxed);
    }

    /// Call after a change to the stored session has committed.
    pub async fn invalidate(&self, id: &str) {
        let _no_loads = self.loading.write().await;
        if let Some(session) = self.by_id.lock().remove(id).as_ref().and_then(Weak::upgrade) {
            session.invalidate();
        }
    }

    /// Call after applying every notice that had been posted when the store was `asked`.
    pub async fn confirm_current(&self, asked: Instant) {
        self.drop_if_stale().await;
        self.confirmed_at.store(self.seconds_at(asked), Relaxed);
    }

    /// Closes every session's sockets once notices may have been missed.
    pub async fn drop_if_stale(&self) {
        if !self.is_trusted() {
            self.invalidate_all().await;
        }
    }

    pub async fn invalidate_all(&self) {
        let invalidate = || {
            let by_id = std::mem::take(&mut *self.by_id.lock());
            by_id.values().filter_map(Weak::upgrade).for_each(|session| session.invalidate());
        };
        // At once, and again after the loads in flight, which a store that hangs keeps waiting.
        invalidate();
        let _no_loads = self.loading.write().await;
        invalidate();
    }

    /// Records which sessions were used, and ends those that have run out.
    pub async fn renew_and_expire(&self, limits: SessionLimits) -> sqlx::Result<()> {
        self.renew_every.store((limits.idle.as_secs() / 20).clamp(1, 300), Relaxed);
        let used = std::mem::take(&mut *self.to_renew.lock());
        let due = store::expired(self.database.readers()).await?;
        if used.is_empty() && due.is_empty() {
            return Ok(());
        }
        // Before the write, so that a store that is full or read-only prolongs no session.
        for id in &due {
            self.invalidate(id).await;
        }
        let mut transaction = self.database.write().await?;
        for id in &used {
            store::renew(&mut transaction, id, limits).await?;
        }
        let expired = store::expired(&mut *transaction).await?;
        for id in &expired {
            store::end(&mut transaction, id).await?;
        }
        transaction.commit().await?;
        for id in &expired {
            self.invalidate(id).await;
        }
        Ok(())
    }

    pub fn is_trusted(&self) -> bool {
        !self.is_stale(self.now())
    }

    pub fn forget_unused(&self) {
        let now = self.now();
        self.by_cookie.pin().retain(|_, CookieTarget { session, .. }| {
            !session.is_invalidated() && session.used_at.load(Relaxed) + UNUSED_SECONDS > now
        });
        self.by_id.lock().retain(|_, session| session.strong_count() > 0);
    }

    fn cached(&self, digest: Digest, app: Option<&str>) -> Option<Arc<Session>> {
        let by_cookie = self.by_cookie.pin();
        let target = by_cookie.get(&digest)?;
        (target.app.as_deref() == app && !target.session.is_invalidated())
            .then(|| target.session.clone())
    }

    /// Only a session that the provider has confirmed is cached, so no other request waits.
    async fn load(
        &self,
        digest: Digest,
        app: Option<&str>,
    ) -> Result<Option<Arc<Session>>, Refusal> {
        let session = self.confirmed(|| self.read(digest, app)).await?;
        Ok(session.inspect(|session| {
            let target = CookieTarget { session: session.clone(), app: app.map(Into::into) };
            self.by_cookie.pin().insert(digest, target);
        }))
    }

    /// What `read` finds, once the provider has confirmed it.
    async fn confirmed<F: Future<Output = sqlx::Result<Option<Arc<Session>>>>>(
        &self,
        read: impl Fn() -> F,
    ) -> Result<Option<Arc<Session>>, Refusal> {
        let deadline = Instant::now() + PROVIDER_CHECK_TIMEOUT;
        loop {
            let Some(session) = read().await.map_err(unavailable)? else {
                return Ok(None);
            };
            if !session.is_confirmed() {
                self.check_wanted.notify_one();
                let checked = session.confirmed.run_until_cancelled(session.invalidated());
                timeout_at(deadline.into(), checked).await.map_err(|_| {
                    let message = "The sign-in provider has not yet confirmed this session, which \
                                   was unused for a while. Try again shortly.";
                    Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "provider_unavailable", message)
                })?;
            }
            if !session.is_invalidated() {
                return Ok(Some(session));
            }
        }
    }

    async fn read(&self, digest: Digest, app: Option<&str>) -> sqlx::Result<Option<Arc<Session>>> {
        let _loading = self.loading.read().await;
        match with_timeout(QUERY_TIMEOUT, store::find_cookie(&self.database, digest)).await? {
            Some((id, issued_for)) if issued_for.as_deref() == app => self.hold(&id).await,
            _ => Ok(None),
        }
    }

    /// The caller shares `loading`.
    async fn hold(&self, id: &str) -> sqlx::Result<Option<Arc<Session>>> {
        let held = |by_id: &HashMap<String, Weak<Session>>| by_id.get(id).and_then(Weak::upgrade);
        if let Some(session) = held(&self.by_id.lock()) {
            return Ok(Some(session));
        }
        let Some(stored) = with_timeout(QUERY_TIMEOUT, store::find(&self.database, id)).await?
        else {
            return Ok(None);
        };
        let mut by_id = self.by_id.lock();
        let session = held(&by_id).unwrap_or_else(|| Arc::new(Session::new(id.into(), stored)));
        by_id.insert(id.into(), Arc::downgrade(&session));
        Ok(Some(session))
    }

    fn note_use(&self, session: &Session, now: u64) {
        if session.used_at.load(Relaxed) == now {
            return;
        }
        session.used_at.store(now, Relaxed);
        if session.renewed_at.load(Relaxed) + self.renew_every.load(Relaxed) <= now {
            session.renewed_at.store(now, Relaxed);
            self.to_renew.lock().push(session.id.clone());
        }
    }

    fn is_stale(&self, now: u64) -> bool {
        self.confirmed_at.load(Relaxed) + TRUSTED_SECONDS <= now
    }

    fn now(&self) -> u64 {
        self.seconds_at(Instant::now())
    }

    /// From a start so far back that zero is long ago.
    fn seconds_at(&self, time: Instant) -> u64 {
        (time - self.started).as_secs() + 86_400
    }
}

#[cfg(test)]
mod tests;
