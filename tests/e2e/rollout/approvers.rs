//! Rules that need a second person.

use loggia_tests::{Agent, Browser, Client, Stack, button, eventually_eq, link};
use serde_json::{Value, json};

use super::{MARKUP, TIP, explain};
use crate::{
    approval::{
        ask, audited,
        bank::{Bank, PAY, pay},
        dialog::{DIALOG, wait_for_no_dialog},
        id_in, naming, press, second_gateway, state_of,
    },
    passkeys::enrol,
};

const RULES: &str = r#"rules = [
    { name = "two", tools = ["bank_*"], effect = "confirm", approvers = ["manager"] },
    { name = "huge", tools = ["bank_*"], when = "args.?amount.orValue(0) > 1000", effect = "confirm", approvers = ["auditor", "analyst"] },
]"#;
const PENDING: (u16, &str) = (403, "approval_pending");

async fn inbox(client: &Client) -> Vec<Value> {
    let mut list = client.get_json("/_loggia/approvals").await;
    serde_json::from_value(list["approvals"].take()).unwrap()
}

/// Each step of one request, as its person and its outcome.
async fn expect_steps(stack: &Stack, id: &str, expected: &[&str]) {
    eventually_eq("the request's steps", expected, async || {
        let entries = audited(stack, "approval").await.into_iter();
        let steps = entries.filter(|it| it["detail"]["approval"] == id);
        Vec::from_iter(steps.map(|it| format!("{} {}", it["sub"], it["outcome"]).replace('"', "")))
    })
    .await;
}

#[tokio::test]
async fn a_payment_runs_only_after_a_second_person_s_passkey() {
    let (bank, mut stack) =
        Bank::behind_gateway(&format!("approval.method = 'passkey'\n{RULES}")).await;
    let browser = Browser::start().await;
    // Both are managers.
    let asker = stack.open_as(&browser, "tanaka", "/").await;
    let approver = stack.open_as(&browser.new_profile().await, "moreau", "/").await;
    enrol(&asker).await;
    enrol(&approver).await;

    let input = json!({ "amount": 5, "to": MARKUP });
    asker.wait_for_tool(PAY).await;
    let id = id_in(&asker.call(PAY, input.clone()).await);
    let repeat = naming(&id, input);
    assert!(asker.text_of(DIALOG).await.contains("Needs a second person with the manager role"));
    asker.click(button("Approve")).await;
    asker.wait_for_text("Waiting for someone else").await;
    assert_eq!(asker.call(PAY, repeat.clone()).await["code"], "approval_pending");
    let other_session = stack.client("tanaka").await;
    for step in ["challenge", "approve"] {
        assert_eq!(press(&other_session, &id, step).await.refusal(), (403, "own_request"));
    }
    let without_passkey = press(&stack.client("moreau").await, &id, "approve").await;
    assert_eq!(without_passkey.refusal(), (403, "passkey_required"));
    asker.click(button("Sign out")).await;
    asker.wait_for_text("Choose a persona").await;

    approver.wait_for_text("Yuki Tanaka asks").await;
    assert!(!approver.has(DIALOG).await);
    approver.click(link("Inbox")).await;
    approver.click(button("Review")).await;
    let shown = approver.text_of(DIALOG).await;
    let exact = format!("\"to\": \"{MARKUP}\"");
    for expected in ["tanaka@example.com", "gets it today", &exact, "Approved by Yuki", "23 h"] {
        assert!(shown.contains(expected), "{expected} is not in {shown}");
    }
    assert!(!approver.has("img[src=x]").await && bank.calls().is_empty());
    approver.click(button("Approve")).await;
    approver.wait_for_text("Nothing waits for you").await;

    // The next morning, by the request's link.
    asker.goto(&format!("{}/approvals/{id}", stack.url)).await;
    asker.click(button("Sign in as Yuki Tanaka")).await;
    asker.wait_for_text("Approved by Luc Moreau").await;
    asker.wait_for_text("The exact call").await;
    asker.click(button("Run now")).await;
    asker.wait_for_text("Done").await;
    assert_eq!(other_session.call(PAY, repeat).await.refusal(), (409, "no_change"));
    let [call] = &bank.calls()[..] else { panic!("{:?}", bank.calls()) };
    let (grant, second) = (&call["grant"], &call["grant"]["approvers"][0]);
    assert_eq!(
        [&grant["sub"], &second["sub"], &second["name"], &second["method"], &second["rules"][0]],
        ["tanaka", "moreau", "Luc Moreau", "passkey", "two"]
    );
    let steps = [
        "tanaka pending",
        "tanaka asker_approved",
        "tanaka own_request",
        "tanaka own_request",
        "moreau passkey_required",
        "moreau approver_approved",
        "tanaka approved",
        "tanaka forwarded",
        "tanaka done",
    ];
    expect_steps(&stack, &id, &steps).await;

    // A button does not wait for hours, and the asker hears who said no.
    asker.click(link("Bank")).await;
    let frame = asker.app("bank").await;
    let result = frame.eval("await loggia.call('tip', {})").await;
    assert!(result["message"].as_str().unwrap().contains("waits for a second person"), "{result}");
    approver.click(button("Review")).await;
    approver.click(button("Decline")).await;
    wait_for_no_dialog(&approver).await;
    asker.wait_for_text("Luc Moreau declined").await;
    asker.goto(&format!("{}/approvals", stack.url)).await;
    asker.wait_for_text("Luc Moreau declined").await;

    ask(&second_gateway(&mut stack).await(&other_session), TIP, pay(1)).await;
    approver.wait_for_text("Run bank_tip").await;
    browser.assert_no_errors();
}

