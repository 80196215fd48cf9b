//! Counting calls for rate limits. The window slides, so no span of `per` holds more than `calls`.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use http::StatusCode;
use loggia_protocol::{Digest, Refusal};
use moka::{Expiry, sync::Cache};
use parking_lot::{Mutex, MutexGuard};
use serde_json::json;

use super::Verdict;
use crate::config::rules::{Rate, Rule, Subject};

/// This gateway's counts. They are filed under a rule's digest, so a reload keeps those of every
/// rule that it does not change.
pub struct Limits(Cache<Key, Arc<Window>>);

/// Rule, person and tool.
type Key = (Digest, String, String);

struct Window {
    rule: String,
    reason: String,
    rate: Rate,
    /// Oldest first.
    calls: Mutex<VecDeque<Instant>>,
}

/// The rate limits that one call falls under.
pub struct Allowance(Vec<Arc<Window>>);

impl Default for Limits {
    fn default() -> Self {
        Self(Cache::builder().expire_after(IdleExpiry).build())
    }
}

impl Limits {
    pub fn allowance(&self, verdict: &Verdict, subject: Subject) -> Allowance {
        self.allowance_of(verdict.limits(), subject)
    }

    pub(super) fn allowance_of<'r>(
        &self,
        limits: impl IntoIterator<Item = (&'r Rule, Rate)>,
        subject: Subject,
    ) -> Allowance {
        let window = |(rule, rate): (&Rule, Rate)| {
            let key = (rule.digest, subject.user.sub.into(), subject.tool.to_string());
            self.0.get_with(key, || {
                let (rule, reason) = (rule.name.clone(), rule.reason.clone());
                Arc::new(Window { rule, reason, rate, calls: Mutex::default() })
            })
        };
        Allowance(limits.into_iter().map(window).collect())
    }
}

impl Allowance {
    /// Refuses a call that is over a limit, and counts nothing.
    pub fn check(&self, now: Instant) -> Result<(), Refusal> {
        self.with_room(now).map(drop)
    }

    /// Counts the call under every limit, or refuses it and counts it under none.
    pub fn spend(&self, now: Instant) -> Result<(), Refusal> {
        self.with_room(now)?.iter_mut().for_each(|calls| calls.push_back(now));
        Ok(())
    }

    /// Takes back the count of a call that was never sent.
    pub fn refund(&self) {
        self.0.iter().for_each(|window| _ = window.calls.lock().pop_back());
    }

    /// Rules are sorted by name, so every call takes these locks in one order.
    fn with_room(&self, now: Instant) -> Result<Vec<MutexGuard<'_, VecDeque<Instant>>>, Refusal> {
        let mut locked = Vec::with_capacity(self.0.len());
        let mut longest: Option<(Duration, &Window)> = None;
        for window in &self.0 {
            let Rate { calls: most, per } = window.rate;
            let mut calls = window.calls.lock();
            while calls.pop_front_if(|call| *call + per <= now).is_some() {}
            if calls.len() >= most {
                let wait = calls[0] + per - now;
                longest = longest.filter(|(other, _)| *other >= wait).or(Some((wait, window)));
            }
            locked.push(calls);
        }
        longest.map_or(Ok(locked), |(wait, window)| Err(refusal(window, wait)))
    }
}

fn refusal(window: &Window, wait: Duration) -> Refusal {
    let seconds = wait.as_secs_f64().ceil() as u64;
    let message = format!("{} Try again in {seconds} s.", window.reason);
    Refusal::new(StatusCode::TOO_MANY_REQUESTS, "rate_limited", message)
        .with_data(json!({ "rule": window.rule, "retry_after_seconds": seconds }))
}

/// A call is counted a little after it fetches its window.
const EXPIRY_MARGIN: Duration = Duration::from_secs(60);

/// Forgets a window when it can only be empty.
struct IdleExpiry;

impl Expiry<Key, Arc<Window>> for IdleExpiry {
    fn expire_after_create(&self, _: &Key, window: &Arc<Window>, _: Instant) -> Option<Duration> {
        Some(window.rate.per + EXPIRY_MARGIN)
    }

    fn expire_after_read(
        &self,
        _: &Key,
        window: &Arc<Window>,
        _: Instant,
        _: Option<Duration>,
        _: Instant,
    ) -> Option<Duration> {
        Some(window.rate.per + EXPIRY_MARGIN)
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;
    use crate::{
        config::{Config, Question},
        policy::tests::{buy, config, verdict},
    };

    const TWO_A_MINUTE: (&str, &str) = ("minute", "effect = { calls = 2, per = '1m' }");

    /// How many seconds the call is told to wait.
    fn call(limits: &Limits, config: &Config, question: &Question, at: Instant) -> Option<u64> {
        let allowance = limits.allowance(&verdict(config, question), question.subject());
        allowance.spend(at).err()?.data?["retry_after_seconds"].as_u64()
    }

    #[test]
    fn the_window_slides_and_a_refused_call_counts_nowhere() {
        let config = config(&[TWO_A_MINUTE, ("hour", "effect = { calls = 4, per = '1h' }")]);
        let (limits, start) = (Limits::default(), Instant::now());
        let at =
            |seconds| call(&limits, &config, &buy(json!({})), start + Duration::from_secs(seconds));
        let waits = [0, 30, 31, 59, 60, 61, 90, 91, 3600].map(at);
        assert_eq!(waits, [None, None, Some(29), Some(1), None, Some(29), None, Some(3509), None]);
    }

    #[test]
    fn counts_are_per_person_and_tool_and_outlast_an_unrelated_change() {
        let (limits, now, chen) = (Limits::default(), Instant::now(), buy(json!({})));
        let first = config(&[TWO_A_MINUTE]);
        assert_eq!([(); 3].map(|()| call(&limits, &first, &chen, now)), [None, None, Some(60)]);
        let ruiz = Question { sub: "ruiz".into(), ..chen.clone() };
        let other_tool = Question { tool: "shop_sell".into(), ..chen.clone() };
        assert_eq!([ruiz, other_tool].map(|q| call(&limits, &first, &q, now)), [None, None]);

        let reloaded = config(&[("another", "effect = 'confirm'"), TWO_A_MINUTE]);
        assert_eq!(call(&limits, &reloaded, &chen, now), Some(60));
        let changed = config(&[("minute", "effect = { calls = 1, per = '1m' }")]);
        assert_eq!(call(&limits, &changed, &chen, now), None);
    }

    #[test]
    fn calls_at_once_cannot_exceed_the_limit() {
        let (limits, now, config) = (Limits::default(), Instant::now(), config(&[TWO_A_MINUTE]));
        let waits = thread::scope(|scope| {
            let calls =
                [(); 8].map(|()| scope.spawn(|| call(&limits, &config, &buy(json!({})), now)));
            calls.map(|call| call.join().unwrap())
        });
        assert_eq!(waits.iter().filter(|wait| wait.is_none()).count(), 2);
    }
}
