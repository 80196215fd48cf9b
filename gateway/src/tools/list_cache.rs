//! Each session's tool list from one app: cached until the app says that it changed, and fetched
//! once however many want it.

use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use arc_swap::ArcSwapOption;
use tokio::{
    sync::{Mutex, Notify, Semaphore},
    time::{Instant, timeout_at},
};

use super::{Freshness, Listing, Status, ToolSet};
use crate::{
    apps::{AppAccess, upstream::Failure},
    identity::session::PerSession,
};

/// Sessions times apps is a large number, and after a restart they all ask at once.
const MAX_CONCURRENT_FETCHES: usize = 32;
/// Reserved for lists that a call waits for, so that it does not queue behind other fetches.
const MAX_URGENT_FETCHES: usize = 8;
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a list stays fresh if its app has no change stream.
const UNWATCHED_LIFETIME: Duration = Duration::from_secs(5);
const FAILURE_LIFETIME: Duration = Duration::from_secs(1);
/// Past this many people with changes, invalidating everything is cheaper than tracking each.
const MAX_PEOPLE_TRACKED: usize = 200_000;

/// A logical time, which orders one app's fetches and changes.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Tick(u64);

pub struct ListCache {
    by_session: PerSession<Slot>,
    /// The lists that the app says depend on roles alone.
    by_roles: papaya::HashMap<Vec<String>, Arc<Slot>>,
    clock: AtomicU64,
    everything_changed: AtomicU64,
    person_changed: papaya::HashMap<String, Tick>,
    /// Each watcher holds a clone.
    watchers: Arc<()>,
    failed_for: parking_lot::Mutex<HashSet<String>>,
    fetches: Semaphore,
    urgent_fetches: Semaphore,
}

#[derive(Default)]
struct Slot {
    cached: ArcSwapOption<Cached>,
    fetching: Arc<Mutex<()>>,
    /// A call waits for this list.
    urgent: Notify,
}

struct Cached {
    listing: Listing,
    /// Changes after this may be missing from it.
    asked: Tick,
    /// Of two answers, the one that ranks higher is kept.
    rank: Tick,
    received: Instant,
}

impl Default for ListCache {
    fn default() -> Self {
        Self {
            by_session: PerSession::default(),
            by_roles: papaya::HashMap::new(),
            clock: AtomicU64::default(),
            everything_changed: AtomicU64::default(),
            person_changed: papaya::HashMap::new(),
            watchers: Arc::default(),
            failed_for: <_>::default(),
            fetches: Semaphore::new(MAX_CONCURRENT_FETCHES),
            urgent_fetches: Semaphore::new(MAX_URGENT_FETCHES),
        }
    }
}

impl ListCache {
    /// The last answer, however old.
    pub fn get(&self, access: &AppAccess) -> (Listing, Freshness) {
        match &*self.slot(access).cached.load() {
            Some(it) if self.is_current(access, it) => (it.listing.clone(), Freshness::Current),
            Some(it) => (it.listing.clone(), Freshness::Stale),
            None => (Listing::without_tools(Status::Loading), Freshness::Stale),
        }
    }

    pub async fn fetch(
        &self,
        access: &AppAccess,
        fresh: bool,
        list: impl AsyncFnOnce(Instant) -> Result<Arc<ToolSet>, Failure>,
    ) -> Listing {
        let since = if fresh { self.now() } else { Tick::default() };
        let mut slot = self.slot(access);
        let _fetching = loop {
            if fresh {
                slot.urgent.notify_one();
            }
            let fetching = slot.fetching.clone().lock_owned().await;
            // A failure ends the sharing of a slot, and those who waited there each ask at once.
            match self.slot(access) {
                current if Arc::ptr_eq(&slot, &current) => break fetching,
                current => slot = current,
            }
        };
        // A failure is shared even if it is older, or each would wait in turn for an app that hangs.
        let is_usable = |it: &Arc<Cached>| {
            (it.asked > since || it.listing.tools.is_none()) && self.is_current(access, it)
        };
        if let Some(cached) = slot.cached.load_full().filter(is_usable) {
            return cached.listing.clone();
        }

        let deadline = Instant::now() + FETCH_TIMEOUT;
        let urgently = async {
            if !fresh {
                slot.urgent.notified().await;
            }
            self.urgent_fetches.acquire().await
        };
        let either = async {
            tokio::select! {
                biased;
                permit = self.fetches.acquire() => permit,
                permit = urgently => permit,
            }
        };
        let permit = timeout_at(deadline, either).await;
        let asked = self.now();
        let listed = if permit.is_ok() { list(deadline).await } else { Err(Failure::TimedOut) };
        let listing = listed.map(Listing::of).unwrap_or_else(|failure| {
            self.failed_for.lock().insert(access.session.person.sub.clone());
            Listing {
                status: Status::Down,
                tools: None,
                refusal: Some(access.app.unavailable(&failure)),
            }
        });
        self.store(access, listing.clone(), asked, asked);
        listing
    }