#[tokio::test]
async fn each_rule_needs_its_approver_in_any_order_and_nobody_else_sees_it() {
    let (bank, mut stack) = Bank::behind_gateway(RULES).await;
    let [chen, tanaka, moreau, ruiz] = stack.clients(["chen", "tanaka", "moreau", "ruiz"]).await;
    let elsewhere = second_gateway(&mut stack).await;
    let explained = explain(&stack, TIP, &pay(5000)).await;
    assert_eq!(
        explained["approvers"][0],
        json!({ "rule": "huge", "roles": ["auditor", "analyst"] })
    );
    assert_eq!(explained["own_approval"], false);

    // Only a rule asks, so the asker has nothing to approve.
    let tip = ask(&chen, TIP, pay(5)).await;
    assert_eq!(press(&chen, &tip, "approve").await.refusal(), (403, "own_request"));
    assert!(inbox(&ruiz).await.is_empty());
    for step in ["challenge", "approve", "decline", "revoke"] {
        assert_eq!(press(&ruiz, &tip, step).await.refusal(), (404, "unknown_approval"));
    }
    let there = elsewhere(&moreau);
    let (one, other) =
        tokio::join!(press(&tanaka, &tip, "approve"), press(&there, &tip, "approve"));
    assert_eq!([one.status.min(other.status), one.status.max(other.status)], [200, 409]);
    assert_eq!(tanaka.call(TIP, naming(&tip, pay(5))).await.refusal(), (404, "unknown_approval"));
    assert_eq!(chen.call(TIP, naming(&tip, pay(6))).await.refusal().1, "approval_other_arguments");
    let later = elsewhere(&stack.client("chen").await);
    assert_eq!(ask(&later, TIP, pay(5)).await, tip);
    let repeat = naming(&tip, pay(5));
    tokio::join!(chen.call(TIP, repeat.clone()), later.call(TIP, repeat.clone()));
    assert_eq!(state_of(&later, &tip).await, "done");
    assert!(bank.calls().iter().all(|call| call["grant"]["id"] == *tip));
    bank.books().calls.clear();

    let id = ask(&chen, PAY, pay(5000)).await;
    for (person, state) in [(&tanaka, "pending"), (&ruiz, "pending"), (&chen, "approved")] {
        assert_eq!(chen.call(PAY, naming(&id, pay(5000))).await.refusal(), PENDING);
        assert_eq!(inbox(person).await[0]["can_approve"], true);
        assert_eq!(press(person, &id, "approve").await.body["state"], state);
        assert_eq!(press(&moreau, &id, "approve").await.refusal(), (409, "already_approved"));
    }
    chen.call_ok(PAY, naming(&id, pay(5000))).await;
    assert_eq!(bank.calls()[0]["grant"]["approvers"][1]["sub"], "ruiz");
    assert!(inbox(&moreau).await.is_empty());

    // An approver can stop it until it has run.
    let id = ask(&chen, TIP, pay(7)).await;
    press(&tanaka, &id, "approve").await;
    press(&moreau, &id, "decline").await;
    let refused = chen.call(TIP, naming(&id, pay(7))).await;
    assert_eq!(refused.refusal(), (403, "approval_revoked"));
    assert_eq!(refused.result()["data"]["declined_by"], "Luc Moreau");
    assert_eq!(bank.calls().len(), 1);
}

