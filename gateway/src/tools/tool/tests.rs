use super::*;

fn vet(name: &str, schema: Value) -> Result<VettedTool, String> {
    let descriptor = json!({ "name": name, "description": "Does it.", "inputSchema": schema });
    VettedTool::parse("app", &descriptor.to_string())
}

fn with_property(schema: Value) -> Value {
    json!({ "type": "object", "properties": { "p": schema } })
}

#[test]
fn a_name_fits_every_client() {
    assert_eq!(vet(&"n".repeat(59), with_property(json!({}))).unwrap().name.len(), 63);
    assert_eq!(&*vet("a.b c", with_property(json!({}))).unwrap().name, "app_a_b_c");
    assert_eq!(vet(&"n".repeat(200), with_property(json!({}))).unwrap().name.len(), 63);
    for name in ["", "..", &"n".repeat(257)] {
        assert!(vet(name, with_property(json!({}))).is_err_and(|why| why.contains("its name")));
    }
}

#[test]
fn a_schema_that_is_unsafe_or_unusable_drops_the_tool() {
    let deep = (0..20).fold(json!({}), |inner, _| with_property(inner));
    for (schema, why) in [
        (json!({ "type": "string" }), "\"object\""),
        (json!({ "anyOf": [{ "properties": { "approval_id": {} } }] }), "`approval_id`"),
        (json!({ "type": "object", "properties": { "approval_id": {} } }), "`approval_id`"),
        (with_property(json!({ "$ref": "http://127.0.0.1:1/s.json" })), "cannot be used"),
        (with_property(json!({ "pattern": "(a+)\\1" })), "cannot be used"),
        (with_property(json!({ "description": "x".repeat(20_000) })), "16 KiB"),
        (deep, "nests deeper"),
    ] {
        assert!(vet("t", schema).is_err_and(|reason| reason.contains(why)), "{why}");
    }
}

#[test]
fn a_union_is_offered_as_one_object_and_checked_as_written() {
    let only = |name: &str| json!({ "properties": { name: {} }, "required": [name], "additionalProperties": false });
    let tool = vet("t", json!({ "oneOf": [only("a"), only("b")] })).unwrap();
    let listed = json!(tool.approvable().listed)["inputSchema"].take();
    assert_eq!(
        Vec::from_iter(listed["properties"].as_object().unwrap().keys()),
        ["a", "b", "approval_id"]
    );
    assert!(listed["type"] == "object" && listed.get("oneOf").is_none());
    assert!(tool.check_arguments(&json!({ "a": 1 })).is_ok());
    assert!(tool.check_arguments(&json!({ "a": 1, "b": 2 })).is_err());
}

#[test]
fn an_imported_read_takes_result_fields_and_its_app_never_sees_them() {
    let schema = json!({ "type": "object", "additionalProperties": false });
    let read = json!({ "name": "t", "description": "Reads.", "inputSchema": schema, "annotations": { "readOnlyHint": true } });
    let tool = VettedTool::parse_imported("app", &read.to_string()).unwrap();
    let arguments = json!({ "result_fields": ["id"] });
    assert_eq!(
        (tool.check_arguments(&arguments), &*tool.for_app(&arguments)),
        (Ok(()), &json!({}))
    );
    assert!(tool.check_arguments(&json!({ "result_fields": "id" })).is_err());
    assert!(
        VettedTool::parse("app", &read.to_string()).unwrap().check_arguments(&arguments).is_err()
    );
}

#[test]
fn patterns_share_their_room() {
    let many = |count, pattern: &str| {
        vet("t", with_property(json!({ "anyOf": vec![json!({ "pattern": pattern }); count] })))
    };
    assert!(many(1, "^[a-z]{1,2000}[.]$").is_ok());
    assert!(many(100, "^[a-z0-9._-]{1,64}@[a-z0-9.-]+$").is_ok());
    assert!(many(100, "^[a-z]{1,2000}[.]$").is_err_and(|why| why.contains("cannot be used")));
}

fn assert_checks(schema: Value, accepted: &[&str], refused: &[&str]) {
    let tool = vet("t", with_property(schema.clone())).unwrap();
    for text in accepted {
        assert_eq!(tool.check_arguments(&json!({ "p": text })), Ok(()), "{schema} {text}");
    }
    for text in refused {
        let refusal = tool.check_arguments(&json!({ "p": text })).expect_err(text);
        assert_eq!(refusal.data.unwrap()["field"], "p", "{schema} {text}");
    }
}

