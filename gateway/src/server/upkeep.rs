//! What the gateway does in the background, so that no request has to ask the database.
//!
//! Each job has a loop of its own, so that one that is slow or failing holds up no other. Each
//! works in steps that commit, so that one that runs out of time has still made progress.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use loggia_database::with_timeout;
use tokio::{
    sync::Mutex,
    time::{MissedTickBehavior, interval},
};

use super::Gateway;
use crate::{
    base::{
        push::Push,
        store::{
            notices::{self, Feed, News, Notice},
            sweep,
        },
    },
    identity::session::{Person, personas},
};

const TICK: Duration = Duration::from_millis(500);
const PROBE_INTERVAL: Duration = Duration::from_secs(2);
const SWEEP_INTERVAL: Duration = Duration::from_secs(15);
const EVICTION_INTERVAL: Duration = Duration::from_secs(60);
/// A connection to a database that vanished can hang for minutes.
const ROUND_TIMEOUT: Duration = Duration::from_secs(10);

/// `feed` was opened before this gateway had any session cached, and `followed` are the personas
/// that the stored sessions agree with.
pub async fn run(gateway: Arc<Gateway>, feed: Feed, followed: Vec<Person>) {
    let (gateway, feed, followed) = (&*gateway, Mutex::new(feed), Mutex::new(followed));
    let Gateway { database, sessions, approvals, .. } = gateway;
    let jobs = async {
        tokio::join!(
            every(TICK, "reading the store", || apply_notices(gateway, &feed)),
            every(TICK, "watching for a silent store", || async {
                sessions.drop_if_stale();
                Ok(())
            }),
            every(TICK, "numbering notices", || notices::number(database)),
            every(TICK, "renewing sessions", || sessions.renew(gateway.snapshot().config.session)),
            every(TICK, "ending expired sessions", || sessions.expire()),
            every(TICK, "following the personas", || follow_personas(gateway, &followed)),
            every(TICK, "recording lapsed approvals", || approvals.record_lapses()),
            every(PROBE_INTERVAL, "trying a write", || gateway.audit.check_health(database)),
            every(TICK, "telling other gateways' tabs", || gateway.tabs.flush(database)),
            every(SWEEP_INTERVAL, "deleting expired rows", || sweep::run(database)),
            every(EVICTION_INTERVAL, "freeing memory", || async {
                gateway.connections.forget_unused();
                gateway.tabs.forget_closed();
                sessions.forget_unused();
                gateway.push.forget_absent_people();
                Ok(())
            }),
        )
    };
    gateway.stopping.run_until_cancelled(jobs).await;
}

/// Logs when a job starts to fail, and when it works again.
async fn every<F>(period: Duration, job: &str, round: impl Fn() -> F)
where
    F: Future<Output = sqlx::Result<()>>,
{
    let mut ticks = interval(period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut is_failing = false;
    loop {
        ticks.tick().await;
        let done = with_timeout(ROUND_TIMEOUT, round()).await;
        match (&done, is_failing) {
            (Err(cause), false) => tracing::error!(job, %cause, "the store is not answering"),
            (Ok(()), true) => tracing::info!(job, "the store is answering again"),
            _ => {}
        }
        is_failing = done.is_err();
    }
}

/// Applies what other gateways and commands have changed.
async fn apply_notices(gateway: &Gateway, feed: &Mutex<Feed>) -> sqlx::Result<()> {
    let asked = Instant::now();
    let notices = match feed.lock().await.read(&gateway.database.reserved()).await? {
        News::Notices(notices) => notices,
        News::WentBack => {
            tracing::warn!(
                "reading every session again: the store has gone back in time, as after a restore \
                 or a failover, or was out of reach for over a minute"
            );
            gateway.sessions.invalidate_all();
            Vec::new()
        }
    };
    for notice in notices {
        match notice {
            Notice::SessionChanged { id } => gateway.sessions.invalidate(&id),
            Notice::ApproversChanged { roles } => {
                gateway.push.send(None, Push::Approvers { roles: roles.into() })
            }
            Notice::ApprovalsChanged { sub } => gateway.push.send(Some(&sub), Push::Approvals),
            Notice::ConnectionsChanged { session, sub } => {
                gateway.connections.invalidate(&session);
                sub.inspect(|sub| gateway.push.send(Some(sub), Push::Agents));
            }
            Notice::ForTabs { from, messages } => gateway.tabs.receive(&from, &messages),
        }
    }
    gateway.sessions.confirm_current(asked);
    gateway.keys.refresh().await
}

async fn follow_personas(gateway: &Gateway, followed: &Mutex<Vec<Person>>) -> sqlx::Result<()> {
    let (configured, mut followed) =
        (personas::of(&gateway.snapshot().config), followed.lock().await);
    if configured != *followed {
        personas::follow(&gateway.database, &configured).await?;
        *followed = configured;
    }
    Ok(())
}
