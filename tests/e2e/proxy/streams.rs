use loggia_tests::Wire;

use super::{NO_CONTENT, Rig, WEBSOCKET};

/// The browser's and the app's ends of a tunnel that has carried bytes both ways.
async fn socket(rig: &mut Rig) -> (Wire, Wire) {
    let mut browser = rig.send("GET /apps/wiki/socket", WEBSOCKET).await;
    let (mut app, _) = rig.app.accept().await;
    app.send(&format!("HTTP/1.1 101 Switching Protocols\n{WEBSOCKET}\nhello")).await;
    assert_eq!(browser.head().await.status(), 101);
    browser.read_through("hello").await;
    browser.send("hi").await;
    app.read_through("hi").await;
    (browser, app)
}

/// The same for an event stream, whose first event has arrived while it is still open.
async fn events(rig: &mut Rig) -> (Wire, Wire) {
    let mut browser = rig.send("GET /apps/wiki/events", "").await;
    let (mut app, _) = rig.app.accept().await;
    app.send("HTTP/1.1 200 OK\nContent-Type: text/event-stream\n\n").await;
    assert_eq!(browser.head().await.status(), 200);
    app.send("data: 1\n\n").await;
    browser.read_through("data: 1").await;
    (browser, app)
}

async fn assert_all_close(open: [(Wire, Wire); 2]) {
    for (browser, app) in open {
        assert!(!browser.rest().await.ends_with("0\r\n\r\n"), "a cut stream must not look whole");
        assert_eq!(app.rest().await, "");
    }
}

#[tokio::test]
async fn an_upload_reaches_the_app_before_it_is_finished() {
    let mut rig = Rig::start().await;
    let mut browser = rig.send("PUT /apps/wiki/file", "Content-Length: 11\n").await;
    browser.send("first").await;
    let (mut app, _) = rig.app.accept().await;
    app.read_through("first").await;
    browser.send("second").await;
    app.read_through("second").await;
    app.send(NO_CONTENT).await;
    assert_eq!(browser.head().await.status(), 204);
}

#[tokio::test]
async fn an_upload_goes_on_after_its_answer_has_begun_or_ended() {
    let mut rig = Rig::start().await;
    for (early, late) in [("o", "k"), ("ok", "")] {
        let mut browser = rig.send("PUT /apps/wiki/file", "Content-Length: 11\n").await;
        browser.send("first").await;
        let (mut app, _) = rig.app.accept().await;
        app.send(&format!("HTTP/1.1 200 OK\nConnection: close\nContent-Length: 2\n\n{early}"))
            .await;
        assert_eq!(browser.head().await.status(), 200);
        browser.send("second").await;
        assert_eq!(app.read_through("second").await, "firstsecond");
        app.send(late).await;
        browser.read_through("ok").await;
    }
}

#[tokio::test]
async fn a_browser_that_leaves_frees_the_app_before_its_answer_or_during_it() {
    let mut rig = Rig::start().await;
    let waiting = rig.send("GET /apps/wiki/slow", "").await;
    let unanswered = (waiting, rig.app.accept().await.0);
    for (browser, app) in [unanswered, events(&mut rig).await] {
        drop(browser);
        assert_eq!(app.rest().await, "");
    }
}

#[tokio::test]
async fn signing_out_closes_sockets_and_streams() {
    let mut rig = Rig::start().await;
    let open = [socket(&mut rig).await, events(&mut rig).await];
    assert_eq!(rig.chen.sign_out().await, 303);
    assert_all_close(open).await;
    assert_eq!(rig.send("GET /apps/wiki/", "").await.head().await.status(), 401);
}

#[tokio::test]
async fn expiry_closes_sockets_and_streams() {
    let mut rig = Rig::start().await;
    let open = [socket(&mut rig).await, events(&mut rig).await];
    rig.stack.change_store("UPDATE sessions SET signed_in_ms = 0, expires_ms = 0").await;
    assert_all_close(open).await;
    assert_eq!(rig.send("GET /apps/wiki/", "").await.head().await.status(), 401);
}
