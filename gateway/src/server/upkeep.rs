//! What the gateway does twice a second, so that no request has to ask the database.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use loggia_database::with_timeout;
use tokio::time::{MissedTickBehavior, interval, sleep};

use super::Gateway;
use crate::{
    base::{
        push::Push,
        store::notices::{self, Notice},
    },
    identity::session::{Person, personas},
};

const TICK: Duration = Duration::from_millis(500);
/// A connection to a database that vanished can hang for minutes.
const TICK_TIMEOUT: Duration = Duration::from_secs(10);
const TICKS_BETWEEN_SWEEPS: u64 = 120;

/// `seen` is the last notice that was posted before this gateway had any session cached, and
/// `followed` the personas that the stored sessions agree with.
pub async fn run(gateway: Arc<Gateway>, seen: i64, followed: Vec<Person>) {
    // Apart from the rounds, which a store that hangs holds up.
    let guard_sessions = async {
        loop {
            sleep(TICK).await;
            gateway.sessions.drop_if_stale().await;
        }
    };
    tokio::select! {
        () = run_rounds(&gateway, seen, followed) => {}
        () = guard_sessions => {}
        () = gateway.stopping.cancelled() => {}
    }
}

async fn run_rounds(gateway: &Gateway, mut seen: i64, mut followed: Vec<Person>) {
    let mut ticks = interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut failing = false;
    for count in 0.. {
        ticks.tick().await;
        let round = round(gateway, &mut seen, &mut followed, count % TICKS_BETWEEN_SWEEPS == 0);
        let done = with_timeout(TICK_TIMEOUT, round).await;
        match (&done, failing) {
            (Err(cause), false) => tracing::error!(%cause, "the store is not answering"),
            (Ok(()), true) => tracing::info!("the store is answering again"),
            _ => {}
        }
        failing = done.is_err();
    }
}

async fn round(
    gateway: &Gateway,
    seen: &mut i64,
    followed: &mut Vec<Person>,
    sweep: bool,
) -> sqlx::Result<()> {
    let asked = Instant::now();
    let latest = notices::latest(&gateway.database).await?;
    if latest < *seen {
        tracing::warn!("the store has gone back in time, as after a restore or a failover");
        gateway.sessions.invalidate_all().await;
        *seen = latest;
    }
    for (seq, notice) in notices::after(&gateway.database, *seen).await? {
        match notice {
            Notice::SessionChanged { id } => gateway.sessions.invalidate(&id).await,
            Notice::ApprovalsChanged { sub } => gateway.push.send(Some(&sub), Push::Approvals),
        }
        *seen = seq;
    }
    gateway.sessions.confirm_current(asked).await;
    gateway.keys.refresh().await?;
    gateway.sessions.renew_and_expire(gateway.snapshot().config.session).await?;
    let configured = personas::of(&gateway.snapshot().config);
    if configured != *followed {
        personas::follow(&gateway.database, &configured).await?;
        *followed = configured;
    }
    gateway.approvals.record_lapses().await?;
    if sweep {
        gateway.approvals.prune().await?;
        gateway.sessions.forget_unused();
        gateway.push.forget_absent_people();
        notices::prune(&gateway.database).await?;
    }
    Ok(())
}
