//! The app knows nothing of grants, so the gateway alone keeps an approved call from running twice.

use futures_util::future::join_all;
use loggia_tests::Answer;

use super::*;
use crate::approval::{approved_input, ask, naming, press, second_gateway};

fn has_run(answer: &Answer) -> bool {
    answer.result()["ok"] == true
}

#[tokio::test]
async fn a_hundred_repeats_on_two_gateways_run_it_once() {
    let (api, mut stack, chen) = Api::behind_gateway("").await;
    let clients = [second_gateway(&mut stack).await(&chen), chen];
    wait_for_tools(&clients[0], &["act", "read", "remove", "write"]).await;
    let input = approved_input(&clients[1], "api_remove", how("echo")).await;
    let repeats = (0..100).map(|at| clients[at % 2].call("api_remove", input.clone()));
    assert_eq!(join_all(repeats).await.iter().filter(|it| has_run(it)).count(), 1);
    assert_eq!(api.requests(), ["DELETE /v1/do/echo"]);
}

#[tokio::test]
async fn a_lost_answer_stays_lost() {
    let (api, _stack, chen) = Api::behind_gateway("").await;
    // Each thread has its own pool, so a read may find no connection there.
    eventually_eq("a read that breaks a pooled connection to be sent again", true, async || {
        chen.call_ok("api_read", how("echo")).await;
        let before = api.requests().len();
        chen.call("api_read", how("drop")).await;
        api.requests().len() > before + 1
    })
    .await;
    for (tool, fault) in
        [("api_act", "drop"), ("api_remove", "drop"), ("api_remove", "503"), ("api_write", "408")]
    {
        // It leaves a pooled connection.
        chen.call_ok("api_read", how("echo")).await;
        let before = api.requests().len();
        let input = approved_input(&chen, tool, how(fault)).await;
        assert_eq!(chen.call(tool, input.clone()).await.refusal().1, "outcome_unknown");
        assert!(!has_run(&chen.call(tool, input).await));
        assert_eq!(api.requests().len(), before + 1, "{tool} {fault}");
    }
}

#[tokio::test]
async fn a_kill_at_each_step_runs_it_at_most_once() {
    let (api, mut stack, chen) = Api::behind_gateway("").await;
    let mut kill = async || {
        stack.process("gateway").kill();
        stack.restart("gateway").await;
        wait_for_tools(&chen, &["act", "read", "remove", "write"]).await;
    };
    let id = ask(&chen, "api_remove", how("echo")).await;
    kill().await;
    press(&chen, &id, "approve").await;
    kill().await;
    chen.call_ok("api_remove", naming(&id, how("echo"))).await;
    kill().await;
    assert_eq!(chen.call("api_remove", naming(&id, how("echo"))).await.refusal().1, "no_change");

    let input = approved_input(&chen, "api_remove", how("hang")).await;
    let in_flight = tokio::spawn(chen.call_request("api_remove", &input).send());
    eventually_eq("the call to arrive", 2, async || api.requests().len()).await;
    kill().await;
    assert!(in_flight.await.unwrap().is_err());
    assert!(!has_run(&chen.call("api_remove", input).await));
    assert_eq!(api.requests(), ["DELETE /v1/do/echo", "DELETE /v1/do/hang"]);
}
