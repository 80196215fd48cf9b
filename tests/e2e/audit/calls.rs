//! What calls leave in the log, and what they do when it fails.

use std::fs;

use futures_util::future::{join_all, select};
use loggia_protocol::Digest;
use loggia_tests::{Answer, Client, Mock, Port, Process, eventually_eq};
use serde_json::json;
use tokio::net::TcpStream;

use super::{Fixture, buy, outline, shop};

const BREAK: &str =
    "ALTER TABLE audit RENAME TO audit_away; ALTER TABLE audit_pending RENAME TO pending_away";
const MEND: &str =
    "ALTER TABLE audit_away RENAME TO audit; ALTER TABLE pending_away RENAME TO audit_pending";

#[tokio::test]
async fn every_call_is_recorded_and_no_value_is() {
    let rule = r#"audit.arguments = "digest"
        [[rules]]
        name = "no-gold"
        tools = ["shop_buy"]
        when = "args.item == 'SECRET gold'"
        effect = "deny"
        reason = "No.""#;
    let fixture = Fixture::start(rule).await;
    let chen = fixture.stack.client("chen").await;
    let item = json!({ "item": "SECRET" });
    chen.call_ok("shop_look", item.clone()).await;
    chen.call_ok("call_tool", json!({ "tool": "shop_buy", "input": item })).await;
    chen.call_ok("find_tools", json!({ "query": "SECRET" })).await;
    chen.call("shop_look", json!({ "fail": "sold_out", "item": "SECRET" })).await;
    chen.call("shop_look", json!({ "fail": "no SECRET" })).await;
    chen.call("shop_look", json!({ "fail": "permitted" })).await;
    chen.call("shop_buy", json!({ "item": "SECRET gold" })).await;
    chen.call("shop_buy", json!({ "item": "SECRET".repeat(9) })).await;
    Answer::to(chen.post("/_loggia/call/shop_buy").body("SECRET")).await;
    chen.call("shop_SECRET", json!({})).await;
    chen.call("call_tool", json!({ "tool": "SECRET_\u{0}\n" })).await;
    let foreign = chen.call_request("shop_buy", &item).header("sec-fetch-site", "same-site");
    let foreign = Answer::to(foreign).await;
    fixture.stack.anonymous().call("shop_SECRET", item.clone()).await;
    chen.sign_out().await;

    let mut entries = fixture.entries(17).await;
    // It commits with the session's end, ahead of entries that are still queued.
    entries.sort_by_key(|entry| entry["kind"] == "signout");
    let expected = [
        "config started",
        "signin ok",
        "call shop_look ok",
        "intent shop_buy forwarding",
        "call shop_buy ok",
        "call find_tools ok",
        "call shop_look sold_out",
        "call shop_look refused",
        "call shop_look refused",
        "refusal shop_buy denied_by_policy",
        "refusal shop_buy invalid_arguments",
        "refusal shop_buy malformed_json",
        "refusal unknown_tool",
        "refusal unknown_tool",
        &format!("refusal shop_buy {}", foreign.refusal().1),
        "refusal not_signed_in",
        "signout ok",
    ];
    assert_eq!(outline(&entries), expected);
    assert!(!json!(entries).to_string().contains("SECRET"));
    let config = fixture.stack.config_file();
    let digest = Digest::of_bytes(fs::read(&config).unwrap());
    assert_eq!(entries[0]["detail"]["files"][config.to_str().unwrap()], json!(digest));
    assert_eq!(entries[4]["arguments"], json!(Digest::of(&item)));
    assert_eq!((&entries[4]["intent"], &entries[4]["sub"]), (&json!(4), &json!("chen")));
    assert_eq!(entries[9]["detail"]["rule"], "no-gold");
    assert_eq!(entries[12]["tool_digest"], json!(Digest::of_bytes("shop_SECRET")));
    assert_eq!(fixture.verify(&[]).await, "ok from 1");
}

