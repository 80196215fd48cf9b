//! Arguments and names: what is kept, who reads it, and how it goes.

use loggia_protocol::Digest;
use loggia_tests::{Agent, Answer, Client, eventually, eventually_eq};
use serde_json::{Value, json};

use super::{Fixture, old_call, outline, stories};
use crate::{privacy::everything_kept, work::approve_and_call};

const RULES: &str = r#"
    audit = { arguments = "changing", redact = ["iban"] }
    [[rules]]
    name = "no-gold"
    tools = ["shop_buy"]
    when = "args.item == 'gold'"
    effect = "deny"
    reason = "No."
    [[rules]]
    name = "ask-for-silver"
    tools = ["shop_buy"]
    when = "args.item == 'silver'"
    effect = "confirm""#;

/// The outcome and the arguments of each story of the shop's, oldest first.
async fn kept(reader: &Client, person: &str) -> Value {
    let found = stories(reader, &format!("tool=shop&person={person}")).await;
    let told = |it: &Value| json!([it["outcome"], it.get("arguments").or(it.get("arguments_are"))]);
    found.iter().rev().map(told).collect()
}

#[tokio::test]
async fn a_change_keeps_its_arguments_redacted_and_the_chain_tests_no_guess() {
    let fixture = Fixture::start(RULES).await;
    let [chen, ruiz] = fixture.stack.clients(["chen", "ruiz"]).await;
    let secrets =
        json!({ "item": "tea", "word": "SECRET", "to": { "IBAN": "SECRET", "pin": 4711 } });
    let inputs = [secrets, json!({ "item": "SECRET" }), json!({ "item": "gold" })];
    let first = chen.call_request("call_tool", &json!({ "tool": "shop_buy", "input": inputs[0] }));
    assert_eq!(Answer::to(first.header("idempotency-key", "k")).await.status, 200);
    let guess = Digest::of_bytes([&Digest::of(&inputs[0]).0[..], b"shop_buy"].concat());
    let claimed = sqlx::query_scalar::<_, Vec<u8>>("SELECT request FROM claims");
    assert_ne!(claimed.fetch_one(fixture.store().await.readers()).await.unwrap(), guess.0);
    chen.call_ok("shop_look", inputs[1].clone()).await;
    chen.call("shop_buy", inputs[2].clone()).await;
    chen.call("shop_buy", json!({ "item": "gold", "memo": "x".repeat(3000) })).await;
    chen.call("shop_buy", json!({ "item": "SECRET".repeat(9) })).await;
    let silver = json!({ "item": "silver" });
    approve_and_call(&chen, "shop_buy", silver.clone()).await;

    let blank = "[redacted]";
    let expected = json!([
        ["ok", { "item": "tea", "word": blank, "to": { "IBAN": blank, "pin": blank } }],
        ["ok", null],
        ["denied_by_policy", { "item": "gold" }],
        ["denied_by_policy", { "item": "gold", "memo": "x".repeat(1024) + "[1976 more characters]" }],
        ["invalid_arguments", null],
        ["ok", silver],
    ]);
    eventually_eq("the stories", expected.clone(), async || kept(&ruiz, "Chen+Xiao").await).await;
    assert_eq!(kept(&chen, "chen@example.com").await, expected);

    let export = fixture.save(&["export"], "log.jsonl").await;
    assert!(export.contains("chen@example.com") && export.contains("tea"));
    assert!(!export.contains("SECRET"));
    for input in inputs.iter().chain([&silver]) {
        assert!(!export.contains(&Digest::of(input).to_string()), "{input}");
    }
    assert!(!fixture.audit(&["export", "--no-arguments"]).await.output.contains("tea"));
    assert_eq!(fixture.verify(&["log.jsonl"]).await, "ok from 1");

    fixture.execute("UPDATE audit_arguments SET kept = replace(kept, 'tea', 'jam')").await;
    assert_eq!(kept(&ruiz, "chen").await[0], json!(["ok", "altered"]));
    fixture.save(&["export"], "log.jsonl").await;
    for place in [&[][..], &["log.jsonl"]] {
        assert_eq!(fixture.verify(place).await, "arguments_altered 4");
    }
}

