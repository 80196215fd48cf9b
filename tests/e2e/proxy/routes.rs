//! `[[routes]]` on the wire. Which spellings match is tested beside the code.

use axum::{Router, body::Bytes, extract::DefaultBodyLimit};
use loggia_tests::Mock;

use super::*;

const OPEN: &str = "[[routes]]\napp = 'wiki'\npaths = ['/api/*']\nsession = 'optional'\n";
const READ_ONLY: &str = "[[routes]]\napp = 'wiki'\nmethods = ['POST']\nroles = ['analyst']\n";

#[tokio::test]
async fn an_open_route_passes_the_apps_own_token_and_no_claim() {
    let mut rig = Rig::with(&format!("apps.wiki.claim_headers.X-Login = 'sub'\n{OPEN}")).await;
    let forged = [
        "X-Login",
        "x_login",
        "X-WEBAUTH-USER",
        "X_WebAuth_Email",
        "Remote-User",
        "X-User",
        "X-Forwarded-User",
        "X-Auth-Request-Email",
        "X-Loggia-Assertion",
    ];
    let headers = forged.map(|name| format!("{name}: admin\n")).concat()
        + "Cookie: app=admin; __Host-loggia-app=expired\nOrigin: https://sender.example\n\
           Authorization: token own\nX-Auth-Token: own\nX-User-Token: own\n";
    let mut client = rig.send_signed_out("POST /api/hook", &headers).await;
    let (mut app, received) = rig.app.accept().await;
    assert!(!received.0.contains("admin") && !received.0.contains("loggia-"), "{}", received.0);
    let own = ["authorization", "x-auth-token", "x-user-token"].map(|name| received.all(name));
    assert_eq!(own, [["token own"], ["own"], ["own"]]);
    app.send("HTTP/1.1 401 No\nWWW-Authenticate: Basic\nSet-Cookie: app=x\nConnection: close\n\n")
        .await;
    let answer = client.head().await;
    assert_eq!((answer.all("www-authenticate"), answer.all("set-cookie")), (vec!["Basic"], vec![]));

    let frame = format!("Sec-Fetch-Dest: iframe\nReferer: {}/\n", rig.stack.url);
    for (request, headers, status) in [
        ("GET /api/../admin", "", 400),
        ("GET /api/_loggia/tools", "", 404),
        ("GET /api/worker.js", "Service-Worker: script\n", 403),
        ("GET /api/page", frame.as_str(), 303),
        ("POST /admin", "Origin: https://sender.example\n", 403),
        ("GET /admin", "", 401),
    ] {
        let answer = rig.send_signed_out(request, headers).await.head().await;
        assert_eq!(answer.status(), status, "{request}");
    }
    let hints = status_of(&rig.stack, 0).await["hints"].to_string();
    assert!(hints.contains("was refused `GET /admin`"), "{hints}");

    // A session is checked as on any other path.
    assert_eq!(rig.received("/apps/wiki/api/me", "").await.all("x-login"), ["chen"]);
    let foreign = rig.chen.post("/apps/wiki/api/me").header("origin", "https://sender.example");
    assert_eq!(Answer::to(foreign).await.refusal(), (403, "cross_origin"));
    let ruiz = rig.stack.client("ruiz").await;
    assert_eq!(Answer::to(ruiz.get("/apps/wiki/api/me")).await.refusal(), (403, "app_forbidden"));
}

#[tokio::test]
async fn a_new_roles_route_binds_requests_and_the_streams_that_are_open() {
    let mut rig = Rig::with(OPEN).await;
    let mut of_chen = rig.send("POST /apps/wiki/events", "").await;
    let _to_chen = rig.begin_stream(&mut of_chen).await;
    let mut of_nobody = rig.send_signed_out("POST /api/events", "").await;
    let _to_nobody = rig.begin_stream(&mut of_nobody).await;

    rig.reload(&[OPEN, READ_ONLY].concat()).await;
    of_chen.rest().await;
    of_nobody.rest().await;
    assert_eq!(Answer::to(rig.chen.post("/apps/wiki/")).await.refusal(), (403, "role_required"));
    assert_eq!(rig.send("GET /apps/wiki/live", WEBSOCKET).await.head().await.status(), 403);
    assert_eq!(rig.send_signed_out("POST /api/hook", "").await.head().await.status(), 401);
    rig.received("/apps/wiki/", "").await;

    let posted = tokio::spawn(rig.stack.client("patel").await.post("/apps/wiki/").send());
    rig.app.accept().await.0.send(NO_CONTENT).await;
    assert_eq!(posted.await.unwrap().unwrap().status(), 204);
}

