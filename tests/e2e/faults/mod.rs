//! Mixed load while apps hang, reset, answer garbage and are killed, the gateway is killed, and its
//! disk fills. Calls come from the page and from `/mcp`, for each source that the gateway calls itself.

mod caller;
mod load;
mod outside;
mod saboteur;

use std::{collections::BTreeSet, process::Command};

use futures_util::future::join_all;
use loggia_database::Database;
use loggia_tests::{Agent, Process, Stack, eventually, eventually_eq};
use serde_json::{Value, json};

use self::{
    caller::Caller,
    load::Load,
    outside::Titles,
    saboteur::{Fault, Saboteur},
};
use crate::{filing::CREATE, limits::restart_after};

#[tokio::test]
async fn no_acknowledged_change_is_lost_or_doubled_and_a_healthy_app_is_served_throughout() {
    let mut stack = Stack::processes("").await;
    let expense = Saboteur::before(stack.port("expense")).await;
    let approvals = Saboteur::before(stack.port("approvals")).await;
    let (to_expense, to_approvals) = (expense.port.url(), approvals.port.url());
    let done_outside = Titles::default();
    let mock = outside::serve(&done_outside);
    let outside = [Saboteur::before(mock.port()).await, Saboteur::before(mock.port()).await];
    stack.write_config(&format!(
        "apps.expense.upstream = {to_expense:?}\napps.approvals.upstream = {to_approvals:?}\n{}",
        outside::config(&outside[0].port.url(), &outside[1].port.url())
    ));
    // A write past the limit on a file's size then fails as on a full disk, without a signal.
    restart_after(&mut stack, "trap '' XFSZ").await;
    let [chen, patel, tanaka, moreau] = stack.clients(["chen", "patel", "tanaka", "moreau"]).await;
    let agent = Agent::connect(&moreau, &[]).await;
    let mut callers = vec![Caller::new(&moreau, Some(&agent), CREATE)];
    for tool in ["api_add", "api_pay", "mcp_add", "mcp_pay"] {
        callers.extend([None, Some(&agent)].map(|agent| Caller::new(&moreau, agent, tool)));
    }

    let load = Load::default();
    tokio::join!(
        load.file_reports(&chen, "Chen"),
        load.file_reports(&patel, "Patel"),
        load.browse(&tanaka),
        load.use_healthy_app(&moreau, &agent),
        join_all(callers.iter().map(|caller| caller.run(&load))),
        break_things(&mut stack, [&expense, &approvals], &outside, &load, &callers),
    );

    let done = check_changes(&stack, &load, &done_outside).await;
    callers.iter().for_each(|caller| caller.assert_told_the_truth(&done));
    let ruiz = stack.client("ruiz").await;
    let day_book = ruiz.call_ok("expense_get_day_book", json!({})).await;
    assert_eq!(day_book["verification"]["intact"], true, "{day_book}");
    assert!(stack.process("gateway").terminate().await.success());
    let verified = Process::run(stack.loggia(&["audit", "verify"])).await;
    assert!(verified.status.success(), "{verified:?}");
    for server in ["gateway", "expense", "approvals"] {
        assert!(!stack.process(server).log().contains("panicked"), "{server}");
    }
}

