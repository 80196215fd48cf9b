//! `find_tools`, over the demo's apps and a thousand tools more.

use loggia_tests::{Client, Stack};
use serde_json::{Value, json};

use super::company::{self, APPS, is_forbidden};
use crate::filing::{ADD_LINE, CREATE, SUBMIT, report};

async fn find(client: &Client, query: &str) -> Value {
    client.call_ok("find_tools", json!({"query": query})).await
}

/// The described tools, best first where the answer says so.
fn names(found: &Value) -> Vec<&str> {
    let list = |key: &str| found[key].as_array().into_iter().flatten();
    let (first, second) = match found["message"].is_string() {
        true => ("not_now", "tools"),
        false => ("tools", "not_now"),
    };
    list(first).chain(list(second)).map(|tool| tool["name"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn natural_queries_find_their_tools() {
    let (_mock, config) = company::serve();
    let stack = Stack::processes(&config).await;
    let tanaka = stack.client("tanaka").await;

    let mut scores = Vec::new();
    for set in include_str!("queries.txt").split("\n[").skip(1) {
        let (mut asked, mut first, mut described) = (0, 0, 0);
        for (query, right) in set.lines().filter_map(|line| line.split_once(" = ")) {
            let found = find(&tanaka, query).await;
            let rank = names(&found).iter().position(|name| right.split(' ').any(|it| it == *name));
            asked += 1;
            first += usize::from(rank == Some(0));
            described += usize::from(rank.is_some());
            if rank != Some(0) {
                println!("{query:?} wants {right} and gets {:?}", names(&found));
            }
        }
        scores.push((asked, first, described));
    }
    println!("asked, first, among those described: {scores:?}");
    let [(40, demo_first, demo_described), (70, first, described)] = scores[..] else {
        panic!("the sets have changed")
    };
    assert!(demo_first >= 34 && demo_described == 40 && first >= 64 && described >= 66);
}

#[tokio::test]
async fn a_permitted_tool_is_found_and_run_in_two_calls_and_no_other() {
    let (_mock, config) = company::serve();
    let stack = Stack::gateway(&config).await;
    let chen = stack.client("chen").await;

    let tools: Vec<_> = APPS.iter().flat_map(|app| app.tools()).collect();
    assert_eq!((APPS.len(), tools.len()), (50, 1000));
    // Every app, and every place in an app's list.
    let tried =
        tools.iter().enumerate().filter(|(at, (name, _))| at % 13 == 0 || is_forbidden(name));
    for (_, (name, description)) in tried {
        let found = find(&chen, name).await;
        let ran = chen.call("call_tool", json!({"tool": name})).await;
        if is_forbidden(name) {
            assert_eq!(ran.status, 403, "{name}");
            for found in [found, find(&chen, description).await] {
                assert!(!found.to_string().contains(&format!("{name:?}")), "{found}");
            }
        } else {
            assert_eq!(found["tools"][0]["name"], *name);
            assert_eq!(ran.result()["data"]["ran"], *name);
        }
    }
}

#[tokio::test]
async fn a_match_that_the_state_withholds_says_why_and_can_be_called_afterwards() {
    let stack = Stack::demo(&[]).await;
    let chen = stack.client("chen").await;

    let found = find(&chen, "add_expense_line").await;
    let best = &found["not_now"][0];
    assert_eq!(best["name"], ADD_LINE, "{found}");
    assert!(best["why"]["code"].is_string() && best["inputSchema"].is_object(), "{found}");
    assert!(found["message"].as_str().unwrap().contains(ADD_LINE));

    chen.call_ok(CREATE, report("Lisbon")).await;
    assert_eq!(find(&chen, "add_expense_line").await["tools"][0]["name"], ADD_LINE);
    let submit = &find(&chen, SUBMIT).await["not_now"][0];
    assert_eq!(submit["why"]["code"], "not_clean");
    assert!(submit["inputSchema"]["properties"]["approval_id"].is_object(), "{submit}");

    for (query, first) in [
        ("apply for scholarship", "identity_get_scholarship_status"),
        ("unlock my account", "identity_start_auth_mission"),
    ] {
        let found = find(&chen, query).await;
        assert_eq!(names(&found)[0], first, "{found}");
        assert!(!found.to_string().contains("apply_discount"), "{found}");
    }

    for nothing in ["", " ?! ", "the", "xylophone", &"é".repeat(500)] {
        let found = find(&chen, nothing).await;
        assert_eq!((&found["tools"], &found["matches"]), (&json!([]), &json!(0)), "{nothing}");
    }
}

#[tokio::test]
async fn an_answer_is_bounded_and_never_cuts_a_schema() {
    let schema = json!({"type": "object", "description": "word ".repeat(3000)});
    let tool = |n| json!({"name": format!("t{n}"), "description": "Big.", "inputSchema": schema});
    let list = axum::Json(json!({"tools": Vec::from_iter((0..40).map(tool))}));
    let routes = axum::Router::new().route("/_loggia/tools", axum::routing::get(list));
    let mock = loggia_tests::Mock::serve(routes);
    let stack = Stack::gateway(&mock.config("large", "server")).await;

    let found = find(&stack.client("chen").await, "big").await;
    assert!(found.to_string().len() < 22 * 1024);
    assert_eq!(found["tools"][0]["inputSchema"], schema);
    assert_eq!((&found["matches"], &found["more"][0]), (&json!(40), &json!("large_t1")));
}
