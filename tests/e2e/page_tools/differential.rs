//! Each fixture runs alone, on Chromium's own WebMCP, and behind the gateway. The two must agree.

use std::process::Command;

use axum::{
    Json, Router,
    http::{HeaderMap, header},
    routing::{get, post},
};
use loggia_tests::{Tab, button, eventually, eventually_eq, link, workspace};
use serde_json::{Value, json};

use super::{Scene, fixture};

struct Pair {
    alone: Tab,
    scene: Scene,
}

impl Pair {
    async fn of(app: Router, first_tool: &str) -> Self {
        let scene = Scene::new([("app", app)], "").await;
        scene.tab.wait_for_tool(&format!("app_{first_tool}")).await;
        let alone = scene.browser.open(&scene.apps[0].url()).await;
        alone.wait_for_tool(first_tool).await;
        let pair = Self { alone, scene };
        pair.assert_same_tools().await;
        pair
    }

    /// Behind the gateway the list is right as soon as a call returns, so only Chromium is waited for.
    async fn assert_same_tools(&self) {
        let behind = tools(&self.scene.tab, "app_").await;
        eventually_eq("the app's tools alone", behind, async || tools(&self.alone, "").await).await;
    }

    /// Calls a tool on both sides, and returns the result that they agree on.
    async fn call(&self, name: &str, input: Value) -> Value {
        let (alone, behind) = self.call_both(name, &input).await;
        assert_eq!(alone["status"], "Completed", "{name} {input}: {alone}");
        assert_eq!(behind, alone["output"], "{name} {input}");
        behind
    }

    /// Calls a tool that fails on both sides, and returns what the gateway's side says.
    async fn fail(&self, name: &str, input: Value) -> String {
        let (alone, behind) = self.call_both(name, &input).await;
        assert_eq!((&alone["status"], &behind["code"]), (&json!("Error"), &json!("tool_failed")));
        behind["message"].as_str().unwrap().into()
    }

    async fn call_both(&self, name: &str, input: &Value) -> (Value, Value) {
        let alone = invoke(&self.alone, name, input).await;
        let mut behind = invoke(&self.scene.tab, &format!("app_{name}"), input).await;
        self.assert_same_tools().await;
        (alone, behind["output"].take())
    }
}

async fn tools(tab: &Tab, prefix: &str) -> Value {
    let script = format!(
        "(await document.modelContext.getTools()).filter((tool) => tool.name.startsWith('{prefix}'))
           .map(({{name, title, description, inputSchema, annotations}}) => JSON.stringify(
             [name.slice({}), title, description, inputSchema, annotations]))",
        prefix.len()
    );
    tab.wait_for(&script).await
}

/// Calls as an agent outside the document does, and so gets an answer when the document is replaced.
async fn invoke(tab: &Tab, name: &str, input: &Value) -> Value {
    tab.send("Page.bringToFront", json!({})).await;
    let tree = tab.send("Page.getFrameTree", json!({})).await;
    let call =
        json!({"frameId": tree["frameTree"]["frame"]["id"], "toolName": name, "input": input});
    let id = tab.send("WebMCP.invokeTool", call).await["invocationId"].take();
    eventually(&format!("the answer of {name}"), async || {
        let mut answers = tab.events("WebMCP.toolResponded").into_iter();
        answers.find(|answer| answer["invocationId"] == id).ok_or("there is none".into())
    })
    .await
}

#[tokio::test]
async fn plain_script() {
    let pair = Pair::of(fixture("script"), "widget").await;
    assert_eq!(pair.call("add", json!({"amount": 2})).await, 2);
    pair.call("add", json!({"amount": "outside the schema"})).await;
    assert_eq!(pair.call("total", json!({})).await, json!({"total": 2}));
    pair.call("reset", json!({})).await;
    pair.call("echo", json!({"approval_id": "the app's own", "deep": [{"a": null}, "é"]})).await;
    for kind in ["text", "empty", "null", "nan", "date", "list", "no", "refusal", "absent"] {
        pair.call("give", json!({"kind": kind})).await;
    }
    assert_eq!(pair.call("paint", json!({})).await, "painted", "in an app that nobody opened");
    assert_eq!(pair.fail("fail", json!({})).await, "The till is locked.");
    assert_eq!(pair.scene.tab.call("app_widget", json!({})).await, "inner");
    assert!(pair.scene.tab.registered_tools().iter().all(|tool| tool.in_top_frame));

    let frame = pair.scene.tab.frame(|url| url.contains("://app.") && url.ends_with('/')).await;
    assert_eq!(frame.eval("await exercise()").await, pair.alone.eval("await exercise()").await);
}

