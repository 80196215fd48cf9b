use loggia_identity::Identity;
use loggia_kit::{Action, Call, NoInput, Result, testing::Person};
use serde_json::{Value, json};

use crate::{
    DATA, PAGES, desk, desk_of,
    disclosure::{APPROVE, FITTING, mappings, stage, stage_and_approve, start, version},
    identity, run,
};

const NAME: &str = "Xiaolan Meiying Chen";

async fn found(person: &Person) -> Value {
    let receipt = run(person, "get_privacy_receipt").await.data();
    let found = &receipt["found"];
    json!([
        receipt["raw_values_found"],
        found["in_arguments"],
        found["in_results"],
        found["in_pages"]
    ])
}

#[tokio::test]
async fn nothing_that_the_applicant_is_sent_holds_a_value() {
    let (_app, chen) = desk().await;
    let mut seen = String::new();
    start(&chen).await;
    seen += &stage(&chen, &mappings(&chen, &FITTING).await).await.text();
    for page in [1, 2] {
        seen += &chen.call("list_claim_capabilities", json!({ "page": page })).await.text();
    }
    let version = version(&chen).await;
    seen += &chen.get("/scholarship").await.text();
    seen += &chen.by_hand().review(APPROVE, version.clone()).await.text();
    seen += &chen.by_hand().approve(APPROVE, version).await.text();
    for path in PAGES {
        seen += &chen.get(path).await.text();
    }

    let data: toml::Table = DATA.parse().unwrap();
    let vault = data["directory"]["chen@example.com"]["vault"].as_table().unwrap();
    assert_eq!(vault.len(), 10);
    for (claim, value) in vault {
        assert!(!seen.contains(value.as_str().unwrap()), "{claim}");
    }
    let mut receipt = run(&chen, "get_privacy_receipt").await.data();
    receipt.as_object_mut().unwrap().remove("application_id");
    let expected = json!({
        "descriptions_shared": 10, "disclosures_approved": 5, "fields_withheld": 2,
        "calls_inspected": 11, "raw_values_found": 0, "arguments_not_searched": 0,
        "found": { "in_arguments": 0, "in_results": 0, "in_pages": 0 }
    });
    assert_eq!(receipt, expected);
}

#[tokio::test]
async fn after_the_approval_a_clean_read_waits_for_no_writer() {
    let (app, chen) = desk().await;
    start(&chen).await;
    stage_and_approve(&chen).await;
    let _write_lock = app.kit.write().await.unwrap();
    let receipt = run(&chen, "get_privacy_receipt").await.data();
    assert_eq!(chen.get("/scholarship").await.status, 200);
    assert_eq!(run(&chen, "get_privacy_receipt").await.data(), receipt);
}

#[tokio::test]
async fn a_leaking_tool_makes_the_count_rise() {
    async fn leak(_: &mut Call<Identity>, _: NoInput) -> Result<Value> {
        Ok(json!({ "note": format!("Signed by {NAME}"), "income": 73918.64 }))
    }
    let leaky = identity(DATA).with_action(|| Action::new("leak", "Leaks.", leak).read_only());
    let (_app, chen) = desk_of(leaky).await;
    start(&chen).await;
    stage_and_approve(&chen).await;
    assert_eq!(found(&chen).await, json!([0, 0, 0, 0]));
    run(&chen, "leak").await.data();
    assert_eq!(found(&chen).await, json!([2, 0, 2, 0]));
    assert!(chen.get("/scholarship").await.text().contains("2 found"));
}

#[tokio::test]
async fn a_value_in_the_arguments_is_counted_and_not_repeated() {
    let (_app, chen) = desk().await;
    start(&chen).await;
    let as_handle = stage(&chen, &[json!({ "field": "full_name", "handle": NAME })]).await;
    let as_field = stage(&chen, &[json!({ "field": NAME, "handle": "h" })]).await;
    let as_issue = chen.review("perform_sensitive_change", json!({ "issue_id": NAME })).await;
    let codes = [as_handle.code(), as_field.code(), as_issue.code()];
    assert_eq!(codes, ["unknown_handle", "unknown_field", "unknown_issue"]);
    stage_and_approve(&chen).await;
    assert_eq!(found(&chen).await, json!([3, 3, 0, 0]));
}

#[tokio::test]
async fn a_value_on_a_page_is_counted() {
    let (_app, chen) = desk_of(identity(&DATA.replace("Design archive", NAME))).await;
    start(&chen).await;
    stage_and_approve(&chen).await;
    chen.get("/recovery").await;
    assert_eq!(found(&chen).await, json!([1, 0, 0, 1]));
}

#[tokio::test]
async fn the_count_confirms_no_guess_past_the_limit_and_the_receipt_says_so() {
    let (_app, chen) = desk().await;
    start(&chen).await;
    stage_and_approve(&chen).await;
    let guesses = json!({ "mappings": format!("{}73918.64", " ".repeat(30 * 1024)) });
    for unsearched in [0, 1] {
        chen.call("stage_claim_mappings", guesses.clone()).await.refusal();
        let receipt = run(&chen, "get_privacy_receipt").await.data();
        assert_eq!(receipt["raw_values_found"], 1);
        assert_eq!(receipt["arguments_not_searched"], unsearched);
    }
    assert!(chen.get("/scholarship").await.text().contains("1 call were not searched"));
}
