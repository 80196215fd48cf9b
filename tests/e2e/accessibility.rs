//! axe-core finds no violation on any screen or dialog of the demo, and no script throws.

use std::process::{Command, ExitStatus};

use loggia_tests::{Browser, Process, Stack, eventually, workspace};

#[tokio::test]
async fn every_screen_passes_axe_core() {
    let stack = Stack::demo(&[]).await;
    let browser = Browser::start().await;
    // The auditor comes last, to find what the others did.
    for walk in ["page", "agents", "expense", "approvals", "identity", "auditor"] {
        let mut node = Command::new("node");
        node.arg(workspace().join("tests/clients/axe.js"));
        node.args([&browser.endpoint, &stack.url, walk]);
        let mut node = Process::spawn(node);
        assert!(finish(&mut node).await.success(), "{walk}: {}", node.log());
    }
}

/// A walk prints a line for each scan, and may take as long as it needs while the lines come.
pub async fn finish(walk: &mut Process) -> ExitStatus {
    loop {
        let before = walk.log();
        let step = eventually("the next screen", async || match walk.exit_status() {
            None if walk.log() == before => Err("the walk stands still".into()),
            status => Ok(status),
        });
        if let Some(status) = step.await {
            return status;
        }
    }
}
