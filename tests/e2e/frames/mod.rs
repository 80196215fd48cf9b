//! Ordinary web apps on the page, and the settings that let them do more.

mod called_from;
mod differential;
mod foreign;
mod responses;
mod settings;
mod workers;

use loggia_tests::{Stack, Tab, eventually_eq};

/// Signs `persona` in, as the form does, and loads `path`.
async fn switch_to(tab: &Tab, stack: &Stack, persona: &str, path: &str) {
    // Away from the page, which would start a new document before the answer came.
    tab.goto(&format!("{}/_loggia/ui.css", stack.url)).await;
    let request =
        format!("{{method: 'POST', body: new URLSearchParams({{persona: '{persona}'}})}}");
    tab.eval(&format!("await fetch('/_loggia/signin/demo', {request})")).await;
    tab.goto(&format!("{}{path}", stack.url)).await;
}

/// Waits until these are the settings that Status suggests for `app`.
pub async fn wait_for_hints(stack: &Stack, app: &str, expected: &[&str]) {
    let operator = stack.client("ruiz").await;
    eventually_eq("the suggested settings", expected, async || {
        let status = operator.get_json("/_loggia/status").await;
        let app = status["apps"].as_array().unwrap().iter().find(|it| it["id"] == app).unwrap();
        let hints = app["hints"].as_array().unwrap().iter();
        Vec::from_iter(hints.map(|hint| hint["setting"].as_str().unwrap().to_owned()))
    })
    .await;
}
