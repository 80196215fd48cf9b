//! Page tools pass the same policy, approval and audit as any other.

use loggia_tests::{Answer, Tab, button, eventually, http};
use serde_json::{Value, json};

use super::{Scene, running};

const TILL: &str = "
    window.runs = [];
    const note = (name) => (input) => (runs.push([name, input]), `did ${name}`);
    const inputSchema = { type: 'object', properties: { kind: { type: 'string' } } };
    tool('pay', note('pay'), { inputSchema });
    tool('empty', note('empty'));
    tool('refund', note('refund'), { annotations: { consequentialHint: true } });
    tool('with.dot', note('dot'));
    tool('either', note('either'), { inputSchema: { anyOf: [{}] } });
    tool('remote', note('remote'), { inputSchema: { properties: { a: { $ref: 'http://127.0.0.1:1/' } } } });";
const RULES: &str = r#"
    [[rules]]
    name = "no-cash"
    tools = ["till_pay"]
    when = "args.kind == 'cash'"
    effect = "deny"
    reason = "No cash."
    [[rules]]
    name = "never-empty"
    tools = ["till_empty"]
    effect = "deny"
    reason = "The till stays full."
"#;

async fn till() -> Scene {
    let scene = Scene::new([("till", running(TILL))], RULES).await;
    scene.tab.wait_for_tool("till_pay").await;
    scene
}

async fn runs(tab: &Tab) -> Value {
    tab.app("till").await.eval("runs").await
}

#[tokio::test]
async fn rules_decide_what_is_listed_found_and_run_and_the_log_has_it() {
    let Scene { tab, stack, config, .. } = &till().await;
    assert_eq!(
        tab.tools("till_").await,
        ["till_either", "till_pay", "till_refund", "till_with_dot"]
    );
    let found = tab.call_ok("find_tools", json!({"query": "pay empty"})).await.to_string();
    assert!(found.contains("till_pay") && !found.contains("till_empty"), "{found}");
    for (name, code) in [("empty", "denied_by_policy"), ("remote", "dropped")] {
        let why = tab.call_ok("explain_missing_tool", json!({"name": name})).await;
        assert_eq!(why["withheld"][0]["code"], code, "{why}");
    }

    let by_name =
        |tool: &str, input: Value| tab.call("call_tool", json!({"tool": tool, "input": input}));
    assert_eq!(by_name("till_empty", json!({})).await["code"], "denied_by_policy");
    assert_eq!(tab.call("till_pay", json!({"kind": "cash"})).await["code"], "denied_by_policy");
    // JavaScript would take this for 'cash', and the rule would not.
    assert_eq!(tab.call("till_pay", json!({"kind": ["cash"]})).await["code"], "invalid_arguments");
    assert_eq!(by_name("till_pay", json!({"kind": "card"})).await, "did pay");
    assert_eq!(runs(tab).await, json!([["pay", {"kind": "card"}]]));
    assert_eq!(tab.call("till_with_dot", json!({})).await, "did dot");
    assert_eq!(tab.call("till_either", json!({})).await, "did either");

    eventually("the calls in the audit log", async || {
        let log = stack.run_ok(&["audit", "export"]).await;
        let has =
            |words: [&str; 2]| log.lines().any(|it| words.iter().all(|word| it.contains(word)));
        let expected =
            [["till_empty", "never-empty"], ["till_pay", "intent"], ["till_pay", "permitted"]];
        if expected.into_iter().all(has) { Ok(()) } else { Err(log) }
    })
    .await;

    stack.write_config(config);
    tab.wait_for_tool("till_empty").await;
}

#[tokio::test]
async fn an_approval_runs_its_call_once() {
    let Scene { tab, .. } = &till().await;
    let asked = tab.call("till_refund", json!({"order": 7})).await;
    assert_eq!(asked["code"], "approval_required");
    let repeat = json!({"order": 7, "approval_id": asked["data"]["approval_id"]});
    assert_eq!(tab.call("till_refund", repeat.clone()).await["ok"], false);
    assert_eq!(runs(tab).await, json!([]));

    tab.click(button("Approve")).await;
    tab.wait_for_text("not yet run").await;
    assert_eq!(tab.call("till_refund", repeat.clone()).await, "did refund");
    assert_eq!(tab.call("till_refund", repeat).await["code"], "no_change");
    assert_eq!(runs(tab).await, json!([["refund", {"order": 7}]]));
}

#[tokio::test]
async fn each_tab_has_its_own_tools_and_a_script_has_none() {
    let Scene { tab, browser, stack, .. } = &till().await;
    let other = browser.open(&stack.url).await;
    other.app("till").await.eval("await tool('only_here', () => 'here')").await;
    other.wait_for_tool("till_only_here").await;
    let only_here = json!({"tool": "till_only_here"});
    assert_eq!(other.call("call_tool", only_here.clone()).await, "here");
    assert_eq!(tab.call("call_tool", only_here).await["code"], "unknown_tool");

    let script = stack.client("chen").await;
    assert_eq!(script.call("till_pay", json!({})).await.refusal(), (404, "unknown_tool"));
    let signed_out = http().post(format!("{}/_loggia/surface", stack.url)).body("{}");
    assert_eq!(Answer::to(signed_out).await.refusal(), (401, "not_signed_in"));
}
