use std::fs;

use loggia_tests::Process;
use tempfile::TempDir;

use super::*;
use crate::approval::{ask, naming, press};

#[tokio::test]
async fn a_served_document_is_followed_and_an_approval_does_not_pass_to_another_operation() {
    let (api, stack, chen) = Api::behind_gateway("").await;
    let id = ask(&chen, "api_remove", how("echo")).await;
    press(&chen, &id, "approve").await;

    let mut changed = document();
    changed["paths"]["/all/{how}"] = changed["paths"]["/do/{how}"].take();
    changed["paths"]["/act/{how}"].take();
    *api.shared.document.lock().unwrap() = changed.to_string();
    wait_for_tools(&chen, &["read", "remove", "write"]).await;
    assert_eq!(chen.call("api_remove", naming(&id, how("echo"))).await.refusal().0, 409);
    chen.call_ok("api_read", how("echo")).await;
    assert_eq!(api.requests(), ["GET /v1/all/echo"]);

    let export = Process::run(stack.loggia(&["audit", "export"])).await.output;
    let entries =
        export.lines().map(|it| serde_json::from_str::<Value>(it).unwrap()["entry"].take());
    let noted =
        entries.filter(|it| it["kind"] == "tool").map(|it| json!([it["tool"], it["outcome"]]));
    let added = ["act", "read", "remove", "write"].map(|it| json!([format!("api_{it}"), "added"]));
    let changed = ["read", "remove", "write"].map(|it| json!([format!("api_{it}"), "changed"]));
    assert_eq!(Vec::from_iter(noted), [&added[..], &changed].concat());
}

#[tokio::test]
async fn a_file_is_followed_and_the_last_good_list_stays() {
    let (api, folder) = (Api::start(), TempDir::new().unwrap());
    let file = folder.path().join("api.yaml");
    let source = format!("file = {file:?}\ninclude = ['re*', 'list']\nexclude = ['remove']");
    let mut stack = Stack::gateway(&api.config(&source)).await;
    let chen = stack.client("chen").await;
    assert_eq!(chen.call("api_read", how("echo")).await.refusal(), (502, "app_unavailable"));

    fs::write(&file, document().to_string()).unwrap();
    wait_for_tools(&chen, &["read"]).await;
    let mut expanding = document();
    let fields = (0..40).map(|at| (format!("{at:0300}"), json!({})));
    expanding["body"] =
        json!({ "content": { "*/*": { "schema": { "properties": Value::from_iter(fields) } } } });
    for at in 0..800 {
        let operation =
            json!({ "operationId": format!("re{at}"), "requestBody": { "$ref": "#/body" } });
        expanding["paths"][format!("/{at}")] = json!({ "post": operation });
    }
    for (text, logged) in [
        ("a: [}".into(), "YAML cannot be read"),
        (" ".repeat(17 << 20), "16 MiB"),
        (expanding.to_string(), "expand past 8 MiB"),
    ] {
        fs::write(&file, text).unwrap();
        stack.process("gateway").wait_for_line(logged).await;
        chen.call_ok("api_read", how("echo")).await;
    }
    fs::write(&file, "swagger: '2.0'\npaths: { /a: { get: { operationId: list } } }").unwrap();
    wait_for_tools(&chen, &["list"]).await;
    assert_eq!(api.shared.fetches.load(SeqCst), 0);
}
