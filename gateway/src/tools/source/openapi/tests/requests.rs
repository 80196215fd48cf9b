use super::*;

fn getting(path: &str, parameters: Value) -> Value {
    openapi(json!({ path: { "get": { "parameters": parameters } } }))
}

#[test]
fn each_style_is_written_as_in_the_specification() {
    let values = [json!("blue"), json!(["blue", "black"]), json!({ "R": 100, "G": 200 })];
    for (location, style, explode, written) in [
        ("path", "simple", false, ["blue", "blue,black", "R,100,G,200"]),
        ("path", "simple", true, ["blue", "blue,black", "R=100,G=200"]),
        ("path", "label", false, [".blue", ".blue,black", ".R,100,G,200"]),
        ("path", "label", true, [".blue", ".blue.black", ".R=100.G=200"]),
        ("path", "matrix", false, [";c=blue", ";c=blue,black", ";c=R,100,G,200"]),
        ("path", "matrix", true, [";c=blue", ";c=blue;c=black", ";R=100;G=200"]),
        ("query", "form", false, ["?c=blue", "?c=blue,black", "?c=R,100,G,200"]),
        ("query", "form", true, ["?c=blue", "?c=blue&c=black", "?R=100&G=200"]),
        ("query", "spaceDelimited", false, ["?c=blue", "?c=blue%20black", "?c=R%20100%20G%20200"]),
        ("query", "pipeDelimited", false, ["?c=blue", "?c=blue%7Cblack", "?c=R%7C100%7CG%7C200"]),
        (
            "query",
            "deepObject",
            true,
            ["?c=blue", "?c%5B%5D=blue&c%5B%5D=black", "?c%5BR%5D=100&c%5BG%5D=200"],
        ),
    ] {
        let schema = json!({ "type": ["string", "array", "object"] });
        let parameter = json!({ "name": "c", "in": location, "style": style, "explode": explode, "schema": schema });
        let offered =
            first(&getting(if location == "path" { "/{c}" } else { "/" }, json!([parameter])));
        for (value, written) in values.iter().zip(written) {
            assert_eq!(offered.target(json!({ "c": value })), format!("/{written}"), "{style}");
        }
    }
}

