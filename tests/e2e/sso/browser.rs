//! Chromium, the gateway and an independent provider, all over HTTPS with a private authority.

use std::{fs, process::Command};

use loggia_tests::{
    Authority, Browser, Port, Process, Profile, Stack, Tab, button, eventually, field, link,
    workspace,
};
use serde_json::{Value, json};

use crate::{
    approval::{audited, dialog::wait_for_no_dialog, outcomes},
    filing::{ADD_LINE, CREATE, SUBMIT, transport},
};

const TRIAGE: &str = "approvals_triage_batch";

struct Company {
    stack: Stack,
    provider: Process,
    issuer: String,
    browser: Browser,
    _servers: Vec<Process>,
    _ports: [Port; 3],
}

impl Company {
    async fn start() -> Self {
        let mut stack = Stack::gateway("").await;
        stack.url = stack.url.replace("http:", "https:");
        let (folder, url, authority) = (stack.directory(), &stack.url, Authority::generate());
        let names = ["loggia.localhost", "*.loggia.localhost"];
        let tls = authority.issue(&folder.join("gateway"), &names);
        authority.issue(&folder.join("provider"), &["localhost"]);
        fs::write(folder.join("ca.pem"), authority.pem()).unwrap();
        fs::write(folder.join("client-secret"), "a secret: with+odd%characters").unwrap();

        let ports = [(); 3].map(|()| Port::reserve());
        let [provider_port, expense, approvals] = &ports;
        let mut node = Command::new("node");
        node.arg(workspace().join("tests/e2e/sso/provider.js"));
        node.args([&provider_port.number().to_string(), url]).arg(folder);
        node.env("NODE_EXTRA_CA_CERTS", folder.join("ca.pem"));
        let provider = Process::serve(node, provider_port).await;
        let mut servers = Vec::new();
        for (app, port) in [("expense", expense), ("approvals", approvals)] {
            let mut command = stack.app_command(app, app, port);
            command.env("SSL_CERT_FILE", folder.join("ca.pem"));
            servers.push(Process::serve(command, port).await);
        }

        let issuer = format!("https://localhost:{}", provider_port.number());
        let (listen, store) = (stack.port("gateway"), stack.database("gateway"));
        let config = format!(
            r#"public_url = "{url}"
            listen = "{listen}"
            store = "{store}"
            apps.expense = {{ upstream = "http://{expense}", roles = ["employee"], tools = "server" }}
            apps.approvals = {{ upstream = "http://{approvals}", roles = ["analyst"], tools = "server" }}
            flows = [
                {{ from = "expense", type = "expense.report.submitted", to = "approvals" }},
                {{ from = "approvals", type = "approvals.expense.decided", to = "expense" }},
            ]
            {tls}
            [signin.oidc]
            name = "Example ID"
            issuer = "{issuer}"
            ca = "ca.pem"
            client_id = "loggia"
            client_secret = {{ file = "client-secret" }}
            refresh = "1s"
            roles = {{ employee = "Staff", analyst = "Finance" }}"#
        );
        fs::write(stack.config_file(), config).unwrap();
        stack.restart("gateway").await;
        let flags = ["--enable-features=WebMCP", "--ignore-certificate-errors"];
        let browser = Browser::with_flags(&flags).await;
        Self { stack, provider, issuer, browser, _servers: servers, _ports: ports }
    }

    /// Replaces the provider's directory.
    fn employ(&self, people: Value) {
        let draft = self.stack.directory().join("people.draft");
        fs::write(&draft, people.to_string()).unwrap();
        fs::rename(&draft, draft.with_extension("json")).unwrap();
    }

    async fn open(&self, profile: &Profile, path: &str) -> Tab {
        profile.open(&format!("{}{path}", self.stack.url)).await
    }
}

fn person(name: &str, groups: &[&str]) -> Value {
    json!({ "name": name, "email": "desk@example.com", "email_verified": true, "groups": groups })
}

async fn enter(tab: &Tab, account: &str) {
    tab.wait_for("document.title === 'Provider' && document.readyState === 'complete'").await;
    tab.fill(field("Account"), account).await;
    tab.click(button("Enter")).await;
    tab.wait_for_text("Passkeys").await;
}

