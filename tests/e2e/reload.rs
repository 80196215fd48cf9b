//! Teams deploy on their own schedule, and the running gateway follows.

use std::{
    fs,
    io::Write,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
};

use axum::{Json, Router, http::HeaderMap, routing::any};
use loggia_tests::{
    Answer, Browser, Client, Mock, Port, Process, Stack, Wire, WireServer, eventually,
    eventually_eq,
};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::filing::{CREATE, report};

const INCLUDE: &str = "include = ['apps/*.toml']\n";

fn hello() -> Mock {
    Mock::serve(Router::new().fallback(any(async || "hello")))
}

fn deploy(stack: &Stack, id: &str, text: &str) {
    let folder = stack.directory().join("apps");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join(format!("{id}.toml")), text).unwrap();
}

async fn titles(client: &Client) -> Vec<String> {
    let apps = client.surface().await["apps"].take();
    apps.as_array().unwrap().iter().map(|app| app["title"].as_str().unwrap().into()).collect()
}

async fn unapplied(stack: &Stack) -> Value {
    let status = Answer::to(stack.client("ruiz").await.get("/_loggia/status")).await;
    status.body["config"]["unapplied"].clone()
}

#[tokio::test]
async fn an_open_page_follows_a_team_that_adds_changes_and_removes_its_app() {
    let stack = Stack::with_apps(&["identity"], INCLUDE).await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/").await;
    tab.wait_for_tool("identity_start_auth_mission").await;
    let before = tab.tools("identity_").await;

    let port = Port::reserve();
    let _claims = Process::serve(stack.app_command("expense", "claims", &port), &port).await;
    let app = format!("[apps.claims]\nupstream = {:?}\ntools = 'server'\n", port.url());
    deploy(&stack, "claims", &format!("{app}roles = ['employee']"));
    tab.wait_for_tool("claims_create_expense_report").await;
    deploy(&stack, "claims", &format!("{app}roles = ['employee']\ntitle = 'Travel claims'"));
    tab.wait_for_text("Travel claims").await;
    fs::remove_file(stack.directory().join("apps/claims.toml")).unwrap();
    tab.wait_for_tool_count("claims_", 0).await;

    assert_eq!(tab.tools("identity_").await, before);
    browser.assert_no_errors();
}

#[tokio::test]
async fn a_bad_file_changes_nothing_says_why_and_holds_up_no_other_team() {
    let (app, mut stack) = (hello(), Stack::gateway(INCLUDE).await);
    let chen = stack.client("chen").await;
    deploy(&stack, "wiki", &app.config("wiki", "none"));
    eventually_eq("the apps", ["Wiki"], async || titles(&chen).await).await;

    deploy(&stack, "wiki", &(app.config("wiki", "none") + "title = 'New'\nshared_origin = true\n"));
    stack.process("gateway").wait_for_line("wiki.toml:6: apps.wiki.shared_origin").await;
    deploy(&stack, "chat", &app.config("chat", "none"));
    eventually_eq("the apps", ["Chat", "Wiki"], async || titles(&chen).await).await;
    assert_eq!(unapplied(&stack).await[0]["key"], "apps.wiki.shared_origin");

    deploy(&stack, "wiki", &(app.config("wiki", "none") + "title = 'New'\n"));
    eventually_eq("the apps", ["Chat", "New"], async || titles(&chen).await).await;
    eventually_eq("the mistakes", json!([]), async || unapplied(&stack).await).await;
}

#[tokio::test]
async fn a_bad_central_file_or_a_new_address_leaves_the_config_in_force() {
    let app = hello();
    let mut stack = Stack::gateway(&app.config("wiki", "none")).await;
    let chen = stack.client("chen").await;
    for (change, reason) in [
        ("lisen = 1", "did you mean `listen`?"),
        ("listen = '127.0.0.1:1'", "this cannot change while the gateway runs"),
    ] {
        stack.write_config(change);
        stack.process("gateway").wait_for_line(reason).await;
        assert_eq!(titles(&chen).await, ["Wiki"]);
    }
}