#[tokio::test]
async fn a_change_is_on_disk_before_its_app_sees_it_and_its_key_outlives_a_crash() {
    let mut fixture = Fixture::start("").await;
    let chen = fixture.stack.client("chen").await;
    let closed = fixture.gate.clone().write_owned().await;
    let request = chen.call_request("shop_buy", &json!({ "item": "tea" }));
    let lost = tokio::spawn(request.header("idempotency-key", "k").send());
    eventually_eq("purchases", 1, async || fixture.bought()).await;
    fixture.stack.process("gateway").kill();
    assert!(lost.await.unwrap().is_err());
    drop(closed);
    assert_eq!(outline(&fixture.entries(0).await)[2..], ["intent shop_buy forwarding"]);

    fixture.stack.restart("gateway").await;
    assert_eq!(buy(&chen, "k", "tea").await.refusal(), (409, "outcome_unknown"));
    assert_eq!(buy(&chen, "k", "jam").await.refusal(), (422, "idempotency_key_reused"));
    assert_eq!(fixture.bought(), 1);
    assert_eq!(buy(&fixture.stack.client("chen").await, "k", "tea").await.status, 200);
}

#[tokio::test]
async fn a_read_is_recorded_though_its_caller_hangs_up() {
    let fixture = Fixture::start("").await;
    let chen = fixture.stack.client("chen").await;
    let _closed = fixture.gate.write().await;
    eventually_eq("an abandoned call", true, async || {
        let request = chen.call_request("shop_look", &json!({}));
        request.timeout(std::time::Duration::from_millis(200)).send().await.unwrap_err();
        outline(&fixture.entries(0).await).contains(&"call shop_look abandoned".into())
    })
    .await;
}

#[tokio::test]
async fn a_call_that_never_reached_its_app_keeps_its_key() {
    let mut fixture = Fixture::start("").await;
    let chen = fixture.stack.client("chen").await;
    // Of two calls with one key, one is refused and the other then waits for this lock.
    let mut lock = fixture.store().await.write().await.unwrap();
    if !loggia_database::has_one_writer(&lock) {
        sqlx::raw_sql("LOCK TABLE claims IN EXCLUSIVE MODE").execute(&mut *lock).await.unwrap();
    }
    let both = select(Box::pin(buy(&chen, "k", "tea")), Box::pin(buy(&chen, "k", "jam")));
    let (refused, waiting) = both.await.factor_first();
    assert_eq!(refused.refusal(), (422, "idempotency_key_reused"));
    let address = fixture.shop.port().address();
    drop(fixture.shop);
    let is_listening = async || TcpStream::connect(address).await.is_ok();
    eventually_eq("whether the app listens", false, is_listening).await;
    lock.commit().await.unwrap();
    assert_eq!(waiting.await.refusal().1, "app_unavailable");

    fixture.shop = Mock::serve(shop(fixture.bought.clone(), fixture.gate.clone()));
    fixture.stack.write_config(&(fixture.config.clone() + &fixture.shop.config("shop", "server")));
    fixture.stack.restart("gateway").await;
    assert_eq!(buy(&chen, "k", "tea").await.status, 200);
    assert_eq!(buy(&chen, "k", "tea").await.status, 200);
    assert_eq!(fixture.bought(), 1);
}

#[tokio::test]
async fn two_gateways_keep_one_chain_and_run_each_key_once() {
    let mut fixture = Fixture::start("").await;
    let port = Port::reserve();
    let config = fs::read_to_string(fixture.stack.config_file()).unwrap();
    let config = config.replace(&fixture.stack.port("gateway").to_string(), &port.to_string());
    let file = fixture.stack.directory().join("second.toml");
    fs::write(&file, config).unwrap();
    let mut serve = loggia_tests::binary("loggia");
    serve.arg("serve").arg("--config").arg(file);
    let mut second = Process::serve(serve, &port).await;

    let here = fixture.stack.client("chen").await;
    let origin = format!("http://loggia.localhost:{}", port.number());
    let there = Client { origin, ..here.clone() };
    let calls = (0..40).flat_map(|key| [(key, &here), (key, &there), (key, &there)]);
    let answers = join_all(calls.map(async |(key, via)| buy(via, &key.to_string(), "tea").await));
    for answer in answers.await {
        assert!(matches!(answer.refusal(), (200, "") | (409, "outcome_unknown")), "{answer:?}");
    }
    assert_eq!(fixture.bought(), 40);

    second.terminate().await;
    fixture.stack.process("gateway").terminate().await;
    let entries = outline(&fixture.entries(0).await);
    let count = |start: &str| entries.iter().filter(|it| it.starts_with(start)).count();
    assert_eq!((count("intent"), count("call shop_buy ok")), (40, 40));
    assert_eq!(count("repeat") + count("refusal shop_buy outcome_unknown"), 80);
    assert_eq!(fixture.verify(&[]).await, "ok from 1");
}

