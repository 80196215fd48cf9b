//! Deletes by age: arguments after `audit.keep_arguments`, and entries only if `audit.keep_entries`
//! is set.

use std::{sync::Arc, time::Duration};

use loggia_database::{Database, now_ms};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{
    checkpoint::{Checkpoint, Purpose},
    erase, feed, prune,
    reader::Reader,
    verify,
};
use crate::{
    base::{Current, keys::Keys},
    config::Config,
};

const TICK: Duration = Duration::from_secs(1);
/// Each pruning is an entry itself, so they should be few.
const LONGEST_PERIOD: Duration = Duration::from_secs(3600);
/// A round that is cut short leaves a log that verifies, and the next goes on from there.
const ROUND_TIMEOUT: Duration = Duration::from_secs(1800);
/// How many entries are verified and pruned at once.
const STEP: i64 = 500_000;

pub async fn run(
    database: Database,
    keys: Arc<Keys>,
    config: Current<Config>,
    stopping: CancellationToken,
) {
    let rounds = async {
        let mut last_round: Option<Instant> = None;
        loop {
            sleep(TICK).await;
            let config = config.load_full();
            let audit = &config.audit;
            let shortest = audit.keep_arguments.min(audit.keep_entries.unwrap_or(Duration::MAX));
            if last_round.is_some_and(|it| it.elapsed() < LONGEST_PERIOD.min(shortest / 10)) {
                continue;
            }
            last_round = Some(Instant::now());
            if let Ok(Err(cause)) = timeout(ROUND_TIMEOUT, round(&database, &keys, &config)).await {
                tracing::error!(%cause, "cannot delete what the audit log has kept long enough");
            }
        }
    };
    stopping.run_until_cancelled(rounds).await;
}

async fn round(database: &Database, keys: &Keys, config: &Config) -> anyhow::Result<()> {
    let (_, expired) = older_than(database, config.audit.keep_arguments).await?;
    erase::arguments(database, expired, None).await?;
    let Some(keep) = config.audit.keep_entries else { return Ok(()) };

    let (cutoff_ms, old) = older_than(database, keep).await?;
    let logged = if config.audit.log { feed::position(database).await? } else { Some(old) };
    let expired = old.min(logged.unwrap_or(0));
    loop {
        let pruned = Purpose::PrunedThrough.seq(&mut *database.read().await?).await?;
        if pruned >= expired {
            break;
        }
        let report =
            verify::up_to(database, &keys.all_public(), expired.min(pruned + STEP)).await?;
        if let Some(fault) = report.fault {
            anyhow::bail!("nothing is pruned from a log that is damaged: {fault}");
        }
        prune(database, keys, &Checkpoint::sign(keys, Purpose::Latest, report.head), drop).await?;
    }
    if expired < old {
        return Ok(());
    }
    // Whoever last signed in before this has no session that reaches into the log that is left.
    let forget = sqlx::query(
        "DELETE FROM audit_people
         WHERE sub IN (SELECT sub FROM audit_people GROUP BY sub HAVING MAX(seen_ms) < $1)",
    );
    let lifetime_ms = config.session.lifetime.as_millis() as i64;
    forget.bind(cutoff_ms - lifetime_ms).execute(database.writers()).await?;
    Ok(())
}

/// The time that long ago, and the last entry up to which all are older. A gateway whose clock is
/// ahead of the database's, or behind it, must not delete early.
async fn older_than(database: &Database, age: Duration) -> sqlx::Result<(i64, i64)> {
    let mut reader = Reader::open(database).await?;
    let now_ms = now_ms(&mut reader.store).await?.min(jiff::Timestamp::now().as_millisecond());
    let cutoff_ms = now_ms - age.as_millis() as i64;
    Ok((cutoff_ms, reader.last_before(cutoff_ms).await?))
}
