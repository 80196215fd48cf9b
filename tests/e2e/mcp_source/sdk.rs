//! Servers on the official TypeScript SDKs, one of each era.

use std::process::Command;

use futures_util::future::join_all;
use loggia_tests::{
    Answer, Browser, Client, Port, Process, Stack, binary, button, eventually_eq, http, workspace,
};
use serde_json::{Value, json};

use super::config;
use crate::approval::{approved_input, id_in, naming};

struct Server {
    port: Port,
    process: Process,
}

impl Server {
    async fn start(era: &str) -> Self {
        let port = Port::reserve();
        Self { process: Self::run(era, &port).await, port }
    }

    async fn run(era: &str, port: &Port) -> Process {
        let mut node = Command::new("node");
        node.arg(workspace().join(format!("tests/fixtures/mcp/{era}.js")));
        node.arg(port.number().to_string());
        Process::serve(node, port).await
    }

    async fn replace_with(&mut self, era: &str) {
        self.process.kill();
        self.process = Self::run(era, &self.port).await;
    }

    /// Runs one of the fixture's controls, and gives its state.
    async fn control(&self, name: &str) -> Value {
        Answer::to(http().get(format!("{}/{name}", self.port.url()))).await.body
    }

    /// For each open session, who has used it.
    async fn session_users(&self) -> Vec<String> {
        let state = self.control("state").await;
        let sessions = state["sessions"].as_object().unwrap().values();
        let mut users: Vec<_> = sessions.map(Value::to_string).collect();
        users.sort();
        users
    }
}

/// What holds in either era, for two people at once.
async fn two_people_work(server: &Server) -> (Stack, Client, Client) {
    let secret = "headers = { Authorization = 'Bearer for-hr' }";
    let stack = Stack::gateway(&(config(&[server.port.url()]) + secret)).await;
    let [chen, patel] = stack.clients(["chen", "patel"]).await;

    let people = [("chen", &chen), ("patel", &patel)].into_iter().cycle().take(20);
    join_all(people.map(async |(user, client)| {
        let balance = client.call_ok("hr_leave_balance", json!({ "office": "Zürich" })).await;
        assert_eq!(balance, json!({ "user": user, "office": "Zürich", "days": 12 }));
    }))
    .await;

    let request = chen.call_request("hr_headers", &json!({})).bearer_auth("chens-own");
    let request = request.header("mcp-session-id", "mine").header("x-user", "ruiz");
    let headers = Answer::to(request).await.result()["data"].clone();
    assert_eq!([&headers["authorization"], &headers["x-user"]], ["Bearer for-hr", "chen"]);
    assert!(headers["x-loggia-assertion"].is_string(), "{headers}");
    assert!(headers["cookie"].is_null() && headers["mcp-session-id"] != "mine", "{headers}");

    assert_eq!(chen.call_ok("hr_handbook", json!({})).await, "Be kind.");
    assert_eq!(chen.call_ok("hr_report", json!({})).await, "Ready.");
    let badge = chen.call("hr_badge", json!({})).await.result().clone();
    assert_eq!([&badge["data"], &badge["images"][0]["mimeType"]], ["Your badge.", "image/png"]);
    let payslip = chen.call("hr_payslip", json!({})).await;
    assert_eq!(payslip.refusal(), (422, "app_refused"));
    assert_eq!(payslip.result()["message"], "Payroll is closed until Monday.");

    // "Not destructive" is not "read-only".
    let bonus = approved_input(&patel, "hr_pay_bonus", json!({ "amount": 5 })).await;
    server.control("expire").await;
    let repeats = join_all((0..4).map(async |_| {
        for _ in 0..25 {
            patel.call("hr_pay_bonus", bonus.clone()).await;
        }
    }));
    repeats.await;
    assert_eq!(patel.call("hr_pay_bonus", bonus).await.result()["data"]["result"]["data"], "Paid.");
    let payments = server.control("state").await["payments"].take();
    assert_eq!(payments, json!([{ "user": "patel", "amount": 5 }]));
    (stack, chen, patel)
}

