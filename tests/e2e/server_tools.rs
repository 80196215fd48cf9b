//! Composing and calling the tools of apps that use no kit, and misbehave.

use std::sync::{Arc, Mutex};

use axum::{
    Json, Router,
    extract::{Path, State},
    routing::{get, post},
};
use futures_util::future::join_all;
use loggia_tests::{Answer, Client, Mock, Stack, eventually_eq};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::gateways::live;

#[derive(Default)]
struct Script {
    list: Mutex<Value>,
    lists_asked: Mutex<usize>,
    bodies: Mutex<Vec<String>>,
    /// Each list and call waits for a permit, when there is a gate.
    gate: Mutex<Option<Arc<Semaphore>>>,
}

impl Script {
    fn serve(list: Value) -> (Mock, Arc<Self>) {
        let script = Arc::new(Self { list: list.into(), ..Self::default() });
        let events = async || {
            let never = futures_util::stream::pending::<std::io::Result<String>>();
            ([("content-type", "text/event-stream")], axum::body::Body::from_stream(never))
        };
        let router = Router::new()
            .route("/_loggia/tools", get(Self::list))
            .route("/_loggia/tools/{name}", post(Self::call))
            .route("/_loggia/changes", get(events));
        (Mock::serve(router.with_state(script.clone())), script)
    }

    fn close_gate(&self) -> Arc<Semaphore> {
        self.gate.lock().unwrap().insert(Arc::new(Semaphore::new(0))).clone()
    }

    async fn pass_gate(&self) {
        let gate = self.gate.lock().unwrap().clone();
        if let Some(gate) = gate {
            drop(gate.acquire().await);
        }
    }

    async fn list(State(script): State<Arc<Self>>) -> Json<Value> {
        *script.lists_asked.lock().unwrap() += 1;
        script.pass_gate().await;
        Json(script.list.lock().unwrap().clone())
    }

    async fn call(
        State(script): State<Arc<Self>>,
        Path(name): Path<String>,
        body: String,
    ) -> String {
        script.bodies.lock().unwrap().push(body);
        script.pass_gate().await;
        match name.as_str() {
            "garble" | "garble_read" => "<html>".into(),
            _ => json!({ "result": { "ok": true, "data": name, "next": { "tool": "add" } } })
                .to_string(),
        }
    }

    fn calls(&self) -> usize {
        self.bodies.lock().unwrap().len()
    }
}

fn tool(name: &str) -> Value {
    let annotations = json!({ "readOnlyHint": name.ends_with("read") });
    json!({ "name": name, "description": "Does it.", "annotations": annotations })
}

async fn one_app(list: Value) -> (Stack, Client, Arc<Script>, Mock) {
    let (mock, script) = Script::serve(list);
    let stack = Stack::gateway(&mock.config("a", "server")).await;
    let chen = stack.client("chen").await;
    (stack, chen, script, mock)
}

#[tokio::test]
async fn two_apps_with_one_tool_name_both_work() {
    let list = json!({ "tools": [tool("add")] });
    let apps = [Script::serve(list.clone()), Script::serve(list)];
    let config = apps[0].0.config("a", "server") + &apps[1].0.config("b-2", "server");
    let stack = Stack::gateway(&config).await;
    let answer = stack.client("chen").await.call("b-2_add", json!({})).await;
    assert_eq!(answer.result()["next"]["tool"], "b-2_add");
    assert_eq!((apps[0].1.calls(), apps[1].1.calls()), (0, 1));
    stack.client("chen").await.call_ok("a_add", json!({})).await;
    assert_eq!(apps[0].1.calls(), 1);
}

#[tokio::test]
async fn a_bad_tool_is_dropped_alone_and_nothing_is_fetched_for_it() {
    let (elsewhere, fetched) = Script::serve(json!({}));
    let with = |name, property: Value| {
        let mut tool = tool(name);
        tool["inputSchema"] = json!({ "type": "object", "properties": { "p": property } });
        tool
    };
    let deep = (0..40).fold(json!({}), |inner, _| json!({ "items": inner }));
    let tools = json!([
        with("remote", json!({ "$ref": format!("{}/_loggia/tools", elsewhere.url()) })),
        with("deep", deep),
        with("slow", json!({ "pattern": "^(a+)+\\1$" })),
        tool("."),
        tool("twice"),
        tool("twice"),
        7,
        with("circular", json!({ "$ref": "#/properties/p" })),
        tool("good"),
        tool("cart.add"),
    ]);
    let (stack, chen, _script, _mock) = one_app(json!({ "tools": tools })).await;
    assert_eq!(chen.tools("a_").await, ["a_cart_add", "a_good"]);
    assert_eq!(chen.call("a_slow", json!({})).await.refusal(), (404, "dropped"));
    assert_eq!(*fetched.lists_asked.lock().unwrap(), 0);

    let status = Answer::to(stack.client("ruiz").await.get("/_loggia/status")).await;
    assert_eq!(status.body["apps"][0]["dropped"].as_array().unwrap().len(), 7, "{status:?}");
    assert_eq!(Answer::to(chen.get("/_loggia/status")).await.refusal(), (403, "role_required"));
}

