//! State for each person who is active, so that a limit covers all of their sessions.

use std::{sync::Arc, time::Duration};

use moka::sync::Cache;

/// Longer than anything that a limit counts.
const IDLE_TTL: Duration = Duration::from_secs(180);

pub struct PerPerson<T>(Cache<String, Arc<T>>);

impl<T: Send + Sync + 'static> Default for PerPerson<T> {
    fn default() -> Self {
        Self(Cache::builder().time_to_idle(IDLE_TTL).build())
    }
}

impl<T: Default + Send + Sync + 'static> PerPerson<T> {
    pub fn of(&self, sub: &str) -> Arc<T> {
        self.0.get_with_by_ref(sub, Arc::default)
    }
}
