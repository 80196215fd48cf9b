//! A session's life after sign-in: refresh, expiry and logout.

use std::fs;

use futures_util::future::join_all;
use loggia_tests::{Answer, Client, Postgres, Stack, Wire, WireServer, eventually_eq};
use serde_json::{Value, json};

use super::{
    mock::SECRET,
    rig::{FAST, Rig, echo, location, user, wait_until_signed_out},
};
use crate::{
    approval::{outcomes, second_gateway},
    privacy::everything_kept,
};

const AN_HOUR_PASSES: &str = "UPDATE oidc_links SET vouched_ms = vouched_ms - 3600000,
    stale_ms = stale_ms - 3600000, due_ms = due_ms - 3600000";

async fn log_out(rig: &Rig, token: &str) -> u16 {
    let post = rig.stack.anonymous().post("/_loggia/signout/backchannel");
    Answer::to(post.form(&[("logout_token", token)])).await.status
}

fn logout_token(rig: &Rig, changes: Value) -> String {
    let events = json!({ "http://schemas.openid.net/event/backchannel-logout": {} });
    let claims = json!({ "events": events, "jti": loggia_protocol::random_id(), "sub": "ada" });
    rig.provider.script().sign(claims, &changes)
}

async fn statuses(clients: &[Client]) -> Vec<u16> {
    join_all(clients.iter().map(echo)).await.iter().map(|answer| answer.status).collect()
}

#[tokio::test]
async fn two_busy_gateways_never_use_a_rotating_token_twice() {
    let mut rig = Rig::start(FAST).await;
    let via_second = second_gateway(&mut rig.stack).await;
    let ada = rig.sign_in().await;
    let clients: Vec<_> = (0..8).flat_map(|_| [ada.clone(), via_second(&ada)]).collect();
    eventually_eq("whether five refreshes were made", true, async || {
        assert_eq!(statuses(&clients).await, [200; 16]);
        rig.provider.script().refreshes >= 5
    })
    .await;
    assert_eq!(rig.provider.script().refusals, 0);

    rig.provider.script().id_token = json!({ "groups": ["Finance"] });
    eventually_eq("both gateways' answers", [403; 16], async || statuses(&clients).await).await;
    assert_eq!(outcomes(&rig.stack, "signin").await, ["ok", "roles_changed"]);
}

#[tokio::test]
async fn a_lost_role_closes_that_apps_sockets_and_no_others() {
    let mut server = WireServer::start().await;
    let app = |id, role| {
        format!(
            "[apps.{id}]\nupstream = {:?}\nroles = [{role:?}]\ntools = \"none\"\n",
            server.port.url()
        )
    };
    let apps = app("ledger", "analyst") + &app("wiki", "employee");
    let rig = Rig::start(&format!("{FAST}\n{apps}")).await;
    let cookie = rig.sign_in().await.cookie.unwrap();
    let upgrade = "Connection: Upgrade\nUpgrade: websocket\n\n";
    let mut open = async |id: &str| {
        let mut browser = Wire::to(rig.stack.port("gateway")).await;
        let head = format!("GET /apps/{id}/ HTTP/1.1\nHost: loggia.localhost\nCookie: {cookie}\n");
        browser.send(&(head + upgrade)).await;
        let (mut app, _) = server.accept().await;
        app.send(&format!("HTTP/1.1 101 Switching Protocols\n{upgrade}")).await;
        assert_eq!(browser.head().await.status(), 101);
        (browser, app)
    };
    let ((ledger, _app), (mut wiki, mut wiki_app)) = (open("ledger").await, open("wiki").await);

    rig.provider.script().id_token = json!({ "groups": ["Staff"] });
    assert_eq!(ledger.rest().await, "");
    wiki_app.send("still open").await;
    wiki.read_through("still open").await;
}

#[tokio::test]
async fn a_refresh_that_is_refused_or_names_another_party_ends_the_session() {
    let rig = Rig::start(&format!("{FAST}\ntrusted_audiences = ['project']")).await;
    let ada = rig.sign_in().await;
    rig.provider.script().grants.clear();
    wait_until_signed_out(&ada).await;
    let ada = rig.sign_in().await;
    rig.provider.script().id_token["aud"] = json!(["loggia", "project"]);
    wait_until_signed_out(&ada).await;
    let ada = rig.sign_in().await;
    rig.provider.script().id_token["sub"] = json!("eve");
    wait_until_signed_out(&ada).await;
    let ends = ["refresh_refused", "refresh_untrusted", "refresh_untrusted"];
    assert_eq!(outcomes(&rig.stack, "signout").await, ends);
}

