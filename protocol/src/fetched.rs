//! A cache for a key set, or another document that an issuer publishes.

use std::{
    sync::{Arc, RwLock},
    time::Duration,
};

use tokio::{
    sync::Mutex,
    time::{Instant, sleep_until},
};

/// A key that its issuer withdraws is trusted for at most this long.
const MAX_AGE: Duration = Duration::from_secs(300);

/// A document that is fetched when it is needed, once for everyone who waits.
pub struct Fetched<T, E> {
    gap: Duration,
    /// The last good document, with the time at which its fetch began.
    good: RwLock<Option<(Instant, Arc<T>)>>,
    /// Held during a fetch.
    last: Mutex<LastFetch<E>>,
}

struct LastFetch<E> {
    began: Option<Instant>,
    failed: Option<(Instant, E)>,
}

impl<T, E: Clone> Fetched<T, E> {
    /// `gap` is the least time between two fetches, however many unknown keys are asked for.
    pub fn new(gap: Duration) -> Self {
        Self { gap, good: None.into(), last: LastFetch { began: None, failed: None }.into() }
    }

    /// A recent document that `is_usable`, or else one whose fetch began after this call. So the
    /// rate limit delays a newly published key and never fails it.
    pub async fn get(
        &self,
        is_usable: impl Fn(&T) -> bool,
        fetch: impl Future<Output = Result<T, E>>,
    ) -> Result<Arc<T>, E> {
        let asked = Instant::now();
        let cached = || {
            let (began, document) = self.good.read().expect("no holder panics").clone()?;
            (began > asked || began.elapsed() < MAX_AGE && is_usable(&document)).then_some(document)
        };
        if let Some(document) = cached() {
            return Ok(document);
        }
        let mut last = self.last.lock().await;
        if let Some(document) = cached() {
            return Ok(document);
        }
        if let Some((_, error)) = last.failed.as_ref().filter(|(at, _)| *at > asked) {
            return Err(error.clone());
        }
        if let Some(began) = last.began {
            sleep_until(began + self.gap).await;
        }
        let began = *last.began.insert(Instant::now());
        let fetched =
            fetch.await.inspect_err(|error| last.failed = Some((Instant::now(), error.clone())));
        let document = Arc::new(fetched?);
        *self.good.write().expect("no holder panics") = Some((began, document.clone()));
        Ok(document)
    }
}
