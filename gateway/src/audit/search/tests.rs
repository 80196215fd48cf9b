use jiff::Timestamp;
use serde_json::json;

use super::*;
use crate::audit::{
    self,
    people::{self, Named},
    testing::{Store, call},
};

/// The numbers of all that match, through every page.
async fn found(store: &Store, query: &str) -> Vec<usize> {
    let mut query = store.query(query).await;
    let mut numbers = Vec::new();
    loop {
        let Page { found: entries, next } = entries(&store.database, &query).await.unwrap();
        assert!(entries.len() <= PAGE);
        numbers.extend(entries.iter().map(|line| line.seq as usize));
        let Some(next) = next else { return numbers };
        query.before = next;
    }
}

#[tokio::test]
async fn a_search_finds_exactly_what_matches_with_the_index_and_without() {
    let sub = |seq: usize| match seq.is_multiple_of(37) {
        true => "chen",
        false => ["Chen", "ch%n", "a\\\"b"].get(seq % 700).unwrap_or(&"kim"),
    };
    let entry = |seq: usize| {
        let tool = if seq.is_multiple_of(1024) { "shop_buy" } else { "shop_look" };
        call(1 + seq / 500, sub(seq), tool, if seq % 1024 == 1 { "sold_out" } else { "ok" })
    };
    let by = |person| Vec::from_iter((1..=4500).rev().filter(|seq| sub(*seq) == person));
    let store = Store::new().await;
    store.append((1..=4500).map(entry)).await;
    for pass in ["before indexing", "after it"] {
        for (query, expected) in [
            ("person=chen", by("chen")),
            ("person=ch%25n", by("ch%n")),
            ("person=a%5C%22b", by("a\\\"b")),
            ("person=%00", vec![]),
            ("tool=shop_buy", vec![4096, 3072, 2048, 1024]),
            ("tool=shop&outcome=refused", vec![4097, 3073, 2049, 1025, 1]),
            ("tool=shop_buy&outcome=sold_out", vec![]),
            ("kind=config", vec![]),
            ("since=2020-01-05T12:00:00Z&until=2020-01-06T12:00:00Z", (2000..2500).rev().collect()),
        ] {
            assert_eq!(found(&store, query).await, expected, "{query}, {pass}");
        }
        store.index().await;
    }
}

#[tokio::test]
async fn refused_finds_only_calls_that_were_refused() {
    let store = Store::new().await;
    let entries = [
        ("refusal", "denied_by_policy"),
        ("call", "sold_out"),
        ("repeat", "refused"),
        ("call", "ok"),
        ("call", "permitted"),
        ("repeat", "permitted"),
        ("call", "abandoned"),
        ("intent", "forwarding"),
        ("approval", "declined"),
    ];
    let entry = |(kind, it)| json!({ "at": Timestamp::UNIX_EPOCH, "kind": kind, "outcome": it });
    store.append(entries.map(|it| entry(it).to_string())).await;
    assert_eq!(found(&store, "outcome=refused").await, [3, 2, 1]);
    assert_eq!(found(&store, "outcome=permitted").await, [6, 5]);
}

#[tokio::test]
async fn a_search_finds_the_rest_of_a_block_that_pruning_cut() {
    let store = Store::new().await;
    let sub = |seq: usize| if seq.is_multiple_of(400) { "chen" } else { "kim" };
    let entry = |seq| call(1, sub(seq), "shop_look", "ok");
    store.append((1..=1300).map(entry)).await;
    let through = store.checkpoint().await;
    store.append((1301..=3100).map(entry)).await;
    store.index().await;
    audit::prune(&store.database, &store.keys, &through, drop).await.unwrap();
    assert_eq!(found(&store, "person=chen").await, [2800, 2400, 2000, 1600]);
    assert_eq!(store.verify(None).await, "ok from 1301");
}

#[tokio::test]
async fn a_person_is_found_by_any_name_or_address_that_they_have_had() {
    let store = Store::new().await;
    for (sub, name, email) in [
        ("a", "Zoë Ångström", "zoe@example.com"),
        ("a", "Zoë Berg", "zoe@example.com"),
        ("b", "Zoë Bergman", "z_b@example.com"),
        ("c", "a", "zoe@example.com"),
    ] {
        let mut transaction = store.database.write().await.unwrap();
        people::remember(&mut transaction, &Named::new(sub, name, email)).await.unwrap();
        transaction.commit().await.unwrap();
    }
    store.append(["a", "b", "c", "service:ci"].map(|sub| call(1, sub, "shop_buy", "ok"))).await;
    for (person, expected) in [
        ("ZOË++ÅNGSTRÖM", &[1][..]),
        ("zoë+berg", &[1]),
        ("berg", &[2, 1]),
        ("Zoe@Example.com", &[3, 1]),
        ("z_", &[2]),
        ("%25", &[]),
        // Nobody can pass for another by taking their `sub` as a name.
        ("a", &[1]),
        ("service:ci", &[4]),
    ] {
        assert_eq!(found(&store, &format!("person={person}")).await, expected, "{person}");
    }
}
