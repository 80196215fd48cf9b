//! `loggia passkeys invite`.

use loggia_tests::{Answer, Browser, Client, Finished, button, field};
use serde_json::Value;

use super::rig::{Rig, location, with_cookies};
use crate::approval::outcomes;

async fn invite(rig: &Rig, who: &str) -> Finished {
    rig.stack.run(&["passkeys", "invite", who, "--json"]).await
}

/// The path of a new link for Ada.
async fn link(rig: &Rig) -> String {
    let printed = invite(rig, "ada@example.com").await.output;
    let url = serde_json::from_str::<Value>(&printed).expect(&printed)["url"].take();
    url.as_str().unwrap().strip_prefix(&rig.stack.url).unwrap().into()
}

async fn may_enrol(client: &Client) -> bool {
    client.get_json("/_loggia/passkeys").await["fresh"] == true
}

#[tokio::test]
async fn a_link_works_once_for_one_person_and_until_it_expires() {
    let rig = Rig::start("").await;
    assert!(invite(&rig, "ada@example.com").await.output.contains("have them sign in"));
    let elsewhere = rig.sign_in().await;
    let expired = link(&rig).await;
    rig.stack.change_store("UPDATE passkey_invitations SET expires_ms = 0").await;
    let refusal = async |client: &Client, path: &str| {
        assert_eq!(Answer::to(client.get(path)).await.refusal(), (403, "unknown_invitation"));
        assert!(!may_enrol(client).await);
    };
    refusal(&elsewhere, &expired).await;
    let (replaced, path) = (link(&rig).await, link(&rig).await);
    refusal(&elsewhere, &replaced).await;

    rig.provider.script().subject = "namesake".into();
    refusal(&rig.sign_in().await, &path).await;
    assert!(invite(&rig, "ada@example.com").await.output.contains("several people"));

    // Signed out, it leads through the provider, which is not shown the code.
    rig.provider.script().subject = "ada".into();
    let opened = rig.stack.anonymous().get(&path).send().await.unwrap();
    let query = location(&opened).split_once('?').unwrap().1;
    let pending = rig.begin_sign_in(&rig.stack.anonymous(), query).await;
    assert!(!pending.at.as_str().contains(path.split_once('=').unwrap().1));
    let back = rig.finish_sign_in(&pending).await;
    assert_eq!(location(&back), path);
    let copy = with_cookies(&pending.browser, &back);
    let accepted = copy.get(&path).send().await.unwrap();
    assert_eq!(location(&accepted), "/#passkeys");
    assert!(may_enrol(&with_cookies(&copy, &accepted)).await);
    let enrol = copy.post("/_loggia/passkeys/invitation").body("{}");
    assert_eq!(Answer::to(enrol).await.status, 401, "a copy of the old cookie gains nothing");
    refusal(&elsewhere, &path).await;

    let recorded = outcomes(&rig.stack, "passkey").await;
    let count = |outcome: &str| recorded.iter().filter(|it| *it == outcome).count();
    assert_eq!(["invited", "invitation_used", "unknown_invitation"].map(count), [3, 1, 4]);
}

#[tokio::test]
async fn the_page_asks_for_a_link_and_the_link_opens_enrolment() {
    let rig = Rig::start("forced_sign_in = false").await;
    let browser = Browser::start().await;
    let cookies = rig.sign_in().await.cookie.unwrap();
    browser.set_cookie(&rig.stack.url, cookies.rsplit("; ").next().unwrap()).await;
    let tab = browser.open(&rig.stack.url).await;
    tab.click(button("Passkeys")).await;
    tab.wait_for_text("loggia passkeys invite oidc:").await;

    let tab = browser.open(&format!("{}{}", rig.stack.url, link(&rig).await)).await;
    tab.add_authenticator().await;
    tab.fill(field("Name of a new passkey"), "Laptop").await;
    tab.click(button("Add a passkey")).await;
    tab.wait_for_text("never used").await;
    assert!(invite(&rig, "ada").await.output.contains("loggia passkeys reset"));
    browser.assert_no_errors();
}