async fn break_things(
    stack: &mut Stack,
    saboteurs: [&Saboteur; 2],
    outside: &[Saboteur; 2],
    load: &Load,
    callers: &[Caller<'_>],
) {
    let keep_serving = || advance("the healthy app's answers", 3, || load.served.get());
    let notice = || advance("failures", 3, || load.failures.get());
    let recover = || advance("submissions", 2, || load.submitted.borrow().len());
    let all_callers_succeed =
        || join_all(callers.iter().map(|it| advance("successes", 1, || it.successes.get())));
    let spoil = async |saboteurs: &[&Saboteur]| {
        for fault in [Fault::Hang, Fault::Reset, Fault::Garbage] {
            for saboteur in saboteurs {
                saboteur.begin(fault).await;
                keep_serving().await;
                saboteur.end();
            }
        }
    };
    let [api, mcp] = outside.each_ref().map(|saboteur| [saboteur]);
    tokio::join!(recover(), all_callers_succeed());
    tokio::join!(spoil(&saboteurs), spoil(&api), spoil(&mcp));
    for app in ["expense", "approvals"] {
        recover().await;
        stack.process(app).kill();
        tokio::join!(notice(), keep_serving());
        stack.restart(app).await;
    }

    // Killed while an app has acted and its answer is on the way, and then at any moment.
    for held in [&[saboteurs[0], &outside[0]][..], &[saboteurs[1], &outside[1]], &[]] {
        if held.is_empty() {
            recover().await;
        }
        join_all(held.iter().map(|saboteur| saboteur.begin(Fault::Hang))).await;
        let _restarting = load.restart.lock().await;
        stack.process("gateway").kill();
        held.iter().for_each(|saboteur| saboteur.end());
        stack.restart("gateway").await;
    }

    recover().await;
    limit_file_size(stack, "0").await;
    // Each filer waits out two refusals. Meanwhile each caller's write fails too.
    advance("failures", 4, || load.failures.get()).await;
    keep_serving().await;
    limit_file_size(stack, "unlimited").await;
    tokio::join!(recover(), all_callers_succeed());
    load.is_over.set(true);
}

async fn advance(what: &str, by: usize, count: impl Fn() -> usize) {
    let goal = count() + by;
    let probe = async || (count() >= goal).then_some(()).ok_or(count().to_string());
    eventually(&format!("{what} to reach {goal}"), probe).await;
}

async fn limit_file_size(stack: &mut Stack, bytes: &str) {
    loggia_tests::skip_postgres_pass();
    let mut prlimit = Command::new("prlimit");
    prlimit.arg(format!("--pid={}", stack.process("gateway").id()));
    prlimit.arg(format!("--fsize={bytes}:"));
    let finished = Process::run(prlimit).await;
    assert!(finished.status.success(), "{finished:?}");
}

/// Returns the title of everything that was made.
async fn check_changes(stack: &Stack, load: &Load, outside: &Titles) -> BTreeSet<String> {
    let documents = column(stack, "expense", "SELECT document FROM reports").await;
    let reports: Vec<Value> = documents.iter().map(|it| it.parse().unwrap()).collect();
    let outside = outside.lock().unwrap().clone();
    let titles = once_each(reports.iter().map(|report| &report["title"]).chain(&outside));
    let lines = reports.iter().flat_map(|report| report["lines"].as_array().unwrap());
    let merchants = once_each(lines.map(|line| &line["merchant"]));
    assert!(load.created.take().iter().all(|title| titles.contains(title)), "a report is lost");
    assert!(load.added.take().iter().all(|title| merchants.contains(title)), "a line is lost");

    let mut submitted = load.submitted.take();
    submitted.sort();
    assert_eq!(column(stack, "expense", "SELECT hash FROM day_book").await.len(), submitted.len());
    let relayed = async || column(stack, "approvals", "SELECT vendor FROM items").await;
    eventually_eq("what the relay carried", submitted, relayed).await;

    // Whatever ran was in the audit log first, even if nobody heard that it ran.
    stack.chain_audit_log().await;
    let intents = r#"SELECT kept FROM audit JOIN audit_arguments USING (seq)
        WHERE entry LIKE '%"kind":"intent"%'"#;
    let log = column(stack, "gateway", intents).await.concat();
    for title in &titles {
        assert!(
            log.contains(&load::report(title).to_string()),
            "{title} was made without an entry"
        );
    }
    titles
}

fn once_each<'a>(names: impl Iterator<Item = &'a Value>) -> BTreeSet<String> {
    let mut seen = BTreeSet::new();
    for name in names {
        assert!(seen.insert(name.as_str().unwrap().to_owned()), "{name} is there twice");
    }
    seen
}

/// Sorted.
async fn column(stack: &Stack, server: &str, query: &'static str) -> Vec<String> {
    let database = Database::open(&stack.database(server)).await.unwrap();
    let mut values = sqlx::query_scalar(query).fetch_all(database.readers()).await.unwrap();
    values.sort();
    values
}
