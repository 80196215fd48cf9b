//! `loggia doctor`, with a gateway's keys.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode, Uri},
    routing::{get, post},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use loggia_tests::{Mock, Port, Stack};
use serde_json::{Value, json};

use super::{codes, examined};

#[tokio::test]
async fn it_passes_the_three_apps() {
    let stack = Stack::processes("").await;
    let (passed, apps) = examined(stack.loggia(&["doctor"])).await;
    assert!(passed && apps.len() == 3, "{apps:#?}");
    for app in &apps {
        assert!(codes(app).is_empty() && app["tools"].as_u64() > Some(3), "{app:#}");
    }
    let by_url = stack.run(&["doctor", &stack.port("expense").url()]).await;
    assert!(by_url.status.success() && by_url.output.starts_with("expense at"), "{by_url:?}");
    let misspelt = stack.run(&["doctor", "expenses"]).await;
    assert!(misspelt.output.contains("did you mean `expense`"), "{misspelt:?}");
}

#[tokio::test]
async fn it_names_each_fault_of_a_careless_app_and_runs_no_changing_tool() {
    let list = json!({ "tools": [
        { "name": "erase", "description": "Erases.", "annotations": { "consequentialHint": true } },
        { "name": "write", "description": "x".repeat(501) },
        { "name": "read", "description": "Reads.", "annotations": { "readOnlyHint": true } },
        { "name": "..", "description": "Only dots." },
        { "name": "either", "description": "Two.", "inputSchema": { "type": "array" } },
    ]});
    let slowly = async move || {
        tokio::time::sleep(Duration::from_millis(760)).await;
        Json(list)
    };
    let called = Arc::new(Mutex::new(Vec::new()));
    let log = called.clone();
    let call = async move |uri: Uri| log.lock().unwrap().push(uri.path().to_owned());
    let app = Router::new().route("/", get("Hello")).route("/_loggia/tools", get(slowly));
    let app = app.route("/_loggia/inbox", post("{}"));
    let app = Mock::serve(app.route("/_loggia/tools/{name}", post(call)));
    let stack = Stack::gateway(&app.config("bad", "server")).await;

    let (passed, apps) = examined(stack.loggia(&["doctor", "bad"])).await;
    assert!(!passed);
    let expected = "dropped_tool dropped_tool no_review long_description slow_list no_change_stream \
                    accepts_missing accepts_unsigned accepts_forged accepts_expired \
                    accepts_other_app accepts_other_issuer accepts_browse_scope open_page";
    assert_eq!(codes(&apps[0]).join(" "), expected);
    assert!(
        apps[0]["findings"][6]["problem"]
            .as_str()
            .unwrap()
            .ends_with("at /_loggia/tools, /_loggia/inbox, /_loggia/tools/read")
    );
    assert_eq!(*called.lock().unwrap(), ["/_loggia/tools/read"; 7]);
}

#[tokio::test]
async fn it_names_only_the_check_that_an_app_leaves_out() {
    // Reads the claims and never the signature.
    let list = async |headers: HeaderMap| {
        let token = headers.get("x-loggia-assertion").and_then(|value| value.to_str().ok());
        let payload = BASE64_URL_SAFE_NO_PAD.decode(token?.split('.').nth(1)?).ok()?;
        let claims: Value = serde_json::from_slice(&payload).ok()?;
        let holds = claims["aud"] == "lax"
            && claims["scope"] == "tools"
            && claims["iss"].as_str()?.contains("loggia.localhost")
            && claims["exp"].as_i64()? > jiff::Timestamp::now().as_second();
        holds.then(|| Json(json!({ "tools": [] })))
    };
    let list = get(async move |headers| list(headers).await.ok_or(StatusCode::UNAUTHORIZED));
    let (app, absent) = (Mock::serve(Router::new().route("/_loggia/tools", list)), Port::reserve());
    let gone = format!("[apps.gone]\nupstream = {:?}\nroles = [\"employee\"]", absent.url());
    let config = app.config("lax", "server") + &app.config("renamed", "server") + &gone;
    let stack = Stack::gateway(&config).await;

    let (_, apps) = examined(stack.loggia(&["doctor"])).await;
    assert_eq!(codes(&apps[0]), ["no_change_stream", "accepts_unsigned", "accepts_forged"]);
    assert_eq!(codes(&apps[1]), ["refuses_valid"]);
    assert_eq!(codes(&apps[2]), ["unreachable"]);
}

#[tokio::test]
async fn it_tells_a_review_that_refuses_from_an_address_that_the_app_lacks() {
    let hints = json!({ "consequentialHint": true });
    let tool = |name| json!({ "name": name, "description": "Ends it.", "annotations": hints });
    let missing = |message| {
        let result = json!({ "ok": false, "code": "not_found", "message": message });
        (StatusCode::NOT_FOUND, Json(json!({ "result": result })))
    };
    let app = Router::new()
        .route("/_loggia/tools", get(Json(json!({ "tools": [tool("close"), tool("erase")] }))))
        .route("/_loggia/tools/close/review", post(missing("No such ticket.")))
        .fallback(missing("No such address."));
    let app = Mock::serve(app);
    let stack = Stack::gateway(&app.config("a", "server")).await;

    let (_, apps) = examined(stack.loggia(&["doctor"])).await;
    let findings = apps[0]["findings"].as_array().unwrap().iter();
    let unreviewed: Vec<_> = findings.filter(|it| it["code"] == "no_review").collect();
    assert_eq!(unreviewed.len(), 1, "{apps:#?}");
    assert!(unreviewed[0]["problem"].as_str().unwrap().starts_with("a_erase:"), "{apps:#?}");
}

#[tokio::test]
async fn it_fails_a_rule_whose_pattern_matches_no_tool() {
    // The first is withheld until there is a draft, and still counts.
    let rule = "[[rules]]\nname = 'no-lines'\neffect = 'deny'\n\
                tools = ['expense_add_expense_line', '*_report', 'expense_ad_expense_line']";
    let stack = Stack::with_apps(&["expense"], rule).await;
    let (passed, apps) = examined(stack.loggia(&["doctor"])).await;
    assert_eq!((passed, codes(&apps[0])), (false, vec!["unmatched_pattern"]), "{apps:#?}");
    let finding = apps[0]["findings"][0].to_string();
    for text in ["no-lines", "expense_ad_expense_line", r#"mean \"expense_add_expense_line"#] {
        assert!(finding.contains(text), "{finding}");
    }
}
