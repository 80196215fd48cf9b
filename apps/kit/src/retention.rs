//! Erases the data of delivered events, as [`App::event_retention`] asks. An erased event keeps its
//! row, with empty data, because a receiver's cursor may name it.

use std::{convert::Infallible, time::Duration};

use crate::{App, Kit, Result};

const ERASE_INTERVAL: Duration = Duration::from_secs(3600);

/// The gateway reads on from the receiver's cursor, so every event up to `cursor` is delivered.
pub(crate) async fn record_delivery<A: App>(kit: &Kit<A>, kind: &str, cursor: &str) -> Result<()> {
    if kit.app().event_retention().iter().all(|(erased, _)| *erased != kind) {
        return Ok(());
    }
    // Read first: the gateway polls every second, and the cursor seldom moves.
    let newly_delivered = sqlx::query_scalar::<_, i64>(
        "SELECT seq FROM kit_outbox WHERE type = $1 AND id = $2
         AND seq > (SELECT COALESCE(MAX(seq), 0) FROM kit_outbox_deliveries WHERE type = $1)",
    );
    let seq =
        newly_delivered.bind(kind).bind(cursor).fetch_optional(kit.read().await?.db()).await?;
    let Some(seq) = seq else { return Ok(()) };
    let mut tx = kit.write().await?;
    sqlx::query(
        "INSERT INTO kit_outbox_deliveries VALUES ($1, $2, (SELECT now_ms FROM clock))
         ON CONFLICT DO NOTHING",
    )
    .bind(kind)
    .bind(seq)
    .execute(tx.db())
    .await?;
    tx.commit().await
}

pub(crate) async fn erase_periodically<A: App>(kit: &Kit<A>) -> Infallible {
    loop {
        if let Err(error) = erase_expired(kit).await {
            tracing::error!("cannot erase delivered events: {:#}", error.into_anyhow());
        }
        tokio::time::sleep(ERASE_INTERVAL).await;
    }
}

async fn erase_expired<A: App>(kit: &Kit<A>) -> Result<()> {
    for (kind, period) in kit.app().event_retention() {
        let mut tx = kit.write().await?;
        sqlx::query(
            "UPDATE kit_outbox SET data = '' WHERE type = $1 AND data <> '' AND seq <= (
                 SELECT MAX(seq) FROM kit_outbox_deliveries, clock
                 WHERE type = $1 AND at_ms <= now_ms - $2
             )",
        )
        .bind(kind)
        .bind(i64::try_from(period.as_millis())?)
        .execute(tx.db())
        .await?;
        tx.commit().await?;
    }
    Ok(())
}
