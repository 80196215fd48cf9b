//! What a connection may do, and what ends it.

use std::time::Duration;

use loggia_tests::{Agent, Answer, Stack, eventually, eventually_eq};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{connected, disconnect, listen, read_until, shop, through, two_apps, wait_for_end};
use crate::{
    approval::{audited, id_in, naming, press, second_gateway},
    gateways::live,
    work::wrapped,
};

#[tokio::test]
async fn a_token_opens_nothing_else_and_a_cookie_does_not_open_mcp() {
    let shop = shop();
    let stack = Stack::gateway(&two_apps(&shop)).await;
    let chen = stack.client("chen").await;
    let agent = Agent::connect(&chen, &[]).await;
    let id = id_in(&agent.call("shop_pay", json!({})).await);

    let (client, approve) = (&agent.client, format!("/_loggia/approvals/{id}/approve"));
    for request in [
        client.get("/apps/shop/"),
        client.http.get(stack.app_url("shop")),
        client.get("/_loggia/approvals"),
        client.post(&approve).json(&json!({ "trusted": true })),
        client.get("/_loggia/passkeys"),
        client.post("/_loggia/passkeys/invitation").json(&json!({})),
        client.get("/_loggia/agents"),
        client.post("/_loggia/oauth/consent").form(&[("answer", "allow")]),
        client.call_request("shop_look", &json!({})),
    ] {
        let as_cookie =
            request.try_clone().unwrap().header("cookie", format!("__Host-loggia={}", agent.token));
        for request in [request.bearer_auth(&agent.token), as_cookie] {
            let response = request.send().await.unwrap();
            assert_eq!(response.status(), 401, "{}", response.url());
        }
    }
    assert_eq!(Agent { client: chen, token: "none".into(), ..agent.clone() }.status().await, 401);

    assert_eq!(agent.call_ok("shop_look", json!({})).await["token"], Value::Null);
    let as_button = agent
        .request("tools/call", json!({ "name": "shop_sign" }))
        .header("x-loggia-caller", "person");
    assert!(Answer::to(as_button).await.result().to_string().contains("person_only"));
}

#[tokio::test]
async fn consent_and_rules_hold_through_call_tool_and_the_other_built_in_tools() {
    let shop = shop();
    let rule = "[[rules]]\nname = 'by-hand'\ntools = ['shop_open']\neffect = 'deny'
        when = \"front_end == 'mcp' && client.startsWith('dynamic:')\"";
    let stack = Stack::gateway(&(two_apps(&shop) + rule)).await;
    let chen = stack.client("chen").await;

    let reader = Agent::connect(&chen, &[("read_only", "on"), ("app", "depot")]).await;
    assert_eq!((reader.tools("depot_").await.len(), reader.tools("shop_").await.len()), (2, 0));
    for (tool, code) in [
        ("depot_open", "read_only_connection"),
        ("depot_pay", "read_only_connection"),
        ("shop_look", "unknown_tool"),
    ] {
        assert_eq!(reader.call(tool, json!({})).await["code"], code);
        assert_eq!(reader.call("call_tool", wrapped(tool)).await["code"], code);
    }
    for (tool, input) in [
        ("get_signin_status", json!({})),
        ("explain_missing_tool", json!({})),
        ("find_tools", json!({ "query": "look pay" })),
        ("open_app", json!({ "app": "shop" })),
        ("shoq_look", json!({})),
    ] {
        let said = reader.call(tool, input).await.to_string();
        assert!(
            !said.contains("shop") && (tool != "find_tools" || !said.contains("depot_pay")),
            "{said}"
        );
    }

    let discovered = Answer::to(reader.request("server/discover", json!({}))).await;
    assert!(
        discovered.result()["instructions"].as_str().unwrap().ends_with("apps: Depot (depot_).")
    );

    let agent = Agent::connect(&chen, &[]).await;
    assert_eq!(agent.tools("shop_open").await.len(), 0);
    assert_eq!(agent.call("call_tool", wrapped("shop_open")).await["code"], "denied_by_policy");
    chen.call_ok("shop_open", json!({})).await;
    let id = connected(&chen).await[0]["id"].clone();
    let entry = eventually("the refusal's entry", async || {
        let mut entries = audited(&stack, "refusal").await.into_iter();
        entries.find(|it| it["outcome"] == "denied_by_policy").ok_or_else(String::new)
    });
    let entry = entry.await;
    assert_eq!(
        json!([entry["front_end"], entry["connection"], entry["caller"]]),
        json!(["mcp", id, "agent"])
    );
}

