//! An approved call runs once, however it is repeated and whatever dies on the way.

use axum::http::StatusCode;
use futures_util::{StreamExt, future::join_all};
use loggia_tests::{Answer, Client, Stack, WAIT_TIMEOUT, eventually, eventually_eq};
use serde_json::{Value, json};
use tokio::{net::TcpStream, time::timeout};
use tokio_tungstenite::tungstenite::client::IntoClientRequest;

use super::{
    SUBMIT, approved, ask,
    bank::{Bank, PAY, pay},
    draft,
    holding_proxy::{Hold, HoldingProxy},
    naming, press, second_gateway, signatures, state_of,
};

async fn expense_behind_proxy() -> (Stack, HoldingProxy) {
    let mut stack = Stack::with_apps(&["expense"], "").await;
    let proxy = HoldingProxy::to(stack.port("expense")).await;
    stack.write_config(&format!("apps.expense.upstream = {:?}", proxy.port.url()));
    stack.restart("gateway").await;
    (stack, proxy)
}

/// Exactly one of 100 repeats succeeds, and the others carry its result.
async fn assert_one_success(clients: &[&Client], tool: &str, repeat: Value) {
    let repeats = clients.iter().cycle().take(100).map(|it| it.call(tool, repeat.clone()));
    let (ran, others): (Vec<_>, Vec<_>) =
        join_all(repeats).await.into_iter().partition(|answer| answer.status == 200);
    assert_eq!(ran.len(), 1, "{ran:?}, {:?}", others.first());
    for answer in others {
        assert_eq!(answer.refusal(), (409, "no_change"), "{answer:?}");
        assert_eq!(answer.result()["data"]["result"]["data"], ran[0].result()["data"]);
    }
}

#[tokio::test]
async fn a_hundred_concurrent_repeats_share_one_send() {
    let (stack, proxy) = expense_behind_proxy().await;
    let chen = stack.client("chen").await;
    draft(&chen, "Site visit").await;
    let id = approved(&chen, SUBMIT, json!({})).await;

    assert_one_success(&[&chen], SUBMIT, naming(&id, json!({}))).await;
    assert_eq!((proxy.grants_seen(), signatures(&stack).await), (1, 1));
}

#[tokio::test]
async fn a_managers_decision_and_a_security_change_run_once_too() {
    let stack = Stack::demo(&[]).await;
    let tanaka = stack.client("tanaka").await;
    tanaka.call_ok("approvals_triage_batch", json!({})).await;
    for (tool, input) in [
        ("approvals_approve_expense", json!({ "id": "exp-poison" })),
        ("identity_perform_sensitive_change", json!({ "issue_id": "account-mfa" })),
    ] {
        let id = approved(&tanaka, tool, input.clone()).await;
        assert_one_success(&[&tanaka], tool, naming(&id, input)).await;
    }
}

