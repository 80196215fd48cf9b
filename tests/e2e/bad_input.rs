//! A mistake gets an answer that names its cause, and changes nothing.

use std::{fs, net::TcpListener};

use axum::Router;
use loggia_tests::{APPS, Answer, Finished, Mock, Process, Stack, binary, workspace};
use serde_json::json;
use tempfile::TempDir;

use crate::filing::{ADD_LINE, CREATE, report, transport};

#[track_caller]
fn assert_fails_saying(finished: &Finished, phrases: &[&str]) {
    let Finished { status, output } = finished;
    assert!(!status.success() && !output.contains("panicked"), "{status}: {output}");
    for phrase in phrases {
        assert!(output.contains(phrase), "{phrase:?} is not in: {output}");
    }
}

async fn serve(config: &str) -> Finished {
    let directory = TempDir::new().unwrap();
    fs::write(directory.path().join("stack.toml"), config).unwrap();
    let mut loggia = binary("loggia");
    loggia.args(["serve", "--config", "stack.toml"]).current_dir(&directory);
    Process::run(loggia).await
}

const CONFIG: &str = r#"public_url = "http://loggia.localhost:8080"
listen = "127.0.0.1:0"

[signin.demo.personas.chen]
name = "Chen Xiao"
roles = ["employee"]

[apps.expense]
upstream = "http://127.0.0.1:9101"
roles = ["employee"]
tools = "server"
"#;

#[tokio::test]
async fn a_config_mistake_names_file_line_and_fix() {
    for (right, wrong, phrases) in [
        ("upstream", "upstraem", ["stack.toml:9", "upstream"]),
        ("\"server\"", "\"sever\"", ["stack.toml:11", "server"]),
        ("\"Chen Xiao\"", "Chen Xiao", ["stack.toml:5", "quote"]),
        ("http://loggia.localhost:8080", "http://work.example.com", ["stack.toml:1", "https"]),
    ] {
        assert_fails_saying(&serve(&CONFIG.replace(right, wrong)).await, &phrases);
    }

    let mut loggia = binary("loggia");
    loggia.args(["serve", "--config", "absent.toml"]);
    assert_fails_saying(&Process::run(loggia).await, &["absent.toml"]);
}

#[tokio::test]
async fn a_taken_port_says_so() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let said = [address.as_str(), "taken"];
    let directory = TempDir::new().unwrap();

    assert_fails_saying(&serve(&CONFIG.replace("127.0.0.1:0", &address)).await, &said);

    let mut demo = binary("loggia-demo");
    demo.args(["--listen", &address]).current_dir(&directory);
    assert_fails_saying(&Process::run(demo).await, &[&address, "taken", "--port"]);

    for app in APPS {
        let mut command = binary(&format!("loggia-{app}"));
        command.args(["--listen", &address, "--issuer", "http://loggia.localhost:8080"]);
        command.arg("--data").arg(workspace().join(format!("config/data/{app}.toml")));
        command.args(["--database", "sqlite:app.db"]).current_dir(&directory);
        assert_fails_saying(&Process::run(command).await, &said);
    }
}

