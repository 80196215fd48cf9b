//! The operator's view.

use std::fs;

use loggia_tests::{Answer, Browser, Client, Estate};

#[tokio::test]
async fn an_operator_sees_a_copy_go_down_and_a_file_that_was_not_applied() {
    let mut estate = Estate::processes("").await;
    let browser = Browser::start().await;
    let tab = estate.open_as(&browser, "ruiz", "/status").await;
    for text in ["3 of 3", "identity → approvals", "Up to date", "loggia.toml"] {
        tab.wait_for_text(text).await;
    }
    assert_eq!(tab.text_of("nav [aria-current=page]").await, "Status");

    estate.anonymous().post("/apps/expense/hooks/push").send().await.unwrap();
    tab.wait_for_text("Expenses may need the setting routes").await;

    estate.write_config(
        "[[rules]]\nname = 'no-lines'\neffect = 'deny'\nroles = ['employees']\n\
         tools = ['expense_add_expense_line', 'expense_ad_expense_line']",
    );
    tab.wait_for_text("expense_ad_expense_line matches none of the tools").await;
    tab.wait_for_text("Did you mean expense_add_expense_line?").await;
    tab.wait_for_text("grants the role \"employees\"").await;
    assert_eq!(tab.text().await.matches("matches no tool").count(), 1);

    estate.process("identity").kill();
    tab.wait_for_text("2 of 3").await;
    tab.wait_for_text("identity → approvals is held up").await;
    let good = fs::read_to_string(estate.config_file()).unwrap();
    fs::write(estate.config_file(), format!("lisen = 1\n{good}")).unwrap();
    tab.wait_for_text("loggia.toml:1 lisen: unknown key").await;
    tab.wait_for_text("did you mean listen?").await;

    estate.write_config("operators.roles = ['manager']");
    tab.wait_for_text("The status cannot be shown").await;
    tab.wait_for("!document.getElementById('status-link')").await;
    assert!(!tab.text().await.contains("2 of 3"));
    browser.assert_no_errors();
}

#[tokio::test]
async fn nobody_else_sees_it() {
    let estate = Estate::gateway("").await;
    let ask = async |client: Client| Answer::to(client.get("/_loggia/status")).await;
    assert_eq!(ask(estate.anonymous()).await.refusal(), (401, "not_signed_in"));
    assert_eq!(ask(estate.client("tanaka").await).await.refusal(), (403, "role_required"));
    assert!(estate.client("tanaka").await.surface().await.get("operator").is_none());
}
