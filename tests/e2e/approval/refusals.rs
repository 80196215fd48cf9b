//! Nothing runs without the person's approval of exactly that call.

use loggia_protocol::Digest;
use loggia_tests::{Answer, Client, Stack, eventually_eq};
use serde_json::{Value, json};

use super::{
    SUBMIT, add_taxi, approved, ask, audited,
    bank::{Bank, PAY, pay},
    draft, id_in, naming, outcomes, press, signatures, state_of,
};

const LARGE_TIPS: &str = r#"
[[rules]]
name = "large-tips"
tools = ["bank_tip"]
when = "args.amount > 100"
effect = "confirm"
reason = "A person confirms a large tip."
"#;

async fn assert_refused(client: &Client, tool: &str, input: Value, expected: (u16, &str)) {
    let answer = client.call(tool, input).await;
    assert_eq!(answer.refusal(), expected, "{answer:?}");
    assert!(answer.result()["next"]["tool"].is_string(), "no next step: {answer:?}");
}

#[tokio::test]
async fn an_approved_call_arrives_with_its_grant_and_each_step_is_audited() {
    let (bank, stack) = Bank::behind_gateway("").await;
    let chen = stack.client("chen").await;
    let asked = Answer::to(chen.call_request(PAY, &pay(5)).header("X-Loggia-Context", "a1")).await;
    let id = id_in(asked.result());
    assert_eq!(asked.result()["next"], json!({ "tool": PAY, "input": naming(&id, pay(5)) }));
    assert_eq!(state_of(&chen, &id).await, "pending");

    press(&stack.client("chen").await, &id, "approve").await;
    assert_eq!(state_of(&chen, &id).await, "approved");
    assert!(bank.calls().is_empty());
    let repeat = json!({ "tool": PAY, "input": naming(&id, json!({ "amount": 5.0 })) });
    assert_eq!(chen.call_ok("call_tool", repeat).await, "paid");

    let [call] = &bank.calls()[..] else { panic!("{:?}", bank.calls()) };
    assert_eq!((&call["arguments"], &call["context"]), (&pay(5), &json!("a1")));
    let entries = audited(&stack, "approval").await;
    for (claim, expected) in [
        ("id", json!(id)),
        ("aud", json!("bank")),
        ("sub", json!("chen")),
        ("tool", json!("pay")),
        ("method", json!("click")),
        ("state_digest", json!("0")),
        ("arguments_digest", json!(Digest::of(&pay(5)))),
        ("request_digest", entries[0]["detail"]["digest"].clone()),
    ] {
        assert_eq!(call["grant"][claim], expected, "{claim}");
    }
    assert_eq!(outcomes(&stack, "approval").await, ["pending", "approved", "forwarded", "done"]);
    assert!(entries[1..].iter().all(|entry| entry["detail"]["method"] == "click"));
    let report = chen.call_ok("get_approval_state", json!({})).await;
    assert_eq!(report["approvals"][0]["ran"], true);
}

#[tokio::test]
async fn an_id_is_good_for_one_session_tool_and_arguments() {
    let (bank, stack) = Bank::behind_gateway("").await;
    let (chen, patel) = (stack.client("chen").await, stack.client("patel").await);
    assert_refused(&chen, PAY, pay(5), (403, "approval_required")).await;
    assert_refused(&chen, PAY, naming("made-up", pay(5)), (404, "unknown_approval")).await;
    let id = ask(&chen, PAY, naming("", pay(5))).await;
    assert_refused(&chen, PAY, naming(&id, pay(5)), (403, "approval_pending")).await;
    assert_eq!(press(&patel, &id, "approve").await.refusal(), (404, "unknown_approval"));
    assert_eq!(press(&patel, &id, "decline").await.refusal(), (404, "unknown_approval"));
    press(&chen, &id, "approve").await;

    let elsewhere = stack.client("chen").await;
    assert_refused(&patel, PAY, naming(&id, pay(5)), (404, "unknown_approval")).await;
    assert_refused(&elsewhere, PAY, naming(&id, pay(5)), (403, "approval_other_session")).await;
    assert_refused(&chen, "bank_tip", naming(&id, pay(5)), (403, "approval_other_tool")).await;
    assert_refused(&chen, PAY, naming(&id, pay(6)), (403, "approval_other_arguments")).await;
    assert_refused(
        &elsewhere,
        "get_approval_state",
        naming(&id, json!({})),
        (404, "unknown_approval"),
    )
    .await;
    let numbered = chen.call(PAY, json!({ "amount": 5, "approval_id": 7 })).await;
    assert_eq!(numbered.refusal(), (422, "invalid_arguments"));
    assert!(bank.calls().is_empty());

    chen.call_ok(PAY, naming(&id, pay(5))).await;
}

