//! `loggia check`, and how `loggia serve` starts.

use std::{fs, net::TcpListener};

use loggia_tests::{Client, Finished, Port, Process, Stack, binary, workspace};
use serde_json::{Value, json};
use tempfile::TempDir;

const CENTRAL: &str = r#"public_url = "http://loggia.localhost:8080"
listen = "127.0.0.1:0"
include = ["apps/*.toml"]
signin.demo.personas.chen = { name = "Chen Xiao", roles = ["employee"] }
"#;

fn directory(files: &[(&str, &str)]) -> TempDir {
    let directory = TempDir::new().unwrap();
    fs::create_dir_all(directory.path().join("etc/apps")).unwrap();
    for (name, text) in files {
        fs::write(directory.path().join("etc").join(name), text).unwrap();
    }
    directory
}

fn loggia(directory: &TempDir, arguments: &[&str]) -> std::process::Command {
    let mut command = binary("loggia");
    command.args(arguments).args(["--config", "etc/loggia.toml"]).current_dir(directory);
    command
}

async fn run(directory: &TempDir, arguments: &[&str]) -> Finished {
    Process::run(loggia(directory, arguments)).await
}

#[tokio::test]
async fn check_and_serve_report_every_mistake_in_every_file() {
    let directory = directory(&[
        ("loggia.toml", &format!("{CENTRAL}stroe = 'sqlite:a.db'\nsession.idle = 8\n")),
        ("apps/wiki.toml", "[apps.wiki]\nupstream = 'wiki:80'\nroles = ['employee']\n"),
    ]);
    for command in ["check", "serve"] {
        let Finished { status, output } = run(&directory, &[command]).await;
        assert_eq!(status.code(), Some(1));
        for expected in [
            "3 mistakes",
            "etc/loggia.toml:5: stroe: unknown key\n  fix: did you mean `store`?",
            "etc/loggia.toml:6: session.idle: ",
            "etc/apps/wiki.toml:2: apps.wiki.upstream: ",
        ] {
            assert!(output.contains(expected), "{output}");
        }
    }
    let Finished { status, output } = run(&directory, &["check", "--json"]).await;
    let report: Value = serde_json::from_str(&output).unwrap();
    assert_eq!((status.code(), &report["ok"]), (Some(1), &json!(false)));
    let first = json!({ "file": "etc/loggia.toml", "line": 5, "key": "stroe",
                        "problem": "unknown key", "fix": "did you mean `store`?" });
    assert_eq!(report["mistakes"][0], first);
}

#[tokio::test]
async fn a_rule_for_a_removed_app_fails_check_but_not_the_gateway() {
    let rule = "[[rules]]\nname = 'r'\ntools = ['wiki_*']\neffect = 'deny'\n";
    let directory = directory(&[("loggia.toml", &format!("{CENTRAL}{rule}"))]);
    let checked = run(&directory, &["check"]).await;
    assert!(!checked.status.success() && checked.output.contains("loggia.toml:7"), "{checked:?}");

    let mut gateway = Process::spawn(loggia(&directory, &["serve"]));
    gateway.wait_for_line("listening on").await;
    assert!(gateway.log().contains("can match no app's tool"), "{}", gateway.log());
}

#[tokio::test]
async fn serve_prints_its_address_keeps_its_store_beside_the_config_and_drains() {
    let directory = directory(&[("loggia.toml", CENTRAL)]);
    let mut gateway = Process::spawn(loggia(&directory, &["serve"]));
    let line = gateway.wait_for_line("listening on ").await;
    let address = line.strip_prefix("listening on ").unwrap();

    let request = Client::new(&format!("http://{address}")).get("/.well-known/jwks.json");
    let response = request.header("host", "loggia.localhost:8080").send().await.unwrap();
    assert_eq!(response.status(), 200);
    assert!(directory.path().join("etc/loggia.db").exists());
    assert!(gateway.terminate().await.success());
}

#[tokio::test]
async fn a_taken_port_says_so() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let directory = directory(&[("loggia.toml", &CENTRAL.replace("127.0.0.1:0", &address))]);
    let Finished { status, output } = run(&directory, &["serve"]).await;
    assert!(
        !status.success() && output.contains(&format!("{address}: the port is taken")),
        "{output}"
    );
}

#[tokio::test]
async fn the_policy_manual_holds_for_the_demo() {
    let read = |path| fs::read_to_string(workspace().join(path)).unwrap();
    let manual = read("docs/policy.md");
    let examples = manual.split("```").filter_map(|block| block.strip_prefix("toml"));
    let config = read("config/demo.toml") + &examples.collect::<String>();
    let directory = directory(&[("loggia.toml", &config)]);

    let checked = run(&directory, &["check"]).await;
    assert!(checked.status.success() && checked.output.contains("passed"), "{checked:?}");
    let call = ["--tool", "expense_add_expense_line", "--args", r#"{"amount": 1200}"#];
    let explained =
        run(&directory, &[&["explain", "--roles", "employee"], &call[..]].concat()).await;
    assert!(explained.status.success() && manual.contains(&explained.output), "{explained:?}");
}

#[tokio::test]
async fn a_mistake_elsewhere_does_not_stop_a_command_on_the_store() {
    let stack = Stack::gateway("").await;
    stack.client("chen").await;
    let revoke = || Process::run(stack.loggia(&["sessions", "revoke", "chen"]));
    stack.write_config("store = 'mysql://db'");
    assert!(revoke().await.output.contains("store: the store is SQLite or PostgreSQL"));
    stack.write_config("lisen = 1\ninclude = ['absent.toml']");
    let Finished { output, .. } = revoke().await;
    assert!(output.ends_with("1 revoked\n"), "{output}");
}

#[tokio::test]
async fn serve_says_that_its_database_does_not_answer() {
    let port = Port::reserve();
    let config = format!("{CENTRAL}store = 'postgres://loggia:hunter2@{port}/loggia'");
    let Finished { output, .. } = run(&directory(&[("loggia.toml", &config)]), &["serve"]).await;
    assert!(output.contains("does not answer") && !output.contains("hunter2"), "{output}");
}
