//! The identity desk through the kit's test client, on the demo's data file.

mod data;
mod disclosure;
mod lab;
mod privacy;
mod recovery;
mod retention;
mod security;

use loggia_identity::Identity;
use loggia_kit::testing::{Person, Reply, TestApp};
use serde_json::json;

const DATA: &str = include_str!("../../../../config/data/identity.toml");
const PAGES: [&str; 5] = ["/", "/recovery", "/security", "/scholarship", "/lab"];

fn identity(data: &str) -> Identity {
    loggia_kit::data::parse("identity.toml", data).unwrap()
}

async fn desk() -> (TestApp<Identity>, Person) {
    desk_of(identity(DATA)).await
}

async fn desk_of(identity: Identity) -> (TestApp<Identity>, Person) {
    let app = TestApp::new(identity).await;
    let chen = app.person("chen", &["employee"]);
    (app, chen)
}

/// Calls an action that takes no input.
async fn run(person: &Person, action: &str) -> Reply {
    person.call(action, json!({})).await
}

#[tokio::test]
async fn a_fresh_employee_has_a_way_into_each_job() {
    let (app, _) = desk().await;
    app.check_declarations();
    let expected = [
        "start_auth_mission",
        "explain_authority_decision",
        "get_run_receipt",
        "inspect_security_issues",
        "perform_sensitive_change",
        "get_scholarship_status",
    ];
    assert_eq!(app.person("stranger", &["employee"]).tools().await, expected);
}

#[tokio::test]
async fn only_an_employee_has_tools_or_pages() {
    let (app, chen) = desk().await;
    let ruiz = app.person("ruiz", &["auditor"]);
    assert!(ruiz.tools().await.is_empty());
    assert_eq!(run(&ruiz, "start_auth_mission").await.code(), "role_required");
    for path in PAGES {
        assert_eq!(chen.get(path).await.status, 200, "{path}");
        assert_eq!(ruiz.get(path).await.status, 403, "{path}");
    }
}

#[tokio::test]
async fn markup_in_the_data_file_stays_text() {
    let (_app, chen) = desk_of(identity(&DATA.replace("Design archive", "<b>Design</b>"))).await;
    let page = chen.get("/recovery").await.text();
    assert!(page.contains("&lt;b&gt;Design") && !page.contains("<b>"));
}
