//! A document of the provider's that is fetched when it is needed, once for everyone who waits.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::Mutex,
    time::{Instant, sleep_until},
};

use super::ProviderError;

/// The least time between two fetches, however many strangers ask.
const GAP: Duration = Duration::from_secs(1);
/// A key that the provider withdraws is trusted for at most this long.
const MAX_AGE: Duration = Duration::from_secs(300);

pub struct Fetched<T> {
    /// The last good document, with the time at which its fetch began.
    good: parking_lot::Mutex<Option<(Instant, Arc<T>)>>,
    /// Held during a fetch.
    turn: Mutex<Turn>,
}

#[derive(Default)]
struct Turn {
    began: Option<Instant>,
    failed: Option<(Instant, ProviderError)>,
}

impl<T> Fetched<T> {
    pub fn new() -> Self {
        Self { good: None.into(), turn: Mutex::default() }
    }

    /// A recent document that `will_do`, or else one whose fetch began after this call.
    pub async fn get(
        &self,
        will_do: impl Fn(&T) -> bool,
        fetch: impl Future<Output = Result<T, ProviderError>>,
    ) -> Result<Arc<T>, ProviderError> {
        let asked = Instant::now();
        let kept = || {
            let (began, document) = self.good.lock().clone()?;
            (began > asked || began.elapsed() < MAX_AGE && will_do(&document)).then_some(document)
        };
        if let Some(document) = kept() {
            return Ok(document);
        }
        let mut turn = self.turn.lock().await;
        if let Some(document) = kept() {
            return Ok(document);
        }
        if let Some((_, error)) = turn.failed.as_ref().filter(|(at, _)| *at > asked) {
            return Err(error.clone());
        }
        if let Some(began) = turn.began {
            sleep_until(began + GAP).await;
        }
        let began = *turn.began.insert(Instant::now());
        let fetched = fetch.await.inspect_err(|error| {
            tracing::warn!("{error}");
            turn.failed = Some((Instant::now(), error.clone()));
        });
        let document = Arc::new(fetched?);
        *self.good.lock() = Some((began, document.clone()));
        Ok(document)
    }
}
