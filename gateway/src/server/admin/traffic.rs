//! Counts of what an app, or the gateway itself, was asked.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use http::StatusCode;

use crate::base::histogram::Histogram;

#[derive(Default)]
pub struct Traffic {
    pub requests: ByStatus,
    pub calls: ByStatus,
    pub durations: Histogram,
}

#[derive(Default)]
pub struct ByStatus([AtomicU64; 5]);

impl Traffic {
    pub fn count_request(&self, status: StatusCode, took: Duration) {
        self.requests.count(status);
        self.durations.record(took);
    }
}

impl ByStatus {
    pub fn count(&self, status: StatusCode) {
        self.0[usize::from(status.as_u16() / 100).min(5) - 1].fetch_add(1, Relaxed);
    }

    pub fn counts(&self) -> impl Iterator<Item = (&'static str, u64)> {
        let counts = self.0.iter().map(|count| count.load(Relaxed));
        ["1xx", "2xx", "3xx", "4xx", "5xx"].into_iter().zip(counts)
    }
}
