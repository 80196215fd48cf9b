//! Debian's Glewlwyd as the provider. It refuses a forced sign-in.

use std::{env, fs, path::PathBuf, process::Command};

use loggia_database::Database;
use loggia_tests::{Browser, Client, Port, Process, Tab, button, field, link};
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::approval::{
    audited,
    bank::{Bank, PAY, pay},
    dialog::{agent_asks, wait_for_no_dialog},
    naming,
};

const PASSWORD: &str = "correct horse battery";

struct Glewlwyd {
    admin: Client,
    _process: Process,
    _kept: (Port, TempDir),
}

impl Glewlwyd {
    async fn start() -> Self {
        let root = PathBuf::from(env::var_os("GLEWLWYD").expect("tests/field sets GLEWLWYD"));
        let (port, folder) = (Port::reserve(), TempDir::new().unwrap());
        let read = |path| fs::read_to_string(root.join("usr/share").join(path)).unwrap();
        let database = format!("sqlite:{}/glewlwyd.db", folder.path().display());
        let database = Database::open(&database).await.unwrap();
        let tables = sqlx::AssertSqlSafe(read("dbconfig-common/data/glewlwyd/install/sqlite3"));
        let mut transaction = database.write().await.unwrap();
        sqlx::raw_sql(tables).execute(&mut *transaction).await.unwrap();
        transaction.commit().await.unwrap();
        database.close().await;

        let (url, at) = (format!("http://localhost:{}", port.number()), root.display());
        let settings = read("glewlwyd/templates/glewlwyd-debian.conf.properties")
            .replace("_G_EXTRNAL_URL_", &url)
            .replace("port=4593", &format!("port={}\nbind_address=\"127.0.0.1\"", port.number()))
            .replace("log_mode=\"file\"", "log_mode=\"console\"")
            .replace("/usr/lib", &format!("{at}/usr/lib"))
            .replace("@include", "#");
        let own = format!(
            r#"static_files_path="{at}/webapp/"; database={{type="sqlite3"; path="glewlwyd.db"}}"#
        );
        fs::write(folder.path().join("glewlwyd.conf"), settings + &own).unwrap();
        let mut command = Command::new(root.join("usr/bin/glewlwyd"));
        command.args(["--config-file", "glewlwyd.conf"]).current_dir(&folder);
        command
            .env("LD_LIBRARY_PATH", root.join(format!("usr/lib/{}-linux-gnu", env::consts::ARCH)));
        let process = Process::serve(command, &port).await;

        let mut admin = Client::new(&url);
        let as_installed = json!({ "username": "admin", "password": "password" });
        let entered = admin.post("/api/auth/").json(&as_installed).send().await.unwrap();
        admin.cookie =
            entered.headers()["set-cookie"].to_str().unwrap().split(';').next().map(Into::into);
        Self { admin, _process: process, _kept: (port, folder) }
    }

    fn issuer(&self) -> String {
        format!("{}/api/oidc", self.admin.origin)
    }

    async fn set(&self, method: Method, path: &str, body: Value) {
        let answer = self.admin.request(method, &format!("/api/{path}")).json(&body).send().await;
        let answer = answer.unwrap();
        assert_eq!(answer.status(), 200, "{path}: {}", answer.text().await.unwrap());
    }

