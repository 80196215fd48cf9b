//! Counts how much of something each holder has, for a limit on any one of them.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;

#[derive(Clone, Default)]
pub struct Usage(Arc<Mutex<Counts>>);

#[derive(Default)]
struct Counts {
    total: usize,
    by_holder: HashMap<String, usize>,
}

/// Counts until it is dropped.
pub struct Held {
    pub amount: usize,
    holder: String,
    usage: Usage,
}

impl Usage {
    pub fn hold(&self, holder: &str, amount: usize) -> Held {
        let mut counts = self.0.lock();
        counts.total += amount;
        *counts.by_holder.entry(holder.into()).or_default() += amount;
        Held { amount, holder: holder.into(), usage: self.clone() }
    }

    pub fn of(&self, holder: &str) -> usize {
        self.0.lock().by_holder.get(holder).copied().unwrap_or(0)
    }

    pub fn total(&self) -> usize {
        self.0.lock().total
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let mut counts = self.usage.0.lock();
        counts.total -= self.amount;
        match counts.by_holder.get_mut(&self.holder) {
            Some(count) if *count > self.amount => *count -= self.amount,
            _ => _ = counts.by_holder.remove(&self.holder),
        }
    }
}
