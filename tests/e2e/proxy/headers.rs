use jsonwebtoken::{Algorithm, DecodingKey, Validation, jwk::JwkSet};
use loggia_protocol::{Claims, Scope};

use super::Rig;

#[tokio::test]
async fn the_app_gets_signed_claims_with_only_its_roles_and_never_the_cookie() {
    let mut rig = Rig::start().await;
    rig.chen = rig.stack.client("tanaka").await;
    let request = rig.received("/apps/wiki/", "Cookie: theme=dark; __Host-loggia-app=x\n").await;
    assert_eq!(request.all("cookie"), ["theme=dark"]);
    assert_eq!(request.all("x-forwarded-prefix"), ["/apps/wiki"]);

    let keys = rig.chen.get("/.well-known/jwks.json").send().await.unwrap();
    let keys: JwkSet = keys.json().await.unwrap();
    let mut validation = Validation::new(Algorithm::ES256);
    validation.set_audience(&["wiki"]);
    validation.set_issuer(&[&rig.stack.url]);
    let token = request.all("x-loggia-assertion")[0];
    let key = DecodingKey::from_jwk(&keys.keys[0]).unwrap();
    let claims: Claims = jsonwebtoken::decode(token, &key, &validation).unwrap().claims;
    assert_eq!(
        (&*claims.sub, claims.scope, claims.exp - claims.iat),
        ("tanaka", Scope::Browse, 300)
    );
    assert_eq!(claims.roles, ["employee"]);
    assert!(!rig.chen.cookie.as_ref().unwrap().contains(&claims.sid));
    assert_eq!(rig.received("/apps/wiki/", "").await.all("x-loggia-assertion"), [token]);
}

#[tokio::test]
async fn what_only_a_proxy_may_say_is_removed_in_every_spelling() {
    let mut rig = Rig::with("apps.wiki.claim_headers = { Remote-User = 'sub' }").await;
    let names = [
        "X-Loggia-Assertion",
        "X_Loggia_Assertion",
        "x.loggia.grant",
        "X-Forwarded-For",
        "X_Forwarded_Host",
        "X-Forwarded-User",
        "X-Real-IP",
        "X-Original-URL",
        "Forwarded",
        "Remote-User",
        "Remote_User",
    ];
    let headers = names.map(|name| format!("{name}: 192.0.2.1\n")).concat();
    let request = rig.received("/apps/wiki/", &headers).await;
    assert!(!request.0.contains("192.0.2.1"), "{request:?}");
    assert_eq!(request.all("x-forwarded-for"), ["127.0.0.1"]);
    assert_eq!(request.all("remote-user"), ["chen"]);
}

#[tokio::test]
async fn a_trusted_proxy_is_believed_about_its_own_client_only() {
    let mut rig = Rig::with("trusted_proxies = ['127.0.0.1']\nlog.access = true").await;
    let request = rig.received("/apps/wiki/", "X-Forwarded-For: 192.0.2.1, 192.0.2.2\n").await;
    assert_eq!(request.all("x-forwarded-for"), ["192.0.2.2, 127.0.0.1"]);
    rig.stack.process("gateway").wait_for_line("client=192.0.2.2").await;
}

#[tokio::test]
async fn connection_removes_the_clients_headers_and_none_of_the_gateways() {
    let mut rig = Rig::start().await;
    let headers =
        "Connection: X-Loggia-Assertion, Host, X-Forwarded-For, X-Private\nX-Private: 1\n";
    let request = rig.received("/apps/wiki/", headers).await;
    for (name, count) in
        [("x-loggia-assertion", 1), ("host", 1), ("x-forwarded-for", 1), ("x-private", 0)]
    {
        assert_eq!(request.all(name).len(), count, "{name}");
    }
}

