//! `loggia audit`, on logs that the tests damage.

use std::fs;

use loggia_tests::{Process, binary};
use serde_json::json;

use super::{Fixture, old_call, outline};

const KEPT: [&str; 2] = ["--checkpoint", "kept.json"];

/// Ten entries from a gateway that has stopped, and a checkpoint of them in `kept.json`.
async fn ten_entries() -> Fixture {
    let mut fixture = Fixture::start("").await;
    let chen = fixture.stack.client("chen").await;
    for item in 0..8 {
        chen.call_ok("shop_look", json!({ "item": item })).await;
    }
    fixture.stack.process("gateway").terminate().await;
    fixture.save(&["checkpoint"], "kept.json").await;
    fixture
}

#[tokio::test]
async fn a_checkpoint_kept_elsewhere_catches_what_the_store_alone_hides() {
    let fixture = ten_entries().await;
    fixture.execute("DELETE FROM audit WHERE seq > 4").await;
    fixture.append((0..3).map(|_| old_call(1, "ruiz", "shop_buy", "ok"))).await;
    // Signing the damaged chain does not replace the store's evidence.
    assert!(fixture.audit(&["checkpoint"]).await.output.contains("signed"));
    assert_eq!(fixture.verify(&[]).await, "truncated 8");

    fixture.execute("DELETE FROM audit_checkpoints").await;
    assert_eq!(fixture.verify(&[]).await, "ok from 1");
    assert_eq!(fixture.verify(&KEPT).await, "truncated 8");
    fixture.append((0..9).map(|_| old_call(1, "ruiz", "shop_buy", "ok"))).await;
    assert_eq!(fixture.verify(&KEPT).await, "rewritten 10");
    let words = fixture.audit(&["verify", KEPT[0], KEPT[1]]).await.output;
    assert!(words.starts_with("FAILED: entry 10 is not the one in the checkpoint"), "{words}");

    let file = fixture.stack.directory().join("kept.json");
    let edited = fs::read_to_string(&file).unwrap().replace(r#""seq": 10"#, r#""seq": 4"#);
    fs::write(file, edited).unwrap();
    let refused = fixture.audit(&["verify", KEPT[0], KEPT[1]]).await;
    assert!(!refused.status.success() && refused.output.contains("signature does not match"));
}

#[tokio::test]
async fn an_export_verifies_without_a_config_however_it_was_saved() {
    let fixture = ten_entries().await;
    let start = fixture.save(&["export"], "log.jsonl").await;
    fixture.append([old_call(1, "é\"\n", "shop_buy", "ok")]).await;
    let rest = fixture.save(&["export", "--after", "10"], "rest.jsonl").await;
    assert_eq!(fixture.verify(&["rest.jsonl", KEPT[0], KEPT[1]]).await, "ok from 11");

    let file = fixture.stack.directory().join("joined.jsonl");
    fs::write(&file, format!("\u{feff}{start}{rest}\n").replace('\n', "\r\n")).unwrap();
    let mut verify = binary("loggia");
    verify.args(["audit", "verify"]).arg(&file);
    assert!(Process::run(verify).await.output.starts_with("ok: entries 1 to 11 form one chain"));
    fs::write(&file, "").unwrap();
    assert_eq!(fixture.verify(&["joined.jsonl"]).await, "missing 1");
}

#[tokio::test]
async fn pruning_leaves_a_chain_that_verifies_and_grows() {
    let mut fixture = ten_entries().await;
    fixture.save(&["checkpoint"], "old.json").await;
    fixture.append((0..2500).map(|_| old_call(1, "chen", "shop_look", "ok"))).await;
    fixture.save(&["checkpoint"], "kept.json").await;
    fixture.execute("UPDATE audit SET entry = entry || ' ' WHERE seq = 7").await;
    let refused = fixture.audit(&["prune", KEPT[0], KEPT[1]]).await;
    assert!(refused.output.contains("nothing was pruned: entry 7"), "{refused:?}");
    fixture.execute("UPDATE audit SET entry = rtrim(entry) WHERE seq = 7").await;

    fixture.stack.restart("gateway").await;
    let pruned = fixture.save(&["prune", KEPT[0], KEPT[1]], "pruned").await;
    assert_eq!(pruned, "pruned 2510 entries; the log starts at entry 2511\n");
    fixture.stack.client("chen").await;
    let kept = ["config started", "command audit_pruned", "signin ok"];
    assert_eq!(outline(&fixture.entries(3).await), kept);
    assert_eq!(fixture.verify(&KEPT).await, "ok from 2511");
    assert_eq!(fixture.verify(&["latest.jsonl", KEPT[0], KEPT[1]]).await, "ok from 2511");
    assert_eq!(fixture.verify(&["--checkpoint", "old.json"]).await, "checkpoint_too_old 10");

    // An ordinary checkpoint is no leave to prune.
    let pass_off = "DELETE FROM audit_checkpoints WHERE purpose LIKE '%pruned%';
                    UPDATE audit_checkpoints SET purpose = 'loggia-pruned+jwt'";
    fixture.execute(pass_off).await;
    assert_eq!(fixture.verify(&[]).await, "forged 0");
}

#[tokio::test]
async fn a_missing_store_is_an_error_and_stays_missing() {
    let mut fixture = Fixture::start("").await;
    fixture.stack.process("gateway").terminate().await;
    fixture.stack.write_config("store = 'sqlite:absent.db'");
    for command in ["verify", "export", "checkpoint"] {
        let finished = fixture.audit(&[command]).await;
        assert!(!finished.status.success() && finished.output.contains("there is no store at"));
    }
    for command in [&["passkeys", "reset", "chen"][..], &["sessions", "list"], &["keys", "rotate"]]
    {
        let finished = fixture.stack.run(command).await;
        assert!(!finished.status.success() && finished.output.contains("there is no store at"));
    }
    assert!(!fixture.stack.directory().join("absent.db").exists());
}