#[test]
fn every_parameter_gets_an_argument_that_model_apis_take_and_is_sent_under_its_own_name() {
    let names = ["id", "body", "approval_id", "ids[]", "ids", "Start<", "Start>", "$top", "é"];
    let document = openapi(json!({ "/a/{id}": {
        "parameters": [{ "name": "id", "in": "path" }, { "name": "ids", "in": "query", "required": true }],
        "post": {
            "parameters": names.map(query),
            "requestBody": { "content": { "application/json": { "schema": { "properties": { "id": {} } } } } },
        },
    } }));
    let options = Options { own_arguments: &["approval_id"], ..Options::default() };
    let offered = read_with(&document.to_string(), &options).unwrap().remove(0).unwrap();
    assert_eq!(
        offered.arguments().join(" "),
        "id ids id_query body_query approval_id_query ids_query Start_lt Start_gt top parameter body"
    );
    let arguments = json!({
        "id": 1, "id_query": "2", "body": { "id": 3 }, "body_query": "4", "ids_query": "5", "Start_lt": "6",
    });
    let request = offered.call(arguments).unwrap();
    assert_eq!(request.uri(), "/a/1?id=2&body=4&ids%5B%5D=5&Start%3C=6");
    assert_eq!(request.body(), r#"{"id":3}"#);
}

#[test]
fn a_path_value_is_one_segment_of_its_own_operation() {
    let offered = first(&openapi(json!({
        "/users/{name}": { "get": {} },
        "/users/logout": { "get": {} },
        "/users/{name}.csv": { "get": {} },
        "/users/{name}/keys": { "get": {} },
        "/users/{name}/secrets/{path}": { "get": {} },
        "/users/new": { "post": {} },
        "/{kind}/{name}": { "get": {} },
    })));
    for (name, segment) in
        [("a/b?c#d", "a%2Fb%3Fc%23d"), ("new", "new"), ("a..b", "a..b"), ("5%", "5%25")]
    {
        assert_eq!(offered.target(json!({ "name": name })), format!("/users/{segment}"));
    }
    let nothing = ["", " ", "/", ".", "a/./b", "a\nb"];
    let climbing = ["..", "../a", "a\\..", "%2e%2e", "..;", "_loggia"];
    let other_operations = ["logout", "LogOut", "logout/", "ann/keys", "ann//keys", "ann.csv"];
    for name in
        [&nothing[..], &climbing, &other_operations, &["logout.json", "ann/secrets/a/b"]].concat()
    {
        assert_eq!(offered.refuses(json!({ "name": name })), "name", "{name}");
    }
}

#[test]
fn slashes_are_kept_only_where_the_config_says() {
    let document = openapi(json!({ "/{repo}/raw/{file}": { "get": {} } }));
    let options = Options { keep_slashes: &["file".into()], ..Options::default() };
    let offered = read_with(&document.to_string(), &options).unwrap().remove(0).unwrap();
    assert_eq!(offered.target(json!({ "repo": "a/b", "file": "c/d e" })), "/a%2Fb/raw/c/d%20e");
    for file in ["/c", "c//d", "c/", "c/../../d"] {
        assert_eq!(offered.refuses(json!({ "repo": "a", "file": file })), "file");
    }
}

#[test]
fn nothing_that_says_who_calls_is_an_argument() {
    let headers = "Authorization Cookie Host X-Forwarded-For X_Forwarded_Host Forwarded Remote-User \
                   X-WEBAUTH-USER X-Loggia-Grant X-HTTP-Method-Override Content-Length X-Api-Key \
                   X-User X-Email X_Username Auth-User OIDC-Claim-Sub Tailscale-User-Login \
                   Private-Token Transfer-Encoding X-Otp X_Person X-Page-Token If-Match";
    let mut parameters: Vec<_> =
        headers.split(' ').map(|name| json!({ "name": name, "in": "header" })).collect();
    parameters.extend(["access_token", "apiKey", "Sudo", "_method", "page_token"].map(query));
    parameters.push(json!({ "name": "theme", "in": "cookie", "required": true }));
    parameters.push(json!({ "name": "filter", "in": "query", "schema": { "type": "object" } }));
    let mut document = posting("application/x-www-form-urlencoded", json!({}));
    document["paths"]["/x"]["parameters"] = parameters.into();
    document["components"] = json!({ "securitySchemes": {
        "a": { "type": "apiKey", "in": "query", "name": "sudo" },
        "b": { "type": "apiKey", "in": "header", "name": "X-OTP" },
    } });
    let options = Options { own_headers: &["x-person".into()], ..Options::default() };
    let offered = read_with(&document.to_string(), &options).unwrap().remove(0).unwrap();
    assert_eq!(offered.arguments(), ["X-Page-Token", "If-Match", "page_token", "filter", "body"]);

    assert_eq!(offered.refuses(json!({ "Authorization": "a" })), "Authorization");
    assert_eq!(offered.refuses(json!({ "If-Match": "a\r\nCookie: b" })), "If-Match");
    for key in ["sudo", "SUDO[]", "_method", ".method", "access_token"] {
        assert_eq!(offered.refuses(json!({ "filter": { key: "a" } })), "filter");
        assert_eq!(offered.refuses(json!({ "body": { key: "a" } })), "body");
    }
    assert_eq!(offered.refuses(json!({ "filter": { "page_token": "a" } })), "filter");
    assert_eq!(offered.target(json!({ "filter": { "state": "open" } })), "/x?state=open");
}

#[test]
fn a_body_is_sent_in_the_best_type_that_the_document_offers() {
    let (text, binary) =
        (json!({ "type": "string" }), json!({ "type": "string", "format": "binary" }));
    let (patch, bytes) = ("application/merge-patch+json", "application/octet-stream");
    for (kinds, schema, value, kind, sent) in [
        (
            vec!["text/xml", patch, "application/json"],
            json!({}),
            json!([1]),
            "application/json",
            "[1]",
        ),
        (
            vec!["multipart/form-data", patch],
            json!({}),
            json!({ "a": null }),
            patch,
            r#"{"a":null}"#,
        ),
        (vec!["*/*"], text.clone(), json!("a"), "application/json", "\"a\""),
        (vec!["text/plain"], text, json!("a\"b"), "text/plain", "a\"b"),
        (vec![bytes], binary, json!({ "base64": "AAE=" }), bytes, "\0\u{1}"),
    ] {
        let content: Value =
            kinds.into_iter().map(|kind| (kind, json!({ "schema": schema }))).collect();
        let offered =
            first(&openapi(json!({ "/x": { "post": { "requestBody": { "content": content } } } })));
        let request = offered.call(json!({ "body": value })).unwrap();
        assert_eq!(request.headers()["content-type"], kind);
        assert_eq!(request.body(), sent);

        let without = offered.call(json!({})).unwrap();
        assert_eq!(without.headers()["content-length"], "0");
        assert!(!without.headers().contains_key("content-type"));
    }
}

#[test]
fn a_form_nests_as_its_encoding_says() {
    let content = json!({ "encoding": { "items": { "style": "deepObject" } } });
    let offered = first(&posting("application/x-www-form-urlencoded", content));
    let body = json!({ "items": [{ "tax": { "ids": [1] } }], "tags": ["a", "b"], "meta": { "a": 1 }, "no": null });
    let request = offered.call(json!({ "body": body })).unwrap();
    let sent = percent_encoding::percent_decode(request.body()).decode_utf8().unwrap();
    assert_eq!(sent, r#"items[0][tax][ids][]=1&tags=a&tags=b&meta={"a":1}"#);
    assert_eq!(offered.refuses(json!({ "body": "a=1" })), "body");
    assert_eq!(offered.refuses(json!({ "body": { "tags": vec![0; 2001] } })), "body");
    assert_eq!(offered.refuses(json!({ "body": { "items": { "a][b": 1 } } })), "body");
}

#[test]
fn swagger_bodies_and_definitions_are_converted() {
    let body = json!({ "name": "issue", "in": "body", "required": true, "schema": { "$ref": "#/definitions/Issue" } });
    let ids = json!({ "name": "ids", "in": "formData", "type": "array", "collectionFormat": "pipes", "required": true });
    let mut document = swagger(
        json!({ "/a": { "post": { "parameters": [body] }, "put": { "parameters": [ids] } } }),
    );
    document["definitions"] = json!({ "Issue": { "type": "object", "required": ["title"] } });
    document["produces"] = json!(["text/html", "application/json"]);
    let [post, put] = [0, 1].map(|at| read(&document).remove(at).unwrap());

    assert_eq!(post.refuses(json!({ "body": {} })), "body.title");
    let request = post.call(json!({ "body": { "title": "a" } })).unwrap();
    assert_eq!(request.body(), r#"{"title":"a"}"#);
    assert_eq!(request.headers()["accept"], "application/json");
    assert_eq!(put.refuses(json!({})), "body");
    assert_eq!(put.call(json!({ "body": { "ids": [1, 2] } })).unwrap().body(), "ids=1%7C2");
    assert_eq!(put.refuses(json!({ "body": { "ids": ["1|2"] } })), "body");
}

#[test]
fn a_review_has_the_summary_the_method_the_path_and_the_arguments() {
    let operation = json!({
        "summary": "Edit a repository",
        "description": "<p>Only its owner can.</p>",
        "requestBody": { "content": { "application/json": {} } },
    });
    let offered = first(&openapi(json!({ "/repos/{name}": { "patch": operation } })));
    let review = offered.operation.review(&json!({ "name": "a b", "body": { "private": false } }));
    let expected = loggia_protocol::Review::new("Edit a repository", "Only its owner can.")
        .with_fact("Request", "PATCH /repos/a%20b")
        .with_fact("name", "a b")
        .with_fact("body.private", "false");
    assert_eq!(review, Ok(expected));
    assert!(offered.operation.review(&json!({ "name": ".." })).is_err());
}

#[test]
fn a_64_bit_id_in_a_path_is_given_as_text() {
    let id =
        json!({ "name": "id", "in": "path", "schema": { "type": "integer", "format": "int64" } });
    let offered = first(&getting("/{id}", json!([id])));
    assert_eq!(offered.target(json!({ "id": 7 })), "/7");
    assert_eq!(offered.target(json!({ "id": "1234567890123456789" })), "/1234567890123456789");
    assert_eq!(offered.refuses(json!({ "id": "7" })), "id");
}