#[tokio::test]
async fn a_file_is_not_applied_until_its_writer_closes_it() {
    let app = hello();
    let mut stack = Stack::gateway(INCLUDE).await;
    let chen = stack.client("chen").await;
    deploy(&stack, "chat", &app.config("chat", "none"));
    eventually_eq("the apps", ["Chat"], async || titles(&chen).await).await;

    let central = fs::read_to_string(stack.config_file()).unwrap();
    let mut file = fs::File::create(stack.config_file()).unwrap();
    write!(file, "{central}\n{}", app.config("wiki", "none")).unwrap();
    stack.process("gateway").signal(Signal::SIGHUP);
    stack.process("gateway").wait_for_line("loggia.toml: a program is still writing").await;
    assert_eq!(titles(&chen).await, ["Chat"]);
    writeln!(file, "title = 'Whole'").unwrap();
    drop(file);
    eventually_eq("the apps", ["Whole", "Chat"], async || titles(&chen).await).await;

    // A team's unfinished file holds up no other, and closing it is change enough.
    let mut file = fs::File::create(stack.directory().join("apps/news.toml")).unwrap();
    write!(file, "{}", app.config("news", "none")).unwrap();
    deploy(&stack, "chat", &(app.config("chat", "none") + "title = 'Talk'"));
    eventually_eq("the apps", ["Whole", "Talk"], async || titles(&chen).await).await;
    drop(file);
    eventually_eq("the apps", ["Whole", "Talk", "News"], async || titles(&chen).await).await;
    eventually_eq("the mistakes", json!([]), async || unapplied(&stack).await).await;
}

#[tokio::test]
async fn a_teams_mistake_costs_only_its_app_after_a_crash() {
    let rule = "[[rules]]\nname = 'r'\ntools = ['wiki_*']\neffect = 'deny'";
    let (app, mut stack) = (hello(), Stack::gateway(&format!("{INCLUDE}{rule}")).await);
    deploy(&stack, "chat", &app.config("chat", "none"));
    deploy(&stack, "wiki", &(app.config("wiki", "none") + "titel = 'Wiki'"));
    stack.restart("gateway").await;
    let chen = stack.client("chen").await;
    assert_eq!(titles(&chen).await, ["Chat"]);
    assert_eq!(unapplied(&stack).await[0]["key"], "apps.wiki.titel");
    let passes = async |command| stack.run(command).await.status.success();
    assert!(!passes(&["check"]).await && !passes(&["doctor"]).await);
    assert!(passes(&["doctor", "chat"]).await);

    deploy(&stack, "wiki", &app.config("wiki", "none"));
    eventually_eq("the apps", ["Chat", "Wiki"], async || titles(&chen).await).await;
}

#[tokio::test]
async fn sighup_reads_a_change_that_left_no_trace_on_the_file() {
    let app = hello();
    let mut stack = Stack::gateway(&(app.config("wiki", "none") + "title = 'One'")).await;
    let file = stack.config_file();
    let (text, modified) =
        (fs::read_to_string(&file).unwrap(), file.metadata().unwrap().modified());
    let draft = file.with_extension("draft");
    fs::write(&draft, text.replace("One", "Two")).unwrap();
    fs::File::open(&draft).unwrap().set_modified(modified.unwrap()).unwrap();
    fs::rename(draft, file).unwrap();

    stack.process("gateway").signal(Signal::SIGHUP);
    let chen = stack.client("chen").await;
    eventually_eq("the apps", ["Two"], async || titles(&chen).await).await;
}

#[tokio::test]
async fn a_socket_outlives_every_change_but_the_loss_of_its_role() {
    let mut app = WireServer::start().await;
    let wiki = format!("[apps.wiki]\nupstream = {:?}\n", app.port.url());
    let stack = Stack::gateway(&format!("{wiki}roles = ['employee']")).await;
    let chen = stack.client("chen").await;
    let upgrade = "Connection: Upgrade\nUpgrade: websocket\n\n";
    let mut near = Wire::to(stack.port("gateway")).await;
    let cookie = chen.cookie.as_ref().unwrap();
    near.send(&format!(
        "GET /apps/wiki/ HTTP/1.1\nHost: loggia.localhost\nCookie: {cookie}\n{upgrade}"
    ))
    .await;
    let (mut far, _) = app.accept().await;
    far.send(&format!("HTTP/1.1 101 Switching Protocols\n{upgrade}")).await;
    assert_eq!(near.head().await.status(), 101);

    stack.write_config(&format!("{wiki}roles = ['employee', 'auditor']\ntitle = 'Renamed'"));
    eventually_eq("the apps", ["Renamed"], async || titles(&chen).await).await;
    near.send("still here").await;
    far.read_through("still here").await;

    stack.write_config(&format!("{wiki}roles = ['auditor']"));
    assert_eq!(near.rest().await, "");
}

