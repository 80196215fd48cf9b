//! Apps with `tools = "page"`, which register their tools in their own frames.

mod differential;
mod injection;
mod loading;
mod misbehaving;
mod own_login;
mod policy;
mod readiness;

use std::fs;

use axum::{
    Router,
    http::{StatusCode, Uri, header::CONTENT_TYPE},
    response::{Html, IntoResponse},
    routing::get,
};
use loggia_tests::{Browser, Mock, Stack, Tab, workspace};

/// Serves a folder of tests/fixtures, to any method.
fn fixture(folder: &'static str) -> Router {
    Router::new().fallback(async move |uri: Uri| {
        let name = Some(&uri.path()[1..]).filter(|it| it.contains('.')).unwrap_or("index.html");
        let kind = if name.ends_with(".js") { "text/javascript" } else { "text/html" };
        match fs::read(workspace().join("tests/fixtures").join(folder).join(name)) {
            Ok(file) => ([(CONTENT_TYPE, kind)], file).into_response(),
            Err(_) => StatusCode::NO_CONTENT.into_response(),
        }
    })
}

/// A document that runs `script`, which has `tool(name, execute, rest)` to register with.
fn document(script: &str) -> Html<String> {
    Html(format!(
        "<!doctype html><title>App</title><body><script>
         const tool = (name, execute, rest) =>
           document.modelContext.registerTool({{name, description: name, execute, ...rest}});
         {script}</script>"
    ))
}

fn running(script: &str) -> Router {
    Router::new().route("/", get(document(script)))
}

/// Chen at the page's home, with page apps that she has not opened.
struct Scene {
    tab: Tab,
    browser: Browser,
    stack: Stack,
    apps: Vec<Mock>,
    config: String,
}

impl Scene {
    /// `extra` follows the last app's table.
    async fn new<const N: usize>(apps: [(&str, Router); N], extra: &str) -> Self {
        let (ids, apps): (Vec<_>, Vec<_>) =
            apps.into_iter().map(|(id, router)| (id, Mock::serve(router))).unzip();
        let config: String =
            ids.iter().zip(&apps).map(|(id, app)| app.config(id, "page")).collect();
        let config = format!("surface.max_changes = 0\n{config}");
        let stack = Stack::gateway(&format!("{config}{extra}")).await;
        let browser = Browser::start().await;
        let tab = stack.open_as(&browser, "chen", "/").await;
        Self { tab, browser, stack, apps, config }
    }
}