    /// Takes the list that came with the answer to a call.
    pub fn accept(&self, access: &AppAccess, tools: Arc<ToolSet>, call_sent: Tick) {
        // It outranks a fetch that began during the call, which may predate the call's change.
        self.store(access, Listing::of(tools), call_sent, self.now());
    }

    /// One person's lists, or everybody's.
    pub fn invalidate(&self, sub: Option<&str>) {
        let (people, now) = (self.person_changed.pin(), self.now());
        if let Some(sub) = sub.filter(|_| people.len() < MAX_PEOPLE_TRACKED) {
            people.update_or_insert(sub.into(), |last| Tick(last.0.max(now.0)), now);
        } else {
            self.everything_changed.fetch_max(now.0, SeqCst);
            people.retain(|_, changed| *changed > now);
        }
    }

    pub fn now(&self) -> Tick {
        Tick(self.clock.fetch_add(1, SeqCst) + 1)
    }

    /// Until the guard is dropped, lists stay fresh until a change is announced.
    pub fn watch(&self) -> impl Send + use<> {
        self.watchers.clone()
    }

    pub fn is_watched(&self) -> bool {
        Arc::strong_count(&self.watchers) > 1
    }

    /// The people for whom a fetch has failed since this was last asked.
    pub fn take_failures(&self) -> HashSet<String> {
        std::mem::take(&mut self.failed_for.lock())
    }

    fn is_current(&self, access: &AppAccess, cached: &Cached) -> bool {
        let tools = cached.listing.tools.as_ref();
        let lifetime = if tools.is_some() { UNWATCHED_LIFETIME } else { FAILURE_LIFETIME };
        let person_changed = || self.person_changed.pin().get(&access.session.person.sub).copied();
        cached.asked > Tick(self.everything_changed.load(SeqCst))
            && (cached.is_shared() || cached.asked > person_changed().unwrap_or_default())
            && ((tools.is_some() && self.is_watched()) || cached.received.elapsed() < lifetime)
    }

    fn slot(&self, access: &AppAccess) -> Arc<Slot> {
        let by_roles = self.by_roles.pin();
        let shared = if by_roles.is_empty() { None } else { by_roles.get(&access.roles()) };
        shared.cloned().unwrap_or_else(|| self.by_session.of(&access.session))
    }

    fn store(&self, access: &AppAccess, listing: Listing, asked: Tick, rank: Tick) {
        let new = Arc::new(Cached { listing, asked, rank, received: Instant::now() });
        let by_roles = self.by_roles.pin();
        let slot = if new.is_shared() {
            by_roles.get_or_insert_with(access.roles(), Arc::default).clone()
        } else {
            by_roles.remove(&access.roles());
            self.by_session.of(&access.session)
        };
        slot.cached
            .rcu(|kept| Some(kept.clone().filter(|it| it.rank > rank).unwrap_or(new.clone())));
    }
}

impl Cached {
    /// Only a list that itself says so is ever shared between people.
    fn is_shared(&self) -> bool {
        self.listing.tools.as_ref().is_some_and(|tools| tools.depends_only_on_roles)
    }
}

#[cfg(test)]
mod tests;
