//! `audit.log`: each entry also goes to standard error, as a line of an export.
//!
//! It follows the chain from a position in the store, which moves only once the lines are out. So a
//! crash can repeat lines and never skips one. Gateways take turns, under a lease.

use std::{
    io::{self, Write},
    sync::Arc,
    thread,
    time::Duration,
};

use jiff::Timestamp;
use loggia_database::{Database, with_timeout};
use tokio::{
    sync::oneshot,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    chain,
    checkpoint::Purpose,
    export::{After, Export},
    reader::Reader,
};
use crate::{
    base::{Current, keys::Keys, store::REQUEST_TIMEOUT},
    config::Config,
};

const TICK: Duration = Duration::from_millis(500);
const LEASE_MS: i64 = 10_000;
/// A feed that is turned on starts this far back, and so has the start or the reload that did it.
const FIRST_LOOK_BACK_MS: i64 = 10_000;
const LAST_TURN_TIMEOUT: Duration = Duration::from_secs(2);

pub async fn run(
    database: Database,
    keys: Arc<Keys>,
    config: Current<Config>,
    stopping: CancellationToken,
) {
    let (mut on_since, mut is_failing) = (None, false);
    loop {
        on_since = config.load().audit.log.then(|| on_since.unwrap_or_else(Timestamp::now));
        if let Some(since) = on_since {
            let written = write_backlog(&database, &keys, since).await;
            if let (Err(cause), false) = (&written, is_failing) {
                tracing::warn!(%cause, "audit entries are waiting to be logged");
            }
            is_failing = written.is_err();
        }
        // A turn is never cut short, which would leave its lease to lapse.
        if stopping.run_until_cancelled(sleep(TICK)).await.is_none() {
            return;
        }
    }
}

/// Logs what a gateway that is stopping has just written. What it misses, the next one logs.
pub async fn finish(database: &Database, keys: &Keys, config: &Config) {
    if config.audit.log {
        _ = timeout(LAST_TURN_TIMEOUT, write_backlog(database, keys, Timestamp::now())).await;
    }
}

/// The last entry that has been logged, if the feed has ever been on.
pub(super) async fn position(database: &Database) -> sqlx::Result<Option<i64>> {
    sqlx::query_scalar("SELECT seq FROM audit_feed").fetch_optional(database.readers()).await
}

async fn write_backlog(database: &Database, keys: &Keys, since: Timestamp) -> anyhow::Result<()> {
    while let Some(seq) = with_timeout(REQUEST_TIMEOUT, take_turn(database, since)).await? {
        let (page, last) = timeout(REQUEST_TIMEOUT, next_page(database, keys, seq)).await??;
        to_standard_error(page).await?;
        // Another gateway has moved it if this one outstayed its lease.
        let advance = "UPDATE audit_feed SET seq = $2, leased_until_ms = 0 WHERE seq = $1";
        let advance = sqlx::query(advance).bind(seq).bind(last);
        with_timeout(REQUEST_TIMEOUT, advance.execute(database.writers())).await?;
        anyhow::ensure!(last > seq, "the log has no entry after {seq}");
    }
    Ok(())
}

/// The position, if entries follow it and no other gateway is logging them.
async fn take_turn(database: &Database, since: Timestamp) -> sqlx::Result<Option<i64>> {
    let Some(seq) = position(database).await? else {
        let from_ms = since.as_millisecond() - FIRST_LOOK_BACK_MS;
        let start = Reader::open(database).await?.last_before(from_ms).await?;
        let insert = sqlx::query("INSERT INTO audit_feed VALUES (1, $1, 0) ON CONFLICT DO NOTHING");
        insert.bind(start).execute(database.writers()).await?;
        return Box::pin(take_turn(database, since)).await;
    };
    if chain::head(&mut *database.readers().acquire().await?).await?.seq <= seq {
        return Ok(None);
    }
    // A lease that ends later than any could was taken before the clock stepped back.
    let lease = sqlx::query_scalar(
        "UPDATE audit_feed SET leased_until_ms = (SELECT now_ms FROM clock) + $1
         WHERE leased_until_ms - (SELECT now_ms FROM clock) NOT BETWEEN 0 AND 2 * $1 RETURNING seq",
    );
    let leased: Vec<i64> = lease.bind(LEASE_MS).fetch_all(database.writers()).await?;
    Ok(leased.first().copied())
}

/// The lines after `seq`, and the number of the last. Operators read the log, so it has no arguments.
async fn next_page(database: &Database, keys: &Keys, seq: i64) -> anyhow::Result<(Vec<u8>, i64)> {
    let mut store = database.read().await?;
    let pruned = Purpose::PrunedThrough.seq(&mut store).await?;
    if pruned > seq {
        tracing::warn!(
            from = seq + 1,
            to = pruned,
            "audit entries were pruned before being logged"
        );
    }
    let mut export = Export::new(After::Entry(seq.max(pruned)), false);
    let page = export.next_page(&mut store, keys).await?;
    Ok((page, if let After::Head(last) = export.after { last.seq } else { seq }))
}

/// Waits for a slow reader, where the gateway's other lines are dropped. The runtime's own threads
/// will not do, since it waits for those when it stops.
async fn to_standard_error(page: Vec<u8>) -> anyhow::Result<()> {
    let (done, written) = oneshot::channel();
    thread::Builder::new().spawn(move || {
        let mut lines = page.split_inclusive(|byte| *byte == b'\n');
        _ = done.send(lines.try_for_each(|line| io::stderr().write_all(line)));
    })?;
    Ok(written.await??)
}
