//! The log's background work, none of which a call waits for.

use std::{sync::Arc, time::Duration};

use loggia_database::{Database, with_timeout};
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{
    Audit, backlog, blocks, chain,
    checkpoint::{Checkpoint, Purpose},
};
use crate::base::keys::Keys;

const TICK: Duration = Duration::from_secs(1);
const TICKS_BETWEEN_CHECKPOINTS: u64 = 60;
/// A connection to a database that vanished can hang for minutes.
const ROUND_TIMEOUT: Duration = Duration::from_secs(60);
const STEP_TIMEOUT: Duration = Duration::from_secs(10);
const LAST_CHECKPOINT_TIMEOUT: Duration = Duration::from_secs(2);

pub async fn run(database: Database, keys: Arc<Keys>, stopping: CancellationToken) {
    let rounds = async {
        for count in 1.. {
            sleep(TICK).await;
            let round = round(&database, &keys, count % TICKS_BETWEEN_CHECKPOINTS);
            // The gateway's own upkeep reports a store that is failing.
            if let Ok(Err(cause)) = timeout(ROUND_TIMEOUT, round).await {
                tracing::debug!(%cause, "put off the audit log's upkeep");
            }
        }
    };
    let chaining = keep_chaining(database.reserved());
    stopping.run_until_cancelled(async { tokio::join!(rounds, chaining) }).await;
}

async fn keep_chaining(database: Database) {
    if database.has_one_writer() {
        return;
    }
    let holder = rand::random();
    let mut ticks = interval(backlog::TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut was_failing = false;
    loop {
        let turn = with_timeout(STEP_TIMEOUT, backlog::take_turn(&database, holder)).await;
        let is_first_failure = !std::mem::replace(&mut was_failing, turn.is_err());
        match turn {
            Ok(true) => continue,
            Err(cause) if is_first_failure => tracing::error!(%cause, "cannot chain the audit log"),
            _ => {}
        }
        ticks.tick().await;
    }
}

/// Writes what is still queued, and signs it.
pub async fn finish(audit: &Audit, database: &Database, keys: &Keys) {
    audit.close().await;
    // Whatever is left is durable, and the next gateway or command chains it.
    _ = timeout(LAST_CHECKPOINT_TIMEOUT, backlog::catch_up(database)).await;
    if !matches!(timeout(LAST_CHECKPOINT_TIMEOUT, checkpoint(database, keys)).await, Ok(Ok(()))) {
        tracing::warn!("stopped without a last audit checkpoint");
    }
}

async fn round(database: &Database, keys: &Keys, tick: u64) -> sqlx::Result<()> {
    if tick == 0 {
        checkpoint(database, keys).await?;
    }
    while blocks::summarise(database).await? {}
    Ok(())
}

/// The head is logged too, which puts it out of reach of whoever can write to the store.
async fn checkpoint(database: &Database, keys: &Keys) -> sqlx::Result<()> {
    let mut store = database.read().await?;
    if Purpose::Latest.seq(&mut store).await? != chain::head(&mut store).await?.seq {
        drop(store);
        let head = Checkpoint::make(database, keys).await?.head;
        tracing::info!(seq = head.seq, hash = %head.hash, "signed an audit checkpoint");
    }
    Ok(())
}
