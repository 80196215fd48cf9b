//! The trip to the provider and back, and what is made of its answer.

use jsonwebtoken::{Algorithm, EncodingKey};
use loggia_tests::Answer;
use serde_json::json;

use super::{
    mock::{Provider, SECRET, new_key},
    rig::{PendingSignIn, Rig, echo, location, user, with_cookies},
};
use crate::approval::{outcomes, second_gateway};

#[tokio::test]
async fn every_check_on_an_id_token_refuses() {
    let rig = Rig::start("trusted_audiences = ['project']").await;
    let now = jiff::Timestamp::now().as_second();
    for (change, why) in [
        (json!({ "iss": "https://other.example" }), "`iss`"),
        (json!({ "iss": null }), "`iss`"),
        (json!({ "iss": [rig.provider.url(), "https://other.example"] }), "`iss`"),
        (json!({ "iss": rig.provider.url() + "/" }), "`iss`"),
        (json!({ "aud": "other" }), "`aud`"),
        (json!({ "aud": null }), "`aud`"),
        (json!({ "aud": "project" }), "`aud`"),
        (json!({ "aud": ["loggia", "other"] }), "`trusted_audiences`"),
        (json!({ "aud": ["loggia", "other"], "azp": "loggia" }), "`trusted_audiences`"),
        (json!({ "azp": "other" }), "`azp`"),
        (json!({ "exp": now - 120 }), "`exp`"),
        (json!({ "exp": null }), "`exp`"),
        (json!({ "nbf": now + 3600 }), "`nbf`"),
        (json!({ "iat": now + 3600 }), "`iat`"),
        (json!({ "iat": null }), "`iat`"),
        (json!({ "nonce": "other" }), "`nonce`"),
        (json!({ "nonce": null }), "`nonce`"),
        (json!({ "sub": "" }), "`sub`"),
        (json!({ "sub": "not who UserInfo names" }), "`sub`"),
        (json!({ "events": {} }), "no ID token"),
    ] {
        rig.provider.script().id_token = change;
        rig.assert_refused("", why).await;
    }
    rig.provider.script().id_token = json!({ "aud": ["loggia", "project"], "azp": "loggia" });
    rig.sign_in().await;
    rig.provider.script().token_answer = json!({ "token_type": "mac" });
    rig.assert_refused("", "no bearer token").await;

    rig.provider.script().signer = new_key();
    rig.assert_refused("", "no key").await;
    rig.provider.script().signer = EncodingKey::from_secret(SECRET.as_bytes()).unwrap();
    rig.provider.script().header.alg = Algorithm::HS256;
    rig.assert_refused("", "algorithm").await;
    rig.provider.script().header.typ = Some("at+jwt".into());
    rig.assert_refused("", "`typ`").await;
    // The header is {"alg":"none"}.
    rig.provider.script().token_answer = json!({ "id_token": "eyJhbGciOiJub25lIn0.e30." });
    rig.assert_refused("", "no signed JWT").await;
    rig.provider.script().token_answer = json!({ "id_token": null });
    rig.assert_refused("", "no ID token").await;
}

#[tokio::test]
async fn the_gateway_starts_without_its_provider_and_follows_its_keys() {
    let provider = Provider::start();
    provider.script().is_down = true;
    let rig = Rig::with(provider, "").await;
    let start = async || Answer::to(rig.stack.anonymous().get("/_loggia/signin/oidc")).await;
    assert_eq!(start().await.refusal(), (503, "provider_unavailable"));
    rig.provider.script().is_down = false;
    for (change, why) in [
        (json!({ "issuer": "https://other.example" }), "calls itself"),
        (json!({ "issuer": rig.provider.url().to_uppercase() }), "calls itself"),
        (json!({ "issuer": rig.provider.url() + "/tenant/.." }), "calls itself"),
        (json!({ "authorization_endpoint": "http://other.example/" }), "not https"),
    ] {
        rig.provider.script().discovery = change;
        assert!(start().await.body.to_string().contains(why), "{why}");
    }
    rig.provider.script().discovery = json!({});
    rig.sign_in().await;
    rig.provider.script().rotate_keys();
    assert_eq!(user(&rig.sign_in().await).await["name"], "Ada Okafor");
}

#[tokio::test]
async fn an_issuer_may_end_in_a_slash() {
    let provider = Provider::start();
    let issuer = provider.url() + "/";
    provider.script().discovery = json!({ "issuer": issuer });
    provider.script().id_token = json!({ "iss": issuer });
    Rig::with(provider, "").await.sign_in().await;
}