#[tokio::test]
async fn the_app_gets_the_value_that_was_checked_or_nothing() {
    let (_stack, chen, script, _mock) = one_app(json!({ "tools": [tool("add")] })).await;
    let post =
        async |body: &'static str| Answer::to(chen.post("/_loggia/call/a_add").body(body)).await;
    for body in [r#"{"n": 1, "n": 2}"#, r#"{"n": 9007199254740993}"#] {
        let answer = post(body).await;
        assert_eq!(answer.refusal(), (400, "malformed_json"));
        assert!(answer.result()["message"].as_str().unwrap().contains("`n`"), "{answer:?}");
    }
    assert_eq!(post(r#" { "\u006e" : 2.0e1 } "#).await.status, 200);
    assert_eq!(*script.bodies.lock().unwrap(), [r#"{"n":20}"#]);
}

#[tokio::test]
async fn a_call_whose_connection_drops_runs_once_and_its_resend_gets_the_answer() {
    let (_stack, chen, script, _mock) = one_app(json!({ "tools": [tool("add")] })).await;
    let keyed = |input| chen.call_request("a_add", &input).header("idempotency-key", "k-1");
    let gate = script.close_gate();
    let dropped = tokio::spawn(keyed(json!({ "n": 1 })).send());
    eventually_eq("the call at the app", 1, async || script.calls()).await;
    dropped.abort();

    let resent = tokio::spawn(Answer::to(keyed(json!({ "n": 1 }))));
    gate.close();
    assert_eq!(resent.await.unwrap().result()["data"], "add");
    let other = Answer::to(keyed(json!({ "n": 2 }))).await;
    assert_eq!(other.refusal(), (422, "idempotency_key_reused"));
    assert_eq!(script.calls(), 1);
}

#[tokio::test]
async fn a_lost_answer_is_unknown_only_for_a_changing_call() {
    let list = json!({ "tools": [tool("garble"), tool("garble_read")] });
    let (_stack, chen, _script, _mock) = one_app(list).await;
    assert_eq!(chen.call("a_garble", json!({})).await.refusal(), (502, "outcome_unknown"));
    assert_eq!(chen.call("a_garble_read", json!({})).await.refusal(), (502, "app_unavailable"));
}

#[tokio::test]
async fn a_cached_list_is_checked_again_before_it_refuses_a_call() {
    let (_stack, chen, script, _mock) = one_app(json!({ "tools": [] })).await;
    assert_eq!(chen.call("a_add", json!({})).await.refusal(), (404, "unknown_tool"));
    *script.list.lock().unwrap() = json!({ "tools": [tool("add")] });
    chen.call_ok("a_add", json!({})).await;
}

#[tokio::test]
async fn a_list_that_depends_only_on_roles_serves_everyone_with_them() {
    let list = json!({ "tools": [tool("add")], "dependsOnlyOnRoles": true });
    let (stack, _chen, script, _mock) = one_app(list).await;
    // The change stream outdates the first list once, when it opens.
    eventually_eq("lists fetched for a newcomer", 0, async || {
        let before = *script.lists_asked.lock().unwrap();
        assert_eq!(stack.client("tanaka").await.tools("a_").await, ["a_add"]);
        *script.lists_asked.lock().unwrap() - before
    })
    .await;
}

#[tokio::test]
async fn those_who_share_a_list_do_not_wait_in_turn_for_an_app_that_hangs() {
    let list = json!({ "tools": [], "dependsOnlyOnRoles": true });
    let (stack, _chen, script, _mock) = one_app(list).await;
    let sessions = stack.clients(["chen"; 8]).await;
    script.close_gate();
    // In turn, the last ones would run out of a call's time before they had asked.
    for answer in join_all(sessions.iter().map(|it| it.call("a_absent", json!({})))).await {
        assert_eq!(answer.refusal(), (504, "app_unavailable"));
    }
}

#[tokio::test]
async fn a_failed_list_is_wanted_again_by_its_own_person_and_outdates_no_other() {
    let list = json!({ "tools": [tool("add")] });
    let (stack, chen, script, _mock) = one_app(list.clone()).await;
    // The change stream outdates every list once, when it opens.
    eventually_eq("lists fetched for a bystander", 0, async || {
        chen.surface().await;
        let tanaka = stack.anonymous().sign_in("tanaka").await;
        let mut tab = live(&stack, "gateway", &tanaka).await;
        *script.list.lock().unwrap() = json!("no list");
        tanaka.surface().await;
        *script.list.lock().unwrap() = list.clone();
        tab.read_through(r#"{"type":"tools","app":"a"}"#).await;

        let before = *script.lists_asked.lock().unwrap();
        chen.surface().await;
        *script.lists_asked.lock().unwrap() - before
    })
    .await;
}

#[tokio::test]
async fn a_slow_app_does_not_hold_up_the_others_and_an_unchanged_surface_is_304() {
    let list = json!({ "tools": [tool("add")] });
    let ((quick, _), (slow, script)) = (Script::serve(list.clone()), Script::serve(list));
    let gate = script.close_gate();
    let stack = Stack::gateway(&(quick.config("a", "server") + &slow.config("b", "server"))).await;
    let chen = stack.anonymous().sign_in("chen").await;
    eventually_eq("the quick app's tools", ["a_add"], async || chen.tools("a_").await).await;
    assert!(chen.tools("b_").await.is_empty());

    gate.close();
    eventually_eq("the slow app's tools", ["b_add"], async || chen.tools("b_").await).await;
    let etag = chen.get("/_loggia/surface").send().await.unwrap().headers()["etag"].clone();
    let again =
        |client: &Client| client.get("/_loggia/surface").header("if-none-match", &etag).send();
    assert_eq!(again(&chen).await.unwrap().status(), 304);
    assert_eq!(again(&stack.anonymous()).await.unwrap().status(), 200);
}
