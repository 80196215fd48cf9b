//! Durations in buckets. They are plain atomics, since the metrics library's histogram takes a lock.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

/// Upper bounds in microseconds, before the bucket for everything slower.
const BUCKETS: [u64; 9] =
    [1_000, 5_000, 10_000, 25_000, 100_000, 250_000, 1_000_000, 5_000_000, 20_000_000];

#[derive(Default)]
pub struct Histogram {
    counts: [AtomicU64; BUCKETS.len() + 1],
    total_micros: AtomicU64,
}

impl Histogram {
    pub fn record(&self, took: Duration) {
        let micros = took.as_micros() as u64;
        self.counts[BUCKETS.partition_point(|bound| *bound < micros)].fetch_add(1, Relaxed);
        self.total_micros.fetch_add(micros, Relaxed);
    }

    /// The total in seconds, and each bucket's upper bound and own count.
    pub fn read(&self) -> (f64, Vec<(f64, u64)>) {
        let bounds = BUCKETS.iter().map(|micros| *micros as f64 / 1e6).chain([f64::INFINITY]);
        let counts = self.counts.iter().map(|count| count.load(Relaxed));
        (self.total_micros.load(Relaxed) as f64 / 1e6, bounds.zip(counts).collect())
    }
}
