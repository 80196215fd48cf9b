use super::*;

fn refusal(text: &str) -> String {
    read_with(text, &Options::default()).map(drop).unwrap_err()
}

#[test]
fn yaml_is_read_as_its_author_meant_it() {
    let text = "\u{feff}swagger: 2.0
x-least: -9223372036854776000
x-shared: &country { name: country, in: query, type: string, enum: [NO, on, 007, 2024-01-01, 1] }
paths:
  /a:
    get:
      summary: First
      summary: List <b>things</b>
      parameters: [{ <<: *country, required: true }]
      responses: { 200: { description: .inf }, null: {} }
";
    let offered = read_with(text, &Options::default()).unwrap().remove(0).unwrap();
    let schema = &offered.tool.input_schema;
    assert_eq!(
        schema["properties"]["country"]["enum"],
        json!(["NO", "on", "007", "2024-01-01", "1"])
    );
    assert_eq!(schema["required"], json!(["country"]));
    assert_eq!(offered.tool.description, "List things\nGET /a");
}

#[test]
fn what_is_no_document_is_refused_with_the_cause() {
    for (text, why) in [
        ("", "empty"),
        ("<!doctype html>", "HTML"),
        ("// Ours\n{}", "comment"),
        ("{\"openapi\": \"3.0.0\",\n", "line 2"),
        ("a: [1,\nb: }", "YAML cannot be read"),
        ("Not found", "no `openapi` or `swagger` version"),
        ("swagger: '1.2'", "version is 1.2"),
        ("openapi: 3.1.0", "no `paths`"),
    ] {
        assert!(refusal(text).contains(why), "{text}: {}", refusal(text));
    }
}

#[test]
fn a_document_that_is_huge_deep_or_made_to_expand_is_refused() {
    let aliases = |seed: &str, levels: usize| {
        let level = |at: usize| format!("a{}: &a{0} [{}]\n", at + 1, format!("*a{at},").repeat(9));
        format!("a0: &a0 {seed}\n{}", String::from_iter((0..levels).map(level)))
    };
    let mut many = openapi(json!({}));
    many["item"] = json!({ "get": {}, "put": {}, "post": {} });
    (0..4000).for_each(|at| many["paths"][format!("/{at}")] = json!({ "$ref": "#/item" }));
    for (text, why) in [
        (" ".repeat(17 << 20), "larger than 16 MiB"),
        (format!("{{\"a\": {}", "[".repeat(100_000)), "deeper than 64"),
        (format!("a: {}", "[".repeat(100_000)), "YAML cannot be read"),
        (format!("{{\"a\": [{}0]}}", "0,".repeat(700_000)), "expands past"),
        (aliases("x", 12), "YAML cannot be read"),
        (aliases(&"x".repeat(100_000), 4), "YAML cannot be read"),
        (many.to_string(), "more than 10000 operations"),
    ] {
        assert!(refusal(&text).contains(why), "{why}: {}", refusal(&text));
    }
}

#[test]
fn an_operation_that_cannot_be_offered_is_left_out_alone() {
    let body =
        |kind: &str, schema| json!({ "required": true, "content": { kind: { "schema": schema } } });
    let json_body = |schema| json!({ "post": { "requestBody": body("application/json", schema) } });
    let with = |parameter| json!({ "get": { "parameters": [parameter] } });
    let object = json!({ "type": "object" });
    for (path, item, why) in [
        ("/a", json_body(json!({ "$ref": "http://127.0.0.1:1/s.json" })), "leaves the document"),
        ("/a", json_body(json!({ "items": { "$ref": "#/nothing" } })), "points at nothing"),
        ("/a", json!({ "$ref": "other.yaml#/a" }), "leaves the document"),
        ("/a", with(json!({ "$ref": "#/paths/~1a/get/parameters/0" })), "loop"),
        ("/a", with(json!({ "in": "query" })), "no usable `name`"),
        ("/a", with(json!({ "name": "a b", "in": "header" })), "header's name"),
        ("/a", with(json!({ "name": "a", "in": "query", "style": "matrix" })), "`matrix`"),
        ("/a", json!({ "put": { "requestBody": body("text/xml", object.clone()) } }), "text/xml"),
        ("/a", json!({ "get": { "requestBody": body("application/json", object) } }), "a body"),
        ("/a", json!({ "trace": {} }), "credentials"),
        ("/a", json!({ "get": 7 }), "not an object"),
        ("/a/{b", json!({ "get": {} }), "unclosed"),
        ("/a/../b", json!({ "get": {} }), "`..`"),
        ("/_loggia/tools", json!({ "get": {} }), "`_loggia`"),
    ] {
        let all = read(&openapi(json!({ path: item, "/fine": { "get": {} } })));
        assert!(
            all[0].as_ref().is_err_and(|it| it.contains(why)),
            "{why}: {:?}",
            all[0].as_ref().err()
        );
        assert!(all[1].is_ok());
    }
}

#[test]
fn a_missing_or_repeated_id_gives_a_name_that_does_not_depend_on_order() {
    let paths = [
        ("/realms/{realm}/users/{user-id}", json!({ "get": {} })),
        ("/a", json!({ "get": { "operationId": "list" } })),
        ("/b", json!({ "get": { "operationId": "list" } })),
    ];
    let names = |paths: Vec<(&str, Value)>| -> Vec<_> {
        let all = read(&openapi(paths.into_iter().collect()));
        all.into_iter().map(|it| it.unwrap().tool.name).collect()
    };
    let mut forwards = names(paths.to_vec());
    assert_eq!(forwards[0], "get_realms_users_by_user_id");
    assert!(forwards[1].starts_with("list_") && forwards[1] != forwards[2]);
    forwards.reverse();
    assert_eq!(names(paths.into_iter().rev().collect()), forwards);
}

#[test]
fn only_get_and_head_read() {
    let item = json!({ "get": {}, "head": {}, "post": {}, "delete": {}, "options": {} });
    let hints =
        read(&openapi(json!({ "/a": item }))).into_iter().map(|it| it.unwrap().tool.annotations);
    let reads = hints.map(|it| it.read_only_hint);
    assert_eq!(Vec::from_iter(reads), [true, true, false, false, false]);
}

#[test]
fn the_base_path_is_joined_with_one_slash_and_the_host_is_never_used() {
    let variables = json!({ "host": { "default": "a.example" }, "v": { "default": "v2" } });
    for (url, target) in [
        ("https://api.example/", "/pets"),
        ("https://api.example", "/pets"),
        ("//api.example/v1/", "/v1/pets"),
        ("https://api.example//other.example", "/other.example/pets"),
        ("https://{host}/api/{v}", "/api/v2/pets"),
        ("./v1", "/v1/pets"),
        ("", "/pets"),
    ] {
        let mut document = openapi(json!({ "/pets": { "get": {} } }));
        document["servers"] = json!([{ "url": url, "variables": variables }]);
        assert_eq!(first(&document).target(json!({})), target, "{url}");
    }
    let mut document =
        swagger(json!({ "//pets?kind=cat#1": { "get": { "parameters": [query("q")] } } }));
    document["host"] = json!("api.example");
    document["basePath"] = json!("/api/");
    assert_eq!(first(&document).target(json!({ "q": "a" })), "/api/pets?kind=cat&q=a");

    let options = Options { base_path: Some("/"), ..Options::default() };
    let offered = read_with(&document.to_string(), &options).unwrap().remove(0).unwrap();
    assert_eq!(offered.target(json!({})), "/pets?kind=cat");
}