#[tokio::test]
async fn the_default_digest_confirms_no_guess_at_a_secret() {
    let fixture = Fixture::start(&RULES.replace("changing", "digest")).await;
    let chen = fixture.stack.client("chen").await;
    let send = async |input: &Value, key: &str| {
        Answer::to(chen.call_request("shop_buy", input).header("idempotency-key", key)).await.status
    };
    let mut inputs = Vec::new();
    // By its name, by the schema, and by the config.
    for field in ["pin", "word", "iban"] {
        let with = |item: &str, secret| json!({ "item": item, field: secret });
        let [tea, silver, unfit] = ["tea", "silver", &"x".repeat(30)].map(|it| with(it, "4711"));
        assert_eq!([send(&tea, field).await, send(&tea, field).await], [200, 200]);
        assert_eq!(send(&with("tea", "4712"), field).await, 422);
        assert_eq!(chen.call("shop_buy", unfit.clone()).await.status, 422);
        approve_and_call(&chen, "shop_buy", silver.clone()).await;
        inputs.extend([tea, with("tea", "4712"), silver, unfit]);
    }
    // Nothing says what the schema of a tool that was not found would mark.
    inputs.push(json!({ "word": "4713" }));
    assert_eq!(chen.call("shop_absent", json!({ "word": "4713" })).await.status, 404);
    chen.call_ok("shop_look", json!({ "item": "last" })).await;
    let last = Digest::of(&json!({ "item": "last" })).to_string();
    let export = eventually("the last call's entry", async || {
        let export = fixture.save(&["export"], "log.jsonl").await;
        if export.contains(&last) { Ok(export) } else { Err(export) }
    })
    .await;
    for input in &inputs {
        assert!(!export.contains(&Digest::of(input).to_string()), "{input}");
    }
    let blanked = Digest::of(&json!({ "item": "tea", "word": "[redacted]" }));
    assert!(export.contains(&blanked.to_string()));
}

#[tokio::test]
async fn one_person_is_erased_after_they_have_left_and_the_chain_holds() {
    let persona = "signin.demo.personas.p7 = { name = 'Ada Leaver', email = 'ada@example.org', \
                   roles = ['employee'] }";
    let mut fixture = Fixture::start(&format!("{persona}\naudit.arguments = 'all'")).await;
    let [ada, chen, ruiz] = fixture.stack.clients(["p7", "chen", "ruiz"]).await;
    ada.call_ok("shop_buy", json!({ "item": "Ada's tea" })).await;
    ada.call_ok("shop_look", json!({ "item": "Ada's jam" })).await;
    chen.call_ok("shop_buy", json!({ "item": "bread", "sub": "p7" })).await;
    fixture.stack.write_config(&fixture.shop.config("shop", "server"));
    fixture.stack.restart("gateway").await;
    let before = json!([["ok", { "item": "Ada's tea" }], ["ok", { "item": "Ada's jam" }]]);
    assert_eq!(kept(&ruiz, "leaver").await, before);
    fixture.save(&["checkpoint"], "kept.json").await;

    let partial = fixture.audit(&["erase", "Ada"]).await;
    assert!(!partial.status.success() && partial.output.contains("knows nobody"));
    let erased = fixture.audit(&["erase", "ADA@example.org"]).await.output;
    assert_eq!(erased, "erased the name of p7, and the arguments of 2 entries\n");
    assert_eq!(kept(&ruiz, "leaver").await, json!([]));
    assert_eq!(kept(&ruiz, "p7").await, json!([["ok", "erased"], ["ok", "erased"]]));
    assert_eq!(kept(&ruiz, "chen").await[0][1]["item"], "bread");
    assert_eq!(fixture.verify(&["--checkpoint", "kept.json"]).await, "ok from 1");
    assert_eq!(outline(&fixture.entries(0).await).last().unwrap(), "command audit_erased");
    if fixture.stack.database("gateway").starts_with("sqlite:") {
        let left = everything_kept(&mut fixture.stack, &[]);
        assert!(left.contains("bread"));
        for gone in ["Ada's", "Leaver", "ada@example.org"] {
            assert!(!left.contains(gone), "{gone}");
        }
    }
}

#[tokio::test]
async fn arguments_expire_and_entries_only_when_that_is_set() {
    let mut fixture = Fixture::start("audit = { arguments = 'all', keep_arguments = '2s' }").await;
    let [chen, ruiz] = fixture.stack.clients(["chen", "ruiz"]).await;
    fixture.append([old_call(1, "kim", "shop_look", "ok")]).await;
    chen.call_ok("shop_buy", json!({ "item": "tea" })).await;
    eventually_eq("the arguments", json!([["ok", "erased"]]), async || kept(&ruiz, "chen").await)
        .await;
    assert_eq!(fixture.verify(&[]).await, "ok from 1");

    // Damage is evidence, and stays.
    fixture.execute("UPDATE audit SET entry = entry || ' ' WHERE seq = 2").await;
    let shop = fixture.shop.config("shop", "server");
    fixture.stack.write_config(&format!("audit.keep_entries = '2s'\n{shop}"));
    fixture.stack.process("gateway").wait_for_line("nothing is pruned").await;
    assert_eq!(fixture.verify(&[]).await, "altered 2");
    fixture.execute("UPDATE audit SET entry = rtrim(entry) WHERE seq = 2").await;
    eventually_eq("the stories", json!([]), async || kept(&ruiz, "chen").await).await;
    let found = fixture.verify(&[]).await;
    assert!(found.starts_with("ok from") && found != "ok from 1", "{found}");
}

