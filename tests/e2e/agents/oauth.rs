//! Discovery, registration, consent, codes and tokens.

use std::collections::HashMap;

use futures_util::future::join_all;
use loggia_tests::{Agent, Answer, Client, OAuthClient, Port, Stack, eventually_eq};
use reqwest::{Response, Url};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::{connected, through};
use crate::{
    approval::{outcomes, second_gateway},
    sso::rig::{Rig, location, with_cookies},
};

fn answer_in(response: &Response) -> HashMap<String, String> {
    let location = response.headers()["location"].to_str().unwrap();
    Url::parse(location).unwrap().query_pairs().into_owned().collect()
}

async fn authorize(client: &Client, query: &str) -> Response {
    client.get(&format!("/_loggia/oauth/authorize?{query}")).send().await.unwrap()
}

async fn register(client: &Client, uris: Value) -> Answer {
    Answer::to(client.post("/_loggia/oauth/register").json(&json!({ "redirect_uris": uris }))).await
}

fn error_in(answer: &Answer) -> (u16, &str) {
    (answer.status, answer.body["error"].as_str().unwrap_or_default())
}

#[tokio::test]
async fn a_client_finds_the_server_under_the_name_that_it_used() {
    let stack = Stack::gateway("").await;
    let (chen, port) = (stack.client("chen").await, stack.port("gateway").number());
    for origin in
        ["localhost", "127.0.0.1", "loggia.localhost"].map(|it| format!("http://{it}:{port}"))
    {
        let client = Client::new(&origin);
        let refused = client.get("/mcp").send().await.unwrap();
        let path = "/.well-known/oauth-protected-resource/mcp";
        assert_eq!(refused.status(), 401);
        assert_eq!(
            refused.headers()["www-authenticate"],
            format!(r#"Bearer resource_metadata="{origin}{path}""#)
        );
        let resource = client.get_json(path).await;
        assert_eq!(
            (&resource["resource"], &resource["authorization_servers"]),
            (&json!(format!("{origin}/mcp")), &json!([origin]))
        );
        let server = client.get_json("/.well-known/oauth-authorization-server").await;
        assert_eq!(server["issuer"], origin);
        assert!(server.get("client_id_metadata_document_supported").is_none());

        let oauth = OAuthClient::register(&client, "A").await;
        let mut query = oauth.query(&[("resource", &format!("{origin}/mcp"))]);
        if origin != stack.url {
            let moved = authorize(&client, &query).await;
            let to =
                moved.headers()["location"].to_str().unwrap().strip_prefix(&stack.url).unwrap();
            query = to.split_once('?').unwrap().1.into();
        }
        let answer = answer_in(&oauth.consent(&chen, &[("query", &query)]).await);
        assert_eq!((&answer["iss"], &*answer["state"]), (&origin, "a state"));
        assert_eq!(oauth.into_agent(&answer["code"]).await.status().await, 200);
    }

    stack.write_config("mcp.registration = false");
    eventually_eq("registration to close", 403, async || {
        register(&chen, json!(["https://a.example/"])).await.status
    })
    .await;
    assert_eq!(connected(&chen).await.len(), 0);
}

#[tokio::test]
async fn a_bad_request_for_consent_gets_its_error_and_connects_nothing() {
    let stack = Stack::gateway("").await;
    let (chen, anyone) = (stack.client("chen").await, stack.anonymous());
    for uri in ["javascript:alert(1)", "http://a.example/", &stack.url, &stack.app_url("wiki")] {
        assert_eq!(
            error_in(&register(&anyone, json!([uri])).await),
            (400, "invalid_redirect_uri"),
            "{uri}"
        );
    }
    let many = Vec::from_iter((0..60).map(|n| format!("https://a.example/{n}")));
    assert_eq!(error_in(&register(&anyone, json!(many)).await), (400, "invalid_client_metadata"));
    assert_eq!(register(&anyone, json!(["a".repeat(20_000)])).await.status, 413);

    let oauth = OAuthClient::register(&anyone, "A").await;
    for (change, error) in [
        (("code_challenge_method", "plain"), "invalid_request"),
        (("code_challenge_method", ""), "invalid_request"),
        (("code_challenge", ""), "invalid_request"),
        (("response_type", "token"), "unsupported_response_type"),
        (("resource", "https://other.example/mcp"), "invalid_target"),
        (("resource", "http://localhost:9/mcp"), "invalid_target"),
    ] {
        let answer = answer_in(
            &authorize(&chen, &oauth.query(&[change, ("via", "http://localhost:9")])).await,
        );
        assert_eq!(
            [&answer["error"], &answer["state"], &answer["iss"]],
            [error, "a state", &stack.url]
        );
    }
    for change in [("client_id", "other"), ("redirect_uri", "http://127.0.0.1:9/other")] {
        let query = oauth.query(&[change]);
        for response in
            [authorize(&chen, &query).await, oauth.consent(&chen, &[("query", &query)]).await]
        {
            assert_eq!(
                (response.status().as_u16(), response.headers().get("location")),
                (400, None)
            );
        }
    }
    // A site that registers itself cannot use the gateway to redirect to it.
    let site = register(&anyone, json!(["https://a.example/"])).await.body["client_id"].clone();
    let response = authorize(&anyone, &format!("client_id={}", site.as_str().unwrap())).await;
    assert_eq!((response.status().as_u16(), response.headers().get("location")), (400, None));

    let screen = authorize(&chen, &oauth.query(&[])).await;
    assert!(
        screen.headers()["content-security-policy"]
            .to_str()
            .unwrap()
            .contains("frame-ancestors 'none'")
    );
    let forged = chen.post("/_loggia/oauth/consent").header("origin", stack.app_url("wiki"));
    assert_eq!(forged.form(&[("answer", "allow")]).send().await.unwrap().status(), 403);
    assert_eq!(oauth.consent(&chen, &[("session", "another")]).await.status(), 400);
    assert_eq!(
        answer_in(&oauth.consent(&chen, &[("answer", "deny")]).await)["error"],
        "access_denied"
    );
    eventually_eq("the log", vec![json!("denied")], async || outcomes(&stack, "connection").await)
        .await;
}

#[tokio::test]
async fn a_code_works_once_for_its_own_client_and_verifier() {
    let stack = Stack::gateway("").await;
    let chen = stack.client("chen").await;
    let (oauth, twin) =
        (OAuthClient::register(&chen, "A").await, OAuthClient::register(&chen, "A").await);
    let code = oauth.code(&chen, &[]).await;
    for (changes, error) in [
        (&[("code", "wrong")][..], "invalid_grant"),
        (&[("client_id", &twin.client_id)], "invalid_grant"),
        (&[("code_verifier", &"x".repeat(43))], "invalid_grant"),
        (&[("code_verifier", "")], "invalid_request"),
        (&[("redirect_uri", "http://127.0.0.1:10/callback")], "invalid_grant"),
        (&[("resource", "https://other.example/mcp")], "invalid_target"),
        (&[("grant_type", "password")], "unsupported_grant_type"),
        (&[("grant_type", "refresh_token"), ("refresh_token", &code)], "invalid_grant"),
        (&[("code", &code), ("code", &code)], "invalid_request"),
    ] {
        assert_eq!(error_in(&oauth.exchange(&code, changes).await), (400, error), "{changes:?}");
    }
    assert_eq!(Agent::service(&chen, &code).status().await, 401);

    let mut answers = join_all((0..8).map(|_| oauth.exchange(&code, &[]))).await;
    answers.sort_by_key(|answer| answer.status);
    assert!(answers[1..].iter().all(|answer| error_in(answer) == (400, "invalid_grant")));
    assert_eq!(Agent::service(&chen, "").with(&answers[0]).status().await, 200);

    let late = oauth.code(&chen, &[]).await;
    stack.change_store("UPDATE connections SET code_expires_ms = code_expires_ms - 121000").await;
    assert_eq!(error_in(&oauth.exchange(&late, &[]).await), (400, "invalid_grant"));
}

#[tokio::test]
async fn tokens_rotate_and_survive_parallel_refreshes_but_not_theft() {
    let mut stack = Stack::gateway("").await;
    let (second, chen) = (second_gateway(&mut stack).await, stack.client("chen").await);
    let first = Agent::connect(&chen, &[]).await;
    let twins = [first.clone(), through(&second, &first)];
    let answers = join_all(twins.iter().cycle().take(8).map(Agent::refresh)).await;
    let next = first.with(&answers[0]);
    assert!(answers.iter().all(|answer| first.with(answer).refresh_token == next.refresh_token));
    assert!(next.token != first.token && next.refresh_token != first.refresh_token);

    let newest = next.with(&next.refresh().await);
    assert_eq!(first.with(&first.refresh().await).token, newest.token);
    assert_eq!([first.status().await, newest.status().await], [200; 2]);
    assert_eq!(Agent::service(&chen, &newest.refresh_token).status().await, 401);

    stack.change_store("UPDATE connection_tokens SET issued_ms = issued_ms - 3601000").await;
    assert_eq!(through(&second, &newest).status().await, 401);
    let renewed = newest.with(&newest.refresh().await);
    assert_eq!(renewed.status().await, 200);
    assert_eq!(error_in(&first.refresh().await), (400, "invalid_grant"));
    assert_eq!((renewed.status().await, renewed.refresh().await.status), (401, 400));

    let other = Agent::connect(&chen, &[]).await;
    stack.change_store("UPDATE connection_tokens SET generation = 999 WHERE generation = 1").await;
    assert_eq!((other.refresh().await.status, other.status().await), (400, 200));
    let revoke =
        other.client.post("/_loggia/oauth/revoke").form(&[("token", &other.refresh_token)]);
    assert_eq!(revoke.send().await.unwrap().status(), 200);
    assert_eq!(other.status().await, 401);
    assert_eq!(
        outcomes(&stack, "connection").await,
        ["allowed", "token_reused", "allowed", "revoked"]
    );
}

#[tokio::test]
async fn the_store_holds_no_token_and_a_stranger_needs_no_write_lock() {
    let stack = Stack::gateway("").await;
    let chen = stack.client("chen").await;
    let oauth = OAuthClient::register(&chen, "A").await;
    let code = oauth.code(&chen, &[]).await;
    let agent = oauth.clone().into_agent(&code).await;
    for file in stack.sqlite_files("gateway") {
        let stored = String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned();
        assert!([&code, &agent.token, &agent.refresh_token].iter().all(|it| !stored.contains(*it)));
    }

    let store = stack.store().await;
    let _locked = store.write().await.unwrap();
    let stranger = Agent { refresh_token: "x".into(), token: "loggia_at_x".into(), ..agent };
    OAuthClient::register(&stranger.client, "B").await;
    assert_eq!(authorize(&stranger.client, &oauth.query(&[])).await.status(), 200);
    assert_eq!(oauth.exchange(&code, &[]).await.status, 400);
    assert_eq!((stranger.refresh().await.status, stranger.status().await), (400, 401));
    let revoke = stranger.client.post("/_loggia/oauth/revoke").form(&[("token", "x")]);
    assert_eq!(revoke.send().await.unwrap().status(), 200);
}

#[tokio::test]
async fn an_operator_chooses_which_clients_may_connect() {
    let named = "[mcp.clients.desk]\nname = 'Desk'\nredirect_uris = ['http://127.0.0.1/callback']";
    let limits = "mcp.redirect_uris = ['https://a.example/']\nmcp.metadata_hosts = ['*']";
    let stack = Stack::gateway(&format!("{limits}\n{named}")).await;
    let chen = stack.client("chen").await;
    let kept = register(&chen, json!(["https://b.example/", "https://a.example/"])).await;
    assert_eq!(kept.body["redirect_uris"], json!(["https://a.example/"]));
    assert_eq!(
        error_in(&register(&chen, json!([OAuthClient::REDIRECT_URI])).await),
        (400, "invalid_redirect_uri")
    );

    let desk = OAuthClient { client: stack.anonymous(), client_id: "desk".into() };
    let agent = desk.clone().into_agent(&desk.code(&chen, &[]).await).await;
    assert_eq!(connected(&chen).await[0]["is_verified"], true);

    let port = Port::reserve();
    let private = TcpListener::bind(port.address()).await.unwrap();
    for host in ["localhost", "127.0.0.1"] {
        let url = format!("https://{host}:{}/client.json", port.number());
        let refused = Answer::to(
            chen.get(&format!("/_loggia/oauth/authorize?{}", desk.query(&[("client_id", &url)]))),
        )
        .await;
        assert_eq!(refused.refusal(), (400, "invalid_client"));
    }
    assert!(futures_util::FutureExt::now_or_never(private.accept()).is_none());

    stack.write_config(limits);
    eventually_eq("the client to be shut out", 401, async || agent.status().await).await;
    assert_eq!(error_in(&agent.refresh().await), (400, "invalid_grant"));
}

#[tokio::test]
async fn a_long_request_survives_the_trip_to_the_provider_and_a_forced_sign_in_keeps_its_agent() {
    let rig = Rig::start("").await;
    let oauth = OAuthClient::register(&rig.stack.anonymous(), "A").await;
    let request =
        format!("/_loggia/oauth/authorize?{}", oauth.query(&[("state", &"s".repeat(2000))]));
    let next = Url::parse_with_params("http://localhost", [("next", &request)]).unwrap();
    let pending = rig.begin_sign_in(&rig.stack.anonymous(), next.query().unwrap()).await;
    let back = rig.finish_sign_in(&pending).await;
    let person = with_cookies(&pending.browser, &back);
    assert_eq!(location(&person.get(location(&back)).send().await.unwrap()), request);

    let agent = Agent::connect(&person, &[]).await;
    rig.sign_in_from(&person, "fresh=1").await;
    assert_eq!(agent.call_ok("get_signin_status", json!({})).await["signed_in"], true);
}
