//! Apps with a login of their own, and what is left of it when the person changes.

use axum::{
    Router,
    extract::Query,
    http::{HeaderMap, header},
    response::{AppendHeaders, Html, IntoResponse, Redirect},
    routing::{get, post},
};
use loggia_tests::{Mock, Tab, button, eventually, link};
use serde_json::{Value, json};

use super::{Scene, document, running};

fn cookies(request: &HeaderMap) -> String {
    request.get(header::COOKIE).map_or("", |it| it.to_str().unwrap()).into()
}

/// Another site, which refuses to be framed and posts its answer back.
fn provider() -> Mock {
    let login = async |Query(query): Query<Value>| {
        let to = query["to"].as_str().unwrap();
        let form = format!("<form method=post action={to}><button>Continue</button></form>");
        ([("x-frame-options", "DENY")], Html(form))
    };
    Mock::serve(Router::new().route("/", get(login)))
}

fn app_behind(provider: &Mock, by_script: bool) -> Router {
    let provider = provider.url();
    let home = async move |request: HeaderMap| {
        let host = request[header::HOST].to_str().unwrap();
        let login = format!("{provider}/?to=http://{host}/callback");
        let isolated = [("cross-origin-opener-policy", "same-origin")];
        match (cookies(&request).contains("login=yes"), by_script) {
            (true, _) => (isolated, document("tool('work', () => 'done')")).into_response(),
            (false, true) => document(&format!("location.assign('{login}')")).into_response(),
            (false, false) => (isolated, Redirect::to(&login)).into_response(),
        }
    };
    let callback = async || ([(header::SET_COOKIE, "login=yes; HttpOnly")], Redirect::to("/"));
    Router::new().route("/", get(home)).route("/callback", post(callback))
}

async fn pass_the_provider(tab: &Tab) -> Tab {
    tab.wait_for_tool("explain_missing_tool").await;
    eventually("the reason", async || {
        let why = tab.call("explain_missing_tool", json!({"name": "app_work"})).await.to_string();
        if why.contains("needs_signin") { Ok(()) } else { Err(why) }
    })
    .await;
    tab.call_ok("open_app", json!({"app": "app"})).await;
    tab.click(button("Sign in to App")).await;
    let popup = tab.popup().await;
    popup.click(button("Continue")).await;
    popup
}

#[tokio::test]
async fn the_person_signs_in_through_a_pop_up_and_the_tools_appear() {
    let provider = provider();
    for by_script in [false, true] {
        let app = app_behind(&provider, by_script);
        let Scene { tab, .. } = &Scene::new([("app", app)], "callback_paths = ['/callback']").await;
        pass_the_provider(tab).await;
        tab.wait_for_tool("app_work").await;
        tab.wait_for_no_text("login of its own").await;
    }
}

#[tokio::test]
async fn no_other_path_takes_a_post_from_another_site() {
    let provider = provider();
    let app = app_behind(&provider, false);
    let Scene { tab, stack, .. } = &Scene::new([("app", app)], "callback_paths = ['/other']").await;
    pass_the_provider(tab).await.wait_for_text("cross_origin").await;
    crate::frames::wait_for_hints(stack, "app", &["callback_paths"]).await;
}

#[tokio::test]
async fn no_pop_up_can_replace_the_page_and_an_isolated_site_loads_in_one() {
    let isolated = ([("cross-origin-opener-policy", "same-origin")], Html("Another site"));
    let site = Mock::serve(Router::new().route("/", get(isolated)));
    let login = format!(
        "<input type=password><button onclick=\"window.open('/')\">Open</button><a href={}>Away</a>
         <button onclick=\"try {{ opener.top.location = '/' }} catch ({{ name }}) {{ this.after(name) }}\">Replace</button>",
        site.url()
    );
    let app = Router::new().route("/", get(Html(login)));
    for by_the_page in [true, false] {
        let Scene { tab, .. } = &Scene::new([("app", app.clone())], "").await;
        tab.click(link("App")).await;
        match by_the_page {
            true => tab.click(button("Sign in to App")).await,
            false => tab.app("app").await.click(button("Open")).await,
        }
        let popup = tab.popup().await;
        popup.click(button("Replace")).await;
        popup.wait_for_text("SecurityError").await;
        if !by_the_page {
            popup.click(link("Away")).await;
            popup.wait_for_text("Another site").await;
        }
    }
}

#[tokio::test]
async fn a_login_form_of_the_app_s_own_works_in_its_frame() {
    let form = "<form method=post action=/in><input type=password><button>Enter</button></form>";
    let app = Router::new()
        .route("/", get(Html(form)))
        .route("/in", post(document("tool('work', () => {})")));
    let Scene { tab, .. } = &Scene::new([("app", app)], "").await;
    tab.wait_for_text("Needs sign-in").await;
    tab.click(link("App")).await;
    tab.app("app").await.click(button("Enter")).await;
    tab.wait_for_tool("app_work").await;
}

#[tokio::test]
async fn nothing_of_one_person_s_is_left_for_the_next() {
    let script = "
        tool('keep', async () => {
          await fetch('deep/keep');
          document.cookie = `scripted=1; path=${location.pathname}deep`;
          document.cookie = `wide=1; path=${location.pathname}; domain=${location.hostname}`;
          await cookieStore.set({name: 'stored', value: '1', path: `${location.pathname}deep`});
          localStorage.kept = 1;
        });
        tool('read', async () => [await (await fetch('deep/read')).text(), localStorage.kept ?? null]);";
    let set = ["root=1; Path=/; HttpOnly", "stated=1; Path=/deep/read; Max-Age=999", "implied=1"];
    let app = running(script)
        .route(
            "/deep/keep",
            get(async move || AppendHeaders(set.map(|it| (header::SET_COOKIE, it)))),
        )
        .route("/deep/read", get(async |request: HeaderMap| cookies(&request)));

    for (layout, lost) in [
        ("", &[][..]),
        ("", &["__Host-loggia-person", "__Host-loggia"]),
        ("shared_origin = true", &[]),
    ] {
        let Scene { tab, browser, stack, .. } = &Scene::new([("app", app.clone())], layout).await;
        let sign_in = async |persona: &str| {
            // Away from the page, which would start a new document before the answer came.
            tab.goto(&format!("{}/_loggia/ui.css", stack.url)).await;
            let body = format!("new URLSearchParams({{persona: '{persona}'}})");
            tab.eval(&format!(
                "await fetch('/_loggia/signin/demo', {{method: 'POST', body: {body}}})"
            ))
            .await;
            tab.goto(&stack.url).await;
            tab.wait_for_tool("app_read").await;
            tab.call("app_read", json!({})).await
        };
        sign_in("chen").await;
        tab.call("app_keep", json!({})).await;
        let kept = sign_in("chen").await;
        assert_eq!(
            (kept[0].as_str().unwrap().split(';').count(), &kept[1]),
            (6, &json!("1")),
            "{kept}"
        );

        for cookie in
            browser.cookies().await.iter().filter(|it| lost.iter().any(|name| it["name"] == *name))
        {
            let named = json!({"name": cookie["name"], "domain": cookie["domain"]});
            tab.send("Network.deleteCookies", named).await;
        }
        assert_eq!(sign_in("patel").await, json!(["", null]), "{layout} without {lost:?}");
    }
}
