//! Where providers differ, and what the doctor says of that.

use std::collections::HashMap;

use loggia_tests::eventually_eq;
use reqwest::Url;
use serde_json::{Value, json};

use super::{
    mock::Provider,
    rig::{FAST, Rig, location, user, wait_until_signed_out},
};

async fn discovering(discovery: Value, settings: &str) -> Rig {
    let provider = Provider::start();
    provider.script().discovery = discovery;
    Rig::with(provider, settings).await
}

fn parameters(url: &Url) -> HashMap<String, String> {
    url.query_pairs().into_owned().collect()
}

#[tokio::test]
async fn groups_and_a_refresh_token_are_asked_for_in_the_providers_own_way() {
    let dex = discovering(json!({ "scopes_supported": ["groups", "offline_access"] }), "").await;
    let asked = parameters(&dex.begin_sign_in(&dex.stack.anonymous(), "").await.at);
    assert_eq!(asked["scope"], "openid profile email groups offline_access");
    assert!(!asked.contains_key("access_type"));

    let mut google = discovering(json!({ "scopes_supported": ["email", "profile"] }), "").await;
    let asked = parameters(&google.begin_sign_in(&google.stack.anonymous(), "").await.at);
    assert_eq!((&*asked["scope"], &*asked["access_type"]), ("openid profile email", "offline"));
    google.provider.script().token_answer = json!({ "refresh_token": null });
    google.sign_in().await;
    let advice = google.stack.process("gateway").wait_for_line("no refresh token").await;
    assert!(advice.contains(r#"prompt = "consent""#), "{advice}");
}

#[tokio::test]
async fn sessions_share_the_one_refresh_token_and_end_together_when_it_is_refused() {
    let rig = Rig::start(&format!("{FAST}\none_refresh_token = true")).await;
    rig.provider.script().keeps_one_grant = true;
    let (laptop, phone) = (rig.sign_in().await, rig.sign_in().await);
    rig.provider.script().id_token["name"] = json!("Renamed");
    for client in [&laptop, &phone] {
        eventually_eq("the name", json!("Renamed"), async || user(client).await["name"].take())
            .await;
    }
    phone.sign_out().await;
    rig.provider.script().id_token["name"] = json!("Again");
    eventually_eq("the name", json!("Again"), async || user(&laptop).await["name"].take()).await;

    let tablet = rig.sign_in().await;
    rig.provider.script().grants.clear();
    wait_until_signed_out(&laptop).await;
    wait_until_signed_out(&tablet).await;
}

#[tokio::test]
async fn an_unverified_address_is_dropped_aloud_unless_it_is_trusted() {
    for (settings, email) in [("", ""), ("trust_unverified_email = true", "ada@example.com")] {
        let mut rig = Rig::start(&format!("roles_claim = 'email'\n{settings}")).await;
        rig.provider.script().user_info["email_verified"] = json!(false);
        let ada = rig.sign_in().await;
        assert_eq!(user(&ada).await["email"], email);
        let report = ada.get_json("/_loggia/signin/claims").await;
        assert_eq!(report["unverified_email"], email.is_empty());
        assert_eq!(report["value_count"], usize::from(!email.is_empty()), "what can grant a role");
        if email.is_empty() {
            rig.stack.process("gateway").wait_for_line("trust_unverified_email").await;
        }
    }
}

#[tokio::test]
async fn sign_out_names_its_return_both_ways_and_drops_a_hint_that_is_too_long() {
    for (endpoint, keeps_long_hint) in [("oauth2/v2.0/logout", false), ("oauth2/v1/logout", true)] {
        let discovery = json!({ "end_session_endpoint": format!("https://id.example/{endpoint}") });
        let rig = discovering(discovery, "").await;
        for (padding, has_hint) in [(0, true), (1500, keeps_long_hint)] {
            rig.provider.script().id_token["padding"] = json!("x".repeat(padding));
            let left = rig.sign_in().await.post("/_loggia/signout").send().await.unwrap();
            let sent = parameters(&location(&left).parse().unwrap());
            assert_eq!(sent.contains_key("id_token_hint"), has_hint, "{endpoint}, {padding}");
            assert_eq!(sent["logout_uri"], sent["post_logout_redirect_uri"]);
        }
    }
}

#[tokio::test]
async fn the_doctor_names_what_would_stop_a_sign_in_or_a_first_passkey() {
    let rig = Rig::start("scopes = ['profile']").await;
    let verdict = async || {
        let doctor = rig.stack.run(&["doctor", "--json"]).await;
        let report: Value = serde_json::from_str(&doctor.output).expect(&doctor.output);
        let findings = report["provider"]["findings"].as_array().unwrap().iter();
        let codes = Vec::from_iter(findings.map(|it| it["code"].as_str().unwrap()));
        format!("{} {}", doctor.status.success(), codes.join(" "))
    };
    assert_eq!(verdict().await, "true ");
    for (discovery, refuses, expected) in [
        (json!({}), "max_age=0", "true no_forced_signin"),
        (json!({}), "profile", "false request_refused"),
        (json!({ "scopes_supported": ["groups"] }), "#", "true no_groups"),
        (json!({ "claims_supported": ["sub"] }), "#", "true no_forced_signin no_groups"),
        (json!({ "id_token_signing_alg_values_supported": ["HS256"] }), "#", "false no_keys"),
        (json!({ "issuer": "https://other.example" }), "#", "false no_discovery"),
        // The mock takes the secret only in a header.
        (
            json!({ "token_endpoint_auth_methods_supported": ["client_secret_post"] }),
            "#",
            "false client_refused",
        ),
    ] {
        rig.provider.script().discovery = discovery;
        rig.provider.script().refuses = refuses;
        assert_eq!(verdict().await, expected);
    }
}
