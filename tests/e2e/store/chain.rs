//! Three gateways, of which the one that is chaining the log is killed or suspended.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
};

use futures_util::future::join_all;
use loggia_database::Database;
use loggia_tests::{Client, Postgres, Stack, eventually, eventually_eq};
use nix::sys::signal::Signal;

use super::{TIP, entries, gateway_on, number, tip};
use crate::{approval::bank::pay, gateways::through};

const GATEWAYS: [&str; 3] = ["gateway", "second", "third"];

#[derive(Default)]
struct Load {
    sent: Cell<u32>,
    /// Each amount whose call succeeded, with its gateway.
    acknowledged: RefCell<Vec<(u32, &'static str)>>,
    is_over: Cell<bool>,
}

impl Load {
    async fn keep_calling(&self, gateway: &'static str, client: Client) {
        while !self.is_over.get() {
            let amount = self.sent.replace(self.sent.get() + 1);
            match tip(&client, amount).send().await {
                Ok(answer) if answer.status() == 200 => {
                    self.acknowledged.borrow_mut().push((amount, gateway));
                }
                _ => tokio::time::sleep(std::time::Duration::from_millis(50)).await,
            }
        }
    }
}

/// Signals the gateway that has taken entries out of the backlog and not yet put them in the chain.
async fn catch_the_chainer(stack: &mut Stack, store: &Database, signal: Signal) -> &'static str {
    let mut gate = store.write_locking(&[]).await.unwrap();
    sqlx::raw_sql("LOCK TABLE audit IN EXCLUSIVE MODE").execute(&mut *gate).await.unwrap();
    let name = eventually("a gateway to be chaining", async || {
        let waiting = sqlx::query_scalar::<_, String>(
            "SELECT application_name FROM pg_stat_activity
             WHERE wait_event = 'relation' AND query LIKE 'INSERT INTO audit SELECT * FROM unnest%'",
        );
        let name = waiting.fetch_optional(store.readers()).await.unwrap();
        GATEWAYS.into_iter().find(|it| Some(*it) == name.as_deref()).ok_or(format!("{name:?}"))
    })
    .await;
    stack.process(name).signal(signal);
    gate.commit().await.unwrap();
    name
}

async fn wait_until_the_backlog_is_chained(store: &Database) {
    let newest = number(store, "SELECT COALESCE(MAX(id), 0) FROM audit_pending").await;
    let oldest = "SELECT COALESCE(MIN(id), 9223372036854775807) FROM audit_pending";
    eventually_eq("the backlog", true, async || number(store, oldest).await > newest).await;
}

#[tokio::test]
async fn no_entry_is_lost_doubled_or_left_unchained_when_the_chainer_dies_or_is_suspended() {
    let postgres = Postgres::start().await;
    let named = |name| format!("{}&application_name={name}", postgres.url());
    let (bank, mut stack) = gateway_on(&named("gateway"), "audit.arguments = 'digest'").await;
    for name in &GATEWAYS[1..] {
        stack.add_gateway(name, &named(name)).await;
    }
    let store = Database::open(&postgres.url()).await.unwrap();
    let (cookie, load) = (stack.client("chen").await.cookie, Load::default());
    let callers = GATEWAYS
        .repeat(2)
        .into_iter()
        .map(|name| load.keep_calling(name, through(stack.port(name), &stack.url, cookie.clone())));
    let callers = join_all(Vec::from_iter(callers));

    let faults = async {
        let killed = catch_the_chainer(&mut stack, &store, Signal::SIGKILL).await;
        wait_until_the_backlog_is_chained(&store).await;
        stack.restart(killed).await;

        let suspended = catch_the_chainer(&mut stack, &store, Signal::SIGSTOP).await;
        wait_until_the_backlog_is_chained(&store).await;
        stack.process(suspended).signal(Signal::SIGCONT);
        let served = || load.acknowledged.borrow().iter().filter(|it| it.1 == suspended).count();
        let before = served();
        eventually_eq("calls after resuming", true, async || served() > before + 10).await;
        load.is_over.set(true);
        killed
    };
    let (_, killed) = tokio::join!(callers, faults);
    for name in GATEWAYS {
        assert!(stack.process(name).terminate().await.success());
    }
    assert_eq!(number(&store, "SELECT COUNT(*) FROM audit_pending").await, 0);

    let (log, mut counts) = (entries(&stack).await, HashMap::<_, usize>::new());
    for entry in log.iter().filter(|entry| entry["tool"] == TIP) {
        let (kind, arguments) = (entry["kind"].as_str().unwrap(), &entry["arguments"]);
        *counts.entry((kind, arguments.as_str().unwrap().to_owned())).or_default() += 1;
        if kind == "call" {
            let intent = &log[entry["intent"].as_u64().unwrap() as usize - 1];
            assert_eq!((&intent["kind"], &intent["arguments"]), (&"intent".into(), arguments));
        }
    }
    assert!(counts.values().all(|count| *count == 1), "an entry is doubled");
    let has = |kind, arguments: &serde_json::Value| {
        counts.contains_key(&(kind, loggia_protocol::Digest::of(arguments).to_string()))
    };
    assert!(bank.calls().iter().all(|call| has("intent", &call["arguments"])));
    for (amount, gateway) in load.acknowledged.take() {
        // A `call` entry waits a moment in its gateway's memory.
        assert!(has("intent", &pay(amount)) && (gateway == killed || has("call", &pay(amount))));
    }
    postgres.assert_every_query_was_understood();
}
