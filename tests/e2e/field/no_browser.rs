//! git, a webhook and Prometheus reach their apps through the gateway.

use std::{env, fs, path::Path, process::Command};

use axum::{Router, http::HeaderMap, routing::post};
use loggia_tests::{Answer, Finished, Mock, Port, Process, Stack, eventually, http};
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::mpsc;

use super::gitea::Gitea;

async fn git(folder: &Path, arguments: &[&str]) -> Finished {
    let mut git = Command::new("git");
    git.args(["-c", "user.name=Chen", "-c", "user.email=chen@example.com"]).args(arguments);
    git.current_dir(folder).env("GIT_TERMINAL_PROMPT", "0").env("no_proxy", "*");
    git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    Process::run(git).await
}

async fn created(request: RequestBuilder, body: Value) -> Value {
    let answer = Answer::to(request.json(&body)).await;
    assert_eq!(answer.status, 201, "{answer:?}");
    answer.body
}

#[tokio::test]
#[ignore = "needs Gitea: run tests/field"]
async fn git_clones_and_pushes_with_gitea_s_token_and_gitea_s_webhook_arrives() {
    let (delivered, mut deliveries) = mpsc::unbounded_channel();
    let receive = async move |headers: HeaderMap| _ = delivered.send(headers);
    let ci = Mock::serve(Router::new().route("/hooks/gitea", post(receive)));
    let mut stack = Stack::gateway("").await;
    // As its proxy, the gateway gets a request without the app's name being looked up.
    let gitea = Gitea::with(&format!(
        "[webhook]\nALLOWED_HOST_LIST = ci.loggia.localhost\nPROXY_HOSTS = **\nPROXY_URL = {}",
        stack.port("gateway").url()
    ))
    .await;
    stack.write_config(&format!(
        r#"{}
        [apps.git]
        upstream = "{}"
        roles = ["employee"]
        claim_headers = {{ X-WEBAUTH-USER = "username" }}
        [[routes]]
        app = "git"
        paths = ["/api/*", "/*.git/*"]
        session = "optional"
        [[routes]]
        app = "ci"
        paths = ["/hooks/*"]
        methods = ["POST"]
        session = "optional""#,
        ci.config("ci", "none"),
        gitea.port.url()
    ));
    stack.process("gateway").wait_for_line("a new config is in force").await;
    let chen = stack.client("chen").await;
    let repo = json!({ "name": "plans", "private": true, "auto_init": true });
    created(chen.post("/apps/git/api/v1/user/repos"), repo).await;
    let token = json!({ "name": "laptop", "scopes": ["write:repository"] });
    let token =
        created(chen.post("/apps/git/api/v1/users/chen/tokens"), token).await["sha1"].take();
    let token = token.as_str().unwrap();

    // The API takes that token with no session, and no header in its place.
    let api = stack.app_url("git") + "/api/v1/repos/chen/plans";
    let forged = http().get(&api).header("X-WEBAUTH-USER", "chen").send().await.unwrap();
    assert_eq!(forged.status(), 404);
    let hook = json!({
        "type": "gitea", "events": ["push"], "active": true,
        "config": { "url": stack.app_url("ci") + "/hooks/gitea", "content_type": "json", "secret": "s" },
    });
    created(http().post(api + "/hooks").bearer_auth(token), hook).await;

    let folder = TempDir::new().unwrap();
    let remote = stack.app_url("git") + "/chen/plans.git";
    let forging = ["-c", "http.extraHeader=X-WEBAUTH-USER: chen", "clone", &remote];
    let refused = git(folder.path(), &forging).await;
    assert!(refused.output.contains("could not read Username"), "{refused:?}");
    let remote = remote.replace("://", &format!("://chen:{token}@"));
    let cloned = git(folder.path(), &["clone", &remote, "."]).await;
    assert!(cloned.status.success() && folder.path().join("README.md").exists(), "{cloned:?}");

    // Past a mebibyte, git sends its pack in chunks.
    let noise = String::from_iter((0..100_000).map(|_| loggia_protocol::random_id()));
    fs::write(folder.path().join("noise"), &noise).unwrap();
    for step in [&["add", "noise"][..], &["commit", "--message", "Add noise"], &["push"]] {
        let done = git(folder.path(), step).await;
        assert!(done.status.success(), "{done:?}");
    }
    let stored = chen.get("/apps/git/api/v1/repos/chen/plans/raw/noise").send().await.unwrap();
    assert!(stored.text().await.unwrap() == noise);

    let received = async || deliveries.try_recv().map_err(|cause| cause.to_string());
    let delivery = eventually("the webhook", received).await;
    assert_eq!(delivery["x-gitea-event"], "push");
    assert!(
        delivery.contains_key("x-gitea-signature") && !delivery.contains_key("x-loggia-assertion")
    );
}

#[tokio::test]
#[ignore = "needs Prometheus: run tests/field"]
async fn prometheus_scrapes_an_app_as_a_service() {
    const TOKEN: &str = "the-token-of-the-monitoring-service";
    // The app is Prometheus itself.
    let port = Port::reserve();
    let stack = Stack::gateway(&format!(
        "signin.services.monitoring = {{ token = '{TOKEN}', roles = ['monitor'], access = 'apps' }}
         apps.metrics = {{ upstream = 'http://{port}', roles = ['employee', 'monitor'] }}"
    ))
    .await;
    let target = stack.app_url("metrics").replace("http://", "");
    // As its proxy, the gateway gets the request without the name being looked up.
    let job = |name, token| {
        json!({
            "job_name": name, "scrape_interval": "1s", "proxy_url": stack.port("gateway").url(),
            "authorization": { "credentials": token }, "static_configs": [{ "targets": [target] }],
        })
    };
    let settings = json!({ "scrape_configs": [job("right", TOKEN), job("wrong", "another")] });
    fs::write(stack.directory().join("prometheus.yml"), settings.to_string()).unwrap();
    let mut command = Command::new(env::var_os("PROMETHEUS").expect("tests/field sets PROMETHEUS"));
    command.arg(format!("--web.listen-address={port}")).current_dir(stack.directory());
    let _prometheus = Process::serve(command, &port).await;

    let chen = stack.client("chen").await;
    let query = r#"prometheus_build_info{job="right"} and on() up{job="wrong"} == 0"#;
    eventually("a scraped sample", async || {
        let asked = chen.get("/apps/metrics/api/v1/query").query(&[("query", query)]);
        let answer = asked.send().await.unwrap().text().await.unwrap();
        answer.contains("goversion").then_some(()).ok_or(answer)
    })
    .await;
}
