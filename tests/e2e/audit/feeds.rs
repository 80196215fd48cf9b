//! Feeding a SIEM, through the gateway's log and through `export --follow`.

use std::{
    collections::BTreeSet,
    fs,
    io::{BufRead, BufReader},
    os::unix::process::CommandExt,
    process::Stdio,
};

use loggia_tests::{Process, eventually_eq};
use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use serde_json::{Value, json};

use super::{Fixture, old_call};

/// The numbers of the entries among these lines, each once.
fn numbers(log: &str) -> Vec<i64> {
    let lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    Vec::from_iter(BTreeSet::from_iter(lines.filter_map(|line| line["seq"].as_i64())))
}

#[tokio::test]
async fn the_log_has_every_entry_across_a_crash_and_no_arguments() {
    let mut fixture = Fixture::start("audit = { log = true, arguments = 'all' }").await;
    let chen = fixture.stack.client("chen").await;
    chen.call_ok("shop_buy", json!({ "item": "SECRET" })).await;
    let line = fixture.stack.process("gateway").wait_for_line(r#""kind":"intent""#).await;
    assert_eq!(serde_json::from_str::<Value>(&line).unwrap()["person"]["name"], "Chen Xiao");
    chen.call_ok("shop_buy", json!({ "item": "SECRET" })).await;
    fixture.stack.process("gateway").kill();
    let mut log = fixture.stack.process("gateway").log();
    fixture.stack.chain_audit_log().await;
    fixture.append((0..1100).map(|_| old_call(1, "kim", "shop_look", "ok"))).await;
    // As if its lease had lapsed, in case it died with one.
    fixture.execute("UPDATE audit_feed SET leased_until_ms = 0").await;

    fixture.stack.restart("gateway").await;
    chen.call_ok("shop_look", json!({})).await;
    let count = fixture.entries(1107).await.len() as i64;
    let gateway = fixture.stack.process("gateway");
    gateway.wait_for_line(&format!(r#"{{"seq":{count},"#)).await;
    log += &gateway.log();
    assert_eq!(numbers(&log)[..count as usize], Vec::from_iter(1..=count));
    assert!(!log.contains("SECRET"));
}

#[tokio::test]
async fn two_gateways_log_each_entry_once_between_them() {
    let mut fixture = Fixture::start("audit.log = true").await;
    let store = fixture.stack.database("gateway");
    fixture.stack.add_gateway("second", &store).await;
    fixture.append((0..2100).map(|_| old_call(1, "kim", "shop_look", "ok"))).await;
    let count = fixture.entries(2102).await.len() as i64;
    let stack = &mut fixture.stack;
    let logged = async || {
        let mut all =
            ["gateway", "second"].map(|name| numbers(&stack.process(name).log())).concat();
        all.sort_unstable();
        all == Vec::from_iter(1..=count)
    };
    eventually_eq("whether each entry is logged once", true, logged).await;
}

#[tokio::test]
async fn a_follower_goes_on_from_its_cursor_and_notices_another_log() {
    let mut fixture = Fixture::start("").await;
    let chen = fixture.stack.client("chen").await;
    let follow = ["audit", "export", "--follow", "--cursor", "siem.cursor"];
    let cursor = fixture.stack.directory().join("siem.cursor");
    let mut first = Process::spawn(fixture.stack.loggia(&follow));
    fixture.stack.restart("gateway").await;
    chen.call_ok("shop_look", json!({})).await;
    let position = async || fs::read_to_string(&cursor).is_ok_and(|it| it.contains(r#""seq":4,"#));
    eventually_eq("whether the cursor is at the call", true, position).await;
    first.wait_for_line(r#"{"seq":4,"#).await;
    first.kill();

    chen.call_ok("shop_buy", json!({})).await;
    let mut second = Process::spawn(fixture.stack.loggia(&follow));
    second.wait_for_line(r#"{"seq":6,"#).await;
    assert_eq!((numbers(&first.log()), numbers(&second.log())), (vec![1, 2, 3, 4], vec![5, 6]));
    let joined = [first.log(), second.log()].join("\n");
    fs::write(fixture.stack.directory().join("joined.jsonl"), joined).unwrap();
    assert_eq!(fixture.verify(&["joined.jsonl"]).await, "ok from 1");

    fixture.execute("UPDATE audit SET hash = substr(hash, 2) WHERE seq = 6").await;
    assert!(!second.wait_for_exit().await.success());
    second.wait_for_line("the store was restored or replaced").await;
}

#[tokio::test]
async fn a_paused_export_does_not_grow_the_write_ahead_log() {
    let fixture = Fixture::start("").await;
    let [_, log] = fixture.stack.sqlite_files("gateway");
    fixture.append((0..6000).map(|_| old_call(1, "chen", "shop_look", "ok"))).await;
    let (chen, store) = (fixture.stack.client("chen").await, fixture.store().await);
    // An open read keeps the log from being reused, and so from being emptied.
    let log_can_be_emptied = async || {
        chen.call_ok("shop_buy", json!({})).await;
        eventually_eq("the log's length", 0, async || {
            sqlx::raw_sql("PRAGMA wal_checkpoint(TRUNCATE)")
                .execute(store.readers())
                .await
                .unwrap();
            fs::metadata(&log).unwrap().len()
        })
        .await;
    };

    let mut command = fixture.stack.loggia(&["audit", "export"]);
    let mut export = command.stdout(Stdio::piped()).process_group(0).spawn().unwrap();
    let group = Pid::from_raw(export.id().cast_signed());
    let mut lines = BufReader::new(export.stdout.take().unwrap()).lines();
    lines.next().unwrap().unwrap();
    log_can_be_emptied().await;

    // The next page is being read just after the last line of this one.
    for rest_of_page in [1023, 1024, 1024] {
        assert_eq!(lines.by_ref().take(rest_of_page).count(), rest_of_page);
        killpg(group, Signal::SIGSTOP).unwrap();
        log_can_be_emptied().await;
        killpg(group, Signal::SIGCONT).unwrap();
    }
    assert!(3 * 1024 + lines.count() > 6000);
    assert!(export.wait().unwrap().success());
}

#[tokio::test]
async fn the_write_ahead_log_shrinks_after_a_long_read() {
    let fixture = Fixture::start("").await;
    let [_, log] = fixture.stack.sqlite_files("gateway");
    let is_small = async || fs::metadata(&log).unwrap().len() <= 16 << 20;
    let mut reader = fixture.store().await.read().await.unwrap();
    sqlx::query("SELECT COUNT(*) FROM audit").execute(&mut *reader).await.unwrap();
    fixture.execute("CREATE TABLE ballast AS SELECT zeroblob(20 << 20)").await;
    assert!(!is_small().await);

    reader.commit().await.unwrap();
    let chen = fixture.stack.client("chen").await;
    eventually_eq("whether the log has shrunk", true, async || {
        chen.call_ok("shop_buy", json!({})).await;
        is_small().await
    })
    .await;
}
