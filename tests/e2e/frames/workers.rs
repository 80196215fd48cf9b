//! An app with a service worker that answers everything it can from its cache, the hand-off included.

use axum::{
    Router,
    http::{HeaderMap, header},
    response::Html,
    routing::get,
};
use loggia_tests::{Browser, Mock, Stack, eventually_eq, link};

use super::switch_to;

const WORKER: &str = "
    oninstall = (event) => event.waitUntil(caches.open('all').then((cache) => cache.add('/')));
    onactivate = (event) => event.waitUntil(clients.claim());
    onfetch = (event) => {
        const isCached = event.request.mode === 'navigate' && !event.request.url.includes('/live');
        event.respondWith(isCached ? caches.match('/') : fetch(event.request));
    };";

#[tokio::test]
async fn a_worker_works_and_never_shows_one_person_s_data_to_the_next() {
    let page = async |request: HeaderMap| {
        let person = request["remote-user"].to_str().unwrap();
        Html(format!(
            "<!doctype html><p>Notes of {person}</p><a href=/live>Live</a> <a href=/kept>Kept</a>"
        ))
    };
    let allowed =
        [(header::CONTENT_TYPE.as_str(), "text/javascript"), ("service-worker-allowed", "/")];
    let upstream =
        Mock::serve(Router::new().route("/js/sw.js", get((allowed, WORKER))).fallback(page));
    let plain = upstream.config("notes", "none") + "claim_headers = { Remote-User = 'sub' }\n";
    let config = plain.clone() + "allow = ['service-workers']\n";
    let stack = Stack::gateway(&config).await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/apps/notes/").await;
    let install = async |person: &str| {
        let notes = tab.app("notes").await;
        assert!(notes.text().await.contains(&format!("Notes of {person}")));
        assert_eq!(notes.eval("navigator.serviceWorker.controller").await, serde_json::Value::Null);
        notes.eval("void navigator.serviceWorker.register('/js/sw.js', {scope: '/'})").await;
        notes.wait_for("Boolean(navigator.serviceWorker.controller)").await;
        notes
    };

    // The address follows a document from the network and one from the cache, so both have the bridge.
    let notes = install("chen").await;
    for (label, path) in [("Live", "live"), ("Kept", "kept")] {
        notes.click(link(label)).await;
        tab.wait_for(&format!("location.pathname === '/apps/notes/{path}'")).await;
    }
    let on_the_page = "navigator.serviceWorker.getRegistrations().then((all) => all.length)";
    assert_eq!(tab.eval(on_the_page).await, 0);
    switch_to(&tab, &stack, "chen", "/apps/notes/live").await;
    tab.app("notes").await.wait_for("Boolean(navigator.serviceWorker.controller)").await;

    switch_to(&tab, &stack, "patel", "/apps/notes/").await;
    install("patel").await;

    // Someone who may not enter, and goes to the app's own host.
    let chen = stack.client("chen").await;
    stack.write_config(&config.replace("employee", "analyst"));
    eventually_eq("the locked app", "notes", async || {
        chen.surface().await["locked"][0]["id"].clone()
    })
    .await;
    switch_to(&tab, &stack, "chen", "/").await;
    tab.wait_for(
        "performance.getEntriesByType('resource').some((it) => it.name.includes('/enter?'))",
    )
    .await;
    tab.goto(&stack.app_url("notes")).await;
    tab.wait_for_text("app_forbidden").await;

    // A worker outlives the setting that allowed it.
    switch_to(&tab, &stack, "patel", "/apps/notes/").await;
    install("patel").await;
    stack.write_config(&plain);
    eventually_eq("the app", "notes", async || chen.surface().await["apps"][0]["id"].clone()).await;
    switch_to(&tab, &stack, "chen", "/apps/notes/").await;
    assert!(tab.app("notes").await.text().await.contains("Notes of chen"));
}
