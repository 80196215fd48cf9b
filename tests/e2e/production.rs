//! The production example, as it stands in the checkout.

use loggia_tests::{Process, binary, workspace};

#[tokio::test]
async fn it_passes_check_with_its_cases() {
    let mut check = binary("loggia");
    check.args(["check", "--config", "config/production/loggia.toml"]).current_dir(workspace());
    let checked = Process::run(check).await;
    assert!(checked.status.success(), "{}", checked.output);
    assert!(
        checked.output.contains("3 apps") && checked.output.contains("7 cases"),
        "{}",
        checked.output
    );
}
