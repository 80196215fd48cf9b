//! The demo binary: what it prints, what it keeps, and whom it lets in.

use std::process::Command;

use loggia_tests::{Client, Port, Process, Stack, binary, http};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::filing::{CREATE, report};

const RESET: &str = "/_loggia/demo/reset";

fn demo(directory: &TempDir, flags: &[&str]) -> Command {
    let mut demo = binary("loggia-demo");
    demo.args(flags).current_dir(directory);
    demo
}

async fn pending(client: &Client) -> Value {
    client.call_ok("approvals_list_expenses", json!({"status": "pending"})).await["total"].take()
}

#[tokio::test]
async fn the_printed_lines_work() {
    let directory = TempDir::new().unwrap();
    let mut demo = Process::spawn(demo(&directory, &["--port", "0"]));
    demo.wait_for_line("Ctrl-C").await;
    let printed = demo.log();
    assert!(printed.contains("--enable-features=WebMCP"), "{printed}");

    let is_command = |line: &&str| line.starts_with("  cookie=") || line.starts_with("  curl ");
    let mut shell = Command::new("sh");
    shell.arg("-ec").arg(printed.lines().filter(is_command).collect::<Vec<_>>().join("\n"));
    let ran = Process::run(shell).await;
    assert!(ran.status.success(), "{ran:?}");
    let answers = serde_json::Deserializer::from_str(&ran.output).into_iter();
    let answers: Vec<Value> = answers.collect::<Result<_, _>>().expect(&ran.output);
    assert_eq!(answers[0]["user"]["sub"], "chen");
    assert_eq!(answers[1]["result"]["ok"], true, "{}", answers[1]);

    let address = printed.split_whitespace().find(|word| word.starts_with("http://")).unwrap();
    let plain = http().get(address.replace("loggia.localhost", "localhost")).send().await.unwrap();
    assert_eq!(plain.headers()["location"], format!("{address}/"));
    assert!(demo.terminate().await.success());
}

#[tokio::test]
async fn it_seeds_once_and_keeps_its_data_until_a_reset() {
    let mut stack = Stack::demo(&[]).await;
    let (chen, patel) = (stack.client("chen").await, stack.client("patel").await);
    let reports = async || chen.call_ok("expense_list_expense_reports", json!({})).await;
    let fresh = (pending(&patel).await, reports().await);
    assert_eq!(fresh.0, 40);

    patel.call_ok("approvals_triage_batch", json!({})).await;
    chen.call_ok(CREATE, report("Lisbon workshop")).await;
    let worked = (pending(&patel).await, reports().await);

    stack.restart("gateway").await;
    stack.client("tanaka").await;
    let anonymous = stack.anonymous().post(RESET).send().await.unwrap();
    assert_eq!(anonymous.status(), 401);
    let from_an_app = chen.post(RESET).header("origin", stack.app_url("expense")).send().await;
    assert_eq!(from_an_app.unwrap().status(), 403);
    assert_eq!((pending(&patel).await, reports().await), worked);

    let resets = (0..4).map(|_| chen.post(RESET).send());
    for response in futures_util::future::join_all(resets).await {
        assert!(response.unwrap().status().is_success());
    }
    assert_eq!((pending(&patel).await, reports().await), fresh);
}

#[tokio::test]
async fn personas_leave_loopback_only_when_told_to() {
    let directory = TempDir::new().unwrap();
    let port = Port::reserve();
    let listen = port.to_string();
    let tunnel = ["--listen", &listen, "--public-url", "https://demo.example.com"];

    let refused = Process::run(demo(&directory, &tunnel)).await;
    assert!(!refused.status.success() && refused.output.contains("--allow-remote"), "{refused:?}");

    let allowed = [&tunnel[..], &["--allow-remote", "--shared-origin"]].concat();
    let _demo = Process::serve(demo(&directory, &allowed), &port).await;
    // As a tunnel sends it: plain HTTP to the listener, under the public name.
    let headers = [(reqwest::header::HOST, "demo.example.com".parse().unwrap())];
    let tunnelled = loggia_tests::http_builder().default_headers(headers.into_iter().collect());
    let client = Client { http: tunnelled.build().unwrap(), ..Client::new(&port.url()) };
    client.sign_in("chen").await.call_ok(CREATE, report("Through a tunnel")).await;
}