    /// What the manual's recipe says to do.
    async fn register(&self, gateway: &str) {
        let mut users = self.admin.get_json("/api/mod/user/database").await;
        users["parameters"]["data-format"]["groups"] =
            json!({ "multiple": true, "read": true, "write": true });
        self.set(Method::PUT, "mod/user/database", users).await;
        self.set(Method::PUT, "mod/user/database/reset", json!({})).await;
        self.set(Method::PUT, "scope/openid", json!({ "password_required": true })).await;

        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap();
        let parameters = json!({
            "iss": self.issuer(), "allowed-scope": ["openid"], "pkce-allowed": true,
            "jwt-type": "rsa", "jwt-key-size": "256",
            "key": key.serialize_pem(), "cert": key.public_key_pem(), "jwks-show": true,
            "auth-type-code-enabled": true, "auth-type-refresh-enabled": true,
            "access-token-duration": 3600, "refresh-token-duration": 86400,
            "name-claim": "mandatory", "email-claim": "mandatory",
            "claims": [{ "name": "groups", "user-property": "groups", "mandatory": true }],
        });
        let plugin = json!({ "module": "oidc", "name": "oidc", "parameters": parameters });
        self.set(Method::POST, "mod/plugin/", plugin).await;
        let client = json!({
            "client_id": "loggia", "confidential": true, "client_secret": "its-secret", "scope": [],
            "redirect_uri": [format!("{gateway}/_loggia/signin/callback")],
            "authorization_type": ["code", "refresh_token"],
            "token_endpoint_auth_method": ["client_secret_basic"],
        });
        self.set(Method::POST, "client/", client).await;
    }
}

fn ada(name: &str) -> Value {
    json!({
        "username": "ada", "name": name, "email": "ada@example.com",
        "scope": ["openid"], "groups": ["Staff", "Guests"],
    })
}

async fn type_password(tab: &Tab) {
    tab.fill("#password", PASSWORD).await;
    tab.click("#loginbut").await;
}

#[tokio::test]
#[ignore = "needs Glewlwyd: run tests/field"]
async fn a_person_signs_in_is_invited_and_approves_with_a_passkey() {
    let provider = Glewlwyd::start().await;
    let (bank, stack) = Bank::behind_gateway(&format!(
        r#"approval.method = "passkey"
        [signin.oidc]
        name = "Glewlwyd"
        issuer = "{}"
        client_id = "loggia"
        client_secret = "its-secret"
        scopes = ["openid"]
        refresh = "1s"
        roles = {{ employee = "Staff" }}"#,
        provider.issuer()
    ))
    .await;
    provider.register(&stack.url).await;
    let mut account = ada("Ada Okafor");
    account["password"] = json!(PASSWORD);
    provider.set(Method::POST, "user/", account).await;
    let doctor = stack.run(&["doctor"]).await.output;
    assert!(doctor.contains("oidc: ok") && doctor.contains("loggia passkeys invite"), "{doctor}");

    let browser = Browser::start().await;
    let tab = browser.open(&stack.url).await;
    tab.add_authenticator().await;
    tab.click(link("Sign in with Glewlwyd")).await;
    tab.fill("#username", "ada").await;
    type_password(&tab).await;
    tab.click("button.btn-success").await;
    tab.wait_for_tool(PAY).await;
    provider.set(Method::PUT, "user/ada", ada("Ada Refreshed")).await;
    tab.wait_for_text("Ada Refreshed").await;

    let id = agent_asks(&tab, pay(5)).await;
    tab.click(button("Set up a passkey")).await;
    tab.click(link("Sign in again")).await;
    type_password(&tab).await;
    tab.click("button.btn-success").await;
    tab.wait_for_text("loggia passkeys invite").await;

    let invited = stack.run(&["passkeys", "invite", "ada@example.com"]).await;
    tab.goto(invited.output.lines().last().unwrap()).await;
    tab.fill(field("Name of a new passkey"), "Laptop").await;
    tab.click(button("Add a passkey")).await;
    tab.wait_for("!document.querySelector('dialog.passkeys')").await;
    tab.click(button("Approve")).await;
    wait_for_no_dialog(&tab).await;
    tab.wait_for_tool(PAY).await;
    tab.call_ok(PAY, naming(&id, pay(5))).await;
    let approvals = audited(&stack, "approval").await;
    let approved = approvals.iter().find(|entry| entry["outcome"] == "approved").unwrap();
    assert_eq!(approved["detail"]["method"], "passkey");
    assert_eq!(bank.calls().len(), 1);
}