#[tokio::test]
async fn a_failing_log_stops_calls_but_not_proxying_and_loses_nothing() {
    let mut fixture = Fixture::start("audit.max_queued = 20").await;
    let chen = fixture.stack.client("chen").await;
    fixture.execute(BREAK).await;
    assert_eq!(buy(&chen, "k", "tea").await.refusal(), (503, "audit_unavailable"));
    let mut looked = 0;
    while chen.call("shop_look", json!({})).await.status == 200 {
        looked += 1;
        assert!(looked <= 20);
    }
    assert_eq!(chen.call("shop_look", json!({})).await.refusal(), (503, "audit_unavailable"));
    assert_eq!(chen.get_text("/apps/shop/shelf").await, "tea");
    assert!(looked > 10 && fixture.bought() == 0);

    fixture.execute(MEND).await;
    fixture.entries(3 + looked).await;
    assert_eq!(buy(&chen, "k", "tea").await.status, 200);
    fixture.stack.process("gateway").terminate().await;
    let entries = fixture.entries(0).await;
    let expected = [
        vec!["config started", "signin ok", "refusal shop_buy audit_unavailable"],
        vec!["call shop_look ok"; looked],
        vec!["intent shop_buy forwarding", "call shop_buy ok", "tally counted"],
    ];
    assert_eq!(outline(&entries), expected.concat());
    assert_eq!(entries.last().unwrap()["detail"]["calls"], json!({ "audit_unavailable": 2 }));
    assert_eq!(fixture.verify(&[]).await, "ok from 1");
}

#[tokio::test]
async fn a_signed_out_flood_is_counted_instead_of_written() {
    let mut fixture = Fixture::start("").await;
    let nobody = fixture.stack.anonymous();
    for _ in 0..150 {
        nobody.call("shop_buy", json!({})).await;
        nobody.call_ok("get_signin_status", json!({})).await;
    }
    fixture.stack.process("gateway").terminate().await;
    let entries = fixture.entries(0).await;
    let written = entries.iter().filter(|entry| entry["caller"] == "agent").count() as u64;
    let tallies = entries.iter().filter_map(|entry| entry["detail"]["calls"].as_object());
    let counted: u64 = tallies.flatten().map(|(_, count)| count.as_u64().unwrap()).sum();
    assert!((10..=30).contains(&written), "{written}");
    assert_eq!(written + counted, 300);
}

#[tokio::test]
async fn a_resent_call_is_never_told_that_it_did_not_run() {
    let mut fixture = Fixture::start("").await;
    let chen = fixture.stack.client("chen").await;
    let first = buy(&chen, "k", "tea").await;
    let rule =
        "rules = [{ name = 'shut', tools = ['shop_buy'], effect = 'deny', reason = 'Shut.' }]";
    let shop = fixture.shop.config("shop", "server");
    fixture.stack.write_config(&format!("{}{rule}\n{shop}", fixture.config));
    eventually_eq("the tools", ["shop_look"], async || chen.tools("shop_").await).await;
    assert_eq!(buy(&chen, "k", "tea").await.result(), first.result());

    fixture.stack.restart("gateway").await;
    assert_eq!(buy(&chen, "k", "tea").await.refusal(), (409, "outcome_unknown"));
    assert_eq!(buy(&chen, "new", "tea").await.refusal(), (403, "denied_by_policy"));
    assert_eq!(fixture.bought(), 1);
}
