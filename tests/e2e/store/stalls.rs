//! Heavy work on the store must not hold up everybody's changes.

use std::time::Duration;

use futures_util::future::join_all;
use loggia_database::Database;
use loggia_tests::{Answer, Postgres, SlowLink, eventually_eq};
use serde_json::json;

use super::{entries, execute, gateway_on, number, pay_with_approval, tip_status};

const LAPSED: &str = "INSERT INTO sessions
    SELECT 'lapsed-' || n, 'person-' || n, '{}', 0, 0, 0 FROM generate_series(1, 2500) AS n";

#[tokio::test]
async fn changes_go_on_beside_a_mass_expiry_dead_tickets_a_locked_person_and_a_runaway_agent() {
    let postgres = Postgres::start().await;
    let link = SlowLink::to(postgres.port());
    let (_bank, mut stack) = gateway_on(&postgres.url_through(link.port()), "").await;
    let store = Database::open(&postgres.url()).await.unwrap();
    let [chen, patel] = stack.clients(["chen", "patel"]).await;
    link.set_delay(Duration::from_millis(10));

    // One of those people is locked throughout, as by a gateway that stalled.
    let mut lock = store.write_locking(&["person person-7".into()]).await.unwrap();
    let hold = "SET LOCAL idle_in_transaction_session_timeout = 0";
    sqlx::raw_sql(hold).execute(&mut *lock).await.unwrap();
    execute(&store, LAPSED).await;
    let lapsed =
        async || number(&store, "SELECT COUNT(*) FROM sessions WHERE id LIKE 'lap%'").await;
    let enter = format!("{}/_loggia/enter?ticket=dead", stack.url.replace("://", "://bank."));
    let dead_tickets = join_all((0..50).map(async |_| {
        let request = chen.http.get(&enter).header("cookie", "__Host-loggia-browser.a=a");
        assert_eq!(Answer::to(request).await.refusal(), (403, "bad_ticket"));
    }));
    let runaway = join_all((0..20).map(async |_| {
        for _ in 0..100 {
            assert_eq!(patel.call("bank_nothing", json!({})).await.status, 404);
        }
    }));
    let changes = async {
        for amount in 1..=5 {
            assert_eq!(tip_status(&chen, amount).await, 200);
        }
        pay_with_approval(&chen, 1).await;
    };
    tokio::join!(eventually_eq("lapsed sessions", 1, &lapsed), dead_tickets, runaway, changes);
    lock.rollback().await.unwrap();
    eventually_eq("lapsed sessions", 0, &lapsed).await;

    assert!(stack.process("gateway").terminate().await.success());
    let refused = entries(&stack).await.into_iter().filter(|it| it["outcome"] == "unknown_tool");
    assert_eq!(refused.count(), 2000);
}