#[tokio::test]
async fn a_server_with_sessions_has_one_for_each_sign_in() {
    let server = Server::start("legacy").await;
    let (stack, chen, patel) = two_people_work(&server).await;
    chen.call_ok("hr_handbook", json!({})).await;
    let again = stack.client("chen").await;
    assert_eq!(server.session_users().await, [r#"["chen"]"#, r#"["chen"]"#, r#"["patel"]"#]);

    // It pings on both streams, and asks for what the gateway never declared.
    assert_eq!(again.call_ok("hr_survey", json!({})).await, "The client said -32601.");

    again.call_ok("hr_unlock", json!({})).await;
    eventually_eq("the new tool", ["hr_org_chart"], async || again.tools("hr_org").await).await;
    assert_eq!([chen.tools("hr_org").await, patel.tools("hr_org").await], [[""; 0]; 2]);

    assert_eq!(chen.sign_out().await, 303);
    assert_eq!(again.sign_out().await, 303);
    eventually_eq("the sessions", [r#"["patel"]"#], async || server.session_users().await).await;
    stack.write_config("");
    eventually_eq("the sessions", [""; 0], async || server.session_users().await).await;
    eventually_eq("the streams", 0, async || server.control("state").await["streams"].take()).await;
}

#[tokio::test]
async fn a_server_without_sessions_is_watched_once_for_everyone() {
    let server = Server::start("modern").await;
    let (_stack, chen, _) = two_people_work(&server).await;
    assert_eq!(chen.call("hr_survey", json!({})).await.refusal(), (409, "input_required"));
    eventually_eq("the streams", 1, async || server.control("state").await["streams"].take()).await;
}

#[tokio::test]
async fn the_page_follows_a_server_through_new_tools_an_upgrade_and_a_rollback() {
    let (mut server, browser) = tokio::join!(Server::start("legacy"), Browser::start());
    let stack = Stack::gateway(&config(&[server.port.url()])).await;
    let tab = stack.open_as(&browser, "chen", "/apps/hr/").await;
    tab.wait_for_text("Hr has no pages").await;
    let script = stack.client("chen").await;

    for next in ["modern", "legacy"] {
        tab.wait_for_tool("hr_pay_bonus").await;
        let bonus = json!({ "amount": 5 });
        let id = id_in(&tab.call("hr_pay_bonus", bonus.clone()).await);
        tab.click(button("Approve")).await;
        tab.wait_for_text("Approved, not yet run").await;
        assert_eq!(tab.call_ok("hr_pay_bonus", naming(&id, bonus)).await, "Paid.");
        tab.wait_for_no_text("Approved, not yet run").await;

        server.control("grow").await;
        tab.wait_for_tool("hr_org_chart").await;
        assert_eq!(tab.call_ok("hr_org_chart", json!({})).await, "Flat.");

        server.replace_with(next).await;
        eventually_eq("a call", 200, async || script.call("hr_handbook", json!({})).await.status)
            .await;
        eventually_eq("the page's tools", (true, false), async || {
            let tools = tab.tools("hr_").await;
            let has = |name| tools.iter().any(|tool| tool == name);
            (has("hr_handbook"), has("hr_org_chart"))
        })
        .await;
    }
}

#[tokio::test]
async fn try_finds_a_server_and_the_doctor_sums_it_up() {
    let server = Server::start("legacy").await;
    let stack = Stack::gateway(&(config(&[server.port.url()]) + "exclude = ['payslp']")).await;
    let doctor = stack.run(&["doctor", "hr"]).await;
    for words in ["read only (8)", "need approval (1): pay_bonus", r#"did you mean "payslip"?"#] {
        assert!(doctor.output.contains(words), "{doctor:?}");
    }
    assert!(!doctor.status.success());
    assert_eq!(server.session_users().await, [""; 0]);

    let mut command = binary("loggia");
    command.args(["try", "--port=0", "--user-header=X-User", &format!("hr={}", server.port)]);
    let mut trial = Process::spawn(command);
    let line = trial.wait_for_line("Open ").await;
    assert!(trial.log().contains("an MCP server at /mcp"), "{}", trial.log());
    let url = line.split(' ').find(|word| word.starts_with("http")).unwrap();
    let you = Client::new(url).sign_in("you").await;
    assert_eq!(you.call_ok("hr_leave_balance", json!({ "office": "Oslo" })).await["user"], "you");
}