#[tokio::test(flavor = "multi_thread")]
async fn reloads_a_key_rotation_and_a_rolling_restart_fail_no_request() {
    let mut stack = Stack::gateway(INCLUDE).await;
    let ports = [Port::reserve(), Port::reserve()];
    let mut replicas = Vec::new();
    for port in &ports {
        replicas.push(Process::serve(stack.app_command("expense", "expense", port), port).await);
    }
    let upstreams = [ports[0].url(), ports[1].url()];
    let app = format!(
        "[apps.expense]\nupstream = {upstreams:?}\nroles = ['employee']\ntools = 'server'\n"
    );
    deploy(&stack, "expense", &app);
    let chen = stack.client("chen").await;
    eventually_eq("the tools", 5, async || chen.tools("expense_").await.len()).await;
    let load = Load::start(&chen);

    for round in 0..100 {
        let title = format!("Expenses {round}");
        deploy(&stack, "expense", &format!("{app}title = {title:?}"));
        stack.process("gateway").signal(Signal::SIGHUP);
        eventually_eq("the title", [title], async || titles(&chen).await).await;
    }
    rotate_keys(&stack).await;
    // A session keeps its assertion for minutes, so only a new one meets the new key at once.
    let later_load = Load::start(&stack.client("chen").await);
    later_load.advance().await;
    for (replica, port) in replicas.iter_mut().zip(&ports) {
        load.advance().await;
        assert!(replica.terminate().await.success());
        load.advance().await;
        replica.respawn();
        replica.wait_for_port(port).await;
        let ruiz = stack.client("ruiz").await;
        eventually_eq("both replicas", json!(["up", "up"]), async || {
            let status = ruiz.get_json("/_loggia/status").await;
            json!([0, 1].map(|at| status["apps"][0]["upstreams"][at]["state"].clone()))
        })
        .await;
    }
    load.advance().await;
    load.stop().await;
    later_load.stop().await;
}

/// Returns once the gateway signs with the new key.
async fn rotate_keys(stack: &Stack) {
    let rotated = stack.run(&["keys", "rotate", "--lead", "2s", "--json"]).await;
    let kid = serde_json::from_str::<Value>(&rotated.output).unwrap()["kid"].take();
    let echo = Mock::serve(Router::new().fallback(async |headers: HeaderMap| {
        let header = jsonwebtoken::decode_header(headers["x-loggia-assertion"].as_bytes());
        Json(header.unwrap().kid)
    }));
    deploy(stack, "signer", &echo.config("signer", "none"));
    eventually_eq("the key that signs", kid, async || {
        stack.client("chen").await.get_json("/apps/signer/").await
    })
    .await;
    fs::remove_file(stack.directory().join("apps/signer.toml")).unwrap();
}

/// Pages, reads and changes, none of which may fail.
struct Load {
    rounds: Arc<AtomicUsize>,
    is_over: Arc<AtomicBool>,
    workers: tokio::task::JoinSet<()>,
}

impl Load {
    const MAX_ROUNDS: usize = 100_000;

    fn start(client: &Client) -> Self {
        let (rounds, is_over) = <(Arc<AtomicUsize>, Arc<AtomicBool>)>::default();
        let workers = (0..3).map(|_| {
            let (client, rounds, is_over) = (client.clone(), rounds.clone(), is_over.clone());
            async move {
                while !is_over.load(SeqCst) && rounds.fetch_add(1, SeqCst) < Self::MAX_ROUNDS {
                    let page = client.get("/apps/expense/").send().await.unwrap();
                    page.error_for_status().unwrap().text().await.unwrap();
                    client.call_ok("expense_get_expense_policy", json!({})).await;
                    let created = client.call(CREATE, report("Under load")).await;
                    assert!(created.status < 500, "{created:?}");
                }
            }
        });
        Self { workers: workers.collect(), rounds, is_over }
    }

    async fn advance(&self) {
        let goal = self.rounds.load(SeqCst) + 10;
        eventually("the load", async || match self.rounds.load(SeqCst) {
            done if done >= goal => Ok(()),
            done => Err(format!("{done} of {goal} rounds")),
        })
        .await;
    }

    async fn stop(self) {
        self.is_over.store(true, SeqCst);
        self.workers.join_all().await;
    }
}
