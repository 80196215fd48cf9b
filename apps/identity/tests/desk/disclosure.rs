use loggia_kit::testing::{Person, Reply};
use serde_json::{Value, json};

use crate::{desk, run};

pub const EVENT: &str = "identity.disclosure.approved";
pub const APPROVE: &str = "approve_disclosures";
pub const FITTING: [&str; 5] =
    ["legal_name", "personal_email", "residence", "household_income", "enrolment"];

/// The mappings for the claims of these types.
pub async fn mappings(person: &Person, types: &[&str]) -> Vec<Value> {
    let mut mappings = Vec::new();
    for page in [1, 2] {
        let data = person.call("list_claim_capabilities", json!({ "page": page })).await.data();
        assert!(data.to_string().len() < 1800, "{}", data.to_string().len());
        let claims = data["claims"].as_array().unwrap().iter();
        let wanted = claims.filter(|claim| types.iter().any(|kind| claim["type"] == *kind));
        mappings.extend(wanted.map(|c| json!({ "field": c["field"], "handle": c["handle"] })));
    }
    mappings
}

pub async fn version(person: &Person) -> Value {
    let data = run(person, "get_application_requirements").await.data();
    json!({ "expected_state_version": data["state_version"] })
}

pub async fn stage(person: &Person, mappings: &[Value]) -> Reply {
    let mut input = version(person).await;
    input["mappings"] = json!(mappings);
    person.call("stage_claim_mappings", input).await
}

pub async fn start(person: &Person) {
    run(&person.by_hand(), "start_application").await.data();
}

pub async fn stage_and_approve(person: &Person) {
    assert_eq!(stage(person, &mappings(person, &FITTING).await).await.data()["valid"], true);
    person.by_hand().approve(APPROVE, version(person).await).await.data();
}

fn codes(verdict: &Value) -> Value {
    verdict["findings"].as_array().unwrap().iter().map(|finding| finding["code"].clone()).collect()
}

#[tokio::test]
async fn the_tools_follow_the_application_and_the_values_go_to_the_outbox() {
    let (app, chen) = desk().await;
    assert_eq!(run(&chen, "start_application").await.code(), "person_only");
    start(&chen).await;
    let mapping_tools = [
        "get_application_requirements",
        "list_claim_capabilities",
        "stage_claim_mappings",
        "remove_optional_disclosures",
        "validate_disclosure_plan",
    ];
    assert_eq!(chen.tools().await[6..], mapping_tools);
    stage_and_approve(&chen).await;
    assert_eq!(chen.tools().await[6..], ["get_privacy_receipt"]);

    let events = app.events(EVENT).await;
    let [event] = &events[..] else { panic!("{events:?}") };
    let fields = event.json()["fields"].as_array().unwrap();
    assert_eq!((fields.len(), &event.json()["applicant"]["sub"]), (5, &json!("chen")));
    assert_eq!(fields[3], json!({ "label": "Household income", "value": "73,918.64" }));
}

#[tokio::test]
async fn a_person_never_seen_has_the_newcomers_vault() {
    let (app, _) = desk().await;
    let stranger = app.person("stranger", &["employee"]);
    start(&stranger).await;
    stage_and_approve(&stranger).await;
    assert_eq!(app.events(EVENT).await[0].json()["fields"][0]["value"], "Robin Ashgrove Tellerman");
}

#[tokio::test]
async fn a_plan_that_does_not_fit_says_why_and_cannot_be_approved() {
    let (app, chen) = desk().await;
    start(&chen).await;
    let empty = run(&chen, "validate_disclosure_plan").await.data();
    assert_eq!(codes(&empty), json!(vec!["missing_field"; 5]));
    for (kind, expected) in [
        ("monthly_income", json!(["wrong_type", "wrong_period", "weak_verification"])),
        ("individual_income", json!(["wrong_type", "weak_verification"])),
        ("mailing_address", json!(["wrong_type"])),
        ("mobile_phone", json!(["optional_not_withheld"])),
    ] {
        stage(&chen, &mappings(&chen, &FITTING).await).await.data();
        assert_eq!(codes(&stage(&chen, &mappings(&chen, &[kind]).await).await.data()), expected);
        let review = chen.by_hand().review(APPROVE, version(&chen).await).await;
        assert_eq!(review.code(), "plan_not_valid");
    }
    assert!(app.events(EVENT).await.is_empty());

    let removed = chen.call("remove_optional_disclosures", version(&chen).await).await.data();
    assert_eq!(removed["removed"], json!(["phone"]));
    let again = chen.call("remove_optional_disclosures", version(&chen).await).await.data();
    assert_eq!(again, json!({ "removed": [], "state_version": removed["state_version"] }));
    assert_eq!(run(&chen, "validate_disclosure_plan").await.data()["valid"], true);
}

#[tokio::test]
async fn a_handle_works_for_its_own_field_session_and_application_alone() {
    let (_app, chen) = desk().await;
    start(&chen).await;
    let good = mappings(&chen, &FITTING).await;
    let with = |field: &str, handle: &Value| json!({ "field": field, "handle": handle });
    for (second, code) in [
        (with("phone", &good[1]["handle"]), "wrong_scope"),
        (with("shoe_size", &good[1]["handle"]), "unknown_field"),
        (with("phone", &json!("h4294967295_00000000000000000000")), "unknown_handle"),
        (good[0].clone(), "duplicate_field"),
    ] {
        assert_eq!(stage(&chen, &[good[0].clone(), second]).await.code(), code);
    }
    assert_eq!(run(&chen, "validate_disclosure_plan").await.data()["staged"], json!([]));

    let mut elsewhere = chen.clone();
    elsewhere.claims.sid = "another session".into();
    assert_eq!(stage(&elsewhere, &good).await.code(), "unknown_handle");

    start(&chen).await;
    assert_eq!(stage(&chen, &good).await.code(), "unknown_handle");
    stage_and_approve(&chen).await;
    assert_eq!(run(&chen, "list_claim_capabilities").await.code(), "already_approved");
}