#[tokio::test]
async fn an_approval_lapses_and_never_stands_in_for_one_that_it_lacks() {
    let (bank, mut stack) = Bank::behind_gateway("").await;
    let [chen, tanaka] = stack.clients(["chen", "tanaka"]).await;
    let own_only = ask(&chen, PAY, pay(5)).await;
    press(&chen, &own_only, "approve").await;
    let mut apply = async |config: &str| {
        stack.write_config(&bank.config(config));
        stack.restart("gateway").await;
    };
    let repeat = async |tool, id: &str, amount| chen.call(tool, naming(id, pay(amount))).await;
    apply(RULES).await;
    let waiting = ask(&chen, PAY, pay(8)).await;
    apply(&RULES.replace(r#"name = "two","#, r#"name = "two", observe = true,"#)).await;
    assert_ne!(ask(&chen, PAY, pay(8)).await, waiting);
    assert_eq!(state_of(&chen, &waiting).await, "outdated");
    apply(RULES).await;
    assert_eq!(repeat(PAY, &own_only, 5).await.refusal().1, "approval_outdated");

    let mut ids = Vec::new();
    for amount in 0..3 {
        ids.push(ask(&chen, TIP, pay(amount)).await);
        press(&tanaka, &ids[amount as usize], "approve").await;
    }
    let more = "rules = [
        { name = 'own', tools = ['bank_tip'], when = 'args.amount == 0', effect = 'confirm' },
        { name = 'third', tools = ['bank_tip'], when = 'args.amount == 1', effect = 'confirm', approvers = ['auditor'] },
        { name = 'slow', tools = ['bank_tip'], effect = { calls = 9, per = '1h' } },";
    apply(&format!("approval.approvers_within = '1ms'\n{}", RULES.replace("rules = [", more)))
        .await;
    for (amount, code) in [(0, "approval_outdated"), (1, "approval_outdated"), (2, "")] {
        assert_eq!(repeat(TIP, &ids[amount as usize], amount).await.refusal().1, code);
    }

    let id = ask(&chen, TIP, pay(9)).await;
    expect_steps(&stack, &id, &["chen pending", "chen expired"]).await;
    assert_eq!(press(&tanaka, &id, "approve").await.refusal(), (403, "approval_expired"));
    assert_eq!(bank.calls().len(), 1);
}

#[tokio::test]
async fn a_connected_agent_or_a_service_asks_and_any_later_connection_runs_it() {
    let token = "c".repeat(32);
    let rules = RULES.replace(r#"name = "two","#, r#"name = "two", when = "front_end == 'mcp'","#);
    let config = format!(
        "{rules}\nsignin.services.ci = {{ token = '{token}', roles = ['employee'], access = 'tools' }}
        apps.other = {{ upstream = 'http://127.0.0.1:9', roles = ['employee'] }}"
    );
    let (bank, stack) = Bank::behind_gateway(&config).await;
    let [chen, tanaka] = stack.clients(["chen", "tanaka"]).await;
    let agent = Agent::connect(&chen, &[]).await;
    let asked = agent.call(TIP, pay(1)).await;
    let (first, second) = (id_in(&asked), id_in(&agent.call(TIP, pay(2)).await));
    assert_eq!(asked["data"]["waits_for_approvers"][0]["roles"], json!(["manager"]));
    assert_eq!(asked["data"]["url"], format!("{}/approvals/{first}", stack.url));
    let listed = &inbox(&tanaka).await[0];
    assert_eq!([&listed["asker"]["name"], &listed["client_name"]], ["Chen Xiao", "Test agent"]);
    chen.sign_out().await;

    let chen = stack.client("chen").await;
    let reported = async |agent: &Agent| {
        let state = agent.call_ok("get_approval_state", json!({})).await;
        state["approvals"].as_array().unwrap().len()
    };
    assert_eq!(reported(&Agent::connect(&chen, &[("app", "other")]).await).await, 0);
    let agent = Agent::connect(&chen, &[]).await;
    assert_eq!(reported(&agent).await, 2);
    // The repeat waits for the answer.
    tokio::join!(agent.call_ok(TIP, naming(&first, pay(1))), press(&tanaka, &first, "approve"));
    let next = async || {
        let state = agent.call_ok("get_approval_state", json!({"approval_id": second})).await;
        state["approvals"][0]["next"]["input"].clone()
    };
    assert_eq!(next().await, Value::Null, "another session's arguments, which nobody has read");
    press(&tanaka, &second, "approve").await;
    assert_eq!(next().await, naming(&second, pay(2)));
    let reader = Agent::connect(&chen, &[("read_only", "on")]).await;
    assert_eq!(reader.call(TIP, naming(&second, pay(2))).await["code"], "read_only_connection");
    chen.call_ok(TIP, naming(&second, pay(2))).await;

    let ci = Agent::service(&chen, &token);
    assert_eq!(ci.call(PAY, pay(3)).await["code"], "person_only");
    let id = id_in(&ci.call(TIP, pay(3)).await);
    press(&tanaka, &id, "approve").await;
    ci.call_ok(TIP, naming(&id, pay(3))).await;
    let grants = bank.calls().into_iter().map(|mut call| call["grant"].take());
    let named = grants.map(|it| json!([it["sub"], it["approvers"][0]["sub"]]));
    let expected = json!([["chen", "tanaka"], ["chen", "tanaka"], ["service:ci", "tanaka"]]);
    assert_eq!(Value::from_iter(named), expected);

    // Each entry names where its own step came from.
    let entries = audited(&stack, "approval").await;
    let step = |outcome: &str| {
        let is_it = |it: &&Value| it["detail"]["approval"] == *second && it["outcome"] == outcome;
        entries.iter().find(is_it).unwrap()
    };
    let (asked, sent) = (step("pending"), step("forwarded"));
    assert!(asked["client"].is_string() && sent["client"].is_null(), "{sent}");
    assert_ne!(asked["session"], sent["session"]);
    assert!(
        step("approver_approved")["address"].is_string() && step("approved")["address"].is_null()
    );
}

#[tokio::test]
async fn a_result_that_another_session_reads_marks_that_session() {
    let wary = "rules = [
        { name = 'two', tools = ['bank_tip'], effect = 'confirm', approvers = ['manager'] },
        { name = 'wary', tools = ['bank_save'], after_untrusted = ['bank'], effect = 'deny' }]";
    let (_bank, stack) = Bank::behind_gateway(wary).await;
    let [chen, later, tanaka] = stack.clients(["chen", "chen", "tanaka"]).await;
    let id = ask(&chen, TIP, pay(1)).await;
    press(&tanaka, &id, "approve").await;
    chen.call_ok(TIP, naming(&id, pay(1))).await;
    later.call_ok("bank_save", pay(1)).await;
    assert_eq!(later.call(TIP, naming(&id, pay(1))).await.refusal(), (409, "no_change"));
    assert_eq!(later.call("bank_save", pay(1)).await.refusal(), (403, "denied_by_policy"));
}
