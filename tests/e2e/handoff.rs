//! How an app's host gets its cookie.

use axum::Router;
use loggia_tests::{Mock, Stack, http};
use reqwest::header::{COOKIE, LOCATION, SET_COOKIE};

/// The status, where the answer leads, and the first cookie that it sets.
async fn visit(url: &str, cookies: &str) -> (u16, String, String) {
    let request = http().get(url).header("sec-fetch-dest", "document").header(COOKIE, cookies);
    let response = request.send().await.unwrap();
    let header = |name| response.headers().get(name).map_or("", |it| it.to_str().unwrap());
    let cookie = header(SET_COOKIE).split(';').next().unwrap();
    (response.status().as_u16(), header(LOCATION).into(), cookie.into())
}

#[tokio::test]
async fn two_tabs_make_the_first_visit_at_once_and_no_other_browser_can_use_their_tickets() {
    let app = Mock::serve(Router::new());
    let stack = Stack::gateway(&app.config("wiki", "none")).await;
    let session = stack.client("chen").await.cookie.unwrap();
    let begin = async || {
        let (_, at_page, mark) = visit(&stack.app_url("wiki"), "").await;
        (visit(&at_page, &session).await.1, mark)
    };
    let ((first, first_mark), (second, second_mark)) = (begin().await, begin().await);
    let (_, strangers_mark) = begin().await;
    assert_ne!(
        first_mark.split('=').next(),
        second_mark.split('=').next(),
        "one replaces the other"
    );

    for ticket in [first, second] {
        for stranger in ["", &strangers_mark] {
            assert_eq!(visit(&ticket, stranger).await.0, 403);
        }
        let (status, _, cookie) = visit(&ticket, &format!("{first_mark}; {second_mark}")).await;
        assert!(status == 303 && cookie.starts_with("__Host-loggia-app="), "{status} {cookie}");
    }
}
