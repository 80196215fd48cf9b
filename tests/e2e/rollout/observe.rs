//! A rule with `observe` stops nothing, and is counted.

use axum::http::StatusCode;
use loggia_tests::{Browser, Client, eventually_eq, link};
use serde_json::{Value, json};

use super::{TIP, explain};
use crate::approval::{
    approved, audited,
    bank::{Bank, PAY, pay},
    naming, second_gateway,
};

const RULES: &str = r#"rules = [
    { name = "large", tools = ["bank_tip"], when = "args.amount > 10", effect = "confirm", observe = true },
    { name = "never", tools = ["bank_save", "bank_pay"], effect = "deny", observe = true },
    { name = "slow", tools = ["bank_save"], effect = { calls = 1, per = "1h" }, observe = true },
]"#;

#[tokio::test]
async fn an_observed_rule_stops_nothing_and_status_counts_it_on_every_gateway() {
    let (bank, mut stack) = Bank::behind_gateway("").await;
    let [chen, ruiz] = stack.clients(["chen", "ruiz"]).await;
    let before = chen.surface().await["tools"].take();
    let id = approved(&chen, PAY, pay(5)).await;

    stack.write_config(&bank.config(RULES));
    let observed =
        async || ruiz.get_json("/_loggia/status").await["observed"].as_array().map(Vec::len);
    eventually_eq("the observed rules", Some(3), observed).await;
    assert_eq!(chen.surface().await["tools"], before);
    // A call that is sent twice counts once.
    bank.books().failing = Some(StatusCode::BAD_GATEWAY);
    chen.call(PAY, naming(&id, pay(5))).await;
    bank.books().failing = None;
    chen.call_ok(PAY, naming(&id, pay(5))).await;

    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/").await;
    tab.wait_for_tool("bank_save").await;
    for (tool, input) in [
        (TIP, pay(10)),
        (TIP, pay(11)),
        // The condition cannot be evaluated.
        (TIP, json!({})),
        ("bank_save", json!({})),
        ("bank_save", json!({})),
    ] {
        assert_eq!(tab.call_ok(tool, input).await, "paid");
    }
    second_gateway(&mut stack).await(&chen).call_ok(TIP, pay(12)).await;
    assert_eq!(bank.calls().len(), 8);

    let would = |rule: &str, would: &str| json!({ "rule": rule, "would": would });
    let (never, large) = (would("never", "deny"), would("large", "confirm"));
    let expected = json!([
        [never],
        null,
        null,
        [large],
        [would("large", "deny")],
        [never],
        [never, would("slow", "rate_limit")],
        [large],
    ]);
    eventually_eq("the log", expected, async || {
        let intents = audited(&stack, "intent").await;
        Value::from_iter(intents.iter().map(|it| it["detail"]["observed"].clone()))
    })
    .await;

    let counts = async |client: &Client| {
        let rules = client.get_json("/_loggia/status").await["observed"].take();
        Value::from_iter(rules.as_array().into_iter().flatten().map(|it| it["calls"].clone()))
    };
    eventually_eq("the counts", json!([3, 3, 1]), async || counts(&ruiz).await).await;
    stack.restart("gateway").await;
    let operator = stack.open_as(&browser.new_profile().await, "ruiz", "/status").await;
    operator.wait_for_text("Would have stopped 3 calls").await;
    let shown = operator.text_of("[aria-label='Observed rules']").await;
    for row in ["bank_tip Held for approval 2", "bank_tip Denied 1", "bank_save Rate limited 1"] {
        let words = Vec::from_iter(shown.split_whitespace()).join(" ");
        assert!(words.contains(row), "{row} is not in {words}");
    }

    operator.click(link("See the calls that slow")).await;
    operator.wait_for_text("bank_save").await;
    operator.wait_for("document.querySelectorAll('#stage tbody tr').length === 1").await;

    let explained = explain(&stack, TIP, &pay(11)).await;
    assert_eq!([&explained["decision"], &explained["decision_if_enforced"]], ["allow", "confirm"]);
    stack.write_config(&bank.config(&RULES.replace("> 10", "> 20")));
    eventually_eq("an edited rule's count", json!([0, 3, 1]), async || counts(&ruiz).await).await;
    browser.assert_no_errors();
}
