//! Whatever needed a session stays out of a cache in front of the gateway.

use super::Rig;

#[tokio::test]
async fn an_apps_answer_is_private_and_keeps_what_it_tells_the_browser() {
    let mut rig = Rig::start().await;
    for (sent, received) in [
        ("", "private"),
        ("Expires: Fri, 01 Jan 2100 00:00:00 GMT\n", "private"),
        ("Cache-Control: max-age=600\n", "private, max-age=600"),
        ("Cache-Control: PUBLIC,S-MaxAge=9\nCache-Control: immutable\n", "private, immutable"),
        ("Cache-Control: private=\"Set-Cookie, X-A\", max-age=9\n", "private, max-age=9"),
        ("Cache-Control: no-cache=\"a, public\"\n", "private, no-cache=\"a, public\""),
        ("Cache-Control: no-store\n", "private, no-store"),
        ("Cache-Control: public\nConnection: cache-control\n", "private"),
    ] {
        assert_eq!(rig.returned(sent).await.all("cache-control"), [received], "{sent}");
    }

    for name in [
        "CDN-Cache-Control",
        "Cloudflare-CDN-Cache-Control",
        "Akamai-Cache-Control",
        "Surrogate-Control",
        "Edge-Control",
        "X-Accel-Expires",
    ] {
        assert!(rig.returned(&format!("{name}: 600\n")).await.all(name).is_empty(), "{name}");
    }

    let mut browser = rig.send("GET /apps/wiki/", "If-None-Match: \"a\"\n").await;
    let (mut app, _) = rig.app.accept().await;
    app.send("HTTP/1.1 304 Not Modified\n\n").await;
    assert_eq!(browser.head().await.all("cache-control"), ["private, no-cache"]);
}

#[tokio::test]
async fn the_gateways_own_answers_to_a_session_are_not_stored() {
    let mut rig = Rig::start().await;
    rig.chen = rig.stack.client("ruiz").await;
    for path in ["surface", "status", "approvals", "passkeys", "audit/entries"] {
        let head = rig.send(&format!("GET /_loggia/{path}"), "").await.head().await;
        assert_eq!((head.status(), head.all("cache-control")), (200, vec!["no-store"]), "{path}");
    }
}
