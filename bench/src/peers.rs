//! nginx, as the upstream and as the proxy to beat, and oauth2-proxy.

use std::{fs, path::Path, process::Command};

use loggia_tests::{Port, Process, http};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    load::Load,
    measure::{LOAD_CORE, SERVER_CORE, pinned},
};

const KEEP_ALIVE: &str = "keepalive_requests 100000000;";

pub struct Peer {
    pub process: Process,
    pub port: Port,
    pub folder: TempDir,
}

impl Peer {
    /// An app that costs as little as an app can: a 1 KiB page, `tools`, and one answer to any call.
    pub async fn upstream(tools: &Value) -> Self {
        let page = "x".repeat(1024);
        let data = json!({ "id": 7, "total": "20.00" });
        let answer = json!({ "result": { "ok": true, "data": data } });
        let review = json!({ "title": "Pay", "summary": "It is paid today.", "state_digest": "0" });
        let review = json!({ "result": { "ok": true, "data": review } });
        let folder = TempDir::new().unwrap();
        let root = folder.path().display().to_string();
        fs::write(folder.path().join("tools"), json!({ "tools": tools }).to_string()).unwrap();
        let server = format!(
            "sendfile on; types {{ text/html html; }} location / {{ return 200 {page}; }}
             location /files/ {{ alias {root}/; }}
             location /api/ {{ default_type application/json; return 200 '{data}'; }}
             location = /_loggia/changes {{ return 404; }}
             location = /_loggia/tools {{ alias {root}/tools; }}
             location = /_loggia/tools/pay/review {{ return 200 '{review}'; }}
             location /_loggia/tools/ {{ return 200 '{answer}'; }}"
        );
        Self::nginx(LOAD_CORE, folder, "", "", &server).await
    }

    /// nginx with no authentication, and with `directives` in its one server.
    pub async fn proxy(upstream: &Self, directives: &str) -> Self {
        let server = format!("{directives} location / {{ proxy_pass http://app; }}");
        Self::nginx(SERVER_CORE, TempDir::new().unwrap(), &pool("app", upstream), "", &server).await
    }

    pub async fn tls_proxy(upstream: &Self, stem: &Path) -> Self {
        let stem = stem.display();
        let server = format!(
            "ssl_certificate {stem}.pem; ssl_certificate_key {stem}.key; ssl_protocols TLSv1.3;
             location / {{ proxy_pass http://app; }}"
        );
        let (folder, pools) = (TempDir::new().unwrap(), pool("app", upstream));
        Self::nginx(SERVER_CORE, folder, &pools, "ssl http2", &server).await
    }

    /// nginx that asks `auth` about every request.
    pub async fn guarded_proxy(upstream: &Self, auth: &Self) -> Self {
        let server = "location = /oauth2/auth { proxy_pass http://auth; }
                      location / { auth_request /oauth2/auth; proxy_pass http://app; }";
        let pools = pool("app", upstream) + &pool("auth", auth);
        Self::nginx(SERVER_CORE, TempDir::new().unwrap(), &pools, "", server).await
    }

    /// oauth2-proxy and a session cookie for it. Its password form needs no identity provider.
    pub async fn oauth2_proxy() -> (Self, String) {
        let (folder, port) = (TempDir::new().unwrap(), Port::reserve());
        let users = folder.path().join("users");
        // The SHA-1 of "password".
        fs::write(&users, "chen:{SHA}W6ph5Mm5Pz8GgiULbPgzG37mj9g=\n").unwrap();
        let mut command = Command::new("oauth2-proxy");
        command.arg(format!("--http-address={port}")).arg("--htpasswd-file").arg(users);
        command.args(["--provider=oidc", "--skip-oidc-discovery", "--email-domain=*"]);
        command.args(["--client-id=bench", "--client-secret=bench", "--cookie-secure=false"]);
        command.args(["--request-logging=false", "--auth-logging=false"]);
        command.arg(format!(
            "--cookie-secret={}",
            loggia_protocol::random_id().replace(['-', '_'], "a")
        ));
        let unused = ["oidc-issuer-url", "oidc-jwks-url", "login-url", "redeem-url"];
        command.args(unused.map(|flag| format!("--{flag}={}", port.url())));
        let process = Process::serve(pinned(SERVER_CORE, &command), &port).await;

        let form = [("username", "chen"), ("password", "password")];
        let signed_in = http().post(port.url() + "/oauth2/sign_in").form(&form).send().await;
        (Self { process, port, folder }, crate::gateway::cookies_set_by(&signed_in.unwrap()))
    }

    /// A request like a signed-in one to the gateway.
    pub fn load(&self, path: &str) -> Load {
        let cookie = format!("session={}", loggia_protocol::random_id());
        Load::get(&self.port, "app.loggia.localhost", path, &cookie)
    }

    async fn nginx(core: &str, folder: TempDir, pools: &str, listen: &str, server: &str) -> Self {
        let (port, config) = (Port::reserve(), folder.path().join("nginx.conf"));
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
        let temporary = temporary.map(|kind| format!("{kind}_temp_path {kind};")).concat();
        let text = format!(
            "daemon off; master_process off; pid nginx.pid; events {{ worker_connections 8192; }}
             http {{ access_log off; {KEEP_ALIVE} {temporary} {pools}
                     proxy_http_version 1.1; proxy_set_header Connection '';
                     server {{ listen {port} {listen}; {server} }} }}"
        );
        fs::write(&config, text).unwrap();
        let mut nginx = Command::new("nginx");
        nginx.args(["-e", "stderr", "-p"]).arg(folder.path()).arg("-c").arg(config);
        Self { process: Process::serve(pinned(core, &nginx), &port).await, port, folder }
    }
}

fn pool(name: &str, peer: &Peer) -> String {
    format!("upstream {name} {{ server {}; keepalive 128; {KEEP_ALIVE} }}", peer.port)
}
