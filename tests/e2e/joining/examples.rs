//! The examples, behind `loggia try` and before `loggia doctor`.

use axum::{Router, response::Html, routing::get};
use loggia_tests::{Browser, Client, Mock, Port, Process, eventually_eq};
use serde_json::json;
use tempfile::TempDir;

use super::{Examples, codes, examined, gateway_url, loggia};
use crate::approval::{ask, naming, press};

const PAGE_APP: &str = r#"<!doctype html><title>A site</title><h1>A site</h1><script>
  document.modelContext.registerTool({
    name: "show",
    description: "Shows some text.",
    inputSchema: { type: "object", properties: { text: { type: "string" } } },
    execute: ({ text }) => ({ shown: (document.querySelector("h1").textContent = text) }),
  });
</script>"#;

#[tokio::test]
async fn try_puts_the_examples_and_a_page_app_on_one_page_and_leaves_nothing() {
    let (port, directory) = (Port::reserve(), TempDir::new().unwrap());
    let url = gateway_url(&port);
    let examples = Examples::trusting(&url).await;
    // Like a single-page app, it has its page at every path.
    let site = Mock::serve(Router::new().fallback(get(Html("<h1>A site</h1>"))));
    let (notes, bookmarks) = (examples.notes.url(), examples.bookmarks.to_string());
    let arguments = ["try", &notes, &bookmarks, &site.url(), "--roles", "employee,editor"];
    let mut trial = Process::spawn(loggia(directory.path(), &arguments));
    assert!(trial.wait_for_line("Open ").await.contains(&url));
    let site_id = format!("app-{}", site.port().number());
    assert!(trial.wait_for_line(&site_id).await.contains("page tools"));

    let you = Client::new(&url).sign_in("you").await;
    assert_eq!(you.surface().await["user"]["roles"].as_array().unwrap().len(), 2);
    assert_eq!(you.call_ok("notes_add_note", json!({ "text": "Buy <milk>" })).await, 1);
    let page = async |id: &str| you.get_text(&format!("/apps/{id}/")).await;
    assert!(page("notes").await.contains("Buy &lt;milk&gt;"));
    assert!(page(&site_id).await.contains("A site"));

    let add =
        async || you.call_ok("bookmarks_add_bookmark", json!({ "url": "https://a/<b>" })).await;
    let clear = async |id: &str| you.call("bookmarks_clear_bookmarks", naming(id, json!({}))).await;
    let approved = async || {
        let id = ask(&you, "bookmarks_clear_bookmarks", json!({})).await;
        press(&you, &id, "approve").await;
        id
    };
    assert_eq!(clear("").await.refusal(), (409, "empty"));
    add().await;
    assert!(page("bookmarks").await.contains("https://a/&#60;b&#62;"));
    let outdated = approved().await;
    add().await;
    assert_eq!(clear(&outdated).await.refusal().0, 409);
    assert_eq!(clear(&approved().await).await.result()["data"]["deleted"], 2);
    eventually_eq("the tools to follow the state", 2, async || you.tools("bookmarks_").await.len())
        .await;

    let (passed, apps) = examined(loggia(directory.path(), &["doctor", &notes])).await;
    assert_eq!((passed, codes(&apps[0])), (false, vec!["cannot_sign"]));

    assert!(trial.terminate().await.success());
    assert_eq!(directory.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn an_agent_in_the_browser_uses_each_and_their_pages_follow() {
    let (port, directory) = (Port::reserve(), TempDir::new().unwrap());
    let url = gateway_url(&port);
    let examples = Examples::trusting(&url).await;
    let site = Mock::serve(Router::new().fallback(get(Html(PAGE_APP))));
    let site = format!("site={}", site.url());
    let arguments = ["try", &examples.notes.url(), &examples.bookmarks.url(), &site];
    let mut trial = Process::spawn(loggia(directory.path(), &arguments));
    trial.wait_for_line("Open ").await;
    let browser = Browser::start().await;
    browser.set_cookie(&url, &Client::new(&url).sign_in("you").await.cookie.unwrap()).await;

    for (id, tool, field, value) in [
        ("site", "site_show", "text", "Hello from a page tool"),
        ("notes", "notes_add_note", "text", "Buy milk"),
        ("bookmarks", "bookmarks_add_bookmark", "url", "https://example.com/"),
    ] {
        let tab = browser.open(&format!("{url}/apps/{id}/")).await;
        tab.app(id).await.wait_for("document.querySelector('h1, form') !== null").await;
        tab.wait_for_tool(tool).await;
        let result = tab.call(tool, json!({ field: value })).await;
        assert_ne!(result["ok"], false, "{result}");
        tab.app(id).await.wait_for_text(value).await;
    }
}

#[tokio::test]
async fn try_says_why_an_app_gives_no_tools() {
    let (elsewhere, directory) = (Port::reserve(), TempDir::new().unwrap());
    let stopped = Process::run(loggia(directory.path(), &["try", &elsewhere.url()])).await;
    assert!(!stopped.status.success() && stopped.output.contains("is an app running at"));

    let examples = Examples::trusting(&gateway_url(&elsewhere)).await;
    let notes = examples.notes.url();
    let twice = Process::run(loggia(directory.path(), &["try", "--port=0", &notes, &notes])).await;
    assert!(twice.output.contains("two apps would have the id `notes`"), "{twice:?}");
    let mut trial = Process::spawn(loggia(directory.path(), &["try", "--port=0", &notes]));
    trial.wait_for_line("fix: start it with the issuer http://loggia.localhost:").await;
}

#[tokio::test]
async fn the_doctor_passes_both_with_no_gateway_and_no_config() {
    let (port, directory) = (Port::reserve(), TempDir::new().unwrap());
    let examples = Examples::trusting(&gateway_url(&port)).await;
    for (port, id, tools) in [(&examples.notes, "notes", 1), (&examples.bookmarks, "bookmarks", 3)]
    {
        let (passed, apps) = examined(loggia(directory.path(), &["doctor", &port.url()])).await;
        assert_eq!(
            apps,
            [json!({ "app": id, "url": port.url() + "/", "tools": tools, "findings": [] })]
        );
        assert!(passed);
        let renamed = format!("other={}", port.url());
        let refused = Process::run(loggia(directory.path(), &["doctor", &renamed])).await;
        assert!(refused.output.contains(&format!("it expects the id {id:?}")), "{refused:?}");
    }
    assert_eq!(directory.path().read_dir().unwrap().count(), 0);
}