#[test]
fn patterns_may_look_ahead_and_behind() {
    let check = |pattern: &str, accepted: &[&str], refused: &[&str]| {
        assert_checks(json!({ "pattern": pattern }), accepted, refused);
    };
    // The shapes of zod's `email()` and `duration()`, and of Pydantic's `Decimal`.
    check(
        r"^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]@([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$",
        &["a.b@example.com"],
        &[".a@example.com", "a..b@example.com", "a@example"],
    );
    check(
        r"^P(?:(\d+W)|(?!.*W)(?=\d|T\d)(\d+Y)?(\d+D)?(T(?=\d)(\d+H)?(\d+M)?)?)$",
        &["P2W", "P1DT2H"],
        &["P", "P1DT"],
    );
    check(r"^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$", &["-12.50", ".5"], &["", "-.", "1e", "١٢"]);
    check(
        r"^(?!^[-+.]*$)[+-]?0*(?:\d{0,3}|(?=[\d.]{1,6}0*$)\d{0,3}\.\d{0,2}0*$)$",
        &["123.45", "007"],
        &["1234", "1.234"],
    );
    check(r"^[a-z-]+(?<!-)$", &["a-b"], &["a-"]);
    check(r"(?<=€(?=\d))\d{2}", &["is €12"], &["$12", "€1"]);
    check(r"^(?:(?!ab)[(?=)a-c]){3}$", &["b(a"], &["cab"]);
    check(r"(?!é|$)", &["éa"], &["éé"]);
    check(r"^(?!\s*$).+$", &[&"long text ".repeat(50_000)], &["  "]);
    assert_checks(json!({ "not": { "pattern": "^(?=a)" } }), &["b"], &["a"]);

    let names = with_property(json!({ "propertyNames": { "pattern": "^(?!_)" } }));
    let tool = vet("t", names).unwrap();
    assert!(tool.check_arguments(&json!({ "p": { "a": 1 } })).is_ok());
    assert!(tool.check_arguments(&json!({ "p": { "_a": 1 } })).is_err());
}

#[test]
fn a_lookahead_that_takes_too_long_refuses_the_call() {
    let quadratic = json!({ "pattern": "^(?:(?=.*x).)*y$" });
    let text = "a".repeat(500) + "x";
    for (schema, argument) in [
        (json!({ "not": quadratic }), json!("a".repeat(100_000) + "x")),
        (json!({ "items": { "not": quadratic } }), json!(vec![text; 1000])),
    ] {
        let tool = vet("t", with_property(schema)).unwrap();
        let refusal = tool.check_arguments(&json!({ "p": argument })).unwrap_err();
        assert!(refusal.message.contains("too long to check"), "{refusal:?}");
        assert!(tool.check_arguments(&json!({ "p": "ax" })).is_ok());
    }
}

#[test]
fn a_format_takes_what_schema_generators_mean_by_it() {
    let check = |format: &str, accepted: &[&str], refused: &[&str]| {
        assert_checks(json!({ "format": format }), accepted, refused);
    };
    check("time", &["09:30:00", "09:30", "09:30:00.5+01:00"], &["25:00:00", "noon"]);
    check(
        "date-time",
        &["2027-01-02T09:30:00", "2027-01-02T09:30:00Z"],
        &["2027-02-30T09:30:00Z", "2027-01-02"],
    );
    check("duration", &["PT1.5S", "-P1Y2D"], &["P", "PT", "1h"]);
    check("email", &["jörg@köln.example"], &["nobody", "a@b.example, c@d.example"]);
    check(
        "uri",
        &["https://de.example/wiki/Köln", "https://a.example/?ids[]=1", "urn:a:b"],
        &["wiki/Köln", " https://a.example", r"https://a.example\@b.example"],
    );
    check("uri-reference", &["../wiki/Köln"], &["a\nb"]);
    check("date", &["2027-01-02"], &["2027-13-01"]);
}

#[test]
fn a_refusal_names_the_field() {
    let line = json!({
        "type": "object",
        "properties": { "amount": { "type": "number" } },
        "required": ["amount"],
        "additionalProperties": false,
    });
    let tool = vet("t", with_property(json!({ "type": "array", "items": line }))).unwrap();
    for (arguments, field) in [
        (json!({ "p": [{ "amount": "20" }] }), "p.0.amount"),
        (json!({ "p": [{ "amount": 1 }, {}] }), "p.1.amount"),
        (json!({ "p": [{ "amount": 1, "tip": 2 }] }), "p.0.tip"),
        (json!([]), "arguments"),
    ] {
        assert_eq!(tool.check_arguments(&arguments).unwrap_err().data.unwrap()["field"], field);
    }
}
