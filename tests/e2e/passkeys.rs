//! Passkeys, with Chromium's virtual authenticator.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use loggia_protocol::Digest;
use loggia_tests::{Browser, Frame, Process, Tab, button, field};
use serde_json::{Value, json};
use webauthn_rs::prelude::COSEKey;

use crate::approval::{
    ask, audited,
    bank::{Bank, PAY, pay},
    dialog::{agent_asks, wait_for_no_dialog},
    naming, outcomes, press, state_of,
};

const REQUIRED: &str = "approval.method = \"passkey\"";

async fn add_passkey(tab: &Tab, name: &str) {
    tab.fill(field("Name of a new passkey"), name).await;
    tab.click(button("Add a passkey")).await;
}

/// Adds a first passkey on a new device, and returns the device's id.
pub async fn enrol(tab: &Tab) -> String {
    let device = tab.add_authenticator().await;
    tab.click(button("Passkeys")).await;
    add_passkey(tab, "Laptop").await;
    tab.wait_for_text("never used").await;
    tab.click(button("Close")).await;
    device
}

/// Posts from the page, and gives the answer, or the refusal's code.
async fn post(tab: &Tab, path: &str, body: Value) -> Value {
    let options = json!({ "method": "POST", "body": body.to_string() });
    let fetch = format!("(await fetch('/_loggia/{path}', {options})).json()");
    tab.eval(&format!("await {fetch}.then((it) => it.result?.code ?? it)")).await
}

async fn sign(place: &Frame, options: &Value) -> Value {
    let key = format!("PublicKeyCredential.parseRequestOptionsFromJSON({options})");
    place.eval(&format!("(await navigator.credentials.get({{publicKey: {key}}})).toJSON()")).await
}

async fn challenge(tab: &Tab, id: &str) -> Value {
    post(tab, &format!("approvals/{id}/challenge"), json!({})).await
}

async fn approve(tab: &Tab, id: &str, assertion: &Value) -> Value {
    let gesture = json!({ "trusted": true, "assertion": assertion });
    post(tab, &format!("approvals/{id}/approve"), gesture).await
}

/// Checks the signature from the entry alone, as an auditor could.
fn assert_evidence(detail: &Value) {
    let bytes = |value: &Value| BASE64_URL_SAFE_NO_PAD.decode(value.as_str().unwrap()).unwrap();
    let key: COSEKey = serde_json::from_value(detail["public_key"].clone()).unwrap();
    let assertion = &detail["assertion"];
    let client_data = bytes(&assertion["clientDataJSON"]);
    let signed_over: Value = serde_json::from_slice(&client_data).unwrap();
    assert_eq!(signed_over["challenge"], detail["challenge"]);
    let message = [bytes(&assertion["authenticatorData"]), Digest::of_bytes(client_data).0.into()];
    assert!(key.verify_signature(&bytes(&assertion["signature"]), &message.concat()).unwrap());
}

#[tokio::test]
async fn the_dialog_leads_to_a_first_passkey_and_the_log_keeps_its_proof() {
    let (bank, stack) = Bank::behind_gateway(REQUIRED).await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/").await;
    tab.add_authenticator().await;
    let id = agent_asks(&tab, pay(5)).await;
    tab.click(button("Approve")).await;
    tab.wait_for_text("a click is not enough").await;
    assert_eq!(tab.call(PAY, naming(&id, pay(5))).await["code"], "approval_pending");

    tab.click(button("Set up a passkey")).await;
    add_passkey(&tab, "Laptop").await;
    tab.wait_for("!document.querySelector('dialog.passkeys')").await;
    tab.click(button("Approve")).await;
    wait_for_no_dialog(&tab).await;
    tab.call_ok(PAY, naming(&id, pay(5))).await;

    let grant = &bank.calls()[0]["grant"];
    let entries = audited(&stack, "approval").await;
    let detail = &entries.iter().find(|entry| entry["outcome"] == "approved").unwrap()["detail"];
    assert_eq!((&grant["method"], &detail["method"]), (&json!("passkey"), &json!("passkey")));
    assert_eq!(detail["digest"], grant["request_digest"]);
    assert_evidence(detail);
    browser.assert_no_errors();
}