#[tokio::test]
async fn an_agent_searches_what_its_person_may_read_and_is_then_distrusted() {
    let rule = "rules = [{ name = 'steered', tools = ['shop_buy'], after_untrusted = ['shop'], \
                effect = 'deny', reason = 'No.' }]";
    let fixture = Fixture::start(&format!("audit.arguments = 'changing'\n{rule}")).await;
    let [chen, patel, ruiz] = fixture.stack.clients(["chen", "patel", "ruiz"]).await;
    let long = json!({ "item": "tea", "note": "x".repeat(5000) });
    chen.call_ok("shop_look", json!({})).await;
    chen.call_ok("shop_buy", long.clone()).await;
    patel.call_ok("shop_buy", json!({ "item": "jam" })).await;

    let search =
        async |who: &Client, input| who.call_ok("search_audit_log", input).await["stories"].take();
    let changes = json!({ "person": "chen xiao", "changes": true, "caller": "agent", "rule": "" });
    let [story] = &search(&ruiz, changes).await.as_array().unwrap().clone()[..] else { panic!() };
    assert_eq!(
        json!([story["person"]["name"], story["address"]]),
        json!(["Chen Xiao", "127.0.0.1"])
    );
    assert_eq!(
        json!([story["arguments"]["item"], story["arguments_are"]]),
        json!(["tea", "shortened"])
    );
    assert_eq!(search(&ruiz, json!({ "entry": story["seq"] })).await[0]["arguments"], long);

    assert_eq!(search(&patel, json!({ "entry": story["seq"] })).await, json!([]));
    let others = patel.call("search_audit_log", json!({ "person": "Chen" })).await;
    assert_eq!(others.refusal(), (403, "role_required"));
    let bad = patel.call("search_audit_log", json!({ "since": "Tuesday" })).await;
    assert_eq!(
        (bad.refusal().1, &bad.result()["data"]["field"]),
        ("invalid_arguments", &json!("since"))
    );
    let by_hand = patel.call_by_hand("shop_buy", json!({ "item": "private" })).await;
    assert_eq!(by_hand.status, 200);
    let own = search(&patel, json!({ "changes": true })).await;
    assert_eq!([&own[0]["arguments_are"], &own[1]["arguments"]["item"]], ["withheld", "jam"]);
    assert!(!own.to_string().contains("private") && own[2].is_null());
    assert_eq!(patel.call("shop_buy", json!({})).await.refusal(), (403, "denied_by_policy"));

    let tools = patel.surface().await["tools"].take();
    let tool =
        tools.as_array().unwrap().iter().find(|it| it["name"] == "search_audit_log").unwrap();
    let hints = ["readOnlyHint", "untrustedContentHint"].map(|hint| &tool["annotations"][hint]);
    assert_eq!(hints, [true, true]);
    for path in ["suggestions", "status"] {
        assert_eq!(Answer::to(patel.get(&format!("/_loggia/audit/{path}"))).await.status, 403);
    }
}

#[tokio::test]
async fn a_story_names_its_mcp_client_and_a_connection_sees_only_its_apps() {
    let fixture = Fixture::start("audit.arguments = 'changing'").await;
    let config = ["shop", "depot"].map(|id| fixture.shop.config(id, "server")).concat();
    let mut stack = fixture.stack;
    stack.write_config(&format!("{}{config}", fixture.config));
    stack.restart("gateway").await;
    let [chen, ruiz] = stack.clients(["chen", "ruiz"]).await;
    chen.call_ok("shop_buy", json!({ "item": "tea" })).await;
    let agent = Agent::connect(&chen, &[("app", "depot")]).await;
    agent.call_ok("depot_buy", json!({ "item": "jam" })).await;

    let told =
        |story: &Value| json!(["tool", "front_end", "client_name", "address"].map(|it| &story[it]));
    let over_mcp = json!([["depot_buy", "mcp", "Test agent", "127.0.0.1"]]);
    for (filter, expected) in [
        ("client=test+AGENT", &over_mcp),
        ("front_end=mcp", &over_mcp),
        ("front_end=page", &json!([["shop_buy", "page", null, "127.0.0.1"]])),
    ] {
        let found = stories(&ruiz, &format!("kind=intent&{filter}")).await;
        assert_eq!(Value::from_iter(found.iter().map(told)), *expected, "{filter}");
    }
    let seen = agent.call_ok("search_audit_log", json!({})).await;
    assert_eq!(Value::from_iter(seen["stories"].as_array().unwrap().iter().map(told)), over_mcp);
    let other_app = agent.call_ok("search_audit_log", json!({ "tool": "shop" })).await;
    assert_eq!(other_app["stories"], json!([]));
}
