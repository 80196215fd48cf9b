//! The browser does not say which frame has gone to another site, and an image has no bridge to ask.

use axum::{
    Router,
    response::{Html, Redirect},
    routing::get,
};
use loggia_tests::{Browser, Frame, Mock, Stack, eventually_eq, link};

async fn wait_for_removal(frame: &Frame) {
    let is_gone = async || frame.try_eval("0").await.is_err_and(|it| it == "the frame is gone");
    eventually_eq("the frame's removal", true, is_gone).await;
}

#[tokio::test]
async fn another_site_never_stays_in_a_hidden_frame_and_an_app_s_own_image_comes_back() {
    let site = Mock::serve(Router::new().fallback(Html("Another site")));
    let image = ([("content-type", "image/svg+xml")], "<svg xmlns='http://www.w3.org/2000/svg'/>");
    let routes =
        Router::new().route("/logo", get(image)).route("/out", get(Redirect::to(&site.url())));
    let app = Mock::serve(routes.fallback(Html("<!doctype html><a href=/out>Out</a>")));
    let stack = Stack::gateway(&(app.config("files", "none") + &app.config("wiki", "none"))).await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/apps/files/logo").await;
    let first = tab.app("files").await;

    tab.click(link("Wiki")).await;
    tab.app("wiki").await.click(link("Out")).await;
    tab.wait_for_text("Wiki leads to").await;
    wait_for_removal(&first).await;
    tab.app("files").await;
    tab.click(link("Files")).await;
    tab.wait_for("document.querySelector('iframe:not([inert], [hidden])')?.title === 'Files'")
        .await;
    assert!(!tab.text().await.contains("leads to"));

    tab.click(link("Wiki")).await;
    let files = tab.app("files").await;
    files.eval(&format!("void setTimeout(() => (location = '{}'))", site.url())).await;
    wait_for_removal(&files).await;
}
