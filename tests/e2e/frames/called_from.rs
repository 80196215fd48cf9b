//! `called_from` lets in the apps that it names, for what the person may do, and no others.

use axum::{
    Router,
    http::{HeaderMap, Method, header},
    response::Html,
    routing::{any, get},
};
use loggia_tests::{Browser, Mock, Stack, eventually_eq, link};
use serde_json::json;

use super::wait_for_hints;

/// Tries each way of reaching `origin`, and gives what each one got.
const REACH: &str = "async (origin) => {
    const attempt = (start) => new Promise((resolve) => start(resolve, () => resolve('refused')));
    const fetched = (options) => fetch(`${origin}/who`, options).then((it) => it.text(), () => 'refused');
    return Promise.all([
        fetched(),
        fetched({method: 'PUT', headers: {'X-Own': '1'}, body: '1'}),
        attempt((resolve, onerror) => {
            const request = new XMLHttpRequest();
            request.open('GET', `${origin}/who`);
            Object.assign(request, {withCredentials: false, onload: () => resolve(request.responseText), onerror}).send();
        }),
        attempt((resolve, onerror) => document.body.append(Object.assign(
            document.createElement('script'), {src: `${origin}/cached.js`, onload: () => resolve('ran'), onerror}))),
    ]);
}";

#[tokio::test]
async fn a_named_app_fetches_and_embeds_and_no_other_does() {
    let who = async |method: Method, request: HeaderMap| {
        format!("{method} as {}", request["remote-user"].to_str().unwrap())
    };
    let cached =
        [(header::CONTENT_TYPE, "text/javascript"), (header::CACHE_CONTROL, "max-age=600")];
    let widget = Html("<script>parent.postMessage('embedded', '*')</script>");
    let upstream = Mock::serve(
        Router::new()
            .route("/who", any(who))
            .route("/cached.js", get((cached, "")))
            .route("/widget", get(widget))
            .fallback(Html("<!doctype html><body>An app")),
    );
    let app = |id: &str, more: &str| {
        upstream.config(id, "none") + "claim_headers = { Remote-User = 'sub' }\n" + more + "\n"
    };
    let config = [
        app("portal", ""),
        app("rogue", ""),
        app("api", "called_from = ['portal']\nopen = 'never'"),
        app("board", "called_from = ['portal']"),
        app("payroll", "called_from = ['portal']").replace("employee", "manager"),
    ];
    let stack = Stack::gateway(&config.concat()).await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/apps/portal/").await;
    let portal = tab.app("portal").await;
    let reach = |id: &str| format!("({REACH})('{}')", stack.app_url(id));
    let refused = json!(["refused", "refused", "refused", "refused"]);

    let reached = json!(["GET as chen", "PUT as chen", "GET as chen", "ran"]);
    assert_eq!(portal.eval(&reach("api")).await, reached, "with no visit to it");
    assert_eq!(portal.eval(&reach("board")).await, reached);
    assert_eq!(portal.eval(&reach("payroll")).await, refused, "beyond the person's roles");
    let embed = format!(
        "onmessage = ({{data}}) => (window.heard = data);
         document.body.append(Object.assign(document.createElement('iframe'), {{src: '{}/widget'}}))",
        stack.app_url("board")
    );
    portal.eval(&embed).await;
    portal.wait_for("window.heard === 'embedded'").await;
    let handoff = format!("{}/_loggia/enter?person=patel", stack.app_url("api"));
    let options = "{headers: {Accept: 'application/json'}}";
    assert!(portal.try_eval(&format!("await fetch('{handoff}', {options})")).await.is_err());

    tab.click(link("Rogue")).await;
    let rogue = tab.app("rogue").await;
    assert_eq!(rogue.eval(&reach("board")).await, refused, "not even from the cache");
    assert_eq!(portal.eval(&reach("rogue")).await, refused);
    rogue.eval(&embed).await;
    let is_refused = async || {
        let frames = tab.frames();
        let texts = futures_util::future::join_all(frames.iter().map(|it| it.text())).await;
        texts.concat().contains("Only a page on")
    };
    eventually_eq("the refusal", true, is_refused).await;
    assert_eq!(rogue.eval("window.heard ?? null").await, json!(null));
    wait_for_hints(&stack, "board", &[r#"called_from = ["rogue"]"#]).await;

    tab.click(link("Board")).await;
    let board = tab.frame(|url| url.contains("://board.") && url.ends_with('/')).await;
    assert_eq!(board.eval(&reach("portal")).await, refused, "it goes one way");
}
