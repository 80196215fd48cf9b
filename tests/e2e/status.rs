//! The operator's view.

use std::fs;

use loggia_tests::{Answer, Browser, Client, Stack};

#[tokio::test]
async fn an_operator_sees_a_replica_go_down_and_a_file_that_was_not_applied() {
    let mut stack = Stack::processes("").await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "ruiz", "/status").await;
    for text in ["3 of 3", "identity → approvals", "Up to date", "loggia.toml"] {
        tab.wait_for_text(text).await;
    }
    assert_eq!(tab.text_of("nav [aria-current=page]").await, "Status");

    stack.anonymous().post("/apps/expense/hooks/push").send().await.unwrap();
    tab.wait_for_text("Expenses may need the setting routes").await;

    stack.write_config(
        "[[rules]]\nname = 'no-lines'\neffect = 'deny'\nroles = ['employees']\n\
         tools = ['expense_add_expense_line', 'expense_ad_expense_line']",
    );
    tab.wait_for_text("expense_ad_expense_line matches none of the tools").await;
    tab.wait_for_text("Did you mean expense_add_expense_line?").await;
    tab.wait_for_text("grants the role \"employees\"").await;
    assert_eq!(tab.text().await.matches("matches no tool").count(), 1);

    stack.process("identity").kill();
    tab.wait_for_text("2 of 3").await;
    tab.wait_for_text("identity → approvals is held up").await;
    let good = fs::read_to_string(stack.config_file()).unwrap();
    fs::write(stack.config_file(), format!("lisen = 1\n{good}")).unwrap();
    tab.wait_for_text("loggia.toml:1 lisen: unknown key").await;
    tab.wait_for_text("did you mean listen?").await;

    stack.write_config("operators.roles = ['manager']");
    tab.wait_for_text("The status cannot be shown").await;
    tab.wait_for("!document.getElementById('status-link')").await;
    assert!(!tab.text().await.contains("2 of 3"));
    browser.assert_no_errors();
}

#[tokio::test]
async fn nobody_else_sees_it() {
    let stack = Stack::gateway("").await;
    let ask = async |client: Client| Answer::to(client.get("/_loggia/status")).await;
    assert_eq!(ask(stack.anonymous()).await.refusal(), (401, "not_signed_in"));
    assert_eq!(ask(stack.client("tanaka").await).await.refusal(), (403, "role_required"));
    assert!(stack.client("tanaka").await.surface().await.get("operator").is_none());
}
