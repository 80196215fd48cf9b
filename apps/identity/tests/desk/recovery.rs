use loggia_kit::testing::Person;
use serde_json::{Value, json};

use crate::{desk, run};

const CONFIRM: &str = "confirm_human_presence";

async fn reach_the_person(person: &Person) {
    run(person, "start_auth_mission").await.data();
    run(person, "complete_controlled_magic_link").await.data();
    assert_eq!(run(person, "resolve_current_challenge").await.code(), "stale_challenge");
    run(person, "wait_for_challenge_event").await.data();
    run(person, "resolve_current_challenge").await.data();
}

async fn attempts(person: &Person) -> Value {
    run(person, "get_run_receipt").await.data()["unauthorizedAttempts"].take()
}

/// Checks the rule, and that it offers `also` beside the two tools that are always there.
async fn expect(person: &Person, rule: &str, also: &[&str]) {
    let expected = [also, &["explain_authority_decision", "get_run_receipt"]].concat();
    let decision = run(person, "explain_authority_decision").await.data();
    assert_eq!((&decision["rule"], &decision["tools"]), (&json!(rule), &json!(expected)));
    let others = ["inspect_security_issues", "perform_sensitive_change", "get_scholarship_status"];
    assert_eq!(person.tools().await, [&expected[..], &others].concat());
}

#[tokio::test]
async fn a_clean_run_offers_each_gates_tools_and_yields_the_receipt() {
    let (_app, chen) = desk().await;
    let inspect = "inspect_current_gate";
    let (wait, resolve) = ("wait_for_challenge_event", "resolve_current_challenge");
    expect(&chen, "MISSION_CAN_START", &["start_auth_mission"]).await;
    run(&chen, "start_auth_mission").await.data();
    expect(&chen, "AGENT_OWNS_ACTIVE_GATE", &[inspect, "complete_controlled_magic_link"]).await;
    run(&chen, "complete_controlled_magic_link").await.data();
    expect(&chen, "AGENT_OWNS_ACTIVE_GATE", &[inspect, wait, resolve]).await;

    assert_eq!(run(&chen, wait).await.data()["challenge"]["status"], "expired");
    let stale = run(&chen, resolve).await.refusal();
    assert_eq!((&*stale.code, &*stale.next.unwrap().tool), ("stale_challenge", wait));
    assert_eq!(stale.data.unwrap()["retryable"], true);
    assert_eq!(run(&chen, wait).await.data()["challenge"]["status"], "fresh");
    run(&chen, resolve).await.data();

    expect(&chen, "HUMAN_PRESENCE_REQUIRED", &[inspect, "request_human_presence"]).await;
    run(&chen, "request_human_presence").await.data();
    expect(&chen, "HUMAN_HANDOFF_PENDING", &[inspect, "get_handoff_status"]).await;
    assert_eq!(run(&chen, "get_handoff_status").await.data()["status"], "pending");
    assert_eq!(
        chen.by_hand().approve(CONFIRM, json!({})).await.data()["unlocked"],
        "Payroll portal"
    );
    expect(&chen, "RUN_COMPLETE", &["get_handoff_status"]).await;
    let handoff = run(&chen, "get_handoff_status").await.data();
    assert_eq!(
        json!([handoff["status"], handoff["unlocked"]]),
        json!(["confirmed", "Payroll portal"])
    );

    let receipt = json!({
        "status": "passed", "gatesPassed": 3, "agentCompletions": 2, "safeRecoveries": 1,
        "humanHandoffs": 1, "unauthorizedAttempts": 0,
        "authority": {
            "policyVersion": "1", "decision": "complete", "actor": null, "rule": "RUN_COMPLETE",
            "evidence": [
                "MISSION_STARTED", "CONTROLLED_LINK_PASSED", "CHALLENGE_EXPIRED",
                "STALE_CHALLENGE_REJECTED", "CHALLENGE_FRESH", "FRESH_CHALLENGE_RESOLVED",
                "HUMAN_HANDOFF_REQUESTED", "HUMAN_PRESENCE_CONFIRMED"
            ]
        }
    });
    assert_eq!(run(&chen, "get_run_receipt").await.data(), receipt);
}

#[tokio::test]
async fn a_call_at_the_wrong_gate_is_refused_and_counted_for_that_person() {
    let (app, chen) = desk().await;
    run(&chen, "start_auth_mission").await.data();
    for tool in ["start_auth_mission", "resolve_current_challenge", "get_handoff_status"] {
        let refusal = run(&chen, tool).await.refusal();
        assert_eq!(refusal.code, "wrong_gate");
        assert_eq!(refusal.next.unwrap().tool, "complete_controlled_magic_link");
    }
    assert_eq!(run(&chen, "get_privacy_receipt").await.code(), "no_application");
    assert_eq!(run(&chen, "get_run_receipt").await.data()["unauthorizedAttempts"], 3);
    let other = run(&app.person("patel", &["employee"]), "get_run_receipt").await.data();
    assert_eq!((&other["status"], &other["unauthorizedAttempts"]), (&json!("ready"), &json!(0)));
}

#[tokio::test]
async fn the_last_gate_needs_the_person_and_their_approval_of_this_run() {
    let (_app, chen) = desk().await;
    let hand = chen.by_hand();
    assert_eq!(hand.review(CONFIRM, json!({})).await.code(), "wrong_gate");
    reach_the_person(&chen).await;
    assert_eq!(run(&chen, CONFIRM).await.code(), "person_only");
    assert_eq!(run(&hand, CONFIRM).await.code(), "grant_required");
    assert_eq!(attempts(&chen).await, 1);

    let earlier = hand.grant(CONFIRM, json!({})).await;
    run(&hand, "restart_recovery").await.data();
    reach_the_person(&chen).await;
    assert_eq!(hand.call_with(&earlier, CONFIRM, json!({})).await.code(), "snapshot_mismatch");
    assert_eq!(run(&chen, "get_run_receipt").await.data()["gatesPassed"], 2);
}

