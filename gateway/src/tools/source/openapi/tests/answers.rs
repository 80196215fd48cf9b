use http::{HeaderMap, StatusCode, header};

use super::{super::answer::result, *};
use crate::tools::ToolResult;

fn answered(is_changing: bool, status: u16, kind: &str, body: &[u8]) -> ToolResult {
    let headers = HeaderMap::from_iter([
        (header::CONTENT_TYPE, kind.parse().unwrap()),
        (header::LOCATION, "http://127.0.0.1:1/a/7?signature=s".parse().unwrap()),
    ]);
    result(is_changing, StatusCode::from_u16(status).unwrap(), &headers, Some(body))
}

#[test]
fn json_is_the_data_unchanged_and_anything_else_is_described() {
    let text = |kind, text| json!({ "content_type": kind, "text": text });
    for (status, kind, body, data) in [
        (
            200,
            "application/json",
            &br#"[{"id":9007199254740993}]"#[..],
            json!([{ "id": 9007199254740993_u64 }]),
        ),
        (200, "application/hal+json; charset=UTF-8", b"\xef\xbb\xbf7", json!(7)),
        (200, "text/plain", br#"{"a":1}"#, json!({ "a": 1 })),
        (200, "application/json", b"{\"a\":", text("application/json", "{\"a\":")),
        (200, "text/csv; charset=iso-8859-1", b"caf\xe9", text("text/csv", "café")),
        (204, "", b"", json!({ "status": 204, "location": "/a/7" })),
    ] {
        assert_eq!(json!(answered(false, status, kind, body)), json!({ "ok": true, "data": data }));
    }
    let binary = json!(answered(false, 200, "application/zip", b"PK\x03\x04\0\xff"));
    assert_eq!((&binary["data"]["bytes"], &binary["data"]["text"]), (&json!(6), &Value::Null));
}

#[test]
fn a_status_says_whether_a_change_was_made() {
    for (status, reading, changing) in [
        (201, "ok", "ok"),
        (303, "app_redirected", "ok"),
        (302, "app_redirected", "outcome_unknown"),
        (307, "app_redirected", "app_redirected"),
        (401, "app_refused", "app_refused"),
        (408, "app_refused", "outcome_unknown"),
        (429, "app_refused", "app_refused"),
        (503, "app_failed", "outcome_unknown"),
    ] {
        for (is_changing, code) in [(false, reading), (true, changing)] {
            let outcome = answered(is_changing, status, "", b"");
            assert_eq!(outcome.code().unwrap_or("ok"), code, "{status}");
            assert_ne!(outcome.status, StatusCode::UNAUTHORIZED);
        }
    }
}

#[test]
fn a_refusal_carries_the_apps_message() {
    for (kind, body, said) in [
        ("application/json", r#"{"message":"No such user."}"#, ": No such user"),
        ("application/problem+json", r#"{"title":"Bad","detail":"Too long"}"#, ": Too long"),
        ("application/json", r#"{"name":["is taken"]}"#, r#": {"name":["is taken"]}"#),
        ("text/plain", "no\nway", ": no way"),
        ("text/html", "<html>…", ""),
    ] {
        let outcome = answered(true, 409, kind, body.as_bytes());
        assert_eq!(outcome.status, StatusCode::CONFLICT);
        assert_eq!(outcome.message(), format!("The app answered 409 Conflict{said}."));
    }
    let huge = json!({ "message": "x".repeat(100_000) }).to_string();
    assert!(
        json!(answered(true, 400, "application/json", huge.as_bytes())).to_string().len() < 1000
    );
}
