//! Rules, on calls through a running gateway.

use std::sync::{Arc, Mutex};

use axum::{
    Json, Router,
    extract::Path,
    routing::{get, post},
};
use loggia_tests::{Answer, Client, Mock, Port, Process, Stack, eventually_eq};
use serde_json::{Value, json};

const DENIED: (u16, &str) = (403, "denied_by_policy");

/// One upstream that serves as the apps `shop` and `mail`, behind a gateway with some rules.
struct Fixture {
    stack: Stack,
    upstream: Mock,
    /// The tools that reached the upstream.
    ran: Arc<Mutex<Vec<String>>>,
}

impl Fixture {
    async fn start(rules: &str) -> Self {
        let schema = json!({ "type": "object", "properties": { "amount": { "type": "number" } } });
        let tool = |name, annotations| {
            json!({ "name": name, "description": "A tool.", "inputSchema": schema,
                    "annotations": annotations })
        };
        let list = json!({ "tools": [
            tool("buy", json!({})),
            tool("refund", json!({})),
            tool("count", json!({ "readOnlyHint": true })),
            tool("read", json!({ "readOnlyHint": true, "untrustedContentHint": true })),
        ] });
        let ran = Arc::<Mutex<Vec<String>>>::default();
        let log = ran.clone();
        let run = move |Path(name): Path<String>| async move {
            log.lock().unwrap().push(name);
            Json(json!({ "result": { "ok": true, "data": {} } }))
        };
        let upstream = Mock::serve(
            Router::new()
                .route("/_loggia/tools", get(Json(list)))
                .route("/_loggia/tools/{name}", post(run)),
        );
        Self { stack: Stack::gateway(&config(&upstream, rules)).await, upstream, ran }
    }

    fn ran(&self) -> Vec<String> {
        self.ran.lock().unwrap().clone()
    }
}

fn config(upstream: &Mock, rules: &str) -> String {
    format!("{rules}\n{}{}", upstream.config("shop", "server"), upstream.config("mail", "server"))
}

#[tokio::test]
async fn a_call_gets_the_decision_that_explain_gives() {
    let fixture = Fixture::start(
        r#"[[rules]]
        name = "large"
        tools = ["shop_buy"]
        when = "args.amount > 1000"
        effect = "confirm"
        [[rules]]
        name = "huge"
        tools = ["shop_b*"]
        when = "args.amount > 5000"
        effect = "deny"
        reason = "Ask purchasing.""#,
    )
    .await;
    let chen = fixture.stack.client("chen").await;
    for (args, decision) in [
        (json!({ "amount": 1000 }), "allow"),
        (json!({ "amount": 1000.5 }), "confirm"),
        (json!({ "amount": 5001 }), "deny"),
        (json!({}), "deny"),
    ] {
        let explain = ["explain", "--json", "--roles", "employee", "--tool", "shop_buy", "--args"];
        let command = fixture.stack.loggia(&[&explain[..], &[&args.to_string()]].concat());
        let explained: Value = serde_json::from_str(&Process::run(command).await.output).unwrap();
        assert_eq!(explained["decision"], decision);
        assert_eq!(chen.call("shop_buy", args).await.result()["code"], explained["code"]);
    }

    let wrapped = json!({ "tool": "shop_buy", "input": { "amount": 5001 } });
    let answer = chen.call("call_tool", wrapped).await;
    assert_eq!(answer.refusal(), DENIED);
    assert_eq!(answer.result()["message"], "Ask purchasing.");
    assert_eq!(answer.result()["data"]["rule"], "huge");
    assert_eq!(fixture.ran(), ["buy"]);
}

#[tokio::test]
async fn a_tool_that_is_always_denied_is_not_listed_found_or_run() {
    let fixture = Fixture::start(
        r#"[[rules]]
        name = "refunds"
        tools = ["shop_refund"]
        except_roles = ["manager"]
        effect = "deny"
        reason = "Only managers refund.""#,
    )
    .await;
    let (chen, tanaka) = (fixture.stack.client("chen").await, fixture.stack.client("tanaka").await);
    assert_eq!(chen.tools("shop_").await, ["shop_buy", "shop_count", "shop_read"]);
    let absent = json!([{ "name": "shop_refund", "code": "denied_by_policy",
                          "message": "Only managers refund." }]);
    assert_eq!(chen.surface().await["apps"][0]["absent"], absent);
    let explained = chen.call_ok("explain_missing_tool", json!({ "name": "shop_refund" })).await;
    assert!(explained.to_string().contains("Only managers refund."), "{explained}");
    let found = chen.call_ok("find_tools", json!({ "query": "refund" })).await.to_string();
    assert!(found.contains("mail_refund") && !found.contains("shop_refund"), "{found}");
    assert_eq!(chen.call("shop_refund", json!({})).await.refusal(), DENIED);
    assert_eq!(chen.call_by_hand("shop_refund", json!({})).await.refusal(), DENIED);

    assert_eq!(tanaka.tools("shop_ref").await, ["shop_refund"]);
    tanaka.call_ok("shop_refund", json!({})).await;
    assert_eq!(fixture.ran(), ["refund"]);
}

