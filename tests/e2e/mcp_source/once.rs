//! A changing call is sent again only when the answer proves that it did not run.

use axum::{body::Body, http::StatusCode, response::IntoResponse};
use futures_util::{StreamExt, stream};
use loggia_tests::eventually_eq;
use serde_json::json;

use super::script::{Script, events};
use crate::approval::{approved_input, ask, naming, press};

#[tokio::test]
async fn a_call_that_may_have_run_is_never_sent_again() {
    let (_stack, chen, script, _mock) = Script::behind_gateway("").await;
    let cases = [
        (200, None, "outcome_unknown"),
        (200, Some(""), "outcome_unknown"),
        (202, Some(""), "outcome_unknown"),
        (307, Some(""), "outcome_unknown"),
        (408, Some(""), "outcome_unknown"),
        (502, Some("<html>"), "outcome_unknown"),
        // The GET that would resume it is refused.
        (200, Some("id: 1\ndata:\n\n"), "outcome_unknown"),
        (200, Some(r#"{"id":ID,"error":{"code":-32603}}"#), "outcome_unknown"),
        (
            200,
            Some(r#"{"id":ID,"result":{"resultType":"input_required","requestState":"1"}}"#),
            "outcome_unknown",
        ),
        (200, Some(r#"{"id":ID,"error":{"code":-32001}}"#), "outcome_unknown"),
        (400, Some("Booked, but the training session has no room"), "app_refused"),
        (400, Some("Bad Request"), "app_refused"),
        (404, Some(r#"{"id":ID,"error":{"code":1,"message":"No such session."}}"#), "app_refused"),
    ];
    for (sent, (status, body, code)) in cases.into_iter().enumerate() {
        script.on("tools/call", move |seen| {
            let cut = || Body::from_stream(stream::iter([Err::<String, _>("cut")]));
            let body = body.map_or_else(cut, |body| seen.fill(body).into());
            (StatusCode::from_u16(status).unwrap(), body).into_response()
        });
        let input = approved_input(&chen, "hr_pay", json!({ "case": sent })).await;
        assert_eq!(chen.call("hr_pay", input.clone()).await.refusal().1, code, "{status} {body:?}");
        chen.call("hr_pay", input).await;
        assert_eq!(script.seen("tools/call").len(), sent + 1, "{status} {body:?}");
    }
}

#[tokio::test]
async fn a_call_in_an_expired_session_runs_once_in_a_new_one() {
    let (_stack, chen, script, _mock) = Script::behind_gateway("").await;
    let no_session = r#"{"id":null,"error":{"code":-32000,"message":"No valid session ID"}}"#;
    for (case, (status, body)) in [(404, ""), (400, no_session)].into_iter().enumerate() {
        let input = approved_input(&chen, "hr_pay", json!({ "case": case })).await;
        chen.call_ok("hr_read", json!({})).await;
        let expired = script.seen("tools/call").last().unwrap().session().to_owned();
        let old = expired.clone();
        script.except(move |seen| {
            let status = StatusCode::from_u16(status).unwrap();
            (seen.session() == old && seen.method == "tools/call")
                .then(|| (status, body).into_response())
        });
        let before = script.seen("tools/call").len();
        assert_eq!(chen.call_ok("hr_pay", input).await, "Done.");
        let calls = script.seen("tools/call").split_off(before);
        let in_expired: Vec<_> = calls.iter().map(|call| call.session() == expired).collect();
        assert_eq!(in_expired, [true, false]);
    }
}

#[tokio::test]
async fn an_approval_outlives_a_session_that_cannot_be_opened() {
    let (_stack, chen, script, _mock) = Script::behind_gateway("").await;
    let input = approved_input(&chen, "hr_pay", json!({})).await;
    script.sessions.lock().unwrap().clear();
    script.on("initialize", |_| StatusCode::INTERNAL_SERVER_ERROR.into_response());
    assert_eq!(chen.call("hr_pay", input.clone()).await.refusal().1, "app_unavailable");

    script.except(|_| None);
    eventually_eq("the call", 200, async || chen.call("hr_pay", input.clone()).await.status).await;
    let sessions = script.sessions.lock().unwrap().clone();
    let calls = script.seen("tools/call");
    assert_eq!(calls.iter().filter(|call| sessions.contains(call.session())).count(), 1);
}

#[tokio::test]
async fn a_kill_at_each_step_runs_it_at_most_once() {
    let (mut stack, chen, script, _mock) = Script::behind_gateway("").await;
    let mut kill = async || {
        stack.process("gateway").kill();
        stack.restart("gateway").await;
    };
    let id = ask(&chen, "hr_pay", json!({})).await;
    kill().await;
    press(&chen, &id, "approve").await;
    kill().await;
    chen.call_ok("hr_pay", naming(&id, json!({}))).await;
    kill().await;
    assert_eq!(chen.call("hr_pay", naming(&id, json!({}))).await.refusal().1, "no_change");

    let input = approved_input(&chen, "hr_pay", json!({})).await;
    script.on("tools/call", |_| {
        events(stream::iter([": working\n".into()]).chain(stream::pending()))
    });
    let lost = tokio::spawn(chen.call_request("hr_pay", &input).send());
    eventually_eq("the calls", 2, async || script.seen("tools/call").len()).await;
    kill().await;
    assert!(lost.await.unwrap().is_err());

    script.except(|_| None);
    assert_ne!(chen.call("hr_pay", input).await.status, 200);
    assert_eq!(script.seen("tools/call").len(), 2);
}

#[tokio::test]
async fn the_endpoint_is_not_proxied() {
    let app = loggia_tests::Mock::serve(axum::Router::new().fallback(async || "A page."));
    let config = app.config("hr", "mcp") + "\nmcp.include = ['*']\n";
    let config = format!(
        "{config}{}mcp.upstream = '{}'",
        config.replace("apps.hr", "apps.named"),
        app.url()
    );
    let stack = loggia_tests::Stack::gateway(&config).await;
    let chen = stack.client("chen").await;
    for id in ["hr", "named"] {
        for (path, status) in [("mcp", 404), ("MCP/", 404), ("/%6dcp;x?y", 404), ("mcps", 200)] {
            let response = chen.post(&format!("/apps/{id}/{path}")).send().await.unwrap();
            assert_eq!(response.status(), status, "{id}: {path}");
        }
    }
}