#[tokio::test]
async fn a_session_outlasts_an_outage_only_for_the_grace() {
    let mut rig = Rig::start(FAST).await;
    let ada = rig.sign_in().await;
    rig.provider.script().is_down = true;
    assert_eq!(echo(&ada).await.status, 200);
    rig.stack.process("gateway").wait_for_line("cannot refresh").await;
    assert_eq!(echo(&ada).await.status, 200);

    rig.provider.script().id_token["name"] = json!("Ada Lindgren");
    rig.provider.script().is_down = false;
    eventually_eq("her name", "Ada Lindgren", async || user(&ada).await["name"].take()).await;

    rig.provider.script().is_down = true;
    eventually_eq("a fetch's status", 401, async || {
        rig.stack.change_store(AN_HOUR_PASSES).await;
        echo(&ada).await.status
    })
    .await;
    assert_eq!(outcomes(&rig.stack, "signout").await, ["grace_over"]);
}

#[tokio::test]
async fn a_session_that_lay_unused_is_checked_before_its_first_request() {
    let rig = Rig::start("").await;
    let (ada, elsewhere) = (rig.sign_in().await, rig.sign_in().await);
    rig.stack.change_store(AN_HOUR_PASSES).await;
    rig.provider.script().id_token = json!({ "groups": ["Finance"] });
    assert_eq!(statuses(&vec![ada; 10]).await, [403; 10]);
    assert_eq!(rig.provider.script().refreshes, 1, "the unused session is left alone");

    // Nothing is kept from the last ID token when a refresh brings none.
    rig.provider.script().token_answer = json!({ "id_token": null });
    assert_eq!(user(&elsewhere).await["roles"], json!([]));
}

#[tokio::test]
async fn only_use_puts_off_the_idle_limit_and_nothing_puts_off_the_lifetime() {
    let rig = Rig::start(&format!("{FAST}\n[session]\nidle = \"4s\"\nlifetime = \"1h\"")).await;
    let idle = rig.sign_in().await;
    assert_eq!(echo(&idle).await.status, 200);
    let busy = rig.sign_in().await;
    eventually_eq("whether one session is left", true, async || {
        assert_eq!(echo(&busy).await.status, 200);
        let list = rig.stack.loggia(&["sessions", "list"]).output().unwrap();
        list.stdout.ends_with(b"\n1 live\n")
    })
    .await;
    wait_until_signed_out(&idle).await;
    assert_eq!(echo(&busy).await.status, 200);
    rig.stack.change_store("UPDATE sessions SET signed_in_ms = signed_in_ms - 3600000").await;
    wait_until_signed_out(&busy).await;
}

#[tokio::test]
async fn back_channel_logout_ends_the_sessions_that_it_names_once() {
    let rig = Rig::start("").await;
    let mut sessions = Vec::new();
    for (subject, sid) in [("ada", "1"), ("ada", "2"), ("ada", "3"), ("ada", "4"), ("noor", "5")] {
        rig.provider.script().subject = subject.into();
        rig.provider.script().id_token["sid"] = json!(sid);
        sessions.push(rig.sign_in().await);
    }
    for change in [
        json!({ "events": null }),
        json!({ "events": { "other": {} } }),
        json!({ "nonce": "n" }),
        json!({ "jti": null }),
        json!({ "sub": null }),
        json!({ "aud": "other" }),
        json!({ "iss": "https://other.example" }),
        json!({ "exp": 1000 }),
        json!({ "iat": 1000 }),
    ] {
        assert_eq!(log_out(&rig, &logout_token(&rig, change.clone())).await, 400, "{change}");
    }
    rig.provider.script().header.typ = Some("at+jwt".into());
    assert_eq!(log_out(&rig, &logout_token(&rig, json!({}))).await, 400);
    assert_eq!(log_out(&rig, &"x".repeat(1000)).await, 400);
    rig.provider.script().header.typ = Some("logout+jwt".into());

    let everywhere = logout_token(&rig, json!({}));
    for (token, expected) in [
        (logout_token(&rig, json!({ "sid": "5" })), [200; 5]),
        (logout_token(&rig, json!({ "sid": "1", "sub": null })), [401, 200, 200, 200, 200]),
        (logout_token(&rig, json!({ "sid": "2" })), [401, 401, 200, 200, 200]),
        (everywhere.clone(), [401, 401, 401, 401, 200]),
    ] {
        assert_eq!(log_out(&rig, &token).await, 200);
        assert_eq!(statuses(&sessions).await, expected);
    }
    rig.provider.script().header.typ = None;
    rig.provider.script().subject = "ada".into();
    let back = rig.sign_in().await;
    assert_eq!(log_out(&rig, &everywhere).await, 400);
    assert_eq!(echo(&back).await.status, 200);
}