#[tokio::test]
async fn a_rate_limit_counts_a_persons_forwarded_calls_and_says_when_to_retry() {
    let fixture = Fixture::start(
        r#"rules = [{ name = "slow", tools = ["shop_*"], effect = { calls = 2, per = "1h" } },
                    { name = "large", tools = ["*"], when = "has(args.amount)", effect = "confirm" }]"#,
    )
    .await;
    let chen = fixture.stack.client("chen").await;
    for held in [json!({ "amount": "many" }), json!({ "amount": 1 })] {
        assert_eq!(chen.call("shop_buy", held).await.result()["ok"], false);
    }
    chen.call_ok("shop_buy", json!({})).await;
    chen.call_ok("shop_buy", json!({})).await;

    let another_session = fixture.stack.client("chen").await;
    let response = another_session.call_request("shop_buy", &json!({})).send().await.unwrap();
    assert_eq!(response.status(), 429);
    let wait: u64 = response.headers()["retry-after"].to_str().unwrap().parse().unwrap();
    let result = &response.json::<Value>().await.unwrap()["result"];
    assert!((3000..=3600).contains(&wait));
    assert_eq!(result["data"], json!({ "rule": "slow", "retry_after_seconds": wait }));
    let needless_question = chen.call("shop_buy", json!({ "amount": 1 })).await;
    assert_eq!(needless_question.refusal(), (429, "rate_limited"));

    chen.call_ok("shop_count", json!({})).await;
    fixture.stack.client("patel").await.call_ok("shop_buy", json!({})).await;
    assert_eq!(fixture.ran(), ["buy", "buy", "count", "buy"]);
}

#[tokio::test]
async fn a_resent_call_counts_once_and_gets_its_first_answer() {
    let rule = r#"rules = [{ name = "one", tools = ["*"], effect = { calls = 1, per = "1h" } }]"#;
    let fixture = Fixture::start(rule).await;
    let chen = fixture.stack.client("chen").await;
    for (key, status) in [("a", 200), ("a", 200), ("b", 429)] {
        let request = chen.call_request("shop_buy", &json!({})).header("idempotency-key", key);
        assert_eq!(Answer::to(request).await.status, status);
    }
    assert_eq!(chen.call("shop_count", json!({})).await.status, 200);
    assert_eq!(chen.call("shop_count", json!({})).await.status, 429);
    assert_eq!(fixture.ran(), ["buy", "count"]);
}

const NO_STEERING: &str = r#"[[rules]]
    name = "no-steering"
    tools = ["shop_*"]
    when = "!tool.read_only"
    after_untrusted = ["mail"]
    effect = "deny""#;

#[tokio::test]
async fn untrusted_content_marks_one_session_on_every_gateway_and_after_a_crash() {
    let mut fixture = Fixture::start(NO_STEERING).await;
    let port = Port::reserve();
    let listen = format!("listen = '{port}'\n{NO_STEERING}");
    let first_config = std::fs::read(fixture.stack.config_file()).unwrap();
    fixture.stack.write_config(&config(&fixture.upstream, &listen));
    let _second = Process::serve(fixture.stack.loggia(&["serve"]), &port).await;
    std::fs::write(fixture.stack.config_file(), first_config).unwrap();

    let chen = fixture.stack.client("chen").await;
    let host = fixture.stack.url.replace("http://", "");
    let buy_on_second = async || {
        let elsewhere = Client { origin: port.url(), ..chen.clone() };
        Answer::to(elsewhere.call_request("shop_buy", &json!({})).header("host", &host)).await
    };
    chen.call_ok("mail_count", json!({})).await;
    chen.call_ok("shop_read", json!({})).await;
    eventually_eq("a call on the second gateway", 200, async || buy_on_second().await.status).await;

    assert_eq!(chen.call_by_hand("mail_read", json!({})).await.status, 200);
    fixture.stack.restart("gateway").await;
    assert_eq!(buy_on_second().await.refusal(), DENIED);
    fixture.stack.client("chen").await.call_ok("shop_buy", json!({})).await;
    assert_eq!(chen.call("shop_buy", json!({})).await.refusal(), DENIED);
    assert_eq!(chen.call_by_hand("shop_buy", json!({})).await.refusal(), DENIED);
    chen.call_ok("shop_count", json!({})).await;
}

#[tokio::test]
async fn without_its_history_a_session_neither_reads_untrusted_content_nor_passes_the_rule() {
    let fixture = Fixture::start(NO_STEERING).await;
    let chen = fixture.stack.client("chen").await;
    fixture.stack.change_store("DROP TABLE untrusted_reads").await;

    for tool in ["mail_read", "shop_buy"] {
        assert_eq!(chen.call(tool, json!({})).await.refusal(), (503, "store_unavailable"));
    }
    for unaffected in ["shop_count", "shop_read"] {
        chen.call_ok(unaffected, json!({})).await;
    }
    assert_eq!(fixture.ran(), ["count", "read"]);
}