#[tokio::test]
async fn its_approvals_and_its_context_are_its_own_on_any_gateway() {
    let shop = shop();
    let mut stack = Stack::gateway(&two_apps(&shop)).await;
    let (second, chen) = (second_gateway(&mut stack).await, stack.client("chen").await);
    let (agent, other) = (Agent::connect(&chen, &[]).await, Agent::connect(&chen, &[]).await);
    let there = through(&second, &agent);

    let mut tab = live(&stack, "gateway", &chen).await;
    assert_eq!(there.call_ok("shop_look", json!({ "secret": 1 })).await["context"], Value::Null);
    for (order, setter, reader) in [("first", &agent, &there), ("second", &there, &agent)] {
        setter.call_ok("shop_open", json!({ "order": order })).await;
        assert_eq!(reader.call_ok("shop_look", json!({})).await["context"], order);
    }
    assert_eq!(other.call_ok("shop_look", json!({})).await["context"], Value::Null);
    assert_eq!(agent.call_ok("depot_look", json!({})).await["context"], Value::Null);
    let heard = tab.read_through(r#""id":null,"name":"shop_look""#).await;
    assert!(!heard.contains("secret"), "{heard}");

    let asked = agent.call("shop_pay", json!({})).await;
    let (id, url) = (id_in(&asked), &asked["data"]["url"]);
    assert_eq!(*url, format!("{}/approvals/{id}", stack.url));
    assert_eq!(
        other.call("shop_pay", naming(&id, json!({}))).await["code"],
        "approval_other_agent"
    );
    assert_eq!(
        chen.call("shop_pay", naming(&id, json!({}))).await.refusal().1,
        "approval_other_agent"
    );
    assert_eq!(other.call_ok("get_approval_state", json!({})).await["approvals"], json!([]));

    let mut repeat = Box::pin(there.call("shop_pay", naming(&id, json!({}))));
    assert!(timeout(Duration::from_millis(300), &mut repeat).await.is_err());
    press(&chen, &id, "approve").await;
    assert_eq!(repeat.await["data"], json!({ "ran": "pay", "context": "second", "token": null }));

    let id = id_in(&other.call("shop_pay", json!({})).await);
    let params = json!({ "name": "shop_pay", "arguments": naming(&id, json!({})) });
    let call =
        |params| json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    let batch = json!([call(params.clone()), call(json!({ "name": "depot_open" }))]);
    let requests = [other.request("tools/call", params), other.post().json(&batch)];
    let mut repeats = Box::pin(futures_util::future::join_all(requests.map(|it| it.send())));
    assert!(timeout(Duration::from_millis(300), &mut repeats).await.is_err());
    disconnect(&chen, &connected(&chen).await[0]["id"]).await;
    for response in repeats.await.into_iter().map(Result::unwrap) {
        assert!(response.status() == 401 && response.headers().contains_key("www-authenticate"));
    }
    assert!(audited(&stack, "intent").await.iter().all(|it| it["tool"] != "depot_open"));
    assert_eq!(press(&chen, &id, "approve").await.refusal().1, "approval_expired");
}

#[tokio::test]
async fn it_follows_its_session_on_another_gateway() {
    let shop = shop();
    let mut stack = Stack::gateway(&two_apps(&shop)).await;
    let second = second_gateway(&mut stack).await;
    let [chen, patel, tanaka, moreau] = stack.clients(["chen", "patel", "tanaka", "moreau"]).await;
    let mut agents = Vec::new();
    for person in [&chen, &patel, &tanaka, &moreau] {
        let agent = through(&second, &Agent::connect(person, &[]).await);
        agent.call_ok("shop_look", json!({})).await;
        agents.push((listen(&agent).await, agent));
    }

    // Nobody can disconnect another's agent, and a forced sign-in keeps one's own.
    disconnect(&moreau, &connected(&chen).await[0]["id"]).await;
    let forced = chen
        .post("/_loggia/signin/demo")
        .form(&[("persona", "chen"), ("fresh", "1")])
        .send()
        .await
        .unwrap();
    let chen = crate::sso::rig::with_cookies(&chen, &forced);
    assert_eq!(connected(&chen).await.len(), 1);

    chen.sign_out().await;
    disconnect(&patel, &connected(&patel).await[0]["id"]).await;
    stack.run_ok(&["sessions", "revoke", "tanaka"]).await;
    let (mut stream, demoted) = agents.pop().unwrap();
    for (stream, agent) in agents {
        wait_for_end(stream).await;
        assert_eq!((agent.status().await, agent.refresh().await.status), (401, 400));
    }

    stack.write_config(&format!(
        "signin.demo.personas.moreau.roles = ['manager']\n{}",
        two_apps(&shop)
    ));
    read_until(&mut stream, "list_changed").await;
    assert_eq!(demoted.call("shop_look", json!({})).await["code"], "app_forbidden");
}

#[tokio::test]
async fn a_service_calls_tools_as_itself_and_cannot_be_approved() {
    let shop = shop();
    let service = |id: &str, access: &str| {
        format!(
            "[signin.services.{id}]\ntoken = '{id:-<32}'\nroles = ['employee']\naccess = '{access}'\n"
        )
    };
    let stack =
        Stack::gateway(&(two_apps(&shop) + &service("ci", "tools") + &service("scraper", "apps")))
            .await;
    let [ci, scraper] =
        ["ci", "scraper"].map(|id| Agent::service(&stack.anonymous(), &format!("{id:-<32}")));
    assert_eq!(scraper.status().await, 401);
    assert_eq!(
        ci.client.get("/apps/shop/").bearer_auth(&ci.token).send().await.unwrap().status(),
        401
    );

    ci.call_ok("shop_open", json!({ "order": "7" })).await;
    assert_eq!(
        ci.call_ok("shop_look", json!({})).await,
        json!({ "ran": "look", "context": "7", "token": null })
    );
    assert_eq!(ci.call("shop_pay", json!({})).await["code"], "person_only");
    let entry = audited(&stack, "intent").await.remove(0);
    assert_eq!([&entry["sub"], &entry["client"]], ["service:ci"; 2]);

    let stream = listen(&ci).await;
    stack.write_config(&two_apps(&shop));
    wait_for_end(stream).await;
    eventually_eq("the service to be gone", 401, async || ci.status().await).await;
}