#[tokio::test]
async fn forms() {
    let pair = Pair::of(fixture("forms"), "book").await;
    let input = json!({
        "name": "Ada", "notes": "a\nb", "elements": 5, "reference": "r", "day": "2030-02-01", "odd": "3",
        "level": 500, "colour": "#FF0000", "room": "Blue room", "extras": ["cake"], "agreed": true,
        "days": ["tue"], "size": 2,
    });
    let filled = pair.call("everything", input).await;
    assert!(filled["entries"].as_array().unwrap().contains(&json!(["level", "100"])));
    pair.call("everything", json!({"agreed": "0", "notes": "a\nb", "days": []})).await;
    for input in [
        json!({"name": "Eve", "unknown": 1}),
        json!({"name": null}),
        json!({"odd": "x"}),
        json!({"day": "soon"}),
        json!({"room": "Cellar"}),
        json!({"days": ["mon", "mon"]}),
        json!({"agreed": "on"}),
        json!({"token": "forged"}),
        json!({"fixed": "x"}),
    ] {
        pair.fail("everything", input).await;
    }
    pair.call("everything", json!({})).await;
    assert!(pair.fail("checked", json!({})).await.contains("code: "));
    assert!(pair.fail("silent", json!({})).await.contains("respondWith"));

    pair.call("more", json!({})).await;
    pair.call("late", json!({"word": "hello"})).await;
    pair.call("shadowed", json!({})).await;

    // The page shows the app, since the person has to press the button.
    let (tab, guest) = (&pair.scene.tab, json!({"guest": "Ada"}));
    let (alone, ()) = tokio::join!(invoke(&pair.alone, "book", &guest), async {
        pair.alone.wait_for("document.querySelector('[name=guest]').value").await;
        pair.alone.click(button("Book")).await;
    });
    let (behind, ()) = tokio::join!(invoke(tab, "app_book", &guest), async {
        tab.wait_for("location.pathname === '/apps/app/'").await;
        tab.app("app").await.click(button("Book")).await;
    });
    assert_eq!(behind["output"], alone["output"]);
    assert_eq!(behind["output"]["entries"], json!([["guest", "Ada"]]));
}

#[tokio::test]
async fn several_pages() {
    let pair = Pair::of(fixture("pages"), "check_first").await;
    let tracked = pair.call("track", json!({"id": "7"})).await;
    assert_eq!(tracked, json!([{"@type": "ParcelDelivery", "identifier": "7"}]));
    for tool in ["send", "check_first", "answer_and_go", "just_go"] {
        assert_eq!(pair.call("home", json!({})).await, json!([]));
        pair.call(tool, json!({})).await;
    }
}

#[tokio::test]
async fn links_handlers_and_posts_work_by_hand_and_back_follows() {
    let Scene { tab, .. } = &Scene::new([("app", fixture("pages"))], "").await;
    tab.click(link("App")).await;
    let frame = tab.app("app").await;
    frame.click(link("A handler")).await;
    frame.wait_for_text("Handled here").await;

    frame.click(button("Send")).await;
    tab.wait_for_tool("app_home").await;
    tab.back().await;
    tab.wait_for_tool("app_track").await;

    tab.app("app").await.click(link("A parcel")).await;
    tab.wait_for("location.search === '?id=linked'").await;
    tab.reload().await;
    tab.wait_for_tool("app_home").await;
    tab.back().await;
    tab.wait_for_tool("app_track").await;

    // A router on the Navigation API gets each link once, uncancelled.
    let frame = tab.app("app").await;
    let router = "window.seen = []; navigation.addEventListener('navigate', (event) => {
        event.intercept(); seen.push(event.navigationType) })";
    frame.eval(router).await;
    frame.click(link("A parcel")).await;
    tab.wait_for("location.search === '?id=linked'").await;
    assert_eq!(frame.eval("seen").await, json!(["push"]));
}

fn react_app() -> Router {
    let mut bundler = Command::new(workspace().join("node_modules/.bin/esbuild"));
    bundler.args(["--bundle", "--format=esm"]).arg(workspace().join("tests/fixtures/react/app.js"));
    let built = bundler.output().expect("esbuild runs: use tests/run, or run `npm ci` first");
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    let visits = async |request: HeaderMap| {
        let cookies = request.get(header::COOKIE).map_or("", |it| it.to_str().unwrap());
        let next = format!("visits={}; HttpOnly", cookies.len());
        ([(header::SET_COOKIE, next)], Json(json!({ "cookies": cookies })))
    };
    fixture("react")
        .route("/assets/app.js", get(([(header::CONTENT_TYPE, "text/javascript")], built.stdout)))
        .route("/api/visits", post(visits))
}

#[tokio::test]
async fn react_in_strict_mode() {
    let pair = Pair::of(react_app(), "visits").await;
    pair.call("visits", json!({})).await;
    assert_eq!(pair.call("visits", json!({})).await, json!({"cookies": "visits=0"}));
    pair.call("open", json!({"to": "/books/2"})).await;
    assert_eq!(pair.call("review", json!({"text": "Fine"})).await, "Saved: Fine");

    // Its state survives being opened and left.
    let tab = &pair.scene.tab;
    tab.click(link("App")).await;
    tab.wait_for("location.pathname === '/apps/app/books/2'").await;
    tab.click(link("Home")).await;
    assert_eq!(pair.call("read_review", json!({})).await, json!({"review": "Fine"}));

    tab.goto(&format!("{}/apps/app/", pair.scene.stack.url)).await;
    tab.app("app").await.click(link("A book")).await;
    tab.wait_for("location.pathname === '/apps/app/books/1'").await;
    tab.back().await;
    tab.wait_for("location.pathname === '/apps/app/'").await;
    tab.wait_for_tool_count("app_", 2).await;
    pair.scene.browser.assert_no_errors();
}
