//! The audit log: what is written to it, what its commands catch, and who reads it.

mod arguments;
mod calls;
mod commands;
mod feeds;
mod reading;

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use axum::{
    Json, Router,
    extract::Path,
    routing::{get, post},
};
use loggia_database::Database;
use loggia_protocol::{Digest, chain::Head};
use loggia_tests::{Answer, Client, Finished, Mock, Stack, eventually};
use serde_json::{Value, json};
use tokio::sync::RwLock;

/// A gateway with one app, `shop`, whose `buy` changes something and whose `look` does not.
struct Fixture {
    stack: Stack,
    /// Its own settings, but for the app.
    config: String,
    shop: Mock,
    bought: Arc<AtomicUsize>,
    /// Calls wait at the app while a test holds this.
    gate: Arc<RwLock<()>>,
}

impl Fixture {
    async fn start(extra_config: &str) -> Self {
        let (bought, gate) = (Arc::<AtomicUsize>::default(), Arc::<RwLock<()>>::default());
        let shop = Mock::serve(shop(bought.clone(), gate.clone()));
        let config = format!("{extra_config}\n");
        let stack = Stack::gateway(&(config.clone() + &shop.config("shop", "server"))).await;
        Self { stack, config, shop, bought, gate }
    }

    fn bought(&self) -> usize {
        self.bought.load(SeqCst)
    }

    async fn audit(&self, arguments: &[&str]) -> Finished {
        self.stack.run(&[&["audit"], arguments].concat()).await
    }

    /// Runs a command that must succeed, and keeps what it printed in `file`.
    async fn save(&self, arguments: &[&str], file: &str) -> String {
        let Finished { status, output } = self.audit(arguments).await;
        assert!(status.success(), "{output}");
        fs::write(self.stack.directory().join(file), &output).unwrap();
        output
    }

    /// What `verify` finds: `ok` and the first entry, or a fault and its entry.
    async fn verify(&self, arguments: &[&str]) -> String {
        let Finished { status, output } =
            self.audit(&[&["verify", "--json"], arguments].concat()).await;
        let report: Value = serde_json::from_str(&output).unwrap_or_else(|_| panic!("{output}"));
        assert_eq!(status.success(), report["ok"] == true);
        match report["fault"]["code"].as_str() {
            Some(code) => format!("{code} {}", report["fault"]["seq"]),
            None => format!("ok from {}", report["first"]),
        }
    }

    /// The whole log, once it has `count` entries.
    async fn entries(&self, count: usize) -> Vec<Value> {
        eventually(&format!("{count} entries"), async || {
            let export = self.save(&["export"], "latest.jsonl").await;
            let entry = |line| serde_json::from_str::<Value>(line).unwrap()["entry"].take();
            let entries: Vec<_> = export.lines().map(entry).collect();
            if entries.len() >= count { Ok(entries) } else { Err(export) }
        })
        .await
    }

    async fn store(&self) -> Database {
        self.stack.chain_audit_log().await;
        self.stack.store().await
    }

    async fn execute(&self, sql: &str) {
        self.stack.chain_audit_log().await;
        self.stack.change_store(sql).await;
    }

    /// Appends well-chained entries behind the gateway's back.
    async fn append(&self, entries: impl IntoIterator<Item = Value>) {
        let mut transaction = self.store().await.write().await.unwrap();
        let last = sqlx::query_as("SELECT seq, hash FROM audit ORDER BY seq DESC LIMIT 1");
        let (seq, hash): (i64, Vec<u8>) = last.fetch_one(&mut *transaction).await.unwrap();
        let mut head = Head { seq, hash: Digest(hash.try_into().unwrap()) };
        for text in entries.into_iter().map(|entry| entry.to_string()) {
            head = head.append(&text);
            let insert = sqlx::query("INSERT INTO audit VALUES ($1, $2, $3)").bind(head.seq);
            insert.bind(&head.hash.0[..]).bind(text).execute(&mut *transaction).await.unwrap();
        }
        transaction.commit().await.unwrap();
    }
}

fn shop(bought: Arc<AtomicUsize>, gate: Arc<RwLock<()>>) -> Router {
    let tool = |name, reads: bool| {
        let properties = json!({ "item": { "maxLength": 20 }, "word": { "format": "password" } });
        let schema = json!({ "type": "object", "properties": properties });
        let annotations = json!({ "readOnlyHint": reads });
        json!({ "name": name, "description": "It.", "inputSchema": schema, "annotations": annotations })
    };
    let list = json!({ "tools": [tool("buy", false), tool("look", true)] });
    let call = async move |Path(name): Path<String>, Json(input): Json<Value>| {
        bought.fetch_add(usize::from(name == "buy"), SeqCst);
        drop(gate.read().await);
        Json(match input.get("fail") {
            Some(code) => {
                json!({ "result": { "ok": false, "code": code, "message": input.to_string() } })
            }
            None => json!({ "result": { "ok": true, "data": input } }),
        })
    };
    Router::new()
        .route("/shelf", get("tea"))
        .route("/_loggia/tools", get(([("connection", "close")], Json(list))))
        .route("/_loggia/tools/{name}", post(call))
}

async fn buy(client: &Client, key: &str, item: &str) -> Answer {
    let request = client.call_request("shop_buy", &json!({ "item": item }));
    Answer::to(request.header("idempotency-key", key)).await
}

/// The newest stories that match.
pub async fn stories(reader: &Client, query: &str) -> Vec<Value> {
    let page = reader.get_json(&format!("/_loggia/audit/stories?{query}")).await;
    page["stories"].as_array().unwrap_or_else(|| panic!("{query}: {page}")).clone()
}

/// Each entry as its kind, its tool if it names one, and its outcome.
fn outline(entries: &[Value]) -> Vec<String> {
    let words = |entry: &Value| {
        let words = ["kind", "tool", "outcome"].map(|field| entry[field].as_str());
        Vec::from_iter(words.into_iter().flatten()).join(" ")
    };
    entries.iter().map(words).collect()
}

/// A call on day `day` of 2020.
fn old_call(day: usize, sub: &str, tool: &str, outcome: &str) -> Value {
    let at = format!("2020-01-{day:02}T12:00:00Z");
    json!({ "at": at, "kind": "call", "outcome": outcome, "sub": sub, "app": "shop", "tool": tool })
}
