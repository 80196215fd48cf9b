//! The queue and its writer.

use futures_util::{FutureExt, future::join_all};
use loggia_protocol::Digest;
use serde_json::{Value, json};

use super::*;
use crate::audit::{Kind, testing::Store};

const BREAK: &str =
    "ALTER TABLE audit RENAME TO audit_away; ALTER TABLE audit_pending RENAME TO pending_away";
const MEND: &str =
    "ALTER TABLE audit_away RENAME TO audit; ALTER TABLE pending_away RENAME TO audit_pending";

async fn start() -> (Store, Audit) {
    let store = Store::new().await;
    let audit = Audit::start(store.database.clone());
    (store, audit)
}

fn entry(outcome: &str) -> Entry<'_> {
    Entry::new(Kind::Call, outcome)
}

fn claim(key: &str, request: &str) -> KeyClaim {
    KeyClaim::new(Digest::of_bytes(key), Digest::of_bytes(request))
}

async fn commit(audit: &Audit, claim: KeyClaim) -> Result<(), Claimed> {
    let result = audit.commit_claiming(&entry("claimed"), Some(claim)).await;
    result.unwrap().map(drop)
}

/// One field of every entry in the store, in order.
async fn written(store: &Store, field: &str) -> Vec<Value> {
    crate::audit::catch_up(&store.database).await.unwrap();
    let query = sqlx::query_scalar::<_, String>("SELECT entry FROM audit ORDER BY seq");
    let texts = query.fetch_all(store.database.readers()).await.unwrap();
    texts.iter().map(|text| serde_json::from_str::<Value>(text).unwrap()[field].take()).collect()
}

#[tokio::test]
async fn a_commit_returns_once_it_and_every_earlier_note_are_written_in_order() {
    let (store, audit) = start().await;
    let outcomes = Vec::from_iter((0..=BATCH + 10).map(|number| number.to_string()));
    let (last, notes) = outcomes.split_last().unwrap();
    notes.iter().for_each(|outcome| audit.note(&entry(outcome)));

    audit.commit(&entry(last)).await.unwrap();
    assert_eq!(written(&store, "outcome").await, outcomes);
    assert_eq!(audit.waiting(), 0);
    assert_eq!(store.verify(None).await, "ok from 1");
}

#[tokio::test]
async fn a_call_names_its_intent_whether_or_not_they_are_chained_together() {
    let (store, audit) = start().await;
    let intent = async || audit.commit(&Entry::new(Kind::Intent, "forwarding")).await.ok();
    let slow = intent().await;
    assert_eq!(written(&store, "intent").await, [Value::Null]);
    let quick = intent().await;
    for intent in [quick, None, slow] {
        audit.commit(&entry("ok").after(intent)).await.unwrap();
    }
    assert_eq!(json!(written(&store, "intent").await), json!([null, null, 2, null, 1]));
    assert_eq!(store.verify(None).await, "ok from 1");
}

#[tokio::test]
async fn entries_with_large_arguments_are_written_and_chained_a_few_at_a_time() {
    let (store, audit) = start().await;
    for _ in 0..14 {
        let kept = Some("x".repeat(1 << 20));
        audit.queue.push(Item::Note(Unchained { kept, ..(&entry("large")).into() }));
    }
    audit.close().await;
    let batches = sqlx::query_scalar::<_, i64>("SELECT size FROM audit_pending ORDER BY id");
    let batches = batches.fetch_all(store.database.readers()).await.unwrap();
    assert!(store.database.has_one_writer() || batches == [4, 4, 4, 2], "{batches:?}");
    assert_eq!(written(&store, "outcome").await.len(), 14);
}

#[tokio::test]
async fn a_key_is_claimed_once_even_within_one_batch() {
    let (store, audit) = start().await;
    let claims = [claim("k", "tea"), claim("k", "tea"), claim("k", "jam"), claim("other", "tea")];
    let (this, another) = (Err(Claimed::ForThisRequest), Err(Claimed::ForAnotherRequest));
    assert_eq!(
        join_all(claims.map(|it| commit(&audit, it))).await,
        [Ok(()), this, another, Ok(())]
    );

    // Only the attempt that holds a key can free it.
    audit.release(claims[1]).await;
    assert_eq!(commit(&audit, claim("k", "tea")).await, this);
    audit.release(claims[0]).await;
    assert_eq!(commit(&audit, claim("k", "jam")).await, Ok(()));
    assert_eq!(written(&store, "outcome").await.len(), 3);
}

#[tokio::test]
async fn two_writers_keep_one_chain_and_share_each_key() {
    let (store, here) = start().await;
    let there = Audit::start(store.database.clone());
    let attempts = (0..50).flat_map(|key| [(key, &here), (key, &there)]);
    let commits = attempts.map(|(key, audit)| commit(audit, claim(&key.to_string(), "tea")));
    assert_eq!(join_all(commits).await.into_iter().flatten().count(), 50);
    assert_eq!(written(&store, "outcome").await.len(), 50);
    assert_eq!(store.verify(None).await, "ok from 1");
}

#[tokio::test]
async fn a_commit_whose_caller_has_left_is_not_written() {
    let (store, audit) = start().await;
    assert_eq!(commit(&audit, claim("k", "tea")).now_or_never(), None);
    assert_eq!(commit(&audit, claim("k", "jam")).await, Ok(()));
    assert_eq!((written(&store, "outcome").await.len(), audit.waiting()), (1, 0));
}

#[tokio::test]
async fn a_failing_store_refuses_commits_and_keeps_notes_until_it_is_back() {
    let (store, audit) = start().await;
    store.execute(BREAK).await;
    audit.note(&entry("kept"));
    let refused = audit.commit_claiming(&entry("refused"), Some(claim("k", "tea"))).await;
    assert_eq!(refused.unwrap_err().code, "audit_unavailable");
    assert!(audit.check_room(10).is_ok());
    assert_eq!(audit.check_room(1).unwrap_err().code, "audit_unavailable");

    store.execute(MEND).await;
    assert_eq!(commit(&audit, claim("k", "tea")).await, Ok(()));
    assert!(audit.check_room(1).is_ok());
    audit.close().await;
    assert_eq!(written(&store, "outcome").await, ["kept", "claimed", "counted"]);
    assert_eq!(written(&store, "detail").await[2], json!({ "calls": { "audit_unavailable": 1 } }));
}

#[tokio::test]
async fn closing_writes_the_notes_and_the_count_of_a_signed_out_flood() {
    let (store, audit) = start().await;
    for outcome in ["ok", "not_signed_in"].repeat(150) {
        if audit.allow_signed_out(outcome) {
            audit.note(&entry(outcome));
        }
    }
    audit.close().await;
    let details = written(&store, "detail").await;
    assert_eq!(details[10..], [json!({ "calls": { "not_signed_in": 145, "ok": 145 } })]);
}