#[tokio::test]
async fn a_bad_call_is_refused_by_name_and_changes_nothing() {
    let stack = Stack::with_apps(&["expense"], "").await;
    let chen = stack.client("chen").await;
    chen.call_ok(CREATE, report("Lisbon workshop")).await;
    let before = chen.call_ok("expense_get_open_report", json!({})).await;
    let line = transport("City Tram", 20.00);
    let text = line.to_string();
    let post =
        async |body: Vec<u8>| Answer::to(chen.call_request(ADD_LINE, &line).body(body)).await;

    for body in [
        text[..text.len() - 1].into(),
        text.replacen('{', r#"{"amount": 1, "#, 1).into(),
        text.replace("20.0", "9007199254740993").into(),
        format!(r#"{{"a": {}{}}}"#, "[".repeat(5000), "]".repeat(5000)).into(),
        b"{\"merchant\": \"\xff\"}".to_vec(),
    ] {
        assert_eq!(post(body).await.refusal(), (400, "malformed_json"));
    }
    let oversized = text.replace("City Tram", &"x".repeat(256 * 1024));
    assert_eq!(post(oversized.into()).await.refusal(), (413, "too_large"));

    for (field, value) in [
        ("amount", Some(json!("twenty"))),
        ("category", Some(json!("yachts"))),
        ("date", Some(json!("yesterday"))),
        ("colour", Some(json!("red"))),
        ("merchant", None),
    ] {
        let mut input = line.clone();
        match value {
            Some(value) => input[field] = value,
            None => drop(input.as_object_mut().unwrap().remove(field)),
        }
        let answer = chen.call(ADD_LINE, input).await;
        assert_eq!(answer.refusal(), (422, "invalid_arguments"), "{field}: {answer:?}");
        assert_eq!(answer.result()["data"]["field"], field, "{answer:?}");
    }

    let unknown = chen.call("expense_add_expense_lines", line.clone()).await;
    assert_eq!(unknown.refusal(), (404, "unknown_tool"));
    assert!(unknown.result()["message"].as_str().unwrap().replace("_lines", "").contains(ADD_LINE));
    let anonymous = stack.anonymous().call(ADD_LINE, line.clone()).await;
    assert_eq!(anonymous.refusal(), (401, "not_signed_in"));

    assert_eq!(chen.call_ok("expense_get_open_report", json!({})).await, before);
}

#[tokio::test]
async fn a_person_is_shown_no_parser_error_backtick_or_advice_for_an_agent() {
    let provider = Mock::serve(Router::new().fallback("not JSON"));
    let issuer = provider.url();
    let oidc = format!(
        "signin.oidc = {{ issuer = {issuer:?}, client_id = 'a', client_secret = 'b', roles.employee = ['Staff'] }}"
    );
    let stack = Stack::with_apps(&["expense"], &oidc).await;
    let chen = stack.client("chen").await;
    let sign_in = || chen.post("/_loggia/signin/demo");
    let handoff = stack.anonymous().get("/_loggia/enter?app=expense");
    for (request, said) in [
        (chen.get("/_loggia/enter?mark=zz"), "“mark” is not valid"),
        (chen.get("/_loggia/audit/entries?since=today"), "“since” is not valid"),
        (chen.get("/_loggia/audit/entries?sub=chen"), "“sub” is not valid"),
        (chen.get("/_loggia/audit/entries?kind=call&kind=call"), "given twice"),
        (chen.get("/_loggia/audit/verification"), "for auditors"),
        (chen.get("/_loggia/status"), "who operate"),
        (chen.get("/_loggia/signout"), "cannot be used in this way"),
        (chen.get("/_loggia/live"), "cannot be understood"),
        (chen.get("/_loggia/%ff"), "cannot be understood"),
        (chen.get("/_loggia/signin/oidc"), "not answering as it should"),
        (sign_in().form(&[("next", "/")]), "is missing"),
        (sign_in().form(&[("persona", "nobody")]), "no such persona"),
        (sign_in().json(&json!({})), "not the sign-in form"),
        (handoff, "You are not signed in"),
    ] {
        let request = request.header("sec-fetch-dest", "iframe");
        let response = request.header("sec-fetch-site", "same-origin").send().await.unwrap();
        let page = response.text().await.unwrap();
        assert!(page.starts_with("<!DOCTYPE") && page.contains(said), "{said}: {page}");
        assert!(!page.contains('`') && !page.contains("deserialize"), "{page}");
    }

    let filter = Answer::to(chen.get("/_loggia/audit/entries?before=x")).await;
    assert_eq!(filter.result()["message"], "This request's “before” is not valid.");
    assert_eq!(filter.result()["data"]["cause"], "invalid digit found in string");
    assert_eq!(chen.get("/_loggia/signout").send().await.unwrap().headers()["allow"], "POST");
}