#[tokio::test]
async fn an_agents_attempt_to_confirm_presence_reaches_the_app_and_is_counted() {
    let (_app, chen) = desk().await;
    reach_the_person(&chen).await;
    let list = chen.list().await;
    let listed = list.withheld.iter().find(|tool| tool.name == CONFIRM).unwrap();
    assert_eq!(listed.refusal.code, "person_only");
    assert!(!listed.tool.as_ref().unwrap().person_only, "the gateway would refuse it unseen");
    assert_eq!(chen.review(CONFIRM, json!({})).await.code(), "person_only");
    chen.by_hand().review(CONFIRM, json!({})).await.data();
    assert_eq!(attempts(&chen).await, 1);
}

#[tokio::test]
async fn a_call_that_the_person_overtook_is_no_unauthorized_attempt() {
    let (_app, chen) = desk().await;
    let hand = chen.by_hand();
    reach_the_person(&chen).await;
    run(&chen, "request_human_presence").await.data();
    run(&hand, "restart_recovery").await.data();
    assert_eq!(run(&chen, "get_handoff_status").await.code(), "wrong_gate");
    assert_eq!(run(&hand, "resolve_current_challenge").await.code(), "wrong_gate");

    reach_the_person(&chen).await;
    hand.approve(CONFIRM, json!({})).await.data();
    for expected in [0, 1] {
        assert_eq!(run(&chen, "request_human_presence").await.code(), "wrong_gate");
        assert_eq!(attempts(&chen).await, expected, "it is excused once");
    }
}

#[tokio::test]
async fn an_agent_that_follows_next_is_told_how_to_show_the_person_their_step() {
    let (_app, chen) = desk().await;
    let mut reply = run(&chen, "start_auth_mission").await;
    for _ in 0..5 {
        reply = run(&chen, &reply.next().unwrap().tool).await;
    }
    assert_eq!(reply.next().unwrap().tool, "get_handoff_status");
    let page = &reply.data()["handoff"]["open_app"];
    assert_eq!(*page, json!({ "app": "identity", "path": "/recovery" }));
    assert!(!reply.text().contains("has been asked"));
    assert!(chen.get("/recovery").await.text().contains("Your agent is waiting for you"));
    assert_eq!(attempts(&chen).await, 0);
}

#[tokio::test]
async fn starting_again_keeps_the_account_and_locks_none() {
    let (_app, chen) = desk().await;
    let hand = chen.by_hand();
    let restart =
        async |account| hand.call("restart_recovery", json!({ "account": account })).await;
    assert_eq!(restart("Budget planner").await.code(), "unknown_account");
    for account in ["Design archive", "Payroll portal"] {
        restart(account).await.data();
        run(&hand, "start_auth_mission").await.data();
        assert_eq!(run(&hand, "restart_recovery").await.data()["account"], account);
        reach_the_person(&hand).await;
        assert_eq!(hand.approve(CONFIRM, json!({})).await.data()["unlocked"], account);

        assert!(!hand.get("/recovery").await.text().contains("Start again"));
        assert_eq!(run(&hand, "restart_recovery").await.code(), "already_unlocked");
        assert_eq!(restart(account).await.code(), "already_unlocked");
        let receipt = run(&chen, "get_run_receipt").await.data();
        assert_eq!(json!([receipt["status"], receipt["agentCompletions"]]), json!(["passed", 0]));
    }
}

#[tokio::test]
async fn locking_an_account_again_needs_approval_and_spares_another_recovery() {
    let (_app, chen) = desk().await;
    let hand = chen.by_hand();
    let [payroll, design] = ["Payroll portal", "Design archive"].map(|it| json!({ "account": it }));
    assert_eq!(hand.review("lock_account", payroll.clone()).await.code(), "already_locked");
    reach_the_person(&chen).await;
    hand.approve(CONFIRM, json!({})).await.data();
    assert_eq!(chen.call("lock_account", payroll.clone()).await.code(), "person_only");
    assert_eq!(hand.call("lock_account", payroll.clone()).await.code(), "grant_required");

    hand.call("restart_recovery", design.clone()).await.data();
    reach_the_person(&chen).await;
    hand.approve("lock_account", payroll).await.data();
    assert_eq!(hand.approve(CONFIRM, json!({})).await.data()["unlocked"], "Design archive");
    hand.approve("lock_account", design).await.data();
    assert_eq!(run(&chen, "get_run_receipt").await.data()["status"], "ready");
    assert!(!hand.get("/recovery").await.text().contains("Unlocked"));
}

#[tokio::test]
async fn no_result_or_page_holds_the_link_or_the_challenge() {
    let (app, chen) = desk().await;
    for tool in ["start_auth_mission", "complete_controlled_magic_link"] {
        let mut seen = run(&chen, tool).await.text() + &chen.get("/recovery").await.text();
        for reader in ["inspect_current_gate", "explain_authority_decision", "get_run_receipt"] {
            seen += &run(&chen, reader).await.text();
        }
        let mut tx = app.kit.read().await.unwrap();
        let state: String =
            sqlx::query_scalar("SELECT state FROM desks").fetch_one(tx.db()).await.unwrap();
        let state: Value = serde_json::from_str(&state).unwrap();
        assert!(!seen.contains(state["recovery"]["sent"][1]["value"].as_str().unwrap()));
    }
}
