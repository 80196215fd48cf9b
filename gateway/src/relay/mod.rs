//! Carries events from one app's outbox to another's inbox: in order, at least once.
//!
//! The receiver keeps the cursor and refuses a delivery that does not start at it. So the lease
//! only saves work: two gateways carrying one flow could neither skip nor reorder an event.

mod lease;
pub mod skips;
mod worker;

use std::{collections::HashMap, sync::Arc, time::Duration};

use loggia_database::{Database, QUERY_TIMEOUT, with_timeout};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

pub use self::lease::progress_of;
use self::worker::FlowWorker;
use crate::{apps::AppRegistry, base::Current, config::Flow};

/// A change stream usually says sooner that there is an event.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Where a flow stands, for the operator.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// The last event that the receiver has.
    pub cursor: Option<String>,
    /// How many events are known to wait. More may be behind them.
    pub waiting: usize,
    /// When the first of them happened, or else when it was first seen.
    pub waiting_since: Option<jiff::Timestamp>,
    pub problem: Option<Problem>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    /// The event that the receiver refuses. It stays in the sender's outbox and is offered again.
    pub event: Option<String>,
    pub code: String,
    /// In the gateway's words, never the app's.
    pub message: String,
}

impl Progress {
    /// As Status and `loggia flows list` give it.
    pub fn summary(&self, flow: &Flow) -> Value {
        let mut summary = json!(flow);
        summary["waiting"] = json!(self.waiting);
        summary["lag_seconds"] = json!(self.lag_seconds());
        summary["problem"] = json!(self.problem);
        summary
    }

    /// The age of the oldest event that waits.
    pub fn lag_seconds(&self) -> i64 {
        let now = jiff::Timestamp::now().as_second();
        self.waiting_since.map_or(0, |since| (now - since.as_second()).max(0))
    }
}

struct Relay {
    database: Database,
    apps: Current<AppRegistry>,
    /// Names this gateway in the leases.
    holder: String,
}

/// Keeps one task for each flow of the config in force.
pub async fn run(database: Database, apps: Current<AppRegistry>, stopping: CancellationToken) {
    let relay = Arc::new(Relay { database, apps, holder: loggia_protocol::random_id() });
    let mut tasks = HashMap::new();
    loop {
        let registry = relay.apps.load_full();
        tasks.retain(|flow, _| registry.config.flows.contains(flow));
        for flow in &registry.config.flows {
            tasks.entry(flow.clone()).or_insert_with(|| {
                let running = run_flow(relay.clone(), flow.clone());
                AbortOnDropHandle::new(tokio::spawn(running))
            });
        }
        if stopping.run_until_cancelled(sleep(POLL_INTERVAL)).await.is_none() {
            break;
        }
    }
    if !std::mem::take(&mut tasks).is_empty() {
        // Otherwise the next gateway waits for the leases to run out.
        _ = with_timeout(QUERY_TIMEOUT, lease::release(&relay.database, &relay.holder)).await;
    }
}

async fn run_flow(relay: Arc<Relay>, flow: Flow) {
    loop {
        let take = async {
            let progress = lease::take(&relay.database, &flow, &relay.holder).await?;
            let Some(progress) = progress else { return Ok(None) };
            Ok(Some(FlowWorker::new(&flow, progress, skips::of(&relay.database, &flow).await?)))
        };
        if let Ok(Some(worker)) = with_timeout(QUERY_TIMEOUT, take).await {
            run_while_leased(&relay, worker).await;
        }
        sleep(POLL_INTERVAL).await;
    }
}

async fn run_while_leased(relay: &Relay, mut worker: FlowWorker<'_>) {
    let flow = worker.flow;
    let (mut renewed, mut recorded) = (Instant::now(), worker.progress.clone());
    loop {
        let registry = relay.apps.load_full();
        let (Some(from), Some(to)) = (registry.app(&flow.from), registry.app(&flow.to)) else {
            return;
        };
        let mut hints = from.outbox_changed.subscribe();
        let earlier_problem = worker.progress.problem.clone();
        let has_delivered = worker.step(from, to).await;

        let progress = &worker.progress;
        if progress.problem != earlier_problem {
            match &progress.problem {
                Some(Problem { event, code, .. }) => {
                    tracing::warn!(%flow, event, code, "a flow is held up")
                }
                None => tracing::info!(%flow, "a flow is moving again"),
            }
        }
        // While a backlog drains, the lease's own renewals are record enough.
        if (!has_delivered && *progress != recorded) || renewed.elapsed() >= lease::RENEW_INTERVAL {
            let renewal = lease::renew(&relay.database, flow, &relay.holder, progress);
            if !with_timeout(QUERY_TIMEOUT, renewal).await.unwrap_or(false) {
                return;
            }
            (renewed, recorded) = (Instant::now(), progress.clone());
        }
        if !has_delivered {
            _ = timeout(POLL_INTERVAL, hints.changed()).await;
        }
        // Only an event that has held the flow up can be skipped.
        if worker.progress.problem.is_some()
            && let Ok(skipped) = with_timeout(QUERY_TIMEOUT, skips::of(&relay.database, flow)).await
        {
            worker.skipped = skipped;
        }
    }
}
