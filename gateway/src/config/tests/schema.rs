//! `schemas/config.json` is written by hand, and must have the keys and defaults that are read.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::config::Config;

/// Every table with fixed keys: its schema, and a config with `leaf` as that table.
fn tables(schema: &Value, leaf: &Value) -> Vec<(Value, Value)> {
    let within = |inner: &Value, wrap: &dyn Fn(Value) -> Value| {
        Vec::from_iter(tables(inner, leaf).into_iter().map(|(table, it)| (table, wrap(it))))
    };
    let mut found = Vec::new();
    if let Some(keys) = schema["properties"].as_object() {
        found.push((schema.clone(), leaf.clone()));
        found.extend(keys.iter().flat_map(|(key, inner)| within(inner, &|it| json!({ key: it }))));
    }
    if schema["additionalProperties"].is_object() {
        found.extend(within(&schema["additionalProperties"], &|it| json!({ "any": it })));
    }
    if schema["items"].is_object() {
        found.extend(within(&schema["items"], &|it| json!([it])));
    }
    found.extend(schema["anyOf"].as_array().into_iter().flatten().flat_map(|it| tables(it, leaf)));
    found
}

fn schema() -> Value {
    serde_json::from_str(include_str!("../../../schemas/config.json")).unwrap()
}

#[test]
fn each_table_has_the_keys_that_are_read() {
    let tables = tables(&schema(), &json!({ "?": 0 }));
    assert!(tables.len() > 20);
    for (table, config) in tables {
        let mistakes = Config::parse("", &toml::to_string(&config).unwrap()).unwrap_err().0;
        let unknown = mistakes.iter().find(|it| it.place.key.ends_with('?')).unwrap();
        let read = BTreeSet::from_iter(unknown.fix.split('`').skip(1).step_by(2));
        let described = table["properties"].as_object().unwrap().keys().map(String::as_str);
        assert_eq!(read, described.collect(), "{config}");
    }
}

fn fill_defaults(schema: &Value, value: &mut Value) {
    for item in value.as_array_mut().into_iter().flatten() {
        fill_defaults(&schema["items"], item);
    }
    let Some(table) = value.as_object_mut() else { return };
    for (key, inner) in schema["properties"].as_object().into_iter().flatten() {
        inner.get("default").map(|default| table.entry(key).or_insert(default.clone()));
    }
    for (key, member) in table {
        let inner = schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]);
        fill_defaults(inner, member);
    }
}

#[test]
fn writing_out_its_defaults_changes_nothing() {
    let more = r#"signin.oidc = { issuer = "https://a.example", client_id = "a", client_secret = "b", roles.employee = "c" }
        admin.listen = "127.0.0.1:9090"
        apps.shop = { upstream = "http://shop", roles = ["employee"], tools = "mcp", mcp.include = ["*"] }"#;
    let mut config: Value = toml::from_str(&format!("{}{more}", super::BASE)).unwrap();
    let read = |config: &Value| {
        let config = Config::parse("", &toml::to_string(config).unwrap()).unwrap();
        (config.signin.oidc.clone(), format!("{:?}", Config { sources: <_>::default(), ..config }))
    };
    let before = read(&config);
    fill_defaults(&schema(), &mut config);
    assert_eq!(config["session"]["idle"], "8h");
    assert_eq!(read(&config), before);
}
