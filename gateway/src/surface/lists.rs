//! Each session's tool list from one app: cached until the app says that it changed, and fetched
//! once however many want it.

use std::{
    collections::{BTreeMap, HashSet},
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use arc_swap::ArcSwapOption;
use loggia_protocol::Refusal;
use tokio::{
    sync::{Mutex, Semaphore},
    time::{Instant, timeout_at},
};

use super::offer::{Catalog, Offer};
use crate::{
    estate::{App, Entry},
    upstream::Failure,
};

/// Sessions times apps is a large number, and after a restart they all ask at once.
const FETCHES_AT_ONCE: usize = 32;
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a list is believed when no change stream would say otherwise.
const UNWATCHED_LIFETIME: Duration = Duration::from_secs(5);
const FAILURE_LIFETIME: Duration = Duration::from_secs(1);
/// Past this many people with changes, forgetting them all is cheaper than remembering each.
const MAX_PEOPLE_REMEMBERED: usize = 200_000;

/// A point in the order of one app's fetches and changes.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Stamp(u64);

pub struct Lists {
    pub(super) catalog: Catalog,
    /// The lists that the app says depend on roles alone.
    by_roles: papaya::HashMap<Vec<String>, Arc<Slot>>,
    clock: AtomicU64,
    everything_changed: AtomicU64,
    person_changed: papaya::HashMap<String, Stamp>,
    streams: AtomicUsize,
    failed_for: parking_lot::Mutex<HashSet<String>>,
    fetches: Semaphore,
}

#[derive(Default)]
pub struct Slot {
    listing: ArcSwapOption<Listing>,
    fetching: Mutex<()>,
}

/// One answer to the question of which tools a session has.
pub struct Listing {
    pub offer: Result<Arc<Offer>, Refusal>,
    /// Changes after this may be missing from it.
    pub asked: Stamp,
    /// Of two answers, the one that ranks higher is kept.
    rank: Stamp,
    received: Instant,
}

impl Default for Lists {
    fn default() -> Self {
        Self {
            catalog: Catalog::default(),
            by_roles: papaya::HashMap::new(),
            clock: AtomicU64::default(),
            everything_changed: AtomicU64::default(),
            person_changed: papaya::HashMap::new(),
            streams: AtomicUsize::default(),
            failed_for: <_>::default(),
            fetches: Semaphore::new(FETCHES_AT_ONCE),
        }
    }
}

impl Lists {
    /// The last answer, however old.
    pub fn last(&self, entry: &Entry) -> Option<Arc<Listing>> {
        self.slot(entry).listing.load_full()
    }

    pub fn is_current(&self, entry: &Entry, listing: &Listing) -> bool {
        let (is_personal, lifetime) = match &listing.offer {
            Ok(offer) => (!offer.depends_only_on_roles, UNWATCHED_LIFETIME),
            Err(_) => (true, FAILURE_LIFETIME),
        };
        let person_changed = || self.person_changed.pin().get(&entry.session.person.sub).copied();
        listing.asked > Stamp(self.everything_changed.load(SeqCst))
            && (!is_personal || listing.asked > person_changed().unwrap_or_default())
            && ((listing.offer.is_ok() && self.is_watched())
                || listing.received.elapsed() < lifetime)
    }

    /// Asks the app, unless someone else has asked since `since`.
    pub async fn fetch(&self, entry: &Entry, since: Stamp) -> Arc<Listing> {
        let slot = self.slot(entry);
        let alone = slot.fetching.lock().await;
        // Once a failure has ended the sharing of a slot, those who waited there each ask at once.
        if !Arc::ptr_eq(&slot, &self.slot(entry)) {
            drop(alone);
            return Box::pin(self.fetch(entry, since)).await;
        }
        // A failure is shared even if it is older, or a hung app would be waited for by each in turn.
        let will_do = |it: &Arc<Listing>| {
            (it.asked > since || it.offer.is_err()) && self.is_current(entry, it)
        };
        if let Some(listing) = self.last(entry).filter(will_do) {
            return listing;
        }

        let deadline = Instant::now() + FETCH_TIMEOUT;
        let turn = timeout_at(deadline, self.fetches.acquire()).await;
        let asked = self.now();
        let offer = match turn {
            Ok(_turn) => self.ask(entry, deadline).await,
            Err(_) => Err(Failure::TimedOut),
        };
        let offer = offer.map_err(|failure| entry.app.unavailable(&failure));
        if offer.is_err() {
            self.failed_for.lock().insert(entry.session.person.sub.clone());
        }
        self.keep(entry, Listing { offer, asked, rank: asked, received: Instant::now() })
    }

    /// Takes the list that came with the answer to a call that was sent at `asked`.
    pub fn accept(&self, entry: &Entry, json: &str, asked: Stamp) -> Result<Arc<Offer>, Failure> {
        let offer =
            self.catalog.offer(entry.app.id(), &entry.session.person.sub, json.as_bytes())?;
        // It outranks a fetch that began during the call, which may predate the call's change.
        let rank = self.now();
        self.keep(
            entry,
            Listing { offer: Ok(offer.clone()), asked, rank, received: Instant::now() },
        );
        Ok(offer)
    }

    /// Outdates one person's lists, or everybody's.
    pub fn outdate(&self, sub: Option<&str>) {
        let people = self.person_changed.pin();
        if let Some(sub) = sub.filter(|_| people.len() < MAX_PEOPLE_REMEMBERED) {
            let now = self.now();
            people.update_or_insert(sub.into(), |last| Stamp(last.0.max(now.0)), now);
        } else {
            let now = self.now();
            self.everything_changed.fetch_max(now.0, SeqCst);
            people.retain(|_, changed| *changed > now);
        }
    }

    pub fn now(&self) -> Stamp {
        Stamp(self.clock.fetch_add(1, SeqCst) + 1)
    }

    /// Counts a change stream as open until the guard is dropped.
    pub fn listen(&self) -> impl Drop + '_ {
        struct Listening<'a>(&'a AtomicUsize);
        impl Drop for Listening<'_> {
            fn drop(&mut self) {
                self.0.fetch_sub(1, SeqCst);
            }
        }
        self.streams.fetch_add(1, SeqCst);
        Listening(&self.streams)
    }

    pub fn is_watched(&self) -> bool {
        self.streams.load(SeqCst) > 0
    }

    pub fn dropped_tools(&self) -> BTreeMap<String, String> {
        self.catalog.dropped()
    }

    /// The people for whom a fetch has failed since this was last asked.
    pub fn take_failures(&self) -> HashSet<String> {
        std::mem::take(&mut self.failed_for.lock())
    }

    async fn ask(&self, entry: &Entry, deadline: Instant) -> Result<Arc<Offer>, Failure> {
        let request = App::request("/_loggia/tools", entry.tools_assertion(), None);
        match entry.app.copies.ask(request, deadline).await? {
            (status, body) if status.is_success() => {
                self.catalog.offer(entry.app.id(), &entry.session.person.sub, &body)
            }
            (status, _) => Err(Failure::Garbled(format!("is {status}, not a tool list"))),
        }
    }

    fn slot(&self, entry: &Entry) -> Arc<Slot> {
        let by_roles = self.by_roles.pin();
        let shared = if by_roles.is_empty() { None } else { by_roles.get(&roles(entry)) };
        shared.unwrap_or(entry.list_slot()).clone()
    }

    /// Only a list that itself says so is ever shared between people.
    fn keep(&self, entry: &Entry, listing: Listing) -> Arc<Listing> {
        let listing = Arc::new(listing);
        let by_roles = self.by_roles.pin();
        let slot = if listing.offer.as_ref().is_ok_and(|offer| offer.depends_only_on_roles) {
            by_roles.get_or_insert_with(roles(entry), Arc::default)
        } else {
            by_roles.remove(&roles(entry));
            entry.list_slot()
        };
        slot.listing.rcu(|kept| match kept {
            Some(kept) if kept.rank > listing.rank => Some(kept.clone()),
            _ => Some(listing.clone()),
        });
        listing
    }
}

fn roles(entry: &Entry) -> Vec<String> {
    entry.app.roles_among(&entry.session.person.roles)
}
