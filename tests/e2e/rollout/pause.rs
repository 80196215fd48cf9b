//! `loggia pause`, and the same in Status.

use loggia_tests::{Agent, Answer, Browser, Client, button, eventually_eq, field};
use serde_json::{Value, json};

use super::{MARKUP, TIP, explain};
use crate::{
    approval::{
        approved, audited,
        bank::{Bank, PAY, pay},
        naming, second_gateway,
    },
    work::wrapped,
};

const PAUSED: (u16, &str) = (403, "paused");

async fn wait_until_paused(client: &Client, tool: &str, is_paused: bool) {
    let probe = async || client.call(tool, json!({ "no": 1 })).await.refusal() == PAUSED;
    eventually_eq("the pause", is_paused, probe).await;
}

#[tokio::test]
async fn a_pause_holds_on_every_gateway_and_across_a_restart() {
    let (bank, mut stack) = Bank::behind_gateway("").await;
    let chen = stack.client("chen").await;
    let elsewhere = second_gateway(&mut stack).await(&chen);
    let id = approved(&chen, PAY, pay(5)).await;
    let keyed = || Answer::to(chen.call_request(TIP, &pay(1)).header("idempotency-key", "once"));
    assert_eq!(keyed().await.status, 200);

    stack.run_ok(&["pause", "--reason", "Incident 7."]).await;
    wait_until_paused(&elsewhere, TIP, true).await;
    stack.restart("gateway").await;
    for (tool, input) in [
        (TIP, json!({})),
        (PAY, naming(&id, pay(5))),
        ("call_tool", wrapped(TIP)),
        ("find_tools", json!({ "query": "tip" })),
    ] {
        let answer = chen.call(tool, input).await;
        assert_eq!(answer.refusal(), PAUSED, "{tool}");
        assert!(answer.result()["message"].as_str().unwrap().ends_with("Incident 7."));
    }
    assert!(chen.call(PAY, naming(&id, pay(5))).await.body.to_string().contains("may have run"));
    // It ran before the pause, so it must not be told that nothing ran.
    assert_eq!(keyed().await.refusal().1, "outcome_unknown");
    let stranger = stack.anonymous().call("get_signin_status", json!({})).await;
    assert!(stranger.refusal() == PAUSED && !stranger.body.to_string().contains("Incident"));
    assert_eq!(chen.call_by_hand("call_tool", wrapped(TIP)).await.refusal(), PAUSED);
    assert_eq!(explain(&stack, TIP, &json!({})).await["code"], "paused");
    assert_eq!(bank.calls().len(), 1);
    assert_eq!(chen.call_by_hand(TIP, json!({})).await.status, 200);

    assert!(!stack.run_ok(&["pause", "bank_t*", "call_*"]).await.contains("warning"));
    assert!(stack.run_ok(&["resume"]).await.contains("bank_t*"));
    wait_until_paused(&elsewhere, "bank_save", false).await;
    assert_eq!(elsewhere.call_by_hand(TIP, json!({})).await.refusal(), PAUSED);
    assert_eq!(elsewhere.call("call_tool", wrapped("bank_save")).await.refusal(), PAUSED);
    elsewhere.call_ok(PAY, naming(&id, pay(5))).await;

    for (arguments, complaint) in [
        (&["pause", "bank"][..], "write `bank_*`"),
        (&["pause", "bank_[a]"], "is not a tool's name"),
        (&["pause", ""], "1 to 63 characters"),
        (&["pause", "--reason", "two\nlines"], "one line"),
        (&["resume", TIP], "nothing was resumed"),
    ] {
        let finished = stack.run(arguments).await;
        assert!(!finished.status.success(), "{arguments:?}");
        assert!(finished.output.contains(complaint), "{}", finished.output);
    }
    assert_eq!(stack.run_ok(&["resume", "--all"]).await.trim(), "Nothing is paused.");
    wait_until_paused(&chen, TIP, false).await;

    let expected = json!([
        ["pause", []],
        ["pause", ["bank_t*"]],
        ["pause", ["call_*"]],
        ["resume", []],
        ["resume", ["bank_t*"]],
        ["resume", ["call_*"]],
    ]);
    eventually_eq("the log", expected, async || {
        let commands = audited(&stack, "command").await;
        Value::from_iter(commands.iter().map(|it| json!([it["outcome"], it["detail"]["tools"]])))
    })
    .await;
    assert!(stack.run_ok(&["pause", "bank_svae"]).await.contains("did you mean `bank_save`?"));
}

#[tokio::test]
async fn a_pause_from_status_stops_both_front_ends_and_call_tool() {
    let (bank, stack) = Bank::behind_gateway("").await;
    let agent = Agent::connect(&stack.client("chen").await, &[]).await;
    let manager = stack.client("tanaka").await;
    for path in ["/_loggia/pause", "/_loggia/resume"] {
        let answer = Answer::to(manager.post(path).json(&json!({ "tools": [] }))).await;
        assert_eq!(answer.refusal(), (403, "role_required"));
    }
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/apps/bank/").await;
    let frame = tab.app("bank").await;
    let press_tip = async || frame.eval("await loggia.call('tip', {})").await;
    tab.wait_for_tool(TIP).await;
    let operator = stack.open_as(&browser.new_profile().await, "ruiz", "/status").await;

    operator.click(button("Pause…")).await;
    operator.fill(field("Reason"), MARKUP).await;
    operator.click(button("Pause every agent")).await;
    operator.wait_for_text("Every agent is paused").await;
    let shown = operator.text_of("[aria-label=Pauses]").await;
    assert!(shown.contains(MARKUP) && shown.contains("By Elena Ruiz"), "{shown}");
    for (tool, input) in [(TIP, json!({})), ("call_tool", wrapped(TIP))] {
        assert_eq!(tab.call(tool, input.clone()).await["data"]["reason"], MARKUP);
        assert_eq!(agent.call(tool, input).await["data"]["reason"], MARKUP);
    }
    let list = Answer::to(agent.request("tools/list", json!({}))).await;
    assert!(list.body["error"]["message"].as_str().unwrap().ends_with(MARKUP), "{list:?}");
    assert!(bank.calls().is_empty());
    assert_eq!(press_tip().await["ok"], true);

    operator.click(button("Pause…")).await;
    operator.fill(field("Tools"), "bnak_*").await;
    operator.click(button("Pause these tools")).await;
    operator.wait_for_text("can match no tool").await;
    operator.fill(field("Tools"), "bank_tip, bank_svae").await;
    operator.click(button("Pause these tools")).await;
    operator.wait_for_text("Did you mean bank_save?").await;
    assert_eq!(press_tip().await["code"], "paused");

    for pause in ["every agent", TIP] {
        operator.click(button(&format!("Resume {pause}"))).await;
        let label = format!("Resume {pause}");
        operator.wait_for(&format!("!document.querySelector(\"[aria-label='{label}']\")")).await;
    }
    assert_eq!(tab.call_ok(TIP, json!({})).await, "paid");
    assert_eq!(agent.call_ok(TIP, json!({})).await, "paid");
    eventually_eq("who paused", json!("ruiz"), async || {
        audited(&stack, "command").await.first().map(|it| it["sub"].clone()).unwrap_or_default()
    })
    .await;
    browser.assert_no_errors();
}
