//! `loggia sessions`, `loggia keys`, and `loggia check` on `[signin.oidc]`.

use jsonwebtoken::decode_header;
use loggia_tests::eventually_eq;
use serde_json::Value;

use super::rig::{Rig, echo, wait_until_signed_out};
use crate::approval::outcomes;

async fn json_of(rig: &Rig, arguments: &[&str]) -> Value {
    serde_json::from_str(&rig.stack.run_ok(&[arguments, &["--json"]].concat()).await).unwrap()
}

#[tokio::test]
async fn sessions_are_revoked_by_id_by_person_or_all_at_once() {
    let rig = Rig::start("").await;
    let ada = [rig.sign_in().await, rig.sign_in().await];
    let chen = rig.stack.client("chen").await;
    for client in ada.iter().chain([&chen]) {
        assert_eq!(echo(client).await.status, 200);
    }
    for arguments in
        [&["sessions", "revoke"][..], &["sessions", "revoke", ""], &["sessions", "revoke", "x"]]
    {
        assert!(!rig.stack.run(arguments).await.status.success());
    }
    let listed = json_of(&rig, &["sessions", "list", "ada"]).await;
    assert_eq!(listed.as_array().unwrap().len(), 2);

    json_of(&rig, &["sessions", "revoke", listed[0]["id"].as_str().unwrap()]).await;
    wait_until_signed_out(&ada[0]).await;
    assert_eq!(echo(&ada[1]).await.status, 200);
    json_of(&rig, &["sessions", "revoke", "Ada@Example.com"]).await;
    wait_until_signed_out(&ada[1]).await;
    assert_eq!(echo(&chen).await.status, 200);
    json_of(&rig, &["sessions", "revoke", "--all"]).await;
    wait_until_signed_out(&chen).await;
    assert_eq!(outcomes(&rig.stack, "signout").await, ["revoked"; 3]);
}

#[tokio::test]
async fn a_new_key_is_published_before_it_signs_and_the_old_one_stays() {
    let rig = Rig::start("").await;
    let signer = async || {
        let seen = echo(&rig.stack.anonymous().sign_in("chen").await).await.body;
        decode_header(seen["x-loggia-assertion"].as_str().unwrap()).unwrap().kid.unwrap()
    };
    let published = async || {
        let set = rig.stack.anonymous().get_json("/.well-known/jwks.json").await;
        Vec::from_iter(set["keys"].as_array().unwrap().iter().map(|key| key["kid"].clone()))
    };
    let old = Value::from(signer().await);
    let later = json_of(&rig, &["keys", "rotate"]).await["kid"].take();
    eventually_eq("the keys", [old.clone(), later.clone()], published).await;
    assert_eq!(signer().await, old);

    let refused = rig.stack.run(&["keys", "rotate", "--lead", "0s"]).await;
    assert!(refused.output.contains("from 2s to 168h"), "{refused:?}");
    let soon = json_of(&rig, &["keys", "rotate", "--lead", "2s"]).await["kid"].take();
    eventually_eq("the signer", soon.clone(), signer).await;
    assert_eq!(published().await, [old, soon, later]);
    assert_eq!(outcomes(&rig.stack, "command").await, ["keys_rotate"; 2]);
}

#[tokio::test]
async fn check_names_every_mistake_in_the_providers_settings() {
    let rig = Rig::start("").await;
    rig.stack.write_config(
        r#"[signin.oidc]
        issuer = "http://login.example.com"
        client_secret = { env = "LOGGIA_TEST_ABSENT" }
        scopes = ["openid email"]
        parameters = { state = "x" }
        roles = {}"#,
    );
    let checked = rig.stack.run(&["check"]).await;
    for mistake in [
        "over https",
        "`client_id` is missing",
        "LOGGIA_TEST_ABSENT",
        "not one scope",
        "sets this parameter itself",
        "nobody would have a role",
    ] {
        assert!(checked.output.contains(mistake), "{mistake} is not in {}", checked.output);
    }
}