#[tokio::test]
async fn a_post_is_held_to_the_routes_of_the_method_that_its_body_names() {
    let echo = Router::new().fallback(async |body: Bytes| body).layer(DefaultBodyLimit::disable());
    let app = Mock::serve(echo);
    let no_deleting = "[[routes]]\napp = 'wiki'\npaths = ['/api/pages/*']\nmethods = ['DELETE']\nroles = ['analyst']";
    let config = format!("{}\n{OPEN}{no_deleting}", app.config("wiki", "none"));
    let stack = Stack::gateway(&config).await;
    let [chen, patel] = stack.clients(["chen", "patel"]).await;
    let nobody = stack.anonymous();
    let post = async |client: &Client, path: &str, kind: &str, body: &str| {
        let request = client.post(&format!("/apps/wiki/api/{path}")).header("content-type", kind);
        let answer = request.body(body.to_owned()).send().await.unwrap();
        let status = answer.status().as_u16();
        assert!(status != 200 || answer.text().await.unwrap() == body);
        status
    };

    let (form, multipart) =
        ("application/x-www-form-urlencoded", "multipart/form-data; boundary=b");
    let part = "--b\r\nContent-Disposition: form-data; name=\"_method\"\r\n\r\nHOW\r\n--b--\r\n";
    for (kind, body) in [
        (form, "a=1&_method=HOW"),
        (form, "%5Fmethod=HOW&payment_method=delete"),
        (form, "[_method]=HOW"),
        (form, "]_method]=HOW"),
        (multipart, &part.replace("_method", "[_method]")),
        ("", "_method=HOW"),
        (multipart, part),
        ("application/json", r#"{"\u005fmethod": "HOW", "text": "&_method=delete&"}"#),
    ] {
        let [deleting, patching] = ["delete", "patch"].map(|method| body.replace("HOW", method));
        for (client, refused) in [(&chen, 403), (&nobody, 401)] {
            assert_eq!(post(client, "pages/1", kind, &deleting).await, refused, "{body}");
            assert_eq!(post(client, "pages/1", kind, &patching).await, 200, "{body}");
        }
        assert_eq!(post(&patel, "pages/1", kind, &deleting).await, 200, "{body}");
    }

    // Only a body that could matter is read, and so limited.
    let long = "a".repeat(2 << 20);
    assert_eq!(post(&chen, "files", multipart, &long).await, 200);
    assert_eq!(post(&chen, "pages/1", "image/png", &long).await, 200);
    assert_eq!(post(&patel, "pages/1", multipart, &long).await, 200);
    let (host, cookie) = (stack.url.trim_start_matches("http://"), chen.cookie.as_ref().unwrap());
    for (rest, status) in [
        ("Content-Length: 2000000\n\n", 413),
        ("Content-Encoding: gzip\nContent-Length: 1\n\na", 400),
        ("Transfer-Encoding: chunked\n\n3\na=1\n0\n\n", 200),
        ("Transfer-Encoding: chunked\n\n4\n_met\na\nhod=DELETE\n0\n\n", 403),
    ] {
        let mut wire = Wire::to(stack.port("gateway")).await;
        let start = format!("POST /apps/wiki/api/pages/1 HTTP/1.1\nHost: {host}\nCookie: {cookie}");
        wire.send(&format!("{start}\n{rest}")).await;
        assert_eq!(wire.head().await.status(), status, "{rest}");
    }
}