#[tokio::test]
async fn of_200_groups_only_mapped_roles_travel() {
    let rig = Rig::start("").await;
    let groups = (0..199).map(|n| format!("CN=Team {n},OU=Groups,DC=example,DC=com"));
    let groups: Vec<_> = groups.chain(["Staff".into()]).collect();
    rig.provider.script().id_token = json!({ "groups": groups, "preferred_username": "ada.o" });
    let ada = rig.sign_in().await;
    assert_eq!(user(&ada).await["roles"], json!(["employee"]));
    assert!(ada.cookie.as_ref().unwrap().len() < 120);
    let seen = echo(&ada).await.body;
    assert!(seen.to_string().len() < 1500, "{seen}");
    assert_eq!(seen["x-forwarded-user"], "ada");
    assert_eq!(seen["x-forwarded-preferred-username"], "ada.o");
    let left = ada.post("/_loggia/signout").send().await.unwrap();
    assert!(location(&left).contains("/leave?client_id=loggia") && location(&left).len() < 200);
}

#[tokio::test]
async fn roles_come_from_user_info_too_and_an_overage_is_named() {
    let mut rig = Rig::start(r#"roles_claim = ["groups", "https://example.com/app.roles"]"#).await;
    rig.provider.script().id_token = json!({ "https://example.com/app": { "roles": "Finance" } });
    rig.provider.script().user_info = json!({ "groups": ["Staff"] });
    assert_eq!(user(&rig.sign_in().await).await["roles"], json!(["employee", "analyst"]));

    rig.provider.script().id_token = json!({ "_claim_names": { "groups": "src1" } });
    rig.provider.script().user_info = json!({});
    let ada = rig.sign_in().await;
    assert_eq!(echo(&ada).await.refusal(), (403, "app_forbidden"));
    let report = ada.get_json("/_loggia/signin/claims").await;
    assert_eq!((&report["overage"], &report["claims"][0]), (&json!(true), &json!("_claim_names")));
    assert!(rig.stack.process("gateway").wait_for_line("overage").await.contains("app roles"));
}

#[tokio::test]
async fn identity_is_issuer_and_subject_and_an_unverified_address_is_dropped() {
    let (rig, other) = (Rig::start("").await, Rig::start("").await);
    let ada = user(&rig.sign_in().await).await;
    assert_eq!(ada["sub"], user(&rig.sign_in().await).await["sub"]);
    assert_ne!(ada["sub"], user(&other.sign_in().await).await["sub"]);
    rig.provider.script().subject = "chen".into();
    let twin = user(&rig.sign_in().await).await;
    assert_eq!([&ada["email"], &twin["email"]], ["ada@example.com"; 2]);
    assert!(twin["sub"] != ada["sub"] && twin["sub"] != "chen");
    for flag in [json!(false), json!("false")] {
        rig.provider.script().id_token = json!({ "email_verified": flag });
        assert_eq!(user(&rig.sign_in().await).await["email"], "");
    }
}

#[tokio::test]
async fn tabs_share_one_cookie_and_any_gateway_finishes_their_sign_in() {
    let mut rig = Rig::start("").await;
    let via_second = second_gateway(&mut rig.stack).await;
    for path in ["/_loggia/surface", "/apps/echo/", "/_loggia/approvals"] {
        let polled = rig.stack.anonymous().get(path).send().await.unwrap();
        assert!(!polled.status().is_redirection() && !polled.headers().contains_key("set-cookie"));
    }
    let one = rig.begin_sign_in(&rig.stack.anonymous(), "next=/apps/echo/one").await;
    let two = rig.begin_sign_in(&one.browser, "next=/apps/echo/two").await;
    assert_eq!(one.browser.cookie, two.browser.cookie);
    let two = PendingSignIn { browser: via_second(&two.browser), ..two };
    for (pending, path) in [(two, "/apps/echo/two"), (one, "/apps/echo/one")] {
        let back = rig.finish_sign_in(&pending).await;
        assert_eq!(location(&back), path);
        assert_eq!(echo(&with_cookies(&pending.browser, &back)).await.status, 200);
    }
}

#[tokio::test]
async fn a_code_works_once_and_only_in_the_browser_that_asked() {
    let rig = Rig::start("").await;
    let stranger = rig.stack.anonymous();
    let (one, two) =
        (rig.begin_sign_in(&stranger, "next=/audit").await, rig.begin_sign_in(&stranger, "").await);

    // As when two first tabs each set the cookie: the loser is sent round once more.
    let crossed =
        rig.finish_sign_in(&PendingSignIn { browser: two.browser.clone(), at: one.at }).await;
    let browser = with_cookies(&two.browser, &crossed);
    assert_eq!(echo(&browser).await.status, 401);
    let again = PendingSignIn { browser, at: location(&crossed).parse().unwrap() };
    let callback = rig.provider.admit(&again.at);
    assert_eq!(Answer::to(stranger.get(&callback)).await.refusal(), (400, "bad_state"));

    for (tail, expected) in [
        ("x", (400, "bad_state")),
        ("&iss=https://other.example", (502, "provider_untrusted")),
        ("&iss=https://other.example&error=access_denied", (502, "provider_untrusted")),
        ("&error=access_denied", (403, "provider_refused")),
    ] {
        let answer = Answer::to(again.browser.get(&format!("{callback}{tail}"))).await;
        assert_eq!(answer.refusal(), expected);
    }
    assert_eq!(location(&again.browser.get(&callback).send().await.unwrap()), "/audit");
    assert_eq!(Answer::to(again.browser.get(&callback)).await.refusal(), (403, "provider_refused"));
}

#[tokio::test]
async fn a_return_address_stays_on_our_origin() {
    let rig = Rig::start("").await;
    for next in
        ["//other.example", "/%5Cother.example", "/%09/other.example", "%20https://o.example"]
    {
        let pending = rig.begin_sign_in(&rig.stack.anonymous(), &format!("next={next}")).await;
        assert_eq!(location(&rig.finish_sign_in(&pending).await), "/", "{next}");
    }
}

#[tokio::test]
async fn only_a_forced_sign_in_that_happened_allows_a_first_passkey() {
    let rig = Rig::start("").await;
    let invite = |client: &loggia_tests::Client| {
        Answer::to(client.post("/_loggia/passkeys/invitation").json(&json!({})))
    };
    let ada = rig.sign_in().await;
    assert_eq!(invite(&ada).await.refusal(), (403, "fresh_signin_required"));
    let forced = rig.begin_sign_in(&ada, "fresh=1").await;
    assert!(forced.at.as_str().contains("&max_age=0&prompt=login"));

    let now = jiff::Timestamp::now().as_second();
    for auth_time in [json!(null), json!(now - 50), json!(now - 3600), json!(now + 3600)] {
        rig.provider.script().id_token = json!({ "auth_time": auth_time });
        rig.assert_refused("fresh=1", "`auth_time`").await;
    }
    // A provider may date a whole token five minutes back, and no further.
    let dated = |seconds: i64| {
        let then = jiff::Timestamp::now().as_second() - seconds;
        json!({ "iat": then, "auth_time": then })
    };
    rig.provider.script().id_token = dated(400);
    rig.assert_refused("fresh=1", "`auth_time`").await;
    rig.provider.script().id_token = dated(300);
    let proved = rig.sign_in_from(&ada, "fresh=1").await;
    assert_eq!(invite(&proved).await.status, 200);
    assert_eq!(invite(&ada).await.status, 401, "a copy of the old cookie gains nothing");
}

#[tokio::test]
async fn tabs_that_come_back_together_share_a_session_and_one_sign_out_ends_it() {
    let rig = Rig::start("").await;
    let one = rig.begin_sign_in(&rig.stack.anonymous(), "").await;
    let two = rig.begin_sign_in(&one.browser, "").await;
    let first = with_cookies(&one.browser, &rig.finish_sign_in(&one).await);
    let second = with_cookies(&two.browser, &rig.finish_sign_in(&two).await);
    let elsewhere = rig.sign_in().await;
    assert_eq!(echo(&first).await.status, 200);

    second.sign_out().await;
    assert_eq!(echo(&first).await.refusal(), (401, "not_signed_in"));
    assert_eq!(echo(&elsewhere).await.status, 200);
}

#[tokio::test]
async fn failed_sign_ins_are_recorded_until_they_would_fill_the_log() {
    let mut rig = Rig::start("").await;
    rig.provider.script().id_token = json!({ "aud": "other" });
    rig.assert_refused("", "`aud`").await;
    let stranger = rig.stack.anonymous();
    let form = stranger.post("/_loggia/signin/demo").body("persona=nobody");
    Answer::to(form.header("content-type", "application/x-www-form-urlencoded")).await;
    for _ in 0..20 {
        Answer::to(stranger.get("/_loggia/signin/callback?state=x")).await;
    }
    assert!(rig.stack.process("gateway").terminate().await.success());
    let recorded = outcomes(&rig.stack, "signin").await;
    assert_eq!(recorded[..3], ["provider_untrusted", "unknown_persona", "bad_state"]);
    assert_eq!(recorded.len(), 10);
    assert_eq!(outcomes(&rig.stack, "tally").await, ["counted"]);
}
