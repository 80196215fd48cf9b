//! Makes the fixtures of a format, by using a release's binaries. See docs/testing.md.

use std::{env, fs, path::Path, process::Command};

use async_compression::{Level, tokio::bufread::ZstdEncoder};
use axum::Router;
use loggia_tests::{
    APPS, Answer, Browser, Client, Mock, Postgres, Process, Stack, button, eventually_eq, field,
};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

use super::format_1::{CONFIG, items, keyed_call};
use crate::{
    approval::ask,
    filing::{ADD_LINE, CREATE, SUBMIT, report, transport},
    journey::approve,
    privacy::disclose,
    work::{approve_and_call, call_until_ok, draft, file, upload_receipt, wait_for_decision},
};

/// The audit index has a summary for each full block but the first.
const AUDIT_BLOCK: usize = 1024;

#[tokio::test]
#[ignore = "writes fixtures, once for each released format"]
async fn record() {
    let format = env::var("LOGGIA_FORMAT").expect("LOGGIA_FORMAT is the new format's number");
    let wiki = Mock::serve(Router::new());
    let config = format!("{CONFIG}\n{}", wiki.config("wiki", "page"));
    let postgres = Postgres::start().await;
    for postgres in [None, Some(&postgres)] {
        let folder = super::folder(&format, postgres);
        assert!(!folder.exists(), "a released format's fixtures never change");
        let mut stack = match postgres {
            Some(postgres) => Stack::on(postgres, &APPS, &config).await,
            None => Stack::processes(&config).await,
        };
        let notes = work(&mut stack).await;
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("notes.json"), format!("{notes:#}\n")).unwrap();
        for name in APPS.into_iter().chain(["gateway"]) {
            let dump = dump(&stack.database(name), postgres).await;
            let mut packed = Vec::new();
            let mut packer = ZstdEncoder::with_quality(&dump[..], Level::Precise(19));
            packer.read_to_end(&mut packed).await.unwrap();
            fs::write(folder.join(format!("{name}.zst")), packed).unwrap();
        }
    }
}

/// Leaves every server stopped, and returns the notes.
async fn work(stack: &mut Stack) -> Value {
    let [chen, second, patel, tanaka, ruiz] =
        stack.clients(["chen", "chen", "patel", "tanaka", "ruiz"]).await;
    let mut notes = json!({ "chen": chen.cookie, "chen_elsewhere": second.cookie });
    fill_audit_block(&ruiz).await;

    let signed = file_mixed_report(&chen).await;
    eventually_eq("the queue", 4, async || items(&patel).await.len()).await;
    reject(&tanaka, "Night Cab").await;
    patel.call_ok("approvals_triage_batch", json!({})).await;
    let item = async |vendor: &str| json!({ "id": items(&tanaka).await[vendor]["id"] });
    approve_and_call(&tanaka, "approvals_approve_expense", item("Grand Airways").await).await;
    ask(&tanaka, "approvals_approve_expense", item("Atlantic Air").await).await;
    wait_for_decision(&chen, &signed, "approved").await;
    notes["signed_report"] = signed;
    notes["receipt"] = upload_receipt(&chen, "unused.pdf").await;
    file(&chen, "Harbour Ferry").await;
    notes["rejected_late"] = file(&chen, "Airport Bus").await;
    eventually_eq("the queue", 6, async || items(&patel).await.len()).await;

    for (tool, ..) in crate::recovery::STEPS {
        patel.call(&format!("identity_{tool}"), json!({})).await;
    }
    let tool =
        json!({ "name": "edit", "description": "Edits.", "inputSchema": { "type": "object" } });
    let envelope = json!({ "frames": { "wiki": { "tools": [tool] } }, "input": {} });
    let permit = chen.post("/_loggia/call/wiki_edit").body(envelope.to_string());
    let permit = permit.header("content-type", "application/vnd.loggia.frames+json");
    assert_eq!(Answer::to(permit).await.status, 200);
    assert_eq!(keyed_call(&chen).await.status, 200);
    notes["draft"] = draft(&chen, "Oslo Metro").await;

    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/apps/identity/scholarship").await;
    let device = json!({ "authenticatorId": tab.add_authenticator().await });
    disclose(&tab).await;
    tab.goto(&stack.url).await;
    tab.click(button("Passkeys")).await;
    tab.fill(field("Name of a new passkey"), "Laptop").await;
    tab.click(button("Add a passkey")).await;
    tab.wait_for_text("never used").await;
    tab.click(button("Close")).await;
    notes["approved"] = json!(ask(&second, CREATE, report("Confirmed Paris")).await);
    approve(&tab, "Confirmed Paris").await;
    notes["pending"] = json!(ask(&chen, CREATE, report("Confirmed Rome")).await);
    notes["passkey"] = tab.send("WebAuthn.getCredentials", device).await["credentials"][0].take();
    drop(browser);
    fill_audit_block(&ruiz).await;

    // Each of these two apps is left with an event that the other has not had.
    stack.process("expense").terminate().await;
    reject(&tanaka, "Airport Bus").await;
    stack.process("approvals").terminate().await;
    stack.restart("expense").await;
    let day_book = async || call_until_ok(&ruiz, "expense_get_day_book", json!({})).await;
    day_book().await;
    file(&patel, "Late Taxi").await;
    notes["day_book"] = day_book().await["verification"].take();

    let store = stack.store().await;
    eventually_eq("the audit index", 1_i64, async || {
        let count = sqlx::query_scalar::<_, i64>("SELECT COUNT(*) FROM audit_blocks");
        count.fetch_one(store.readers()).await.unwrap()
    })
    .await;
    store.close().await;
    for name in ["gateway", "expense", "identity"] {
        stack.process(name).terminate().await;
    }
    let checkpoint = stack.run(&["audit", "checkpoint"]).await.output;
    notes["checkpoint"] = serde_json::from_str(&checkpoint).unwrap();
    notes["recorded_ms"] = json!(jiff::Timestamp::now().as_millisecond());
    notes
}

