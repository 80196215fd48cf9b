//! What the gateway makes of the answers that a frame cannot take as they are.

use axum::{
    Router,
    extract::RawQuery,
    http::{HeaderMap, header},
    response::{Html, Redirect},
    routing::get,
};
use loggia_tests::{Mock, Stack, http};
use reqwest::Response;

/// The cookie of an app's host, by the hand-off's redirects.
async fn app_cookie(stack: &Stack, persona: &str, app: &str) -> String {
    let mut cookies = vec![stack.client(persona).await.cookie.unwrap()];
    let mut url = stack.app_url(app);
    for _ in 0..3 {
        let step = navigate(&url, "document", &cookies.join("; ")).await;
        cookies
            .extend(all(&step, "set-cookie").iter().map(|it| it.split(';').next().unwrap().into()));
        url = all(&step, "location").concat();
    }
    cookies.into_iter().find(|it| it.starts_with("__Host-loggia-app=")).unwrap()
}

async fn navigate(url: &str, dest: &str, cookies: &str) -> Response {
    http().get(url).header("sec-fetch-dest", dest).header("cookie", cookies).send().await.unwrap()
}

fn all<'a>(response: &'a Response, name: &str) -> Vec<&'a str> {
    response.headers().get_all(name).iter().map(|it| it.to_str().unwrap()).collect()
}

#[tokio::test]
async fn only_a_framed_app_s_documents_are_changed() {
    const PAGE: &str = "<!doctype html><title>App</title>";
    let pdf = ([(header::CONTENT_TYPE, "application/pdf")], "%PDF");
    let app = Mock::serve(Router::new().route("/", get(Html(PAGE))).route("/pdf", get(pdf)));
    let config = app.config("wiki", "none") + &app.config("ide", "none") + "open = 'tab'";
    let stack = Stack::gateway(&config).await;
    for (id, path, dest, own_frame, expected) in [
        ("wiki", "/", "iframe", false, "/_loggia/frame.js"),
        ("wiki", "/", "empty", false, PAGE),
        ("ide", "/", "document", false, PAGE),
        ("wiki", "/pdf", "document", true, "%PDF"),
        ("wiki", "/pdf", "iframe", true, "attachment%PDF"),
        ("wiki", "/pdf", "iframe", false, "Open the PDF"),
    ] {
        let mark = if own_frame { "; __Host-loggia-frame=get" } else { "" };
        let cookies = app_cookie(&stack, "chen", id).await + mark;
        let response = navigate(&(stack.app_url(id) + path), dest, &cookies).await;
        let seen = all(&response, "content-disposition").concat() + &response.text().await.unwrap();
        let is_whole = expected.contains(['%', '<']);
        assert!(
            if is_whole { seen == expected } else { seen.contains(expected) },
            "{id} {dest}: {seen}"
        );
    }
}

#[tokio::test]
async fn a_redirect_to_its_public_name_gets_the_public_port_and_any_other_passes() {
    let redirect = async |RawQuery(to): RawQuery| Redirect::to(&to.unwrap());
    let app = Mock::serve(Router::new().route("/", get(redirect)));
    let stack = Stack::gateway(&app.config("wiki", "page")).await;
    let (own, cookie) = (stack.app_url("wiki"), app_cookie(&stack, "chen", "wiki").await);
    for (to, is_own) in [
        ("http://wiki.loggia.localhost:8080/docs/", true),
        ("https://wiki.loggia.localhost/docs/", true),
        ("http://wiki.loggia.localhost.example/docs/", false),
        ("http://wiki.loggia/docs/", false),
        ("https://files.example/docs/", false),
    ] {
        let response = navigate(&format!("{own}/?{to}"), "iframe", &cookie).await;
        let expected = if is_own { format!("{own}/docs/") } else { to.into() };
        assert_eq!(
            (response.status().as_u16(), all(&response, "location").concat()),
            (303, expected)
        );
    }
}

#[tokio::test]
async fn cookies_for_many_paths_push_out_their_own_kind_and_never_the_gateway_s() {
    let set = async |request: HeaderMap| {
        let name = request["x-name"].to_str().unwrap();
        [(header::SET_COOKIE, format!("{name}=1; Priority=High"))]
    };
    let app = Mock::serve(Router::new().fallback(set));
    let stack = Stack::gateway(&app.config("wiki", "none")).await;
    let session = app_cookie(&stack, "chen", "wiki").await;
    let mut notes = Vec::<String>::new();
    for (name, folder) in [("token", 0)].into_iter().chain((1..=80).map(|it| ("seen", it))) {
        let request = http().get(format!("{}/{folder}/x", stack.app_url("wiki")));
        let cookies = format!("{session}; {}", notes.join("; "));
        let response =
            request.header("x-name", name).header("cookie", cookies).send().await.unwrap();
        for line in all(&response, "set-cookie") {
            assert!(!line.contains("Priority"), "{line}");
            match line.split_once('=').unwrap() {
                (name, _) if line.contains("Max-Age=0") => {
                    notes.retain(|it| *it != format!("{name}=1"))
                }
                (name, _) if name.starts_with("__Host-") => notes.push(format!("{name}=1")),
                _ => {}
            }
        }
    }
    assert_eq!(notes.len(), 50);
    assert_eq!(
        notes[..2],
        ["__Host-loggia-path.token%3B%2F0=1", "__Host-loggia-path.seen%3B%2F32=1"]
    );
}