#[tokio::test]
async fn a_declined_or_revoked_approval_stays_so() {
    let (bank, stack) = Bank::behind_gateway("").await;
    let chen = stack.client("chen").await;
    let declined = ask(&chen, PAY, pay(5)).await;
    press(&chen, &declined, "decline").await;
    let revoked = approved(&chen, PAY, pay(5)).await;
    press(&chen, &revoked, "revoke").await;

    for (id, code) in [(declined, "approval_declined"), (revoked, "approval_revoked")] {
        assert_eq!(press(&chen, &id, "approve").await.refusal(), (403, code));
        assert_refused(&chen, PAY, naming(&id, pay(5)), (403, code)).await;
    }
    assert!(bank.calls().is_empty());
}

#[tokio::test]
async fn a_request_and_an_unused_approval_both_lapse() {
    for (setting, is_approved) in [("answer_within", false), ("use_within", true)] {
        let (bank, stack) = Bank::behind_gateway(&format!("approval.{setting} = \"50ms\"")).await;
        let chen = stack.client("chen").await;
        let id = match is_approved {
            true => approved(&chen, PAY, pay(5)).await,
            false => ask(&chen, PAY, pay(5)).await,
        };
        let last = async || outcomes(&stack, "approval").await.pop().unwrap();
        eventually_eq("the last entry", "expired", last).await;

        assert_eq!(press(&chen, &id, "approve").await.refusal(), (403, "approval_expired"));
        assert_refused(&chen, PAY, naming(&id, pay(5)), (403, "approval_expired")).await;
        assert!(bank.calls().is_empty());
    }
}

#[tokio::test]
async fn signing_out_ends_the_sessions_requests() {
    let (_bank, stack) = Bank::behind_gateway("").await;
    let (chen, elsewhere) = (stack.client("chen").await, stack.client("chen").await);
    let id = ask(&chen, PAY, pay(5)).await;
    chen.sign_out().await;
    assert_eq!(elsewhere.get_json("/_loggia/approvals").await["approvals"], json!([]));
    assert_eq!(press(&elsewhere, &id, "approve").await.refusal(), (403, "approval_expired"));
}

#[tokio::test]
async fn asking_again_gives_the_same_request_and_an_app_has_room_for_several() {
    let (bank, stack) = Bank::behind_gateway("").await;
    let chen = stack.client("chen").await;
    assert_eq!(chen.call(PAY, pay(0)).await.refusal(), (422, "nothing_to_pay"));
    let first = ask(&chen, PAY, pay(5)).await;
    assert_eq!(ask(&chen, PAY, pay(5)).await, first);
    for amount in 100..124 {
        assert_ne!(ask(&chen, PAY, pay(amount)).await, first);
    }
    assert_eq!(chen.call(PAY, pay(6)).await.refusal(), (429, "too_many_approvals"));
    chen.call_ok("bank_save", pay(1)).await;
    press(&chen, &first, "approve").await;
    assert_eq!(ask(&chen, PAY, pay(5)).await, first);

    bank.books().balance += 1;
    let second = ask(&chen, PAY, pay(5)).await;
    assert_refused(&chen, PAY, naming(&first, pay(5)), (409, "approval_outdated")).await;
    press(&chen, &second, "decline").await;
    ask(&chen, PAY, pay(6)).await;
    assert_eq!(bank.calls().len(), 1);
}

#[tokio::test]
async fn a_rule_asks_for_a_person_and_a_changed_rule_voids_the_approval() {
    let (bank, mut stack) = Bank::behind_gateway(LARGE_TIPS).await;
    let chen = stack.client("chen").await;
    let surface = chen.surface().await;
    let takes_an_id = surface["tools"].as_array().unwrap().iter().filter(|tool| {
        tool["app"] == "bank" && tool["inputSchema"]["properties"]["approval_id"].is_object()
    });
    assert_eq!(Vec::from_iter(takes_an_id.map(|tool| &tool["name"])), [PAY, "bank_tip"]);

    let (kept, voided) = (approved(&chen, "bank_tip", pay(500)).await, stack.client("chen").await);
    stack.restart("gateway").await;
    chen.call_ok("bank_tip", naming(&kept, pay(500))).await;
    assert_eq!(bank.calls()[0]["grant"]["state_digest"], Value::Null);

    let id = approved(&voided, "bank_tip", pay(500)).await;
    stack.write_config(&bank.config(&LARGE_TIPS.replace("100", "200")));
    stack.restart("gateway").await;
    assert_refused(&voided, "bank_tip", naming(&id, pay(500)), (409, "approval_outdated")).await;
    assert_eq!(bank.calls().len(), 1);
}

