//! `loggia store copy`.

use loggia_tests::{Postgres, Process};
use serde_json::Value;

use super::{entries, execute, number, pay_with_approval, tip_status};
use crate::approval::{
    ask,
    bank::{Bank, PAY, pay},
    naming, press,
};

#[tokio::test]
async fn a_sqlite_store_moves_whole_and_the_gateway_carries_on() {
    let (postgres, bank) = (Postgres::start().await, Bank::open());
    let sqlite = async |file: &std::path::Path| format!("sqlite:{}", file.display());
    let mut stack = loggia_tests::Stack::with_databases(&[], &bank.config(""), sqlite).await;
    let chen = stack.client("chen").await;
    assert_eq!(tip_status(&chen, 1).await, 200);
    pay_with_approval(&chen, 2).await;
    let waiting = ask(&chen, PAY, pay(3)).await;
    let keys = async || chen.get("/.well-known/jwks.json").send().await.unwrap().text().await;
    let published = keys().await.unwrap();

    let url = postgres.url();
    let command = || stack.loggia(&["store", "copy", &url]);
    let (early, damaged, again) = (command(), command(), command());
    let refusal = async |command| {
        let finished = Process::run(command).await;
        assert!(!finished.status.success() && !finished.output.contains(&url), "{finished:?}");
        finished.output
    };
    assert!(refusal(early).await.contains("stop it first"));
    stack.process("gateway").terminate().await;

    // PostgreSQL takes no NUL, and this table comes after others that it has taken.
    let source = stack.store().await;
    execute(&source, "INSERT INTO tool_definitions VALUES ('a', 'b', 'c' || char(0))").await;
    source.close().await;
    assert!(refusal(damaged).await.contains("cannot copy `tool_definitions`"));
    let awkward = r#"WITH RECURSIVE numbers (n) AS (SELECT 1 UNION SELECT n + 1 FROM numbers WHERE n < 5000)
        INSERT INTO tool_definitions SELECT 'NULL', n, '{"é\", \\}' || char(10) FROM numbers;
        UPDATE tool_definitions SET digest = ''  WHERE app = 'a'"#;
    let source = stack.store().await;
    execute(&source, awkward).await;
    let tables = "SELECT COUNT(*) FROM sqlite_schema WHERE type = 'table' AND name <> 'migrations'";
    let tables = number(&source, tables).await;
    source.close().await;

    let before = entries(&stack).await;
    let output = stack.run_ok(&["store", "copy", "--json", &url]).await;
    let report: Value = serde_json::from_str(&output[output.find('{').unwrap()..]).unwrap();
    assert_eq!(report["tables"].as_object().unwrap().len() as i64, tables);
    assert_eq!(report["tables"]["tool_definitions"], 5001);
    assert_eq!(report["audit"]["ok"], true);
    assert!(refusal(again).await.contains("give an empty one"));

    stack.write_config(&bank.config(&format!("store = {url:?}")));
    stack.restart("gateway").await;
    assert_eq!(keys().await.unwrap(), published);
    assert_eq!(tip_status(&chen, 1).await, 409);
    assert_eq!(press(&chen, &waiting, "approve").await.status, 200);
    chen.call_ok(PAY, naming(&waiting, pay(3))).await;
    let after = entries(&stack).await;
    assert_eq!(after[..before.len()], before);
    assert_eq!(after[before.len()]["outcome"], "store_copy");
}
