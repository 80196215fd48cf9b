//! What keeping arguments costs, and how fast an auditor's questions are answered.

use loggia_database::{Database, bulk};
use loggia_protocol::{Digest, chain::Head, random_id};
use loggia_tests::eventually_eq;
use serde_json::{Value, json};

use crate::{
    calls,
    gateway::Gateway,
    growth::median_millis,
    measure::{alternate, at_most, figure},
};

const ENTRIES: i64 = 1_000_000;
const PEOPLE: i64 = 5000;
/// The entries are spread evenly over the 30 days before now.
const SPAN_MS: i64 = 30 * 86_400_000;

pub async fn kept_arguments() {
    let upstream = calls::upstream().await;
    let config = |kept| format!("audit.arguments = '{kept}'\n{}", calls::config(&upstream));
    let gateways =
        [Gateway::start(&config("digest")).await, Gateway::start(&config("changing")).await];
    let [digest, kept] = alternate(9, async |turn| {
        let gateway = &gateways[turn];
        calls::load(gateway, "app_write").cost(&[&gateway.process], 2).await.cpu_micros
    })
    .await;
    figure("A changing call, with a digest of its arguments", digest, "µs CPU a call");
    figure("With its arguments kept", kept, "µs CPU a call");
    at_most("Kept / digest", kept / digest, 1.1);
}

/// People take turns at random, so that one person's entries are as far apart as they can be.
pub async fn search_by_name() {
    let gateway = Gateway::start("audit.roles = ['staff']").await;
    let url = format!("sqlite:{}/loggia.db", gateway.folder.path().display());
    let store = Database::open(&url).await.unwrap();
    add_people(&store).await;
    add_entries(&store).await;
    let indexed = async || {
        let last = sqlx::query_scalar::<_, i64>("SELECT COALESCE(MAX(block), 0) FROM audit_blocks");
        last.fetch_one(store.readers()).await.unwrap() >= ENTRIES / 1024 - 1
    };
    eventually_eq("the index to be made", true, indexed).await;

    for (what, path, list, count, target) in [
        ("Stories, by name", "stories?person=Person+No.1234", "stories", 50, Some(50.0)),
        ("Entries, by name", "entries?person=Person+No.1234", "entries", 50, Some(50.0)),
        ("Stories, by part of an address", "stories?person=p4321@", "stories", 50, Some(50.0)),
        (
            "Stories, by a name that 111 people share",
            "stories?person=No.12",
            "stories",
            50,
            Some(50.0),
        ),
        ("Stories, by a name that nobody has", "stories?person=Nobody", "stories", 0, Some(50.0)),
        (
            "The changes of one person's agent",
            "stories?person=Person+No.1234&caller=agent&kind=intent",
            "stories",
            10,
            Some(50.0),
        ),
        ("The first page", "stories", "stories", 50, None),
        ("The chart of all of them", "activity", "tools", 5, None),
    ] {
        let millis = median_millis(9, async || {
            let response = gateway.client.get(&format!("/_loggia/audit/{path}")).send().await;
            let page: Value = response.unwrap().json().await.unwrap();
            assert!(page[list].as_array().unwrap().len() >= count, "{path}: {page}");
        })
        .await;
        match target {
            Some(target) => at_most(&format!("{what}, ms"), millis, target),
            None => figure(what, millis, "ms"),
        }
    }
}

fn sub(person: i64) -> String {
    format!("oidc:{}", &Digest::of(&person).to_string()[..32])
}

async fn add_people(store: &Database) {
    let mut transaction = store.write().await.unwrap();
    for person in 0..PEOPLE {
        let (name, email) = (format!("Person No.{person}"), format!("p{person}@example.com"));
        let folded = format!("\n{}\n{email}\n", name.to_lowercase());
        let insert = sqlx::query("INSERT INTO audit_people VALUES ($1, $2, $3, $4, 0)");
        let insert = insert.bind(sub(person)).bind(name).bind(email).bind(folded);
        insert.execute(&mut *transaction).await.unwrap();
    }
    transaction.commit().await.unwrap();
}

/// Of each ten entries, two are a change and its outcome, and the rest are reads.
async fn add_entries(store: &Database) {
    let (subs, session) = (Vec::from_iter((0..PEOPLE).map(sub)), random_id());
    let start_ms = jiff::Timestamp::now().as_millisecond() - SPAN_MS;
    // In batches, so that the gateway's own writes are not starved.
    for batch in 0..ENTRIES / 10_000 {
        let mut transaction = store.write().await.unwrap();
        let last = sqlx::query_as("SELECT seq, hash FROM audit ORDER BY seq DESC LIMIT 1");
        let (seq, hash): (i64, Vec<u8>) = last.fetch_one(&mut *transaction).await.unwrap();
        let mut head = Head { seq, hash: Digest(hash.try_into().unwrap()) };
        let mut links = Vec::new();
        for number in batch * 10_000..(batch + 1) * 10_000 {
            let Digest([a, b, c, tool, ..]) = Digest::of(&(number - i64::from(number % 10 == 1)));
            let at = jiff::Timestamp::from_millisecond(start_ms + number * (SPAN_MS / ENTRIES));
            let mut entry = json!({
                "at": at.unwrap(), "kind": "call", "outcome": "ok",
                "sub": subs[u32::from_be_bytes([0, a, b, c]) as usize % subs.len()],
                "session": session, "address": "192.0.2.17",
                "app": format!("app{}", tool % 10), "tool": format!("app{}_tool{tool}", tool % 10),
                "caller": "agent", "arguments": head.hash,
            });
            match number % 10 {
                0 => (entry["kind"], entry["outcome"]) = (json!("intent"), json!("forwarding")),
                1 => entry["intent"] = json!(head.seq),
                _ => {}
            }
            let text = entry.to_string();
            head = head.append(&text);
            links.push((head, text));
        }
        let rows =
            links.iter().map(|(it, text)| [it.seq.into(), it.hash.0[..].into(), text.into()]);
        let rows: Vec<[bulk::Value; 3]> = rows.collect();
        bulk::execute(&mut transaction, "INSERT INTO audit {rows}", &rows).await.unwrap();
        transaction.commit().await.unwrap();
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
}
