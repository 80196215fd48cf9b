use super::*;

fn to(name: impl std::fmt::Display) -> Value {
    json!({ "$ref": format!("#/components/schemas/{name}") })
}

fn with_body(schema: Value, components: Value) -> Offered {
    let mut document = posting("application/json", json!({ "schema": schema }));
    document["components"] = json!({ "schemas": components });
    first(&document)
}

fn converted(schema: Value, components: Value) -> Value {
    with_body(schema, components).tool.input_schema["properties"]["body"].take()
}

#[test]
fn older_dialects_and_mistakes_become_valid_2020_12() {
    let (text, number) = (json!({ "type": "string" }), json!({ "type": "number" }));
    for (source, expected) in [
        (
            json!({ "type": "string", "enum": ["a"], "nullable": true }),
            json!({ "type": ["string", "null"], "enum": ["a", null] }),
        ),
        (
            json!({ "allOf": [to("Text")], "x-nullable": true }),
            json!({ "type": ["string", "null"] }),
        ),
        (
            json!({ "oneOf": [text, number], "nullable": true, "discriminator": {} }),
            json!({ "anyOf": [text, number, { "type": "null" }] }),
        ),
        (
            json!({ "minimum": 0, "exclusiveMinimum": true, "maximum": 9, "exclusiveMaximum": false }),
            json!({ "exclusiveMinimum": 0, "maximum": 9 }),
        ),
        (
            json!({ "type": ["integer", "null"], "exclusiveMinimum": 0, "format": "int64" }),
            json!({ "type": ["integer", "null"], "exclusiveMinimum": 0 }),
        ),
        (json!({ "type": "Boolean" }), json!({ "type": "boolean" })),
        (json!({ "type": "array" }), json!({ "type": "array", "items": {} })),
        (
            json!({ "type": "int", "required": true, "maxLength": "5", "enum": [], "$id": "a" }),
            json!({}),
        ),
        (json!({ "pattern": "^(?!a)" }), json!({})),
        (json!({ "pattern": "^\\d+$" }), json!({ "pattern": "^\\d+$" })),
        (
            json!({ "format": "password", "writeOnly": true }),
            json!({ "format": "password", "writeOnly": true }),
        ),
    ] {
        assert_eq!(converted(source.clone(), json!({ "Text": text })), expected, "{source}");
    }
}

#[test]
fn all_of_is_merged_and_what_only_the_app_writes_is_removed() {
    let components = json!({
        "Id": { "type": "integer", "readOnly": true },
        "Base": { "type": "object", "properties": { "id": to("Id"), "name": { "type": "string" } } },
    });
    let more = json!({ "properties": { "name": { "maxLength": 9 } }, "required": ["id", "name"] });
    assert_eq!(
        converted(json!({ "allOf": [to("Base"), more], "required": ["name"] }), components),
        json!({
            "type": "object",
            "properties": { "name": { "type": "string", "maxLength": 9 } },
            "required": ["name"],
        })
    );
}

#[test]
fn a_recursive_schema_is_checked_at_every_depth() {
    let children = json!({ "type": "array", "items": to("Node") });
    let node = json!({ "properties": { "n": { "type": "integer" }, "children": children } });
    let offered = with_body(to("Node"), json!({ "Node": node }));
    let tree = |n: Value| (0..5).fold(json!({ "n": n }), |it, _| json!({ "children": [it] }));
    assert!(offered.call(json!({ "body": tree(json!(1)) })).is_ok());
    assert!(offered.refuses(json!({ "body": tree(json!("1")) })).ends_with("children.0.n"));
}

#[test]
fn a_parent_that_lists_the_children_that_extend_it_does_not_loop() {
    let child = |field: &str| json!({ "allOf": [to("Pet"), { "required": [field] }] });
    let pet = json!({ "oneOf": [to("Cat"), to("Dog")] });
    let offered = with_body(to("Pet"), json!({ "Pet": pet, "Cat": child("a"), "Dog": child("b") }));
    assert!(offered.call(json!({ "body": { "b": 1 } })).is_ok());
    assert_eq!(offered.refuses(json!({ "body": {} })), "body");
}

