//! The bridge gets into every document of a page app, whatever the app sends.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use async_compression::tokio::bufread::{BrotliEncoder, GzipEncoder, ZlibEncoder, ZstdEncoder};
use axum::{
    Router,
    body::Body,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Redirect},
    routing::get,
};
use futures_util::{StreamExt, stream};
use loggia_tests::Tab;
use serde_json::json;
use tokio::io::{AsyncRead, AsyncReadExt};

use super::{Scene, running};

/// Needs no script of its own, so it works under any policy.
const FORM: &str = "<form toolname=NAME tooldescription=é></form>";
const HTML: (&str, &str) = ("content-type", "text/html; charset=utf-8");

async fn all(mut encoder: impl AsyncRead + Unpin) -> Vec<u8> {
    let mut bytes = Vec::new();
    encoder.read_to_end(&mut bytes).await.unwrap();
    bytes
}

async fn visit(tab: &Tab, name: &str) {
    tab.call_ok("open_app", json!({"app": "app", "path": format!("/{name}")})).await;
    tab.wait_for_tool(&format!("app_{name}")).await;
}

#[tokio::test]
async fn any_encoding_and_any_policy() {
    let form = |name: &str| FORM.replace("NAME", name).into_bytes();
    let coded = |name| vec![HTML, ("content-encoding", name)];
    let policy =
        |policy| vec![HTML, ("content-security-policy", policy), ("x-frame-options", "DENY")];
    let scripts = "<script nonce=n>window.ran = 'own'</script><script>window.ran = 'any'</script>";
    let scripted = |name: &str| [scripts.as_bytes(), &form(name)].concat();
    let meta = "<head><meta http-equiv=content-security-policy content=\"script-src 'nonce-n'\">";
    let utf16 = format!("\u{feff}<!doctype html>{}", FORM.replace("NAME", "utf16"));
    let latin = b"<meta charset=latin1><form toolname=latin tooldescription=\xe9></form>";
    let xhtml = "<html xmlns='http://www.w3.org/1999/xhtml'><head></head><body>\
                 <form toolname='xhtml' tooldescription='é'/></body></html>";
    let dynamic = "script-src 'nonce-n' 'strict-dynamic'; require-trusted-types-for 'script'";
    let cases = [
        ("gzip", coded("gzip"), all(GzipEncoder::new(&*form("gzip"))).await, None),
        ("deflate", coded("deflate"), all(ZlibEncoder::new(&*form("deflate"))).await, None),
        ("br", coded("br"), all(BrotliEncoder::new(&*form("br"))).await, None),
        ("zstd", coded("zstd"), all(ZstdEncoder::new(&*form("zstd"))).await, None),
        ("utf16", vec![HTML], utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(), None),
        ("latin", vec![("content-type", "text/html")], latin.to_vec(), None),
        ("xhtml", vec![("content-type", "application/xhtml+xml")], xhtml.into(), None),
        ("none", policy("default-src 'none'; frame-ancestors 'none'"), scripted("none"), None),
        ("nonce", policy("script-src 'nonce-n'"), scripted("nonce"), Some("own")),
        ("dynamic", policy(dynamic), scripted("dynamic"), Some("own")),
        ("inline", policy("script-src 'unsafe-inline'"), scripted("inline"), Some("any")),
        ("meta", vec![HTML], [meta.as_bytes(), &scripted("meta")].concat(), Some("own")),
    ];
    let app = cases.iter().fold(running(""), |app, (name, headers, body, _)| {
        let headers =
            headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        app.route(&format!("/{name}"), get((HeaderMap::from_iter(headers), body.clone())))
    });
    let Scene { tab, .. } = &Scene::new([("app", app)], "").await;
    tab.wait_for_tool("open_app").await;
    tab.app("app").await;
    for (name, _, _, ran) in cases {
        visit(tab, name).await;
        let seen = "[window.ran ?? null, (await document.modelContext.getTools())[0].description]";
        assert_eq!(tab.app("app").await.eval(seen).await, json!([ran, "é"]), "{name}");
    }
}

#[tokio::test]
async fn a_document_streams_and_a_redirect_may_withhold_its_referrer() {
    let opening = format!("<!doctype html>{}{}", FORM.replace("NAME", "early"), " ".repeat(2048));
    let endless = async move || {
        let opening = stream::iter([std::io::Result::Ok(opening)]);
        ([HTML], Body::from_stream(opening.chain(stream::pending())))
    };
    let moved = async || ([("referrer-policy", "no-referrer")], Redirect::to("/endless"));
    let app = Router::new().route("/", get(moved)).route("/endless", get(endless));
    Scene::new([("app", app)], "").await.tab.wait_for_tool("app_early").await;
}