#[tokio::test]
async fn an_assertion_counts_once_for_its_own_request_from_the_page() {
    let (bank, stack) = Bank::behind_gateway("").await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/").await;
    let device = enrol(&tab).await;
    let (one, other) = (stack.client("chen").await, stack.client("chen").await);
    let (small, large) = (ask(&one, PAY, pay(5)).await, ask(&other, PAY, pay(5000)).await);

    // The config says `click`, but Chen has a passkey now.
    assert_eq!(press(&other, &large, "approve").await.refusal(), (403, "passkey_required"));

    let for_small = sign(&tab, &challenge(&tab, &small).await).await;
    assert_eq!(approve(&tab, &large, &for_small).await, "unknown_challenge");
    let options = challenge(&tab, &large).await;
    assert_eq!(approve(&tab, &large, &for_small).await, "passkey_rejected");
    assert_eq!(approve(&tab, &large, &sign(&tab, &options).await).await, "unknown_challenge");

    let mut unverified = challenge(&tab, &large).await;
    unverified["userVerification"] = json!("discouraged");
    let without = |bad| json!({ "authenticatorId": device, "isBadUV": bad });
    tab.send("WebAuthn.setResponseOverrideBits", without(true)).await;
    assert_eq!(approve(&tab, &large, &sign(&tab, &unverified).await).await, "passkey_rejected");
    tab.send("WebAuthn.setResponseOverrideBits", without(false)).await;

    let mut anothers = sign(&tab, &challenge(&tab, &large).await).await;
    anothers["response"]["userHandle"] = json!("AAAA");
    assert_eq!(approve(&tab, &large, &anothers).await, "passkey_rejected");

    // The browser lets an app's host sign for the page's, and the gateway does not accept it.
    let options = challenge(&tab, &large).await;
    tab.goto(&format!("{}/_loggia/ui.css", stack.app_url("bank"))).await;
    let from_the_app = sign(&tab, &options).await;
    tab.goto(&stack.url).await;
    assert_eq!(approve(&tab, &large, &from_the_app).await, "passkey_rejected");

    assert_eq!(state_of(&other, &large).await, "pending");
    assert_eq!(approve(&tab, &small, &for_small).await, json!({ "state": "approved" }));
    assert!(bank.calls().is_empty());
}

#[tokio::test]
async fn the_first_passkey_needs_a_fresh_sign_in() {
    let (_bank, stack) = Bank::behind_gateway(REQUIRED).await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/").await;
    stack.change_store("UPDATE sessions SET proved_ms = proved_ms - 301000").await;

    assert_eq!(post(&tab, "passkeys/invitation", json!({})).await, "fresh_signin_required");
    tab.add_authenticator().await;
    tab.click(button("Passkeys")).await;
    tab.click(button("Sign in again")).await;
    tab.wait_for_text("Name of a new passkey").await;
    add_passkey(&tab, "<b>Laptop</b>").await;
    tab.wait_for_text("<b>Laptop</b>").await;
    browser.assert_no_errors();
}

#[tokio::test]
async fn changing_passkeys_needs_one_or_an_operator() {
    let (_bank, stack) = Bank::behind_gateway("").await;
    let browser = Browser::start().await;
    let other = stack.open_as(&browser.new_profile().await, "chen", "/").await;
    other.add_authenticator().await;
    let early = post(&other, "passkeys/invitation", json!({})).await;
    let tab = stack.open_as(&browser, "chen", "/").await;
    enrol(&tab).await;

    // Another session, however fresh, can neither add one nor finish what it began earlier.
    assert_eq!(post(&other, "passkeys/invitation", json!({})).await, "passkey_required");
    let key = format!("PublicKeyCredential.parseCreationOptionsFromJSON({early})");
    let made = format!("(await navigator.credentials.create({{publicKey: {key}}})).toJSON()");
    let late = json!({ "name": "Late", "credential": other.eval(&made).await });
    assert_eq!(post(&other, "passkeys", late).await, "unknown_challenge");
    let id = tab.eval("(await (await fetch('/_loggia/passkeys')).json()).passkeys[0].id").await;
    let remove = format!("passkeys/{}/remove", id.as_str().unwrap());
    assert_eq!(post(&other, &remove, json!({})).await, "passkey_required");
    let for_adding = sign(&tab, &post(&tab, "passkeys/challenge", json!({})).await).await;
    assert_eq!(post(&tab, &remove, json!({ "assertion": for_adding })).await, "unknown_challenge");

    // The laptop vouches, and then a security key makes the new passkey.
    let options = post(&tab, "passkeys/invitation", json!({ "assertion": for_adding })).await;
    let key = format!("PublicKeyCredential.parseCreationOptionsFromJSON({options})");
    let made = format!("(await navigator.credentials.create({{publicKey: {key}}})).toJSON()");
    let second = json!({ "name": "Security key", "credential": other.eval(&made).await });
    assert!(post(&tab, "passkeys", second).await["id"].is_string());
    tab.click(button("Passkeys")).await;
    tab.click(button("Remove Security key")).await;
    tab.wait_for_no_text("Security key").await;

    let reset = || Process::run(stack.loggia(&["passkeys", "reset", "chen"]));
    assert_eq!(reset().await.output.trim(), "removed 1 passkey of chen");
    assert!(!reset().await.status.success());
    assert!(post(&other, "passkeys/invitation", json!({})).await["challenge"].is_string());
    let mut changes = outcomes(&stack, "passkey").await;
    changes.retain(|outcome| !outcome.as_str().unwrap().contains('_'));
    assert_eq!(changes, ["added", "added", "removed", "reset"]);
}
