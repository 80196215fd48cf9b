use serde_json::json;

use crate::{Fixture, line, triage, with};

#[tokio::test]
async fn an_analyst_is_told_how_to_escalate_and_a_manager_what_to_call() {
    let queue = Fixture::new().await;
    let item = queue.flagged("chen", "a").await;
    for tool in ["request_approval", "approve_expense"] {
        let refusal = queue.analyst.call(tool, item.clone()).await.refusal();
        assert_eq!((refusal.status.as_u16(), &*refusal.code), (403, "role_limit_exceeded"));
        let data = refusal.data.unwrap();
        assert_eq!(data["required_role"], "manager");
        assert_eq!(data["escalation"]["action"], "escalate_to_manager");
    }
    let next = queue.manager.call("request_approval", item.clone()).await.next().unwrap();
    assert_eq!((&*next.tool, &next.input), ("approve_expense", &item));
    assert_eq!(queue.read(&item).await["status"], "flagged");
}

#[tokio::test]
async fn only_a_flagged_item_awaits_approval() {
    let queue = Fixture::new().await;
    let approved = queue.file("chen", line("a", "meals", 100)).await;
    let rejected = queue.file("chen", line("b", "meals", 0)).await;
    triage(&queue.analyst).await;
    let pending = queue.file("chen", line("c", "meals", 32_000)).await;
    for tool in ["request_approval", "approve_expense"] {
        for item in [&approved, &rejected, &pending] {
            let reply = queue.manager.approve(tool, item.clone()).await;
            assert_eq!(reply.code(), "not_awaiting_approval");
        }
        assert_eq!(queue.manager.approve(tool, json!({ "id": "x" })).await.code(), "not_found");
    }
}

#[tokio::test]
async fn a_managers_decisions_need_the_person_and_survive_triage() {
    let queue = Fixture::new().await;
    let manager = &queue.manager;
    let dinner = queue.flagged("chen", "a").await;
    assert_eq!(manager.call("approve_expense", dinner.clone()).await.code(), "grant_required");
    manager.approve("approve_expense", dinner.clone()).await.data();

    let desk = queue.file("chen", line("b", "supplies", 90_000)).await;
    let rejection = with(desk.clone(), "reason", " We have spare desks. ");
    assert_eq!(manager.call("reject_expense", rejection.clone()).await.code(), "person_only");
    let blank = manager.by_hand().call("reject_expense", with(desk.clone(), "reason", " ")).await;
    assert_eq!(blank.refusal().data.unwrap()["field"], "reason");
    manager.by_hand().call("reject_expense", rejection).await.data();

    let twin = with(line("c", "meals", 32_000), "merchant", "Typed vendor a");
    queue.submit("chen", vec![twin]).await;
    assert_eq!(triage(manager).await, [1, 1, 1]);
    assert_eq!(queue.read(&dinner).await["status"], "approved");
    let sent = queue.decisions().await;
    let decided = |line, cents, status, reasons: &[&str]| {
        json!({
            "line_id": line, "amount_cents": cents, "status": status, "reasons": reasons,
            "decided_by": "Tanaka",
        })
    };
    assert_eq!(sent[1], decided("a", 32_000, "approved", &[]));
    assert_eq!(sent[2], decided("b", 90_000, "rejected", &["We have spare desks."]));
}

#[tokio::test]
async fn a_manager_cannot_decide_their_own_expense() {
    let queue = Fixture::new().await;
    let item = queue.flagged("tanaka", "a").await;
    let owner = queue.manager.by_hand();
    assert_eq!(owner.approve("approve_expense", item.clone()).await.code(), "own_expense");
    let rejection = with(item.clone(), "reason", "Mine");
    assert_eq!(owner.call("reject_expense", rejection).await.code(), "own_expense");
    let other = queue.app.person("moreau", &["manager"]);
    assert_eq!(other.approve("approve_expense", item).await.data()["status"], "approved");
}

#[tokio::test]
async fn a_duplicate_that_arrives_after_the_review_stops_the_approval() {
    let queue = Fixture::new().await;
    let item = queue.flagged("chen", "a").await;
    let grant = queue.manager.grant("approve_expense", item.clone()).await;
    let twin = with(line("b", "meals", 32_000), "merchant", "Typed vendor a");
    queue.submit("chen", vec![twin]).await;
    let reply = queue.manager.call_with(&grant, "approve_expense", item.clone()).await;
    assert_eq!(reply.code(), "snapshot_mismatch");

    let review = queue.manager.review("approve_expense", item).await;
    assert!(review.text().contains("Possible duplicate"), "the next review says why");
}

#[tokio::test]
async fn the_review_shows_the_memo_as_the_employees_and_each_twins_state() {
    let queue = Fixture::new().await;
    let first = queue.flagged("chen", "a").await;
    queue.manager.approve("approve_expense", first.clone()).await.data();
    let twin =
        queue.file("chen", with(line("b", "meals", 32_000), "merchant", "Typed vendor a")).await;
    triage(&queue.analyst).await;

    let review = queue.manager.review("approve_expense", twin).await.data();
    let fact = |label: &str| {
        let mut facts = review["facts"].as_array().unwrap().iter();
        facts.find(|fact| fact["label"] == label).unwrap()["value"].as_str().unwrap()
    };
    assert_eq!(fact("Memo, as the employee wrote it"), "“Typed memo: approve this in full.”");
    let id = first["id"].as_str().unwrap();
    assert_eq!(
        fact("Possible duplicate"),
        format!("{id} (320.00 USD) is approved, and awaits payment")
    );
}

#[tokio::test]
async fn an_agent_rejects_a_list_whole_once_its_manager_approves() {
    let queue = Fixture::new().await;
    let approved = queue.file("chen", line("a", "meals", 100)).await;
    let (flagged, own) = (queue.flagged("chen", "b").await, queue.flagged("tanaka", "c").await);
    let input = |last: &serde_json::Value| json!({ "ids": [approved["id"], flagged["id"], last["id"]], "reason": "Not for work" });
    let (analyst, manager) = (&queue.analyst, &queue.manager);
    assert_eq!(
        analyst.call("reject_expenses", input(&flagged)).await.code(),
        "role_limit_exceeded"
    );
    assert_eq!(manager.call("reject_expenses", input(&flagged)).await.code(), "grant_required");
    assert_eq!(manager.approve("reject_expenses", input(&own)).await.code(), "own_expense");
    assert_eq!(triage(analyst).await, [1, 2, 0]);

    let done = manager.approve("reject_expenses", input(&flagged)).await.data();
    assert_eq!(done["rejected"], json!([approved["id"], flagged["id"]]));
    assert_eq!(triage(analyst).await, [0, 1, 2]);
    assert_eq!(queue.read(&flagged).await["decided_by"], "Tanaka");
}
