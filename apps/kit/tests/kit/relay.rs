use axum::http::Request;
use loggia_kit::{
    Error, Event,
    protocol::{Delivery, EventPage, Receipt, Scope},
    testing::{TestApp, event},
};
use serde_json::json;

use crate::ledger::{self, Ledger, entries};

fn events<const N: usize>(texts: [&str; N]) -> [Event; N] {
    texts.map(|text| event("shop", "sale", json!({ "text": text })))
}

async fn deliver(app: &TestApp<Ledger>, after: Option<&Event>, events: &[&Event]) -> Receipt {
    let after = after.map(|event| event.id.clone());
    let events = events.iter().copied().cloned().collect();
    app.inbox(&Delivery { source: "shop".into(), kind: "sale".into(), after, events }).await
}

fn at(event: &Event) -> Receipt {
    Receipt { resume_after: Some(event.id.clone()), refused: None }
}

#[tokio::test]
async fn a_restored_receiver_says_where_to_resume() {
    let (app, chen) = ledger::open().await;
    let [a, b, c] = &events(["a", "b", "c"]);
    assert_eq!(deliver(&app, None, &[a]).await, at(a));
    // The gateway remembers delivering `b`, which the backup does not have.
    assert_eq!(deliver(&app, Some(b), &[c]).await, at(a));
    assert_eq!(entries(&chen).await, json!(["a"]));
    assert_eq!(deliver(&app, Some(a), &[b, c]).await, at(c));
    assert_eq!(deliver(&app, Some(a), &[b, c]).await, at(c), "a resend after a lost answer");
    assert_eq!(entries(&chen).await, json!(["a", "b", "c"]));
}

#[tokio::test]
async fn a_restored_senders_old_events_are_skipped() {
    let (app, chen) = ledger::open().await;
    let [a, forgotten, c] = &events(["a", "b", "c"]);
    deliver(&app, None, &[a, forgotten]).await;
    assert_eq!(deliver(&app, Some(forgotten), &[a]).await, at(a));
    assert_eq!(deliver(&app, Some(a), &[c]).await, at(c));
    assert_eq!(entries(&chen).await, json!(["a", "b", "c"]));
}

#[tokio::test]
async fn an_event_that_cannot_be_taken_undoes_only_itself() {
    for (text, code) in
        [("refuse", "unwanted"), ("fail", "app_failed"), ("\0", "invalid_arguments")]
    {
        let (app, chen) = ledger::open().await;
        let [a, bad, c] = &events(["a", text, "c"]);
        for (after, batch) in [(None, &[a, bad, c][..]), (Some(a), &[bad, c])] {
            let receipt = deliver(&app, after, batch).await;
            let refused = receipt.refused.unwrap();
            assert_eq!((&refused.id, &*refused.refusal.code), (&bad.id, code));
            assert_eq!(receipt.resume_after.as_ref(), Some(&a.id));
        }
        assert_eq!(app.deliver("bank", "sale", json!({ "text": "d" })).await.refused, None);
        assert_eq!(entries(&chen).await, json!(["a", "d"]));
        assert_eq!(app.events("ledger.added").await.len(), 2);
    }
}

#[tokio::test]
async fn the_outbox_reads_in_order_from_a_known_id_or_else_from_the_start() {
    let (app, chen) = ledger::open().await;
    let mut tx = app.kit.write().await.unwrap();
    tx.emit_all("count", &Vec::from_iter(0..450)).await.unwrap();
    tx.emit_all("large", &vec!["x".repeat(600_000); 2]).await.unwrap();
    let too_large = tx.emit("large", "x".repeat(1_000_000)).await;
    assert!(matches!(too_large, Err(Error::Refused(it)) if it.code == "event_too_large"));
    tx.commit().await.unwrap();
    let all = app.events("count").await;
    assert!(all.iter().map(|event| event.json().as_i64().unwrap()).eq(0..450));

    let read = async |query: &str| {
        let request = Request::get(format!("/_loggia/events?limit=2&{query}"));
        chen.send(Scope::Relay, request, "").await.json::<EventPage>().events
    };
    assert_eq!(read(&format!("type=count&after={}", all[4].id)).await, all[5..7]);
    assert_eq!(read("type=count&after=forgotten").await, all[..2]);
    assert_eq!(read("type=large").await.len(), 1);
}

#[tokio::test]
async fn half_a_surrogate_pair_does_not_hold_up_a_flow() {
    let (_app, chen) = ledger::open().await;
    let event = r#"{"specversion": "1.0", "id": "a", "type": "sale", "data": {"text": "\ud83d"}}"#;
    let delivery = format!(r#"{{"source": "shop", "type": "sale", "events": [{event}]}}"#);
    chen.send(Scope::Relay, Request::post("/_loggia/inbox"), delivery).await;
    assert_eq!(entries(&chen).await, json!(["\u{fffd}"]));
}
