//! The store on PostgreSQL: its chain, its locks, its health, a pooler, and moving to it.

mod chain;
mod copy;
mod health;
mod pooler;
mod stalls;
mod upgrade;

use loggia_database::Database;
use loggia_tests::{Answer, Client, Stack};
use serde_json::Value;
use sqlx::AssertSqlSafe;

use crate::{
    approval::bank::{Bank, PAY, pay},
    work::approve_and_call,
};

const TIP: &str = "bank_tip";

/// A gateway on `store`, in front of the bank.
async fn gateway_on(store: &str, extra_config: &str) -> (Bank, Stack) {
    let bank = Bank::open();
    let config = bank.config(extra_config);
    (bank, Stack::with_databases(&[], &config, async |_| store.into()).await)
}

/// A changing call, whose amount is also its key.
fn tip(client: &Client, amount: u32) -> reqwest::RequestBuilder {
    client.call_request(TIP, &pay(amount)).header("idempotency-key", amount)
}

async fn tip_status(client: &Client, amount: u32) -> u16 {
    Answer::to(tip(client, amount)).await.status
}

async fn pay_with_approval(client: &Client, amount: u32) {
    approve_and_call(client, PAY, pay(amount)).await;
}

async fn execute(database: &Database, sql: &str) {
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(database.writers()).await.unwrap();
}

async fn number(database: &Database, sql: &'static str) -> i64 {
    sqlx::query_scalar(sql).fetch_one(database.readers()).await.unwrap()
}

/// Every entry, of a chain that verifies.
async fn entries(stack: &Stack) -> Vec<Value> {
    stack.run_ok(&["audit", "verify"]).await;
    let entry = |line| serde_json::from_str::<Value>(line).unwrap()["entry"].take();
    stack.run_ok(&["audit", "export"]).await.lines().map(entry).collect()
}