#[test]
fn a_schema_that_is_deep_or_multiplies_is_cut_and_still_takes_valid_arguments() {
    let links: [fn(Value) -> Value; 6] = [
        |next| json!({ "properties": { "a": next } }),
        |next| json!({ "properties": { "a": next, "b": next, "c": next, "d": to(0) } }),
        |next| json!({ "items": next }),
        |next| json!({ "allOf": [next, next, next] }),
        |next| json!({ "oneOf": [{ "items": next }, { "properties": { "a": next } }] }),
        |next| json!({ "anyOf": [{ "properties": { "a": to(0) } }, { "properties": { "a": next } }] }),
    ];
    for link in links {
        let mut components: Value = (0..200).map(|at| (at.to_string(), link(to(at + 1)))).collect();
        components["200"] = json!({ "type": "object" });
        let body = (0..25).fold(json!({}), |inner, _| json!({ "a": inner }));
        let request = with_body(to(0), components).call(json!({ "body": body })).unwrap();
        assert_eq!(request.body(), &body.to_string());
    }
}

#[test]
fn an_operation_with_hundreds_of_optional_parameters_takes_each() {
    for (count, listed) in [(300, 301), (1500, 201)] {
        let filter = |at| {
            let schema = json!({ "type": "array", "items": { "type": "string" } });
            let description = "Filters the list. ".repeat(5);
            json!({ "name": format!("filter_{at}"), "in": "query", "schema": schema, "description": description })
        };
        let mut parameters: Vec<_> = (1..=count).map(filter).collect();
        parameters.push(json!({ "name": "site", "in": "query", "required": true }));
        let offered = first(&openapi(json!({ "/a": { "get": { "parameters": parameters } } })));
        let last = format!("filter_{count}");
        assert_eq!(offered.arguments().len(), listed);
        assert_eq!(
            offered.target(json!({ "site": 1, &last: ["x"] })),
            format!("/a?site=1&{last}=x")
        );
        assert_eq!(offered.refuses(json!({})), "site");
        assert_eq!(offered.refuses(json!({ "site": 1, &last: "x" })), last);
        assert_eq!(offered.refuses(json!({ "site": 1, "other": 1 })), "other");
    }
}

#[test]
fn a_type_that_the_tool_has_no_room_for_is_still_checked() {
    let flags = (0..600).map(|at| (format!("flag_{at}"), json!({ "type": "boolean" })));
    let options = json!({ "type": "object", "properties": Value::from_iter(flags) });
    let schema = json!({ "schema": { "properties": { "options": options } } });
    let offered = first(&posting("application/x-www-form-urlencoded", schema));
    assert!(!offered.tool.input_schema.to_string().contains("flag_7"));
    let with = |flag| json!({ "body": { "options": { "flag_7": flag } } });
    offered.call(with(json!(true))).unwrap();
    for same_to_the_app in [json!("true"), json!([true])] {
        assert!(offered.refuses(with(same_to_the_app)).ends_with("flag_7"));
    }
}

#[test]
fn a_secret_that_the_tool_has_no_room_for_is_still_marked() {
    let mut fields =
        Value::from_iter((0..600).map(|at| (format!("flag_{at}"), json!({ "type": "boolean" }))));
    fields["answer"] = json!({ "type": "string", "format": "password" });
    let schema = json!({ "schema": { "properties": { "options": { "properties": fields } } } });
    let offered = first(&posting("application/json", schema));
    assert!(!offered.tool.input_schema.to_string().contains("flag_7"));
    assert!(crate::audit::kept::Secrets::new(&offered.tool.input_schema, &[]).has("answer"));
    offered.call(json!({ "body": { "options": { "answer": "4711" } } })).unwrap();
}