#[tokio::test]
async fn a_stale_version_changes_nothing_and_neither_does_a_stale_approval() {
    let (app, chen) = desk().await;
    let hand = chen.by_hand();
    start(&chen).await;
    let first = version(&chen).await;
    stage(&chen, &mappings(&chen, &FITTING).await).await.data();
    let stale = chen.call("remove_optional_disclosures", first.clone()).await;
    assert_eq!(stale.code(), "stale_state_version");

    let reviewed = version(&chen).await;
    assert_eq!(chen.call(APPROVE, reviewed.clone()).await.code(), "person_only");
    assert_eq!(hand.call(APPROVE, reviewed.clone()).await.code(), "grant_required");
    let grant = hand.grant(APPROVE, reviewed.clone()).await;
    stage(&chen, &mappings(&chen, &["mailing_address"]).await).await.data();
    assert_eq!(hand.call_with(&grant, APPROVE, reviewed).await.code(), "stale_state_version");
    assert!(app.events(EVENT).await.is_empty());

    start(&chen).await;
    assert_eq!(chen.call("remove_optional_disclosures", first).await.code(), "stale_state_version");
}

#[tokio::test]
async fn choices_by_hand_outlast_the_session_and_can_disclose_an_optional_field() {
    let (app, chen) = desk().await;
    let hand = chen.by_hand();
    start(&chen).await;
    let choose = async |field: &str, claim: &str| {
        hand.call("choose_claim", json!({ "field": field, "claim": claim })).await
    };
    assert_eq!(choose("phone", "residence").await.code(), "unknown_claim");
    let fields = ["full_name", "contact_email", "home_address", "household_income", "enrolment"];
    for (field, claim) in fields.into_iter().zip(FITTING).chain([("phone", "mobile")]) {
        choose(field, claim).await.data();
    }
    let mut hand = hand.clone();
    hand.claims.sid = "the next sign-in".into();
    assert_eq!(hand.get("/scholarship").await.text().matches("aria-pressed=\"true\"").count(), 6);
    hand.approve(APPROVE, version(&hand).await).await.data();
    assert_eq!(app.events(EVENT).await[0].json()["fields"][5]["label"], "Phone");
    let receipt = run(&chen, "get_privacy_receipt").await.data();
    assert_eq!(
        (&receipt["descriptions_shared"], &receipt["fields_withheld"]),
        (&json!(0), &json!(1))
    );
}

#[tokio::test]
async fn a_form_is_sent_once_and_keeps_its_receipt() {
    let (app, chen) = desk().await;
    start(&chen).await;
    stage_and_approve(&chen).await;
    let receipt = run(&chen, "get_privacy_receipt").await.data();
    assert_eq!(run(&chen.by_hand(), "start_application").await.code(), "already_approved");
    assert!(!chen.get("/scholarship").await.text().contains("start_application"));
    assert_eq!(run(&chen, "get_privacy_receipt").await.data(), receipt);

    let edit_stored = async |from: &str, to: &str| {
        let mut tx = app.kit.write().await.unwrap();
        let update = sqlx::query("UPDATE desks SET state = REPLACE(state, $1, $2)");
        update.bind(from).bind(to).execute(tx.db()).await.unwrap();
        tx.commit().await.unwrap();
    };
    edit_stored(r#""form":"scholarship","#, "").await;
    assert_eq!(run(&chen.by_hand(), "start_application").await.code(), "already_approved");
    edit_stored(r#""approved":{"#, r#""approved":{"form":"last-year","#).await;
    start(&chen).await;
    stage_and_approve(&chen).await;
    assert_eq!(app.events(EVENT).await.len(), 2);
}

#[tokio::test]
async fn the_status_leads_an_agent_through_each_step() {
    let (_app, chen) = desk().await;
    let status = async || run(&chen, "get_scholarship_status").await;
    let expect_handoff = |data: Value, button: &str| {
        assert_eq!(
            data["handoff"]["open_app"],
            json!({ "app": "identity", "path": "/scholarship" })
        );
        assert!(data["handoff"]["instruction"].as_str().unwrap().contains(button));
    };
    expect_handoff(status().await.data(), "Start an application");

    start(&chen).await;
    let (mut reply, mut calls) = (status().await, Vec::new());
    while let Some(next) = reply.next() {
        reply = chen.call(&next.tool, next.input).await;
        calls.push(next.tool);
    }
    let list = "list_claim_capabilities";
    assert_eq!(calls, ["get_application_requirements", list, list]);

    let staged = stage(&chen, &mappings(&chen, &FITTING).await).await;
    expect_handoff(staged.data(), "Review and send");
    expect_handoff(status().await.data(), "Review and send");
    chen.by_hand().approve(APPROVE, version(&chen).await).await.data();
    assert_eq!(status().await.data()["status"], "sent");
}
