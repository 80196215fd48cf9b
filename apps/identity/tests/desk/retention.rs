use std::time::Duration;

use axum::http::Request;
use loggia_identity::Identity;
use loggia_kit::{protocol::Scope, testing::TestApp};
use tokio::net::TcpListener;

use crate::{
    desk,
    disclosure::{EVENT, stage_and_approve, start},
};

/// Sends an application, and returns its event's id.
async fn apply(app: &TestApp<Identity>, sub: &str) -> String {
    let person = app.person(sub, &["employee"]);
    start(&person).await;
    stage_and_approve(&person).await;
    let newest = sqlx::query_scalar("SELECT id FROM kit_outbox ORDER BY seq DESC LIMIT 1");
    newest.fetch_one(app.kit.read().await.unwrap().db()).await.unwrap()
}

/// Reads the outbox as the gateway does once the receiver has taken the event `id`.
async fn read_after(app: &TestApp<Identity>, id: &str) -> String {
    let request = Request::get(format!("/_loggia/events?type={EVENT}&after={id}&limit=10"));
    app.person("loggia", &[]).send(Scope::Relay, request, "").await.text()
}

async fn let_days_pass(app: &TestApp<Identity>, days: i64) {
    let mut tx = app.kit.write().await.unwrap();
    for update in [
        "UPDATE kit_outbox SET at_ms = at_ms - $1",
        "UPDATE kit_outbox_deliveries SET at_ms = at_ms - $1",
    ] {
        sqlx::query(update).bind(days * 86_400_000).execute(tx.db()).await.unwrap();
    }
    tx.commit().await.unwrap();
}

#[tokio::test]
async fn values_are_erased_thirty_days_after_delivery_and_never_before_it() {
    let (app, chen) = desk().await;
    let first = apply(&app, "chen").await;
    let second = apply(&app, "tanaka").await;
    apply(&app, "undelivered").await;
    assert!(chen.get("/scholarship").await.text().contains("30 days after the recipient has it"));
    let_days_pass(&app, 365).await;
    read_after(&app, &first).await;
    let_days_pass(&app, 1).await;
    read_after(&app, &second).await;
    let_days_pass(&app, 29).await;

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    tokio::spawn(app.kit.clone().serve(listener, std::future::pending()));
    let erased = async {
        while read_after(&app, "").await.contains(&first) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(45), erased).await.expect("the first is erased");

    let stored = sqlx::query_scalar("SELECT data FROM kit_outbox");
    let stored: Vec<String> = stored.fetch_all(app.kit.read().await.unwrap().db()).await.unwrap();
    assert!(!stored.concat().contains("Xiaolan"));
    for cursor in ["", &first] {
        let events = read_after(&app, cursor).await;
        assert!(events.contains("Yukiko") && events.contains("Robin"), "{events}");
    }
}
