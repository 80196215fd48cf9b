//! A disclosure reaches its recipient, and its values are nowhere on the way.

use std::fs;

use loggia_identity::Identity;
use loggia_kit::{Action, Call, Kit, NoInput, Settings};
use loggia_tests::{APPS, Browser, Port, Stack, Tab, button, link, workspace};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::journey::approve;

const DATA: &str = "config/data/identity.toml";
const PAGE: &str = "/apps/identity/scholarship";
const RECEIPT: &str = "identity_get_privacy_receipt";
const FITTING: [&str; 5] =
    ["legal_name", "personal_email", "residence", "household_income", "enrolment"];
const DOM: &str = "document.documentElement.outerHTML";

/// The logs of `servers`, and the bytes of the gateway's database files.
pub fn everything_kept(stack: &mut Stack, servers: &[&str]) -> String {
    let store = stack.sqlite_files("gateway").map(|file| fs::read(file).unwrap()).concat();
    let logs: String = servers.iter().map(|server| stack.process(server).log()).collect();
    logs + &String::from_utf8_lossy(&store)
}

fn chens_vault() -> Vec<String> {
    let data: toml::Table = fs::read_to_string(workspace().join(DATA)).unwrap().parse().unwrap();
    let vault = data["directory"]["chen@example.com"]["vault"].as_table().unwrap();
    vault.values().map(|value| value.as_str().unwrap().to_owned()).collect()
}

/// The agent fills the form and the person sends it. Returns all that either of them saw.
pub async fn disclose(tab: &Tab) -> String {
    let app = tab.app("identity").await;
    app.click(button("Start an application")).await;
    tab.wait_for_tool("identity_stage_claim_mappings").await;
    let mut seen = vec![json!(tab.descriptors().await)];
    let mut call = async |tool: &str, input: Value| {
        let result = tab.call(&format!("identity_{tool}"), input.clone()).await;
        assert_eq!(result["ok"], true, "{result}");
        seen.extend([input, result.clone()]);
        result["data"].clone()
    };
    let version = call("get_application_requirements", json!({})).await["state_version"].take();
    let mut mappings = Vec::new();
    for page in [1, 2] {
        let listed = call("list_claim_capabilities", json!({"page": page})).await;
        let claims = listed["claims"].as_array().unwrap().iter();
        let fitting = claims.filter(|claim| FITTING.iter().any(|kind| claim["type"] == *kind));
        mappings.extend(fitting.map(|it| json!({"field": it["field"], "handle": it["handle"]})));
    }
    let plan = json!({"expected_state_version": version, "mappings": mappings});
    call("stage_claim_mappings", plan).await;
    call("validate_disclosure_plan", json!({})).await;

    app.wait_for_text("5 fields ready").await;
    app.click(button("Review and send")).await;
    tab.wait_for("!!document.querySelector('dialog[open]')").await;
    seen.extend([tab.eval(DOM).await, app.eval(DOM).await]);
    approve(tab, "Household").await;
    app.wait_for_text("What was sent").await;
    tab.wait_for_tool(RECEIPT).await;
    seen.extend([tab.call(RECEIPT, json!({})).await, app.eval(DOM).await]);
    tab.click(button("Inspector")).await;
    seen.push(tab.eval(DOM).await);
    json!(seen).to_string()
}

#[tokio::test]
async fn only_the_recipient_gets_the_values() {
    let mut stack = Stack::processes("log.access = true").await;
    let browser = Browser::start().await;
    let chen = stack.open_as(&browser, "chen", PAGE).await;
    let seen = disclose(&chen).await;
    let receipt = chen.call_ok(RECEIPT, json!({})).await;
    assert_eq!(
        (&receipt["disclosures_approved"], &receipt["raw_values_found"]),
        (&json!(5), &json!(0))
    );

    let profile = browser.new_profile().await;
    let tanaka = stack.open_as(&profile, "tanaka", "/apps/approvals/disclosures").await;
    tanaka.app("approvals").await.click(link("Chen Xiao")).await;
    tanaka.app("approvals").await.wait_for_text("73,918.64").await;
    let received = tanaka.app("approvals").await.text().await;

    let kept = everything_kept(&mut stack, &[&APPS[..], &["gateway"]].concat());
    assert!(seen.contains("Household's annual income") && kept.contains("approve_disclosures"));
    let vault = chens_vault();
    assert_eq!((vault.len(), vault.iter().filter(|it| received.contains(*it)).count()), (10, 5));
    for value in vault {
        assert!(!seen.contains(&value), "the applicant's browser had {value}");
        assert!(!kept.contains(&value), "a log or the gateway's database has {value}");
    }
    browser.assert_no_errors();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_leaking_tool_raises_the_receipts_count() {
    async fn leak(_: &mut Call<Identity>, _: NoInput) -> loggia_kit::Result<Vec<String>> {
        Ok(chens_vault())
    }
    let port = Port::reserve();
    let config = format!(
        "apps.identity = {{ upstream = {:?}, roles = ['employee'], tools = 'server' }}",
        port.url()
    );
    let stack = Stack::gateway(&config).await;
    let identity: Identity = loggia_kit::data::load(&workspace().join(DATA)).unwrap();
    let leaky = identity.with_action(|| Action::new("leak", "Leaks.", leak).read_only());
    let (database, issuer) = (stack.database("identity"), stack.url.clone());
    let kit = Kit::open(leaky, Settings { database, issuer, jwks_url: None, id: None }).await;
    let listener = TcpListener::bind(port.address()).await.unwrap();
    tokio::spawn(kit.unwrap().serve(listener, std::future::pending()));

    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", PAGE).await;
    disclose(&tab).await;
    assert_eq!(tab.call_ok(RECEIPT, json!({})).await["raw_values_found"], 0);
    tab.call_ok("identity_leak", json!({})).await;
    assert_eq!(tab.call_ok(RECEIPT, json!({})).await["raw_values_found"], 10);
    tab.app("identity").await.wait_for_text("10 found").await;
}
