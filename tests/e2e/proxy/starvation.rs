//! Neither a log that nobody reads nor a hung app stops the gateway from serving the rest.

use std::{
    fs::File,
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use axum::Router;
use futures_util::future::join_all;
use loggia_tests::{Mock, Process, Stack, WAIT_TIMEOUT, Wire, eventually_eq};
use tokio::{
    sync::{Barrier, watch},
    time::timeout,
};

use crate::limits::restart_after;

#[tokio::test]
async fn an_unread_log_holds_up_no_request_and_says_how_much_it_lost() {
    let mut stack = Stack::gateway("log.access = true").await;
    let pipe = stack.directory().join("log");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let _unread = File::options().read(true).write(true).open(&pipe).unwrap();
    let serve = stack.loggia(&["serve"]);
    let mut shell = Command::new("sh");
    shell.args(["-c", "exec \"$0\" \"$@\" 2>log"]).arg(serve.get_program());
    shell.args(serve.get_args()).current_dir(stack.directory());
    stack.process("gateway").kill();
    *stack.process("gateway") = Process::serve(shell, stack.port("gateway")).await;

    let (client, path) = (stack.anonymous(), format!("/{}", "x".repeat(30_000)));
    for _ in 0..200 {
        timeout(WAIT_TIMEOUT, client.get(&path).send()).await.expect("an answer").unwrap();
    }
    let mut reader = Command::new("grep");
    reader.args(["-m1", "log lines were dropped"]).arg(&pipe);
    assert!(Process::run(reader).await.output.contains("dropped="));

    // With the reader gone, the pipe fills again.
    for _ in 0..10 {
        client.get(&path).send().await.unwrap();
    }
    assert!(stack.process("gateway").terminate().await.success());
}

#[tokio::test]
async fn a_hung_app_leaves_open_files_for_another() {
    const HUNG: usize = 600;
    const AT_ONCE: usize = 80;
    // Requests that have reached the hung app, or have been turned away.
    let settled = Arc::new(AtomicUsize::default());
    let (release, released) = watch::channel(false);
    let reached = settled.clone();
    let hung = Mock::serve(Router::new().fallback(move || {
        reached.fetch_add(1, SeqCst);
        let mut released = released.clone();
        async move { _ = released.wait_for(|it| *it).await }
    }));
    let together = Arc::new(Barrier::new(AT_ONCE));
    let well = Mock::serve(Router::new().fallback(async move || _ = together.wait().await));
    let mut stack =
        Stack::gateway(&(hung.config("hung", "none") + &well.config("well", "none"))).await;
    let chen = stack.client("chen").await;
    restart_after(&mut stack, "ulimit -n 1024").await;

    let cookie = chen.cookie.as_deref().unwrap();
    let head = format!("GET /apps/hung/ HTTP/1.1\nHost: loggia.localhost\nCookie: {cookie}\n\n");
    for _ in 0..HUNG {
        let mut wire = Wire::to(stack.port("gateway")).await;
        wire.send(&head).await;
        let settled = settled.clone();
        tokio::spawn(async move {
            if wire.head().await.status() == 503 {
                settled.fetch_add(1, SeqCst);
                wire.rest().await;
            }
        });
    }
    eventually_eq("the settled requests", HUNG, async || settled.load(SeqCst)).await;

    let status = async |path| chen.get_status(path).await;
    let answers =
        timeout(WAIT_TIMEOUT, join_all((0..AT_ONCE).map(|_| status("/apps/well/")))).await;
    assert_eq!(answers.expect("every request reaches the app"), [200; AT_ONCE]);
    release.send_replace(true);
    eventually_eq("the app that hung", 200, async || status("/apps/hung/").await).await;
}
