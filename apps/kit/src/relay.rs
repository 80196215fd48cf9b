//! The outbox and the inbox.

use futures_util::TryStreamExt;
use loggia_protocol::{
    Delivery, Event, EventPage, EventQuery, Receipt, Refusal, RefusedEvent, random_id,
};
use serde_json::json;

use crate::{App, Db, Error, Kit, Result, Tx, input, retention};

const MAX_PAGE_EVENTS: u32 = 1000;
/// A page ends before the event that would take it past this, unless that is its first.
const MAX_PAGE_BYTES: usize = 512 * 1024;
/// The gateway reads 1 MiB of an answer, so a larger event would hold up its flow for ever.
const MAX_DATA_BYTES: usize = 1_000_000;

pub(crate) async fn append(db: &mut Db, kind: &str, events: &[String]) -> Result<()> {
    if events.iter().any(|data| data.len() > MAX_DATA_BYTES) {
        let message = format!("This is too large to pass on: the limit is {MAX_DATA_BYTES} bytes.");
        return Err(Refusal::unprocessable("event_too_large", message).into());
    }
    for batch in events.chunks(200) {
        let rows = (1..=batch.len()).map(|n| format!("({n}, ${}, ${})", 2 * n, 2 * n + 1));
        let mut insert = sqlx::query(sqlx::AssertSqlSafe(format!(
            "WITH batch (n, id, data) AS (VALUES {})
             INSERT INTO kit_outbox (seq, id, type, at_ms, data)
             SELECT n + (SELECT COALESCE(MAX(seq), 0) FROM kit_outbox), id, $1, now_ms, data
             FROM batch, clock",
            rows.collect::<Vec<_>>().join(", ")
        )))
        .bind(kind);
        for data in batch {
            insert = insert.bind(random_id()).bind(data);
        }
        insert.execute(&mut *db).await?;
    }
    Ok(())
}

pub(crate) async fn outbox<A: App>(kit: &Kit<A>, query: EventQuery) -> Result<EventPage> {
    let after = query.after.unwrap_or_default();
    retention::record_delivery(kit, &query.kind, &after).await?;
    let mut tx = kit.read().await?;
    let mut rows = sqlx::query_as::<_, (String, i64, String)>(
        "SELECT id, at_ms, data FROM kit_outbox
         WHERE type = $1 AND seq > COALESCE((SELECT seq FROM kit_outbox WHERE id = $2), 0)
           AND data <> ''
         ORDER BY seq LIMIT $3",
    )
    .bind(&query.kind)
    .bind(after)
    .bind(i64::from(query.limit.min(MAX_PAGE_EVENTS)))
    .fetch(tx.db());

    let (mut events, mut bytes) = (Vec::new(), 0);
    while let Some((id, at_ms, data)) = rows.try_next().await? {
        bytes += data.len();
        if bytes > MAX_PAGE_BYTES && !events.is_empty() {
            break;
        }
        let time = jiff::Timestamp::from_millisecond(at_ms)?;
        let mut event = Event::new(id, kit.id(), &query.kind, serde_json::from_str(&data)?);
        event.attributes.insert("time".into(), json!(time));
        events.push(event);
    }
    Ok(EventPage { events })
}

pub(crate) async fn inbox<A: App>(kit: Kit<A>, delivery: Delivery) -> Result<Receipt> {
    let Delivery { source, kind, after, events } = delivery;
    let mut tx = if events.is_empty() { kit.read().await? } else { kit.write().await? };
    let cursor =
        sqlx::query_scalar("SELECT last_id FROM kit_inbox_cursors WHERE source = $1 AND type = $2");
    let resume_after = cursor.bind(&source).bind(&kind).fetch_optional(tx.db()).await?;
    let mut receipt = Receipt { resume_after, refused: None };
    if after != receipt.resume_after {
        return Ok(receipt);
    }

    for event in events {
        let savepoint = tx.savepoint().await?;
        if let Err(error) = receive_once(&**kit.app(), &mut tx, &source, &event).await {
            tx.rollback_to(savepoint).await?;
            receipt.refused = Some(RefusedEvent { id: event.id, refusal: error.into_refusal() });
            break;
        }
        tx.release(savepoint).await?;
        receipt.resume_after = Some(event.id);
    }
    if receipt.resume_after != after {
        let advance = sqlx::query(
            "INSERT INTO kit_inbox_cursors (source, type, last_id) VALUES ($1, $2, $3)
             ON CONFLICT (source, type) DO UPDATE SET last_id = excluded.last_id",
        );
        advance.bind(&source).bind(&kind).bind(&receipt.resume_after).execute(tx.db()).await?;
        tx.commit().await?;
    }
    Ok(receipt)
}

async fn receive_once<A: App>(app: &A, tx: &mut Tx, source: &str, event: &Event) -> Result<()> {
    input::refuse_nul(event.json())?;
    let note = sqlx::query(
        "INSERT INTO kit_inbox_seen (source, id) VALUES ($1, $2) ON CONFLICT DO NOTHING",
    );
    match note.bind(source).bind(&event.id).execute(tx.db()).await?.rows_affected() {
        0 => Ok(()),
        _ => app.receive(tx, event).await,
    }
}

/// An event's data as `T`, or a refusal that names the field that does not fit.
pub fn event_data<T: serde::de::DeserializeOwned>(event: &Event) -> Result<T> {
    input::parse(event.json()).map_err(|mut refusal| {
        refusal.code = "invalid_event".into();
        refusal.into()
    })
}

/// The answer to an event of a type that the app does not take.
pub fn unknown_event(event: &Event) -> Error {
    let message = format!("This app takes no events of type {}.", event.kind);
    Refusal::unprocessable("unknown_event_type", message).into()
}