#[tokio::test]
async fn a_person_signs_in_loses_a_role_and_signs_out() {
    let mut company = Company::start().await;
    company.employ(json!({ "ada": person("Ada Okafor", &["Staff", "Finance"]) }));
    let deep_link = "/apps/expense/policy?from=mail#caps";
    let tab = company.open(&company.browser, deep_link).await;
    let second = company.open(&company.browser, "/apps/approvals/").await;
    second.wait_for_text("Account").await;
    enter(&tab, "ada").await;
    assert_eq!(tab.url().await, format!("{}{deep_link}", company.stack.url));
    enter(&second, "ada").await;
    second.wait_for_tool(TRIAGE).await;
    second.close().await;

    // This provider, like Okta, leaves groups out of the ID token.
    tab.wait_for_tool(TRIAGE).await;
    tab.eval("window.neverReloaded = true").await;
    company.provider.wait_for_line("granted refresh_token").await;
    company.employ(json!({ "ada": person("Ada Okafor", &["Staff"]) }));
    tab.wait_for_tool_count("approvals_", 0).await;
    tab.call_ok(CREATE, json!({ "title": "Still here", "project": "HERON" })).await;
    assert_eq!(tab.eval("window.neverReloaded").await, true);
    assert!(!company.provider.log().contains("refused"), "{}", company.provider.log());

    tab.click(button("Sign out")).await;
    tab.wait_for_text("Leave").await;
    tab.click(button("Leave")).await;
    tab.wait_for_text("Sign in with Example ID").await;
    tab.click(link("Sign in with Example ID")).await;
    enter(&tab, "ada").await;

    let elsewhere = company.browser.open(&format!("{}/session/end", company.issuer)).await;
    elsewhere.click(button("Leave")).await;
    tab.wait_for_tool_count("expense_", 0).await;
    tab.wait_for_text("Sign in with Example ID").await;
    assert_eq!(outcomes(&company.stack, "signout").await, ["ok", "provider_logout"]);
}

#[tokio::test]
async fn a_newcomer_files_a_report_signs_it_with_a_first_passkey_and_gets_a_decision() {
    let company = Company::start().await;
    company.employ(json!({
        "noor": person("Noor Haddad", &["Staff"]),
        "ada": person("Ada Okafor", &["Finance"]),
    }));
    let tab = company.open(&company.browser, "/apps/expense/").await;
    tab.add_authenticator().await;
    enter(&tab, "noor").await;
    tab.wait_for_tool(CREATE).await;
    tab.call_ok(CREATE, json!({ "title": "First week", "project": "HERON" })).await;
    tab.call_ok(ADD_LINE, transport("City Tram", 20.00)).await;
    let asked = tab.call(SUBMIT, json!({})).await;
    assert_eq!(asked["code"], "approval_required", "{asked}");

    tab.click(button("Set up a passkey")).await;
    tab.click(link("Sign in again")).await;
    enter(&tab, "noor").await;
    tab.fill(field("Name of a new passkey"), "Laptop").await;
    tab.click(button("Add a passkey")).await;
    tab.wait_for("!document.querySelector('dialog.passkeys')").await;
    tab.click(button("Approve")).await;
    wait_for_no_dialog(&tab).await;
    tab.wait_for_tool(SUBMIT).await;
    tab.call_ok(SUBMIT, json!({ "approval_id": asked["data"]["approval_id"] })).await;
    let approvals = audited(&company.stack, "approval").await;
    let approved = approvals.iter().find(|entry| entry["outcome"] == "approved").unwrap();
    assert_eq!(approved["detail"]["method"], "passkey");

    let analyst = company.open(&company.browser.new_profile().await, "/apps/approvals/").await;
    enter(&analyst, "ada").await;
    analyst.wait_for_tool("approvals_list_expenses").await;
    eventually("the report to be approved", async || {
        let triaged = analyst.call("call_tool", json!({ "tool": TRIAGE, "input": {} })).await;
        (triaged["data"]["counts"]["approved"] == 1).then_some(()).ok_or(triaged.to_string())
    })
    .await;
    eventually("the decision to come back", async || {
        let report = tab.call_ok("expense_get_open_report", json!({})).await;
        (report["status"] == "approved").then_some(()).ok_or(report.to_string())
    })
    .await;
}

#[tokio::test]
async fn a_person_with_no_role_sees_which_claims_arrived() {
    let company = Company::start().await;
    company.employ(json!({ "sam": person("Sam Reyes", &["Contractors", "<b>Guests</b>"]) }));
    let tab = company.open(&company.browser, "/").await;
    tab.wait_for_tool("get_signin_status").await;
    tab.click(link("Sign in with Example ID")).await;
    enter(&tab, "sam").await;
    tab.wait_for_text("Claims that arrived").await;
    let shown = tab.text_of(".claims").await;
    for expected in ["email_verified", "groups", "Contractors", "<b>Guests</b>"] {
        assert!(shown.contains(expected), "{expected} is not in {shown}");
    }
    company.browser.assert_no_errors();
}