#[tokio::test]
async fn a_hundred_repeats_across_three_gateways_run_once() {
    let mut stack = Stack::with_apps(&["expense"], "").await;
    let chen = stack.client("chen").await;
    let via_second = second_gateway(&mut stack).await(&chen);
    stack.add_gateway("third", &stack.database("gateway")).await;
    let via_third = Client { origin: stack.port("third").url(), ..via_second.clone() };
    draft(&chen, "Site visit").await;
    let mut live = format!("ws://{}/_loggia/live", &stack.url[7..]).into_client_request().unwrap();
    live.headers_mut().insert("cookie", chen.cookie.as_ref().unwrap().parse().unwrap());
    let stream = TcpStream::connect(stack.port("second").address()).await.unwrap();
    let (socket, _) = tokio_tungstenite::client_async(live, stream).await.unwrap();
    let id = ask(&chen, SUBMIT, json!({})).await;
    let pushed = socket.any(async |push| push.unwrap() == r#"{"type":"approvals"}"#.into());
    assert!(timeout(WAIT_TIMEOUT, pushed).await.expect("the second gateway tells its tab"));
    assert_eq!(press(&via_second, &id, "approve").await.status, 200);

    assert_one_success(&[&chen, &via_second, &via_third], SUBMIT, naming(&id, json!({}))).await;
    assert_eq!(signatures(&stack).await, 1);
}

#[tokio::test]
async fn it_runs_once_whichever_server_is_killed_at_whichever_step() {
    let (mut stack, proxy) = expense_behind_proxy().await;
    let chen = stack.client("chen").await;
    let steps = [None, Some(Hold::Call), Some(Hold::Answer)];
    let cases = ["gateway", "expense"].into_iter().flat_map(|victim| steps.map(|at| (victim, at)));
    for (signed, (victim, step)) in cases.enumerate() {
        println!("killing {victim} at {step:?}");
        draft(&chen, &format!("Trip {signed}")).await;
        let id = approved(&chen, SUBMIT, json!({})).await;
        let repeat = naming(&id, json!({}));

        if let Some(step) = step {
            proxy.hold(step);
            let first = tokio::spawn(chen.call_request(SUBMIT, &repeat).send());
            proxy.wait_until_holding().await;
            assert_eq!(signatures(&stack).await, signed + usize::from(step == Hold::Answer));
            stack.process(victim).kill();
            proxy.cut();
            match first.await.unwrap() {
                Ok(lost) => assert_eq!(
                    lost.json::<Value>().await.unwrap()["result"]["code"],
                    "outcome_unknown"
                ),
                Err(_) => assert_eq!(victim, "gateway"),
            }
        }
        stack.restart(victim).await;
        assert_eq!(
            state_of(&chen, &id).await,
            if step.is_some() { "forwarded" } else { "approved" }
        );
        wait_for_expense(&chen).await;
        assert_one_success(&[&chen], SUBMIT, repeat.clone()).await;

        // The last step: the outcome is recorded, and the caller may never have got it.
        stack.restart(victim).await;
        assert_eq!(chen.call(SUBMIT, repeat).await.refusal(), (409, "no_change"));
        wait_for_expense(&chen).await;
        assert_eq!(signatures(&stack).await, signed + 1);
    }
}

/// An app that has just restarted fetches the gateway's keys before it answers anything.
async fn wait_for_expense(client: &Client) {
    eventually("the expense app", async || {
        let answer = client.call("expense_get_session_scope", json!({})).await;
        if answer.status == 200 { Ok(()) } else { Err(format!("{answer:?}")) }
    })
    .await;
}

#[tokio::test]
async fn a_failing_app_gets_the_same_grant_even_after_it_withdraws_the_tool() {
    let limit = "[[rules]]\nname = \"one\"\ntools = [\"bank_pay\"]\neffect = { calls = 1, per = \"1h\" }\nreason = \"One.\"";
    let (bank, stack) = Bank::behind_gateway(limit).await;
    let chen = stack.client("chen").await;
    let id = approved(&chen, PAY, pay(5)).await;
    let repeat = naming(&id, pay(5));
    let keyed = || Answer::to(chen.call_request(PAY, &repeat).header("Idempotency-Key", "k"));

    bank.books().failing = Some(StatusCode::INTERNAL_SERVER_ERROR);
    let failed = keyed().await;
    assert_eq!(failed.refusal(), (500, "vault_jammed"));
    assert_eq!(failed.result()["next"], json!({ "tool": PAY, "input": repeat }));

    bank.books().failing = None;
    bank.books().lists_nothing = true;
    eventually_eq("the bank's tools", 0, async || chen.tools("bank_").await.len()).await;
    assert_eq!(keyed().await.result()["data"], "paid");
    assert_eq!(keyed().await.result()["data"]["result"], json!({ "ok": true, "data": "paid" }));
    let [first, second] = &bank.calls()[..] else { panic!("{:?}", bank.calls()) };
    assert_eq!(first, second);
}

#[tokio::test]
async fn an_unanswered_call_is_not_approved_twice_and_can_be_given_up() {
    let (bank, stack) = Bank::behind_gateway("").await;
    let chen = stack.client("chen").await;
    let id = approved(&chen, PAY, pay(5)).await;
    bank.books().failing = Some(StatusCode::BAD_GATEWAY);
    chen.call(PAY, naming(&id, pay(5))).await;
    bank.books().balance += 1;
    assert_eq!(ask(&chen, PAY, pay(5)).await, id);

    press(&chen, &id, "revoke").await;
    assert_eq!(chen.call(PAY, naming(&id, pay(5))).await.refusal(), (409, "approval_abandoned"));
    assert_eq!(bank.calls().len(), 1);
}
