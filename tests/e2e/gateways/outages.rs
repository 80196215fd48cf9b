//! A gateway is killed, or PostgreSQL stops or hangs.

use std::time::Duration;

use futures_util::{StreamExt, future::join_all, stream::FuturesUnordered};
use loggia_tests::{APPS, Client, Postgres, Stack, TcpProxy, eventually_eq};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until, timeout_at};

use super::{double, live, on_both, on_each};
use crate::{
    approval::{approved, audited, naming},
    filing::{CREATE, SUBMIT, report},
    work::{call_until_ok, draft, file, wait_for_queue},
};

/// These two are promises in the docs, not measurements.
const CALL_DEADLINE: Duration = Duration::from_secs(20);
const REVOCATION_BOUND: Duration = Duration::from_secs(30);

async fn start() -> (Postgres, TcpProxy, Stack) {
    let postgres = Postgres::start().await;
    let link = TcpProxy::to(postgres.port()).await;
    let mut stack = Stack::on(&postgres, &APPS, "").await;
    let (direct, linked) = (format!("@{}/", postgres.port()), format!("@{}/", link.port()));
    let store = stack.database("gateway").replace(&direct, &linked);
    double(&mut stack, &store).await;
    (postgres, link, stack)
}

async fn titles(owner: &Client) -> Vec<Value> {
    let (mut titles, mut input) = (Vec::new(), json!({}));
    loop {
        let page = call_until_ok(owner, "expense_list_expense_reports", input).await;
        titles.extend(page["reports"].as_array().unwrap().iter().map(|it| it["title"].clone()));
        if page["next_cursor"].is_null() {
            return titles;
        }
        input = json!({"cursor": page["next_cursor"]});
    }
}

async fn assert_changes_are_refused(client: &Client) {
    let calls = join_all((0..4).map(|_| client.call(CREATE, report("Refused"))));
    for answer in timeout_at(Instant::now() + CALL_DEADLINE, calls).await.expect("an answer") {
        // Each of these says that nothing changed. The last is from an app on the same database.
        let clear = ["store_unavailable", "audit_unavailable", "app_unavailable"];
        assert!(clear.contains(&answer.refusal().1), "{answer:?}");
    }
}

#[tokio::test]
async fn killing_any_of_three_gateways_loses_nothing_that_it_acknowledged() {
    const GATEWAYS: [&str; 3] = ["gateway", "second", "third"];
    let (postgres, _link, mut stack) = start().await;
    stack.add_gateway("third", &stack.database("gateway")).await;
    let chen = on_each(&stack, "chen", GATEWAYS).await;
    let moreau = on_each(&stack, "moreau", GATEWAYS).await;
    let patel = on_each(&stack, "patel", GATEWAYS).await;
    let mut acknowledged = Vec::new();

    // The first has the flows to begin with, and another takes them over.
    for (dying, living) in [(0, 1), (1, 2), (2, 0)] {
        let name = GATEWAYS[dying];
        draft(&chen[dying], name).await;
        let id = approved(&chen[dying], SUBMIT, json!({})).await;
        let mut calls: FuturesUnordered<_> = (0..12)
            .map(|n| format!("{name} {n}"))
            .map(async |title| {
                let input = json!({"title": title, "project": "HERON"});
                let answer = moreau[dying].call_request(CREATE, &input).send().await;
                answer.is_ok_and(|it| it.status() == 200).then_some(json!(title))
            })
            .collect();
        acknowledged.push(calls.next().await.flatten().expect("one succeeds"));
        stack.process(name).kill();
        acknowledged.extend(calls.collect::<Vec<_>>().await.into_iter().flatten());

        chen[living].call_ok(SUBMIT, naming(&id, json!({}))).await;
        wait_for_queue(&patel[living], &GATEWAYS[..=dying]).await;
        stack.restart(name).await;
    }

    let kept = titles(&moreau[0]).await;
    assert!(acknowledged.iter().all(|title| kept.contains(title)), "{acknowledged:?} {kept:?}");
    let sent = audited(&stack, "intent").await;
    let recorded = sent.iter().filter(|it| it["sub"] == "moreau" && it["tool"] == CREATE).count();
    assert!(recorded >= kept.len(), "{recorded} entries for {} changes", kept.len());
    stack.run_ok(&["audit", "verify"]).await;
    postgres.assert_every_query_was_understood();
}

#[tokio::test]
async fn while_postgres_is_stopped_changes_are_refused_and_then_all_resumes() {
    let (mut postgres, _link, stack) = start().await;
    let chen = on_both(&stack, "chen").await;
    for client in &chen {
        call_until_ok(client, CREATE, report("Before")).await;
    }
    postgres.stop().await;
    join_all(chen.iter().map(assert_changes_are_refused)).await;

    postgres.start_again().await;
    for client in &chen {
        call_until_ok(client, CREATE, report("After")).await;
    }
    assert_eq!(titles(&chen[1]).await, ["After", "After", "Before", "Before"]);
    file(&chen[1], "City Tram").await;
    wait_for_queue(&stack.client("patel").await, &["City Tram"]).await;
    stack.run_ok(&["audit", "verify"]).await;
}

#[tokio::test]
async fn a_gateway_whose_store_hangs_stops_trusting_its_sessions_and_then_resumes() {
    let (_postgres, link, mut stack) = start().await;
    let [_, chen] = on_both(&stack, "chen").await;
    let [elsewhere, revoked] = on_both(&stack, "patel").await;
    call_until_ok(&chen, CREATE, report("Before")).await;
    let socket = live(&stack, "second", &revoked).await;
    let status = async |client: &Client| client.get_status("/apps/expense/").await;

    link.go_silent();
    let bound = Instant::now() + REVOCATION_BOUND;
    assert_eq!(status(&chen).await, 200);
    let revoke = eventually_eq("signing out", 303, async || elsewhere.sign_out().await);
    tokio::join!(assert_changes_are_refused(&chen), revoke);
    sleep_until(bound).await;
    assert_eq!(status(&revoked).await, 503);
    // The close was sent before now, and needs only to be read.
    timeout_at(Instant::now() + Duration::from_secs(3), socket.rest()).await.expect("it is closed");

    link.come_back();
    call_until_ok(&chen, CREATE, report("After")).await;
    assert_eq!(status(&revoked).await, 401);
    assert_eq!(titles(&chen).await, ["After", "Before"]);
    stack.process("gateway").kill();
    file(&chen, "City Tram").await;
    let patel = super::through(stack.port("second"), &stack.url, None).sign_in("patel").await;
    wait_for_queue(&patel, &["City Tram"]).await;
    stack.run_ok(&["audit", "verify"]).await;
}

#[tokio::test]
async fn revocations_still_arrive_after_the_store_goes_back_in_time() {
    let mut stack = Stack::gateway("").await;
    let store = stack.database("gateway");
    stack.add_gateway("second", &store).await;
    let [one, other] = on_both(&stack, "chen").await;
    let socket = live(&stack, "second", &other).await;
    one.sign_out().await;
    socket.rest().await;

    let database = loggia_database::Database::open(&store).await.unwrap();
    let mut restore = database.write().await.unwrap();
    sqlx::query("DELETE FROM notices").execute(&mut *restore).await.unwrap();
    restore.commit().await.unwrap();
    stack.process("second").wait_for_line("gone back in time").await;

    let [one, other] = on_both(&stack, "chen").await;
    let socket = live(&stack, "second", &other).await;
    one.sign_out().await;
    assert!(socket.rest().await.contains("signed_out"));
}
