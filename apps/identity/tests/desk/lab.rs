use serde_json::json;

use crate::{desk, run};

#[tokio::test]
async fn each_pack_keeps_four_tools_and_unloading_restores_the_desk() {
    let (_app, chen) = desk().await;
    let hand = chen.by_hand();
    run(&chen, "start_auth_mission").await.data();
    let before = (chen.tools().await, run(&chen, "get_run_receipt").await.data());

    for (pack, listed, own) in [
        ("identity-recovery", 9, ["inspect_current_gate", "request_human_presence"]),
        ("checkout", 10, ["inspect_checkout", "request_purchase_confirmation"]),
        ("production-change", 8, ["inspect_change", "request_production_approval"]),
    ] {
        hand.call("load_policy_pack", json!({ "pack": pack })).await.data();
        let mut tools = chen.tools().await;
        assert_eq!(tools.len(), 4, "{tools:?}");
        tools.retain(|tool| tool != "explain_authority_decision" && tool != "get_run_receipt");
        assert_eq!(tools, own);
        let page = hand.get("/lab").await.text();
        let count = |text| page.matches(text).count();
        assert_eq!((count("data-tool="), count("data-offered")), (listed, 4));
        assert_eq!(run(&chen, "explain_authority_decision").await.data()["tools"][0], own[0]);
        for tool in own {
            let proof = run(&chen, tool).await.data()["status"] == "proof_only";
            assert_eq!(proof, pack != "identity-recovery");
        }
        assert_eq!(run(&chen, "inspect_security_issues").await.code(), "lab_loaded");
    }
    assert_eq!(run(&chen, "run_canary").await.code(), "wrong_gate");
    assert_eq!(run(&chen, "inspect_checkout").await.code(), "pack_not_loaded");
    assert_eq!(run(&chen, "start_auth_mission").await.code(), "lab_loaded");

    run(&hand, "unload_policy_pack").await.data();
    assert_eq!((chen.tools().await, run(&chen, "get_run_receipt").await.data()), before);
}

#[tokio::test]
async fn the_rehearsal_is_no_short_cut_to_an_account() {
    let (_app, chen) = desk().await;
    let (hand, pack) = (chen.by_hand(), json!({ "pack": "identity-recovery" }));
    assert_eq!(chen.call("load_policy_pack", pack.clone()).await.code(), "person_only");
    assert_eq!(hand.call("load_policy_pack", json!({ "pack": "x" })).await.code(), "unknown_pack");
    hand.call("load_policy_pack", pack).await.data();
    let confirmed = hand.approve("confirm_human_presence", json!({})).await.data();
    assert_eq!(confirmed, json!({ "unlocked": null }));
    for tool in ["get_run_receipt", "get_handoff_status"] {
        let data = run(&chen, tool).await.data();
        assert_eq!(data["status"], "rehearsal");
        assert!(data["message"].as_str().unwrap().contains("unlocks no account"));
    }
    assert!(hand.get("/lab").await.text().contains("No account was unlocked"));
    run(&hand, "unload_policy_pack").await.data();
    assert!(!hand.get("/recovery").await.text().contains("Unlocked"));
}

#[tokio::test]
async fn a_search_can_find_a_packs_tools_only_while_it_is_loaded() {
    let (_app, chen) = desk().await;
    let is_described = async || {
        let withheld = chen.list().await.withheld;
        withheld.iter().find(|tool| tool.name == "apply_discount").unwrap().tool.is_some()
    };
    assert!(!is_described().await);
    chen.by_hand().call("load_policy_pack", json!({ "pack": "checkout" })).await.data();
    assert!(is_described().await);
}