#[tokio::test]
async fn a_logout_that_cannot_be_checked_fails_with_400_and_can_be_sent_again() {
    let rig = Rig::start("").await;
    let token = logout_token(&rig, json!({}));
    rig.provider.script().is_down = true;
    assert_eq!(log_out(&rig, &token).await, 400);
    rig.provider.script().is_down = false;
    assert_eq!(log_out(&rig, &token).await, 200);
}

#[tokio::test]
async fn no_secret_code_or_token_reaches_the_log_or_the_store() {
    let mut rig = Rig::start(FAST).await;
    let (ada, _kept) = (rig.sign_in().await, rig.sign_in().await);
    eventually_eq("whether it was refreshed", true, async || {
        echo(&ada).await.status == 200 && rig.provider.script().refreshes > 0
    })
    .await;
    let left = ada.post("/_loggia/signout").send().await.unwrap();
    assert!(location(&left).contains("&id_token_hint=ey"));
    rig.provider.script().token_answer = json!({ "token_type": 7 });
    rig.assert_refused("", "not OAuth's JSON").await;

    let kept = everything_kept(&mut rig.stack, &["gateway"]);
    assert!(kept.contains("signed out") && kept.contains("\"kind\":\"signout\""));
    for secret in rig.provider.script().handed_out.iter().map(String::as_str).chain([SECRET]) {
        assert!(!kept.contains(secret), "{secret} was kept");
    }
}

#[tokio::test]
async fn a_personas_sessions_follow_the_config_and_leave_the_providers_alone() {
    let guests = "[signin.demo.personas]
        kim = { name = 'Kim', roles = ['employee'] }
        lee = { name = 'Lee', roles = ['employee'] }";
    let mut rig = Rig::start(guests).await;
    let ([kim, lee], ada) = (rig.stack.clients(["kim", "lee"]).await, rig.sign_in().await);
    assert_eq!([echo(&kim).await.status, echo(&lee).await.status], [200; 2]);
    let file = rig.stack.config_file();
    let change = |persona: &str, roles: Option<&str>| {
        let mut config: toml::Table = fs::read_to_string(&file).unwrap().parse().unwrap();
        let personas = config["signin"]["demo"]["personas"].as_table_mut().unwrap();
        match roles {
            Some(role) => personas[persona]["roles"] = vec![role].into(),
            None => drop(personas.remove(persona)),
        }
        fs::write(&file, config.to_string()).unwrap();
    };

    change("kim", Some("visitor"));
    eventually_eq("the app's answer", 403, async || echo(&kim).await.status).await;
    change("kim", None);
    wait_until_signed_out(&kim).await;

    rig.stack.process("gateway").kill();
    change("lee", None);
    rig.stack.restart("gateway").await;
    assert_eq!([echo(&lee).await.status, echo(&ada).await.status], [401, 200]);
    assert_eq!(outcomes(&rig.stack, "signout").await, ["persona_removed"; 2]);
}

#[tokio::test]
async fn a_sign_in_whose_query_never_returns_is_refused() {
    let postgres = Postgres::start().await;
    let stack = Stack::on(&postgres, &[], "").await;
    let hang = "CREATE FUNCTION hang() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_sleep(600); RETURN NULL; END';
        CREATE TRIGGER hang BEFORE INSERT ON sessions EXECUTE FUNCTION hang()";
    stack.change_store(hang).await;

    let sign_in = stack.anonymous().post("/_loggia/signin/demo").form(&[("persona", "chen")]);
    assert_eq!(Answer::to(sign_in).await.refusal(), (503, "store_unavailable"));
}
