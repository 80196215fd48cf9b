//! Sessions in memory. Finding a cached one takes a hash and a lock-free lookup.

use std::{
    collections::{BTreeMap, HashMap},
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
use tokio::{sync::Notify, time::timeout_at};

use super::{
    Session, cookie,
    expiry::{self, SessionRef},
    lookup::CookieLookups,
    store::{self, StoredSession},
};
use crate::{base::store::unavailable, config::SessionLimits};

/// How long the cache is trusted while the store is unreachable. With a second to close its
/// sockets, a session outlives its revocation by at most 30.
const TRUSTED_SECONDS: u64 = 29;
const EVICT_AFTER_SECONDS: u64 = 600;
/// Bounds the wait for a refresh that was scheduled before the store's clock stepped back.
const MAX_FIRST_CHECK_DELAY: Duration = Duration::from_secs(300);
/// Longer than any read of a session takes.
const INVALIDATION_TTL: Duration = Duration::from_secs(30);
/// Outlasts one request to the provider that times out.
const PROVIDER_CHECK_TIMEOUT: Duration = Duration::from_secs(13);

pub struct Sessions {
    database: Database,
    by_cookie: papaya::HashMap<Digest, CookieTarget>,
    held: Mutex<LiveSessions>,
    lookups: CookieLookups,
    /// When to ask the provider about which sessions.
    checks: Mutex<BTreeMap<Instant, Vec<Weak<Session>>>>,
    /// Sessions whose idle deadline is due to be pushed back.
    to_renew: Mutex<Vec<SessionRef>>,
    renew_every: AtomicU64,
    check_wanted: Notify,
    started: Instant,
    confirmed_at: AtomicU64,
}

struct LiveSessions {
    /// Every session that anything still holds, so that a notice reaches open sockets too.
    by_id: HashMap<String, Weak<Session>>,
    /// When each was last invalidated, so that a row read just before its revocation is not cached
    /// just after.
    invalidated: HashMap<String, Instant>,
    /// `invalidated` has every invalidation since this time.
    horizon: Instant,
}

/// The session changed while it was being read.
struct Outdated;

/// What a cookie opens.
struct CookieTarget {
    session: Arc<Session>,
    app: Option<String>,
}

impl Sessions {
    pub fn new(database: Database) -> Self {
        let sessions = Self {
            lookups: CookieLookups::new(database.reserved()),
            database,
            by_cookie: papaya::HashMap::new(),
            held: Mutex::new(LiveSessions::new()),
            checks: Mutex::default(),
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
        self.confirmed(|| async { self.current(id).await.map_err(unavailable) }).await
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
        loop {
            if let Some(session) = self.held.lock().by_id.get(id).and_then(Weak::upgrade) {
                return Ok(Some(session));
            }
            let asked = Instant::now();
            let stored = with_timeout(QUERY_TIMEOUT, store::find(&self.database, id)).await?;
            let Some(stored) = stored else { return Ok(None) };
            if let Ok(session) = self.hold(&stored, asked)? {
                return Ok(Some(session));
            }
        }
    }

    /// Completes when a request is waiting for the provider to confirm its session.
    pub async fn check_wanted(&self) {
        self.check_wanted.notified().await;
    }

    /// The sessions in use that the provider should be asked about. Each is given out once, until
    /// [`Self::check_after`].
    pub fn take_due(&self) -> Vec<Arc<Session>> {
        let mut checks = self.checks.lock();
        let later = checks.split_off(&Instant::now());
        let due = std::mem::replace(&mut *checks, later).into_values().flatten();
        due.filter_map(|it| it.upgrade()).filter(|it| !it.is_invalidated()).collect()
    }

    pub fn check_after(&self, session: &Arc<Session>, time: Duration) {
        self.checks.lock().entry(Instant::now() + time).or_default().push(Arc::downgrade(session));
    }

    /// Call after a change to the stored session has committed.
    pub fn invalidate(&self, id: &str) {
        let mut held = self.held.lock();
        held.invalidated.insert(id.into(), Instant::now());
        if let Some(session) = held.by_id.remove(id).as_ref().and_then(Weak::upgrade) {
            session.invalidate();
        }
    }

    /// Call after applying every notice that had been posted when the store was `asked`.
    pub fn confirm_current(&self, asked: Instant) {
        self.drop_if_stale();
        self.confirmed_at.store(self.seconds_at(asked), Relaxed);
    }

    /// Closes every session's sockets once notices may have been missed.
    pub fn drop_if_stale(&self) {
        if !self.is_trusted() {
            self.invalidate_all();
        }
    }

    pub fn invalidate_all(&self) {
        let held = std::mem::replace(&mut *self.held.lock(), LiveSessions::new());
        held.by_id.values().filter_map(Weak::upgrade).for_each(|session| session.invalidate());
    }

    /// Pushes back the idle deadlines of the sessions that were used.
    pub async fn renew(&self, limits: SessionLimits) -> sqlx::Result<()> {
        self.renew_every.store((limits.idle.as_secs() / 20).clamp(1, 300), Relaxed);
        let steps = self.to_renew.lock().len().div_ceil(expiry::STEP);
        for _ in 0..steps {
            let used = {
                let mut to_renew = self.to_renew.lock();
                let count = to_renew.len().min(expiry::STEP);
                Vec::from_iter(to_renew.drain(..count))
            };
            let busy = expiry::renew(&self.database, &used, limits).await?;
            self.to_renew.lock().extend(busy);
        }
        Ok(())
    }

    /// Ends the sessions that have run out.
    pub async fn expire(&self) -> sqlx::Result<()> {
        let due = expiry::due(&self.database).await?;
        // Before any write, so that a store that is full or read-only prolongs no session.
        due.iter().for_each(|session| self.invalidate(&session.id));
        for step in due.chunks(expiry::STEP) {
            expiry::end(&self.database, step).await?;
        }
        Ok(())
    }

    pub fn is_trusted(&self) -> bool {
        !self.is_stale(self.now())
    }

    pub fn forget_unused(&self) {
        let now = self.now();
        self.by_cookie.pin().retain(|_, CookieTarget { session, .. }| {
            !session.is_invalidated() && session.used_at.load(Relaxed) + EVICT_AFTER_SECONDS > now
        });
        let held = &mut *self.held.lock();
        held.by_id.retain(|_, session| session.strong_count() > 0);
        held.horizon =
            Instant::now().checked_sub(INVALIDATION_TTL).unwrap_or(held.horizon).max(held.horizon);
        held.invalidated.retain(|_, at| *at >= held.horizon);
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
    async fn confirmed<F: Future<Output = Result<Option<Arc<Session>>, Refusal>>>(
        &self,
        read: impl Fn() -> F,
    ) -> Result<Option<Arc<Session>>, Refusal> {
        let deadline = Instant::now() + PROVIDER_CHECK_TIMEOUT;
        loop {
            let Some(session) = read().await? else {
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

    async fn read(
        &self,
        digest: Digest,
        app: Option<&str>,
    ) -> Result<Option<Arc<Session>>, Refusal> {
        loop {
            let asked = Instant::now();
            let cookie = self.lookups.find(digest).await?.filter(|it| it.app.as_deref() == app);
            let Some(cookie) = cookie else { return Ok(None) };
            if let Ok(session) = self.hold(&cookie.session, asked).map_err(unavailable)? {
                return Ok(Some(session));
            }
        }
    }

    /// The one copy in memory of a session whose row was read after `asked`.
    fn hold(
        &self,
        stored: &StoredSession,
        asked: Instant,
    ) -> sqlx::Result<Result<Arc<Session>, Outdated>> {
        let (id, person) = (&stored.id, stored.person()?);
        let mut held = self.held.lock();
        if *held.invalidated.get(id).unwrap_or(&held.horizon) >= asked {
            return Ok(Err(Outdated));
        }
        if let Some(session) = held.by_id.get(id).and_then(Weak::upgrade) {
            return Ok(Ok(session));
        }
        let is_stale = stored.stale_in_ms.is_some_and(|ms| ms <= 0);
        let session = Arc::new(Session::new(id.clone(), person, is_stale));
        held.by_id.insert(id.clone(), Arc::downgrade(&session));
        if let Some(stale_in_ms) = stored.stale_in_ms {
            let due_in_ms = stored.due_in_ms.unwrap_or_default().min(stale_in_ms);
            let due_in = Duration::from_millis(due_in_ms.try_into().unwrap_or_default());
            self.check_after(&session, due_in.min(MAX_FIRST_CHECK_DELAY));
        }
        Ok(Ok(session))
    }

    fn note_use(&self, session: &Session, now: u64) {
        if session.used_at.load(Relaxed) == now {
            return;
        }
        session.used_at.store(now, Relaxed);
        if session.renewed_at.load(Relaxed) + self.renew_every.load(Relaxed) <= now {
            session.renewed_at.store(now, Relaxed);
            self.to_renew
                .lock()
                .push(SessionRef { id: session.id.clone(), sub: session.person.sub.clone() });
        }
    }

    fn is_stale(&self, now: u64) -> bool {
        self.confirmed_at.load(Relaxed) + TRUSTED_SECONDS <= now
    }

    fn now(&self) -> u64 {
        self.seconds_at(Instant::now())
    }

    /// Offset by a day, so that a field that is still zero reads as long ago.
    fn seconds_at(&self, time: Instant) -> u64 {
        (time - self.started).as_secs() + 86_400
    }
}

impl LiveSessions {
    fn new() -> Self {
        Self { by_id: HashMap::new(), invalidated: HashMap::new(), horizon: Instant::now() }
    }
}

#[cfg(test)]
mod tests;
