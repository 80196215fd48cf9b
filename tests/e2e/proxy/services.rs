//! Clients that send a service's token.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::json;

use super::*;

fn service(id: &str, role: &str, access: &str) -> String {
    let token = format!("{id:-<32}");
    format!(
        "signin.services.{id} = {{ token = '{token}', roles = ['{role}'], access = '{access}' }}\n"
    )
}

fn bearer(id: &str) -> String {
    format!("Authorization: bearer {id:-<32}\n")
}

#[tokio::test]
async fn a_token_opens_the_apps_of_its_roles_and_goes_no_further() {
    let settings = [
        service("ci", "editor", "apps"),
        service("agent", "editor", "tools"),
        service("other", "auditor", "apps"),
        "apps.wiki.claim_headers = { X-Login = 'username' }\n".into(),
        "routes = [{ app = 'wiki', paths = ['/open'], session = 'optional' }]".into(),
    ];
    let mut rig = Rig::with(&settings.concat()).await;
    let headers = bearer("ci") + "X-Login: admin\nRemote-User: admin\n";
    let mut client = rig.send_signed_out("GET /metrics", &headers).await;
    let (mut app, received) = rig.app.accept().await;
    app.send(NO_CONTENT).await;
    assert_eq!(client.head().await.status(), 204);
    assert_eq!(received.all("x-login"), ["service:ci"]);
    assert!(received.all("authorization").is_empty() && received.all("remote-user").is_empty());
    let payload = received.all("x-loggia-assertion")[0].split('.').nth(1).unwrap();
    let claims: Value =
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(payload).unwrap()).unwrap();
    assert_eq!((&claims["sub"], &claims["roles"]), (&json!("service:ci"), &json!(["editor"])));

    for (id, path, refusal) in [
        ("agent", "/apps/wiki/", (401, "wrong_access")),
        ("agent", "/apps/wiki/open", (401, "wrong_access")),
        ("other", "/apps/wiki/", (403, "app_forbidden")),
        ("unknown", "/apps/wiki/", (401, "not_signed_in")),
        ("ci", "/_loggia/approvals", (401, "not_signed_in")),
        ("ci", "/_loggia/passkeys", (401, "not_signed_in")),
        ("other", "/_loggia/status", (401, "not_signed_in")),
    ] {
        let request = rig.stack.anonymous().get(path).bearer_auth(format!("{id:-<32}"));
        assert_eq!(Answer::to(request).await.refusal(), refusal, "{id} at {path}");
    }
    // Any other token is the app's own business.
    let received = rig.received("/apps/wiki/", &bearer("unknown")).await;
    assert_eq!(received.all("authorization").len(), 1);
}

#[tokio::test]
async fn an_origin_that_called_from_names_counts_only_with_that_apps_roles() {
    let settings = service("ci", "editor", "apps")
        + &service("both", "employee", "apps")
        + "apps.wiki.open = 'never'\napps.wiki.called_from = ['portal']\n\
           apps.portal = { upstream = 'http://127.0.0.1:1', roles = ['employee'] }\n\
           routes = [{ app = 'wiki', paths = ['/open'], session = 'optional' }]";
    let mut rig = Rig::with(&settings).await;
    let origin = format!("Origin: {}\n", rig.stack.app_url("portal"));
    for (request, token, status) in [("GET /", bearer("ci"), 403), ("GET /open", "".into(), 404)] {
        let mut client = rig.send_signed_out(request, &(token + &origin)).await;
        assert_eq!(client.head().await.status(), status, "{request}");
    }
    let _client = rig.send_signed_out("GET /data", &(bearer("both") + &origin)).await;
    assert_eq!(rig.app.accept().await.1.first_line(), "GET /data HTTP/1.1");
}

#[tokio::test]
async fn a_reload_cuts_off_only_the_service_that_it_changes() {
    let kept = service("kept", "editor", "apps");
    let mut rig = Rig::with(&(service("ci", "editor", "apps") + &kept)).await;
    let mut of_ci = rig.send_signed_out("GET /events", &bearer("ci")).await;
    let _to_ci = rig.begin_stream(&mut of_ci).await;
    let mut of_kept = rig.send_signed_out("GET /events", &bearer("kept")).await;
    let mut to_kept = rig.begin_stream(&mut of_kept).await;

    rig.reload(&format!("{kept}apps.wiki.title = 'Replaced'")).await;
    of_ci.rest().await;
    assert_eq!(rig.send_signed_out("GET /", &bearer("ci")).await.head().await.status(), 401);
    to_kept.send("data: still here\n\n").await;
    of_kept.read_through("still here").await;
}