async fn fill_audit_block(person: &Client) {
    for _ in 0..AUDIT_BLOCK {
        person.call_ok("get_signin_status", json!({})).await;
    }
}

/// Signs two lines that triage approves and two that it flags, and returns the report's id.
async fn file_mixed_report(person: &Client) -> Value {
    let id = person.call_ok(CREATE, report("Lisbon workshop")).await["report_id"].take();
    person.call_ok(ADD_LINE, transport("City Tram", 20.00)).await;
    person.call_ok(ADD_LINE, transport("Night Cab", 21.00)).await;
    for (airline, amount) in [("Atlantic Air", 640.00), ("Grand Airways", 700.00)] {
        let mut flight = transport(airline, amount);
        flight["category"] = json!("airfare");
        let line = person.call_ok(ADD_LINE, flight).await["line_id"].take();
        let receipt = upload_receipt(person, &format!("{airline}.pdf")).await;
        let link = json!({ "line_id": line, "receipt_id": receipt });
        person.call_ok("expense_link_receipt", link).await;
    }
    approve_and_call(person, SUBMIT, json!({})).await;
    id
}

async fn reject(manager: &Client, vendor: &str) {
    let input = json!({ "id": items(manager).await[vendor]["id"], "reason": "Not for work" });
    assert_eq!(manager.call_by_hand("approvals_reject_expense", input).await.status, 200);
}

/// SQLite's own file, or pg_dump's script with nothing in it that names a schema or needs psql.
async fn dump(url: &str, postgres: Option<&Postgres>) -> Vec<u8> {
    let Some(postgres) = postgres else {
        let file = url.strip_prefix("sqlite:").unwrap();
        assert!(!Path::new(&format!("{file}-wal")).exists(), "{file} is not whole");
        return fs::read(file).unwrap();
    };
    let schema = url.rsplit('=').next().unwrap();
    let mut pg_dump = Command::new("pg_dump");
    pg_dump.args(["--no-owner", "--rows-per-insert=1000", "--schema", schema, &postgres.url()]);
    let dumped = Process::run(pg_dump).await;
    assert!(dumped.status.success(), "{dumped:?}");
    let setup = ["--", "\\", "SET ", "SELECT pg_catalog", "CREATE SCHEMA"];
    let lines = dumped.output.lines().filter(|line| !setup.iter().any(|it| line.starts_with(it)));
    Vec::from_iter(lines).join("\n").replace(&format!("{schema}."), "").into()
}