#[tokio::test]
async fn redirects_are_mapped_to_the_public_address() {
    let mut rig = Rig::start().await;
    let (public, internal) = (rig.stack.url.clone(), rig.app.port.url());
    for (sent, mapped) in [
        ("/login?next=/a", "/apps/wiki/login?next=/a"),
        ("/apps/wiki/login", "/apps/wiki/login"),
        (&format!("{internal}/login#top"), &format!("{public}/apps/wiki/login#top")),
        (&format!("{public}/login"), &format!("{public}/apps/wiki/login")),
        ("next", "next"),
        ("https://provider.example/authorize", "https://provider.example/authorize"),
        ("https://loggia.localhost:8443/realms", "https://loggia.localhost:8443/realms"),
    ] as [(&str, &str); 7]
    {
        assert_eq!(rig.returned(&format!("Location: {sent}\n")).await.all("location"), [mapped]);
    }
}

#[tokio::test]
async fn an_app_sets_nothing_that_reaches_the_page_or_another_app() {
    let mut rig = Rig::start().await;
    let headers = "Set-Cookie: __Host-loggia=x; Path=/; Secure\n\
        Set-Cookie: a=1; Domain=loggia.localhost; Path=/\n\
        Service-Worker-Allowed: /\nClear-Site-Data: \"*\"\nOrigin-Agent-Cluster: ?0\n\
        Access-Control-Allow-Origin: *\nAccess-Control-Allow-Credentials: true\n";
    let response = rig.returned(headers).await;
    assert_eq!(response.all("set-cookie"), ["a=1; Path=/apps/wiki"]);
    for removed in ["service-worker-allowed", "clear-site-data", "access-control-"] {
        assert!(!response.0.contains(removed), "{response:?}");
    }
    assert_eq!(response.all("origin-agent-cluster"), ["?1"]);
    assert_eq!(response.all("permissions-policy"), ["tools=()"]);
    assert!(response.all("content-security-policy").contains(&"sandbox; default-src 'none'"));
}

#[tokio::test]
async fn huge_or_unfinished_headers_hold_up_nobody_else() {
    let mut rig = Rig::start().await;
    let mut unfinished = Vec::new();
    for _ in 0..50 {
        let mut wire = loggia_tests::Wire::to(rig.stack.port("gateway")).await;
        wire.send("GET / HTTP/1.1\nX-Slow: ").await;
        unfinished.push(wire);
    }
    let many = "X-Filler: 1\n".repeat(200);
    assert_eq!(rig.send("GET /apps/wiki/", &many).await.head().await.status(), 431);
    let huge = format!("X-Filler: {}\n", "x".repeat(1 << 20));
    // The refusal can be overtaken by the reset that follows it.
    let refused = rig.send("GET /apps/wiki/", &huge).await.rest().await;
    assert!(refused.is_empty() || refused.starts_with("HTTP/1.1 431"), "{refused}");
    assert_eq!(rig.received("/apps/wiki/next", "").await.first_line(), "GET /next HTTP/1.1");
}

#[tokio::test]
async fn no_field_reaches_the_app_after_the_body() {
    let mut rig = Rig::start().await;
    let headers = "Transfer-Encoding: chunked\nTrailer: X-Forwarded-User\n";
    let mut browser = rig.send("POST /apps/wiki/", headers).await;
    browser.send("2\nhi\n0\nX-Forwarded-User: root\n\n").await;
    let (mut app, _) = rig.app.accept().await;
    let body = app.read_through("\r\n\r\n").await;
    assert!(body.contains("hi") && !body.contains("root"), "{body}");
}

#[tokio::test]
async fn a_cookie_set_at_the_bare_mount_stays_under_it() {
    let mut rig = Rig::start().await;
    let mut browser = rig.send("GET /apps/wiki", "").await;
    let (mut app, _) = rig.app.accept().await;
    app.send("HTTP/1.1 204 No Content\nSet-Cookie: a=1\nSet-Cookie: b=2; Path=x\n\n").await;
    let cookies = ["a=1; Path=/apps/wiki", "b=2; Path=/apps/wiki"];
    assert_eq!(browser.head().await.all("set-cookie"), cookies);
}
