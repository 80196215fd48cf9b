//! Rules with `observe`: what each would have done to a call that ran, and how often.

use std::{collections::HashMap, time::Instant};

use jiff::Timestamp;
use loggia_database::Database;
use loggia_protocol::Digest;
use parking_lot::Mutex;
use serde::Serialize;

use super::{Allowance, Limits, Policy, Verdict, verdict::Match};
use crate::base::store::lock::{self, Lock};
use crate::config::rules::{Effect, Subject};

/// Apps choose their tools' names. Past this many counts, further tools are counted as one.
const MAX_COUNTS: usize = 2000;
const OTHER_TOOLS: &str = "other";
const MAX_REPORTED_TOOLS: usize = 20;

/// The observed rules that match one call. A rate limit comes with the window that it counts in.
#[derive(Default)]
pub struct Observed(Vec<(Finding, Option<Allowance>)>);

/// What one rule would have done, as the audit log records it.
#[derive(Clone, Serialize)]
pub struct Finding {
    rule: String,
    would: &'static str,
    #[serde(skip)]
    digest: Digest,
}

/// Counts of findings. Each gateway adds its own to those in the store.
pub struct Observations {
    database: Database,
    /// Not yet stored, by the rule's digest, the tool and what would have happened.
    unsaved: Mutex<HashMap<(Digest, String, &'static str), i64>>,
    saving: tokio::sync::Mutex<()>,
}

#[derive(Serialize)]
pub struct RuleReport {
    rule: String,
    effect: Effect,
    calls: i64,
    first: Option<Timestamp>,
    /// The most affected.
    tools: Vec<ToolReport>,
}

#[derive(Serialize)]
struct ToolReport {
    tool: String,
    would: String,
    calls: i64,
    last: Option<Timestamp>,
}

impl Match<'_> {
    pub(super) fn would(&self) -> &'static str {
        match self.rule.effect {
            _ if self.failure.is_some() => "deny",
            Effect::Deny => "deny",
            Effect::Confirm => "confirm",
            Effect::Limit(_) => "rate_limit",
        }
    }
}

impl Observed {
    pub fn new(verdict: &Verdict, subject: Subject, limits: &Limits) -> Self {
        let observed = verdict.observed.iter().map(|found| {
            let rule = found.rule;
            let allowance = match (rule.effect, &found.failure) {
                (Effect::Limit(rate), None) => Some(limits.allowance_of([(rule, rate)], subject)),
                _ => None,
            };
            (
                Finding { rule: rule.name.clone(), would: found.would(), digest: rule.digest },
                allowance,
            )
        });
        Self(observed.collect())
    }

    /// Counts the call under each observed limit, which finds something only once it is full.
    pub fn findings(&self) -> Vec<Finding> {
        let would_act = |limit: &Option<Allowance>| {
            limit.as_ref().is_none_or(|it| it.spend(Instant::now()).is_err())
        };
        self.0.iter().filter(|(_, limit)| would_act(limit)).map(|(it, _)| it.clone()).collect()
    }
}

impl Observations {
    pub fn new(database: Database) -> Self {
        Self { database, unsaved: Mutex::default(), saving: <_>::default() }
    }

    /// Counts a call that is about to run.
    pub fn count(&self, findings: &[Finding], tool: &str) {
        for Finding { digest, would, .. } in findings {
            let mut unsaved = self.unsaved.lock();
            let mut key = (*digest, tool.to_owned(), *would);
            if unsaved.len() >= MAX_COUNTS && !unsaved.contains_key(&key) {
                key.1 = OTHER_TOOLS.into();
            }
            *unsaved.entry(key).or_default() += 1;
        }
    }

    pub async fn save(&self) -> sqlx::Result<()> {
        let _turn = self.saving.lock().await;
        let counts = Vec::from_iter(
            self.unsaved.lock().iter().filter(|it| *it.1 > 0).map(|(key, it)| (key.clone(), *it)),
        );
        if counts.is_empty() {
            return Ok(());
        }
        let mut transaction = lock::begin(&self.database, Lock::Observations).await?;
        for ((digest, tool, would), calls) in &counts {
            sqlx::query(
                "INSERT INTO observations SELECT $1, $2, $3, $4, now_ms, now_ms FROM clock WHERE true
                 ON CONFLICT (digest, tool, would) DO UPDATE
                 SET calls = observations.calls + excluded.calls, last_ms = excluded.last_ms",
            )
            .bind(digest.to_string())
            .bind(tool)
            .bind(*would)
            .bind(*calls)
            .execute(&mut *transaction)
            .await?;
        }
        transaction.commit().await?;
        let mut unsaved = self.unsaved.lock();
        for (key, saved) in counts {
            unsaved.entry(key).and_modify(|calls| *calls -= saved);
        }
        Ok(())
    }

    /// Each of the policy's observed rules, with what every gateway has stored for it.
    pub async fn report(&self, policy: &Policy) -> sqlx::Result<Vec<RuleReport>> {
        let mut reports = Vec::new();
        for rule in policy.rules().iter().filter(|rule| rule.observe) {
            let query = sqlx::query_as::<_, (String, String, i64, i64, i64)>(
                "SELECT tool, would, calls, first_ms, last_ms FROM observations WHERE digest = $1
                 ORDER BY calls DESC, tool, would",
            );
            let rows =
                query.bind(rule.digest.to_string()).fetch_all(self.database.readers()).await?;
            let at = |ms| Timestamp::from_millisecond(ms).ok();
            let (calls, first) =
                (rows.iter().map(|it| it.2).sum(), rows.iter().map(|it| it.3).min());
            let tools =
                rows.into_iter().take(MAX_REPORTED_TOOLS).map(|(tool, would, calls, _, last)| {
                    ToolReport { tool, would, calls, last: at(last) }
                });
            reports.push(RuleReport {
                rule: rule.name.clone(),
                effect: rule.effect,
                calls,
                first: first.and_then(at),
                tools: tools.collect(),
            });
        }
        Ok(reports)
    }
}
