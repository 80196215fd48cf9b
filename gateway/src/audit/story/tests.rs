use serde_json::{Value, json};

use super::*;
use crate::audit::{
    Filter, Scope, activity,
    testing::{Store, call},
};

/// An entry of Chen's agent, with `more` in place of its own fields.
fn entry(kind: &str, outcome: &str, more: Value) -> String {
    let mut entry: Value = serde_json::from_str(&call(1, "chen", "shop_buy", outcome)).unwrap();
    (entry["kind"], entry["caller"]) = (json!(kind), json!("agent"));
    entry.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    entry.to_string()
}

/// Three stories of Chen's, whose entries lie blocks apart among Kim's.
async fn log() -> Store {
    let step = |kind, outcome, mut detail: Value, mut more: Value| {
        (detail["approval"], detail["asked_by"]) = (json!("A"), json!("agent"));
        more["detail"] = detail;
        entry(kind, outcome, more)
    };
    let (button, none) = (json!({ "caller": "person" }), json!({}));
    let mcp = json!({ "front_end": "mcp", "client": "dynamic:1", "client_name": "Helper" });
    let approver = json!({ "asker": "chen", "method": "passkey" });
    let chens = [
        step("approval", "pending", json!({ "rules": ["large"] }), mcp.clone()),
        step("refusal", "approval_required", none.clone(), mcp),
        entry("intent", "forwarding", button.clone()),
        step("approval", "approver_approved", approver, json!({ "sub": "luc" })),
        entry("call", "sold_out", json!({ "intent": 1500, "caller": "person" })),
        step("approval", "approved", json!({ "approvers": ["luc"] }), button.clone()),
        step("intent", "forwarding", none.clone(), button),
        step("call", "ok", none.clone(), json!({ "intent": 3500, "caller": "person" })),
        entry("intent", "forwarding", none),
    ];
    let store = Store::new().await;
    for own in chens {
        store.append(vec![call(1, "kim", "shop_look", "ok"); 499].into_iter().chain([own])).await;
    }
    store
}

/// Through every page, one story at a time: each one's outcome and its entries.
async fn found(store: &Store, mut query: Query) -> Value {
    let mut all = Vec::new();
    loop {
        let Page { found, next } = search(&store.database, &query, &[], 1).await.unwrap();
        let numbers = |it: &Story| Vec::from_iter(it.entries.iter().map(|line| line.seq / 500));
        all.extend(found.iter().map(|it| json!([it.outcome, numbers(it)])));
        let Some(next) = next else { return all.into() };
        query.before = next;
    }
}

#[tokio::test]
async fn each_story_is_whole_and_on_one_page_however_it_is_found() {
    let store = log().await;
    let (unanswered, approved) = (json!(["forwarding", [9]]), json!(["ok", [1, 2, 4, 6, 7, 8]]));
    let refused = json!(["sold_out", [3, 5]]);
    for pass in ["before indexing", "after it"] {
        for (filter, expected) in [
            ("person=chen", json!([unanswered, approved, refused])),
            ("kind=intent&caller=agent", json!([unanswered, approved])),
            ("kind=intent&caller=person", json!([refused])),
            ("outcome=refused", json!([refused])),
            ("rule=large&outcome=ok", json!([approved])),
            ("rule=large&outcome=sold_out", json!([])),
            ("client=helper&kind=intent", json!([approved])),
            ("person=luc", json!([approved])),
            ("entry=1500", json!([refused])),
            ("entry=9999", json!([])),
        ] {
            assert_eq!(
                found(&store, store.query(filter).await).await,
                expected,
                "{filter}, {pass}"
            );
        }
        store.index().await;
    }

    let page = search(&store.database, &store.query("approval=A").await, &[], 1).await.unwrap();
    let story = json!(page.found[0]);
    let asked = ["person", "caller", "front_end", "client_name", "rules"].map(|it| &story[it]);
    assert_eq!(json!(asked), json!([{ "sub": "chen" }, "agent", "mcp", "Helper", ["large"]]));
    let answer = json!({ "by": { "sub": "luc" }, "answer": "approved", "method": "passkey" });
    assert_eq!(story["answers"], json!([answer]));
}

#[tokio::test]
async fn an_approved_call_is_answered_even_without_its_call_entry() {
    let store = Store::new().await;
    let step = |kind, outcome| entry(kind, outcome, json!({ "detail": { "approval": "A" } }));
    for (next, expected) in [
        (step("approval", "forwarded"), "forwarded"),
        (step("intent", "forwarding"), "forwarding"),
        (step("approval", "done"), "done"),
        (step("call", "sold_out"), "sold_out"),
    ] {
        store.append([next]).await;
        assert_eq!(found(&store, store.query("approval=A").await).await[0][0], expected);
    }
}

#[tokio::test]
async fn a_story_has_only_the_entries_that_its_reader_may_see() {
    let store = log().await;
    let only = |sub| Scope { person: Some(unnamed(sub)), apps: None };
    for (scope, expected) in [
        (only("luc"), json!([["approver_approved", [4]]])),
        (Scope { apps: Some(vec!["wiki".into()]), ..only("chen") }, json!([])),
        (Scope { apps: Some(Vec::new()), person: None }, json!([])),
    ] {
        let query = Filter::default().resolve(&store.database, &[], scope).await.unwrap();
        assert_eq!(found(&store, query).await, expected);
    }
}

#[tokio::test]
async fn the_chart_counts_each_call_once() {
    let store = log().await;
    store.index().await;
    let counted = async |filter| {
        json!(activity::count(&store.database, &store.query(filter).await).await.unwrap())
    };
    let (all, chen) = (counted("").await, counted("person=chen").await);
    let noon = json!({ "at": "2020-01-01T12:00:00Z", "ran": 1, "refused": 1, "approved": 1 });
    assert_eq!(chen["quarters"], json!([noon]));
    let tools = json!([{ "name": "shop_look", "calls": 4491 }, { "name": "shop_buy", "calls": 2 }]);
    assert_eq!(all["tools"], tools);
    assert_eq!(counted("since=2020-01-01T12:00:01Z").await["quarters"], json!([]));
}
