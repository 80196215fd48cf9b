//! What one gateway does holds on the other, with both writing at once, on either database.

use futures_util::future::join_all;
use loggia_tests::{APPS, Answer, Client, Postgres, Stack, eventually_eq};
use reqwest::header::{LOCATION, SET_COOKIE};
use serde_json::json;

use super::{GATEWAYS, double, live, on_both, through};
use crate::{
    approval::{ask, naming, press},
    filing::{CREATE, SUBMIT, report},
    work::{draft, file, wait_for_decision, wait_for_queue},
};

#[tokio::test]
async fn on_sqlite() {
    loggia_tests::skip_postgres_pass();
    share(Stack::processes("").await).await;
}

#[tokio::test]
async fn on_postgres() {
    let postgres = Postgres::start().await;
    share(Stack::on(&postgres, &APPS, "").await).await;
    postgres.assert_every_query_was_understood();
}

async fn share(mut stack: Stack) {
    let store = stack.database("gateway");
    double(&mut stack, &store).await;
    a_ticket_from_one_is_traded_once_at_either(&stack).await;
    an_idempotency_key_runs_once(&stack).await;
    an_approval_is_consumed_once_and_its_event_relayed_once(&stack).await;
    untrusted_content_from_one_binds_the_other(&stack).await;
    signing_out_reaches_both(&stack).await;
    the_flows_pass_to_the_one_that_stays(&mut stack).await;

    stack.run_ok(&["audit", "verify"]).await;
}

/// Sends each gateway the same request ten times, all at once.
async fn race(
    clients: &[Client; 2],
    send: impl Fn(&Client) -> reqwest::RequestBuilder,
) -> Vec<reqwest::Response> {
    let sent = join_all(clients.iter().cycle().take(20).map(|client| send(client).send())).await;
    sent.into_iter().map(Result::unwrap).collect()
}

fn count(responses: &[reqwest::Response], status: u16) -> usize {
    responses.iter().filter(|response| response.status() == status).count()
}

async fn a_ticket_from_one_is_traded_once_at_either(stack: &Stack) {
    let origin = stack.app_url("expense");
    let app_host = |cookie: Option<String>| {
        GATEWAYS.map(|name| through(stack.port(name), &origin, cookie.clone()))
    };
    let navigate = |client: &Client, path: &str| {
        let request = client.get(path).header("sec-fetch-site", "same-site");
        let request = request.header("referer", format!("{}/", stack.url));
        request.header("sec-fetch-mode", "navigate").header("sec-fetch-dest", "iframe")
    };
    let target = |response: &reqwest::Response| {
        let location = response.headers()[LOCATION].to_str().unwrap();
        location[location.find("/_loggia/").unwrap()..].to_owned()
    };
    let cookie = |response: &reqwest::Response| {
        response.headers()[SET_COOKIE].to_str().unwrap().split(';').next().map(String::from)
    };

    let marked = navigate(&app_host(None)[0], "/").send().await.unwrap();
    let [_, chen] = on_both(stack, "chen").await;
    let ticket = target(&navigate(&chen, &target(&marked)).send().await.unwrap());
    let trades = race(&app_host(cookie(&marked)), |client| navigate(client, &ticket)).await;
    assert_eq!(count(&trades, 403), 19);
    let traded = trades.iter().find(|response| response.status().is_redirection()).unwrap();
    assert_eq!(count(&race(&app_host(cookie(traded)), |client| client.get("/")).await, 200), 20);
}

async fn an_idempotency_key_runs_once(stack: &Stack) {
    let chen = on_both(stack, "chen").await;
    let create = |client: &Client| {
        client.call_request(CREATE, &report("Sent twenty times")).header("idempotency-key", "k")
    };
    assert!(count(&race(&chen, create).await, 200) > 0);
    for client in &chen {
        let list = client.call_ok("expense_list_expense_reports", json!({})).await;
        assert_eq!(list["reports"].as_array().unwrap().len(), 1);
    }
}

async fn an_approval_is_consumed_once_and_its_event_relayed_once(stack: &Stack) {
    let chen = on_both(stack, "chen").await;
    let mut other_tab = live(stack, "second", &chen[1]).await;
    let report = draft(&chen[0], "City Tram").await;
    let id = ask(&chen[0], SUBMIT, json!({})).await;
    other_tab.read_through(r#"{"type":"approvals"}"#).await;
    assert_eq!(press(&chen[1], &id, "approve").await.status, 200);

    let repeats = chen.iter().cycle().take(20).map(|it| it.call(SUBMIT, naming(&id, json!({}))));
    let answers = join_all(repeats).await;
    let with = |code| answers.iter().filter(|answer| answer.refusal().1 == code).count();
    assert_eq!((with(""), with("no_change")), (1, 19), "{answers:?}");

    let [_, patel] = on_both(stack, "patel").await;
    wait_for_queue(&patel, &["City Tram"]).await;
    patel.call_ok("approvals_triage_batch", json!({})).await;
    wait_for_decision(&chen[1], &report, "approved").await;
}

async fn untrusted_content_from_one_binds_the_other(stack: &Stack) {
    let [one, other] = on_both(stack, "patel").await;
    wait_for_queue(&one, &["City Tram"]).await;
    let denied = other.call("identity_start_auth_mission", json!({})).await;
    assert_eq!(denied.refusal(), (403, "denied_by_policy"));
}

async fn signing_out_reaches_both(stack: &Stack) {
    let [one, other] = on_both(stack, "chen").await;
    let socket = live(stack, "second", &other).await;
    assert_eq!(one.sign_out().await, 303);
    assert!(socket.rest().await.contains("signed_out"));
    eventually_eq("the other gateway's answer", 401, async || {
        Answer::to(other.get("/apps/expense/")).await.status
    })
    .await;
}

async fn the_flows_pass_to_the_one_that_stays(stack: &mut Stack) {
    let [_, chen] = on_both(stack, "chen").await;
    let [_, patel] = on_both(stack, "patel").await;
    let [_, ruiz] = on_both(stack, "ruiz").await;
    assert!(stack.process("gateway").terminate().await.success());
    file(&chen, "Ferry").await;
    wait_for_queue(&patel, &["City Tram", "Ferry"]).await;
    eventually_eq("the events that wait", 0, async || {
        ruiz.get_json("/_loggia/status").await["flows"][0]["waiting"].take()
    })
    .await;
}