#[tokio::test]
async fn an_approved_calls_body_is_the_very_bytes_of_its_digest() {
    let (bank, stack) = Bank::behind_gateway("").await;
    let (chen, input) = (stack.client("chen").await, json!({ "to": "Zoë", "amount": 1e-6 }));
    let id = approved(&chen, PAY, input.clone()).await;
    chen.call_ok(PAY, naming(&id, input)).await;
    let (call, body) = (&bank.calls()[0], r#"{"amount":0.000001,"to":"Zoë"}"#);
    assert_eq!(call["body"], body);
    assert_eq!(call["grant"]["arguments_digest"], json!(Digest::of_bytes(body)));
}

#[tokio::test]
async fn what_a_button_began_is_not_the_agents_to_run() {
    let (bank, stack) = Bank::behind_gateway("").await;
    let chen = stack.client("chen").await;
    assert_refused(&chen, "bank_close", json!({}), (403, "person_only")).await;
    let id = id_in(chen.call_by_hand("bank_close", json!({ "to": "private" })).await.result());
    press(&chen, &id, "approve").await;

    let repeat = naming(&id, json!({ "to": "private" }));
    assert_refused(&chen, "bank_close", repeat.clone(), (403, "approval_other_caller")).await;
    assert!(!chen.call_ok("get_approval_state", json!({})).await.to_string().contains("private"));
    assert!(bank.calls().is_empty());
    assert_eq!(chen.call_by_hand("bank_close", repeat).await.status, 200);
}

#[tokio::test]
async fn a_report_edited_after_review_is_not_signed() {
    let stack = Stack::with_apps(&["expense"], "").await;
    let chen = stack.client("chen").await;
    draft(&chen, "Site visit").await;
    let id = approved(&chen, SUBMIT, json!({})).await;
    add_taxi(&chen, "Another Cab Co.").await;

    assert_eq!(
        chen.call(SUBMIT, naming(&id, json!({}))).await.refusal(),
        (409, "snapshot_mismatch")
    );
    let again = chen.call(SUBMIT, naming(&id, json!({}))).await;
    assert_eq!(again.refusal(), (409, "no_change"));
    assert_eq!(again.result()["data"]["result"]["code"], "snapshot_mismatch");
    assert_eq!(signatures(&stack).await, 0);
}

#[tokio::test]
async fn no_way_around_the_page_signs_a_report() {
    let stack = Stack::with_apps(&["expense"], "").await;
    let chen = stack.client("chen").await;
    let report = draft(&chen, "Site visit").await;
    let input = json!({ "report_id": report });

    let own_grant = chen.call_request(SUBMIT, &input).header("X-Loggia-Grant", "mine");
    assert_eq!(Answer::to(own_grant).await.refusal(), (403, "approval_required"));
    let by_hand = chen.call_by_hand(SUBMIT, input.clone()).await;
    assert_eq!(by_hand.refusal(), (403, "approval_required"));
    let through_the_mount = chen.post("/apps/expense/_loggia/tools/submit_expense_report");
    assert_eq!(through_the_mount.json(&input).send().await.unwrap().status(), 404);

    let page = format!("/apps/expense/reports/{}", report.as_str().unwrap());
    let form = chen.get_text(&page).await;
    assert!(form.contains(r#"data-action="submit_expense_report""#));
    assert_eq!(chen.post(&page).form(&input).send().await.unwrap().status(), 405);
    assert_eq!(signatures(&stack).await, 0);
}

#[tokio::test]
async fn a_wrong_method_or_path_is_refused_in_the_usual_shape() {
    let (_bank, stack) = Bank::behind_gateway("").await;
    let chen = stack.client("chen").await;
    let fetched = || chen.get("/_loggia/approvals/1/approve");
    assert_eq!(fetched().send().await.unwrap().headers()["allow"], "POST");
    assert_eq!(Answer::to(fetched()).await.refusal(), (405, "method_not_allowed"));
    assert_eq!(press(&chen, "%ff", "decline").await.refusal(), (400, "bad_request"));
}
