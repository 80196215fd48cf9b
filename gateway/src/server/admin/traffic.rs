//! Counts of what an app, or the gateway itself, was asked. They are plain atomics, since the
//! metrics library's histogram takes a lock.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use http::StatusCode;

/// Upper bounds in microseconds, before the bucket for everything slower.
const BUCKETS: [u64; 9] =
    [1_000, 5_000, 10_000, 25_000, 100_000, 250_000, 1_000_000, 5_000_000, 20_000_000];

#[derive(Default)]
pub struct Traffic {
    pub requests: ByStatus,
    pub calls: ByStatus,
    durations: [AtomicU64; BUCKETS.len() + 1],
    total_micros: AtomicU64,
}

#[derive(Default)]
pub struct ByStatus([AtomicU64; 5]);

impl Traffic {
    pub fn count_request(&self, status: StatusCode, took: Duration) {
        let micros = took.as_micros() as u64;
        self.requests.count(status);
        self.durations[BUCKETS.partition_point(|bound| *bound < micros)].fetch_add(1, Relaxed);
        self.total_micros.fetch_add(micros, Relaxed);
    }

    /// The total in seconds, and each bucket's upper bound and own count.
    pub fn durations(&self) -> (f64, Vec<(f64, u64)>) {
        let bounds = BUCKETS.iter().map(|micros| *micros as f64 / 1e6).chain([f64::INFINITY]);
        let counts = self.durations.iter().map(|count| count.load(Relaxed));
        (self.total_micros.load(Relaxed) as f64 / 1e6, bounds.zip(counts).collect())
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