#[tokio::test]
async fn no_cached_copy_lacks_the_bridge_and_an_unchanged_one_is_still_304() {
    let confirmed = Arc::new(AtomicUsize::new(0));
    let count = confirmed.clone();
    let cached = async move |request: HeaderMap| {
        let headers = [
            HTML,
            ("etag", "\"1\""),
            ("last-modified", "Mon, 01 Jan 2024 00:00:00 GMT"),
            ("cache-control", "max-age=3600"),
            ("content-security-policy", "script-src 'nonce-n' 'strict-dynamic'"),
        ];
        if request.get("if-none-match").is_some_and(|tag| tag == "\"1\"")
            || request.contains_key("if-modified-since")
        {
            count.fetch_add(1, SeqCst);
            return (StatusCode::NOT_MODIFIED, headers).into_response();
        }
        (headers, FORM.replace("NAME", "cached")).into_response()
    };
    let scene = Scene::new([("app", running("").route("/cached", get(cached)))], "").await;
    let Scene { tab, stack, config, .. } = &scene;
    let tools_are = async |source: &str| {
        stack.write_config(&config.replace("\"page\"", &format!("{source:?}")));
        let served = "(await (await fetch('/_loggia/surface')).json()).apps[0].tools";
        tab.wait_for(&format!("{served} === '{source}'")).await;
        tab.goto(&format!("{}/apps/app/cached", stack.url)).await;
    };
    tools_are("none").await;
    tab.frame(|url| url.ends_with("/cached")).await;
    tools_are("page").await;
    tab.wait_for_tool("app_cached").await;

    let before = confirmed.load(SeqCst);
    tab.goto(&format!("{}/apps/app/cached", stack.url)).await;
    tab.wait_for_tool("app_cached").await;
    assert_eq!(confirmed.load(SeqCst), before + 1);

    let fetched = tab.app("app").await.eval("await (await fetch('/cached')).text()").await;
    assert_eq!(fetched, FORM.replace("NAME", "cached"), "what a script fetches is left alone");
    tab.reload().await;
    tab.wait_for_tool("app_cached").await;
}

#[tokio::test]
async fn older_spellings_and_polyfills_work_on_the_page_s_own_host_too() {
    let script = "
        'use strict';
        navigator.modelContext = document.modelContext = { registerTool() {} };
        const legacy = (name, execute) => ({ name, description: name, execute });
        navigator.modelContext.provideContext({ tools: [legacy('replaced', () => {})] });
        navigator.modelContext.provideContext({ tools: [legacy('gone', () => {})] });
        navigator.modelContext.registerTool(legacy('ask', (_, client) => {
          navigator.modelContext.unregisterTool('gone');
          return client.requestUserInteraction(async () => 'asked');
        }));";
    let Scene { tab, .. } = &Scene::new([("app", running(script))], "shared_origin = true").await;
    tab.wait_for_tool("app_ask").await;
    assert_eq!(tab.tools("app_").await, ["app_ask", "app_gone"]);
    assert_eq!(tab.call("app_ask", json!({})).await, "asked");
    assert_eq!(tab.tools("app_").await, ["app_ask"]);
}

#[tokio::test]
async fn an_app_s_globals_and_a_library_that_wraps_the_api_change_nothing() {
    let script = "
        var parent = document.body, origin = 'LHR', navigation = {}, performance = 1;
        class Map {}
        function Event() {}
        window.Promise = class extends Promise { static withResolvers };
        const [inner, policy] = [document.modelContext, document.featurePolicy];
        Object.defineProperty(document, 'modelContext', { value: { registerTool(tool) {
          if (policy.features().includes('tools') && policy.allowsFeature('tools')) inner.registerTool(tool);
        } } });
        tool('ask', async () => [(await inner.getTools())[0].origin === location.origin, policy.allowsFeature('camera')]);";
    let Scene { tab, .. } = &Scene::new([("app", running(script))], "").await;
    tab.wait_for_tool("app_ask").await;
    assert_eq!(tab.call("app_ask", json!({})).await, json!([true, false]));
}
