//! A store that the last release is still using.

use std::time::Duration;

use loggia_tests::{Process, Stack};

use super::execute;

#[tokio::test]
async fn a_store_is_upgraded_only_once_the_older_release_has_stopped() {
    let mut stack = Stack::gateway("").await;
    stack.process("gateway").terminate().await;
    let older = stack.store().await;
    execute(&older, "DELETE FROM migrations WHERE owner = 'gateway/notices' AND version > 1").await;
    let poll = async {
        loop {
            execute(&older, "SELECT * FROM signing_keys").await;
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    };
    tokio::select! {
        refused = Process::run(stack.loggia(&["sessions", "list"])) => {
            assert!(refused.output.contains("an older release is using the store"), "{refused:?}");
        }
        () = poll => {}
    }
    assert_eq!(older.version("gateway/notices").await.unwrap(), 1);

    older.close().await;
    stack.run_ok(&["audit", "verify"]).await;
}
