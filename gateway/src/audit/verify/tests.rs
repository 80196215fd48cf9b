use super::*;
use crate::audit::{
    export::{After, Export},
    testing::{Store, call, finding},
};

fn calls(count: usize, sub: &str) -> Vec<String> {
    vec![call(1, sub, "shop_look", "ok"); count]
}

async fn ten_entries() -> (Store, Checkpoint) {
    let store = Store::new().await;
    store.append(calls(10, "chen")).await;
    let kept = store.checkpoint().await;
    (store, kept)
}

async fn verify_export(store: &Store, kept: &Checkpoint) -> String {
    let mut lines = Vec::new();
    Export::new(After::Start, true).write(&store.database, &store.keys, &mut lines).await.unwrap();
    finding(export(&lines[..], Some(kept)).unwrap())
}

#[tokio::test]
async fn the_first_damaged_entry_is_named_in_the_store_and_in_its_export() {
    let (store, kept) = ten_entries().await;
    assert_eq!(store.verify(Some(&kept)).await, "ok from 1");
    store.execute("CREATE TABLE whole AS SELECT * FROM audit").await;
    let swap = "DELETE FROM audit WHERE seq IN (4, 5);
                INSERT INTO audit SELECT 9 - seq, hash, entry FROM whole WHERE seq IN (4, 5)";
    for (damage, found) in [
        ("UPDATE audit SET entry = replace(entry, 'chen', 'ruiz') WHERE seq >= 6", "altered 6"),
        ("UPDATE audit SET entry = entry || ' ' WHERE seq = 10", "altered 10"),
        ("UPDATE audit SET entry = '{' WHERE seq = 2", "altered 2"),
        ("UPDATE audit SET hash = substr(hash, 2) WHERE seq = 3", "altered 3"),
        ("DELETE FROM audit WHERE seq IN (7, 9)", "missing 7"),
        ("DELETE FROM audit WHERE seq <= 2", "missing 1"),
        (swap, "altered 4"),
        ("DELETE FROM audit WHERE seq > 8", "truncated 9"),
        ("DELETE FROM audit", "truncated 1"),
    ] {
        store.execute(damage).await;
        assert_eq!(store.verify(None).await, found, "{damage}");
        assert_eq!(verify_export(&store, &kept).await, found, "{damage}");
        store.execute("DELETE FROM audit; INSERT INTO audit SELECT * FROM whole").await;
    }
}

#[tokio::test]
async fn a_checkpoint_of_another_store_is_forged_though_the_entries_are_the_same() {
    let ((store, _), (_, foreign)) = (ten_entries().await, ten_entries().await);
    assert_eq!(store.verify(Some(&foreign)).await, "forged 10");
}

#[tokio::test]
async fn an_index_that_would_hide_entries_is_a_fault_until_it_is_rebuilt() {
    let store = Store::new().await;
    store.append(calls(3 * blocks::SIZE as usize, "chen")).await;
    for damage in [
        "UPDATE audit_blocks SET terms = '' WHERE block = 1",
        "UPDATE audit_blocks SET latest_ms = 0 WHERE block = 1",
        "UPDATE audit_blocks SET entries = substr(entries, 1, 100) WHERE block = 1",
        "DELETE FROM audit_blocks WHERE block = 1",
    ] {
        store.index().await;
        assert_eq!(store.verify(None).await, "ok from 1");
        store.execute(damage).await;
        assert_eq!(store.verify(None).await, "index_altered 1025", "{damage}");
        store.execute("DELETE FROM audit_blocks").await;
    }
}
