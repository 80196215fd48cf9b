use loggia_tests::Answer;

use super::*;

#[tokio::test]
async fn a_call_goes_to_the_upstream_as_the_person_with_nothing_of_the_callers() {
    let (api, stack, chen) = Api::behind_gateway("headers = { X-Key = 'k' }").await;
    let request = chen.call_request("api_read", &json!({ "how": "a b?", "q": "c&d" }));
    let answer =
        Answer::to(request.header("Authorization", "Basic eDp5").header("X-Person", "x")).await;
    assert_eq!(api.requests(), ["GET /v1/do/a%20b%3F?q=c%26d"]);
    let headers = &answer.result()["data"]["headers"];
    assert_eq!(
        (&headers["x-person"], &headers["x-key"]),
        (&json!("chen@example.com"), &json!("k"))
    );
    assert!(headers["x-loggia-assertion"].is_string());
    assert!(headers["authorization"].is_null() && headers["cookie"].is_null());

    let patel = stack.client("patel").await;
    assert_eq!(
        patel.call_ok("api_read", how("echo")).await["headers"]["x-person"],
        "patel@example.com"
    );
    for input in [how(".."), json!({ "how": "echo", "X-Person": "patel@example.com" })] {
        for tool in ["api_read", "api_remove"] {
            assert_eq!(chen.call(tool, input.clone()).await.refusal(), (422, "invalid_arguments"));
        }
    }
    assert_eq!(api.requests().len(), 2);
}

#[tokio::test]
async fn whatever_may_change_something_needs_approval_unless_the_config_says_otherwise() {
    let (api, _stack, chen) = Api::behind_gateway("unattended = ['wr*']").await;
    for tool in ["api_remove", "api_act"] {
        let id = crate::approval::ask(&chen, tool, how("echo")).await;
        crate::approval::press(&chen, &id, "decline").await;
    }
    chen.call_ok("api_write", how("echo")).await;
    assert_eq!(api.requests(), ["PUT /v1/do/echo"]);
    let left_out = chen.call("api_xml", how("echo")).await;
    assert!(left_out.result()["message"].as_str().unwrap().contains("its body is text/xml"));
}

#[tokio::test]
async fn an_answer_is_decoded_bounded_and_never_followed() {
    let (api, _stack, chen) = Api::behind_gateway("unattended = ['write']").await;
    let unzipped = chen.call_request("api_read", &how("gzip")).send().await.unwrap();
    assert!(unzipped.text().await.unwrap().contains(r#""data":[123456789012345678901234567890]"#));
    let ids = chen.call_ok("api_read", json!({ "how": "long", "result_fields": ["id"] })).await;
    assert_eq!(ids, json!(vec![json!({ "id": 1 }); 3000]));
    assert_eq!(chen.call("api_read", how("huge")).await.refusal(), (502, "too_large"));
    assert_eq!(chen.call_ok("api_write", how("huge")).await["status"], 200);

    let refused = chen.call("api_read", how("404")).await;
    assert_eq!(refused.refusal(), (404, "app_refused"));
    assert_eq!(refused.result()["message"], "The app answered 404 Not Found: As asked.");
    assert_eq!(chen.call("api_read", how("away")).await.refusal(), (502, "app_redirected"));
    assert_eq!(api.requests().last().unwrap(), "GET /v1/do/away");
}

#[tokio::test]
async fn a_roles_route_binds_calls_before_anyone_is_asked_to_approve() {
    let routes = "[[routes]]\napp = 'api'\nmethods = ['POST', 'PUT', 'DELETE']\nroles = ['analyst']\n\
                  [[routes]]\napp = 'api'\npaths = ['/v1/do/secret']\nroles = ['analyst']";
    let (api, stack, chen) = Api::behind_gateway("").await;
    let source =
        "document = '/openapi.json'\ninclude = ['*']\nchanging = ['act']\nunattended = ['write']";
    stack.write_config(&format!("{}\n{routes}", api.config(source)));
    wait_for_tools(&chen, &["read"]).await;
    let found = chen.call_ok("find_tools", json!({ "query": "remove operation" })).await;
    assert!(!found.to_string().contains("api_remove"), "{found}");
    for (tool, path) in
        [("api_write", "echo"), ("api_remove", "echo"), ("api_act", "echo"), ("api_read", "Secret")]
    {
        assert_eq!(chen.call(tool, how(path)).await.refusal(), (403, "role_required"), "{tool}");
    }
    chen.call_ok("api_read", how("echo")).await;
    stack.client("patel").await.call_ok("api_write", how("echo")).await;
    assert_eq!(api.requests(), ["GET /v1/do/echo", "PUT /v1/do/echo"]);
}
