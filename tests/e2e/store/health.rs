//! The store stops taking writes, and the gateway says so.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use loggia_database::Database;
use loggia_tests::{Port, Postgres, eventually_eq, http};
use serde_json::json;

use super::{entries, execute, gateway_on, pay_with_approval, tip_status};

/// Only new connections take the setting, and they keep it, as those to a demoted primary would.
const DEMOTE: &str = "ALTER DATABASE postgres SET default_transaction_read_only = on";
const DISCONNECT: &str = "SELECT COUNT(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE application_name = 'gateway'";

#[tokio::test]
async fn a_read_only_store_and_a_locked_log_show_and_writes_resume_by_themselves() {
    let (postgres, admin) = (Postgres::start().await, Port::reserve());
    let url = postgres.url() + "&application_name=gateway";
    let (_bank, stack) = gateway_on(&url, &format!("admin.listen = '{admin}'")).await;
    let writable = postgres.url() + "&options[default_transaction_read_only]=off";
    let store = Database::open(&writable).await.unwrap();
    let [chen, ruiz] = stack.clients(["chen", "ruiz"]).await;
    let amounts = AtomicU32::new(0);
    let change = async || tip_status(&chen, amounts.fetch_add(1, Relaxed)).await;
    let get = async |path| http().get(admin.url() + path).send().await.unwrap();
    let wait_for = async |sample: &str| {
        let metrics = async || get("/metrics").await.text().await.unwrap();
        eventually_eq(sample, true, async || metrics().await.lines().any(|it| it == sample)).await;
    };
    assert_eq!(change().await, 200);
    wait_for("loggia_store_writable 1").await;

    execute(&store, DEMOTE).await;
    execute(&store, DISCONNECT).await;
    wait_for("loggia_store_writable 0").await;
    assert_eq!(change().await, 503);
    wait_for("loggia_store_up 1").await;
    assert_eq!(get("/readyz").await.status(), 200);
    let status = async || ruiz.get_json("/_loggia/status").await["store"].take();
    eventually_eq("Status", json!(false), async || status().await["writable"].take()).await;
    assert!(status().await["audit_queued"].as_u64().unwrap() > 0);

    execute(&store, "ALTER DATABASE postgres RESET default_transaction_read_only").await;
    wait_for("loggia_store_writable 1").await;
    wait_for("loggia_audit_queued 0").await;
    assert_eq!(change().await, 200);
    pay_with_approval(&chen, 20).await;

    let mut lock = store.write_locking(&[]).await.unwrap();
    let hold = "SET LOCAL idle_in_transaction_session_timeout = 0; LOCK TABLE audit";
    sqlx::raw_sql(hold).execute(&mut *lock).await.unwrap();
    // Entries are durable without the chain, but not for long.
    assert_eq!(change().await, 200);
    wait_for("loggia_store_writable 0").await;
    assert!(status().await["audit_unchained"].as_u64().unwrap() > 0);
    eventually_eq("a change", 503, &change).await;
    lock.rollback().await.unwrap();
    wait_for("loggia_store_writable 1").await;
    assert_eq!(change().await, 200);
    assert!(entries(&stack).await.iter().any(|it| it["outcome"] == "audit_unavailable"));
}
