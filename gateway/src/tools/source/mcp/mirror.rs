//! The headers in which 2026-07-28 repeats a call's name, and the arguments that its schema marks
//! with `x-mcp-header`. A server refuses a call without them.

use std::collections::HashSet;

use http::{HeaderMap, HeaderName};
use serde_json::Value;

use crate::base::mcp::{HEADER_MARK as MARK, NAME, encode_header as encode};

pub fn add(headers: &mut HeaderMap, name: &str, schema: &Value, arguments: &Value) {
    headers.insert(NAME, encode(name));
    add_arguments(headers, schema, arguments);
}

/// The error says why the tool must be left out.
pub fn check(schema: &Value) -> Result<(), String> {
    check_below(schema, true, &mut HashSet::new())
}

fn add_arguments(headers: &mut HeaderMap, schema: &Value, arguments: &Value) {
    for (key, argument) in arguments.as_object().into_iter().flatten() {
        let property = &schema["properties"][key];
        let value = match (header_name(&property[MARK]), argument) {
            (_, Value::Object(_)) => {
                add_arguments(headers, property, argument);
                continue;
            }
            (None, _) | (_, Value::Null | Value::Array(_)) => continue,
            (Some(name), Value::String(text)) => (name, encode(text)),
            (Some(name), scalar) => (name, encode(&scalar.to_string())),
        };
        headers.extend([value]);
    }
}

/// `is_reachable`: only `properties` lead from the root to `schema`.
fn check_below(
    schema: &Value,
    is_reachable: bool,
    seen: &mut HashSet<HeaderName>,
) -> Result<(), String> {
    if let Value::Array(schemas) = schema {
        return schemas.iter().try_for_each(|schema| check_below(schema, false, seen));
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match keyword.as_str() {
            MARK => {
                let problem = match header_name(value) {
                    None => "is not a header's name",
                    _ if !is_reachable || !is_scalar(&schema["type"]) => {
                        "is not on a plain property of the type string, integer or boolean"
                    }
                    Some(name) if seen.contains(&name) => "is used twice",
                    Some(name) => {
                        seen.insert(name);
                        continue;
                    }
                };
                return Err(format!("its `{MARK}` {value} {problem}"));
            }
            "properties" => {
                for property in value.as_object().into_iter().flat_map(|it| it.values()) {
                    check_below(property, is_reachable, seen)?;
                }
            }
            "const" | "default" | "enum" | "examples" => {}
            _ => check_below(value, false, seen)?,
        }
    }
    Ok(())
}

fn is_scalar(kind: &Value) -> bool {
    match kind.as_array() {
        Some(kinds) => kinds.iter().all(|kind| kind == "null" || is_scalar(kind)),
        None => matches!(kind.as_str(), Some("string" | "integer" | "boolean")),
    }
}

fn header_name(mark: &Value) -> Option<HeaderName> {
    let name = mark.as_str().filter(|name| !name.is_empty())?;
    format!("mcp-param-{name}").try_into().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn marked(kind: &str, name: &str) -> Value {
        json!({ "type": kind, MARK: name })
    }

    #[test]
    fn an_argument_is_repeated_as_the_specification_spells_it() {
        let schema =
            json!({ "properties": { "in": { "properties": { "a": marked("string", "A") } } } });
        for (argument, header) in [
            (json!("us-west1"), Some("us-west1")),
            (json!("Hello, 世界"), Some("=?base64?SGVsbG8sIOS4lueVjA==?=")),
            (json!(" padded "), Some("=?base64?IHBhZGRlZCA=?=")),
            (json!("line1\nline2"), Some("=?base64?bGluZTEKbGluZTI=?=")),
            (json!("=?base64?literal?="), Some("=?base64?PT9iYXNlNjQ/bGl0ZXJhbD89?=")),
            (json!(-7), Some("-7")),
            (json!(true), Some("true")),
            (json!(null), None),
        ] {
            let mut headers = HeaderMap::new();
            add(&mut headers, "t", &schema, &json!({ "a": "outer", "in": { "a": argument } }));
            assert_eq!(headers.get("mcp-param-a").map(|it| it.to_str().unwrap()), header);
        }
    }

    #[test]
    fn a_misplaced_mark_leaves_the_tool_out() {
        let with = |properties| check(&json!({ "properties": properties }));
        assert_eq!(
            with(json!({ "a": marked("integer", "A"), MARK: { "default": { MARK: 1 } } })),
            Ok(())
        );
        for (properties, why) in [
            (json!({ "a": marked("string", "") }), "header's name"),
            (json!({ "a": marked("string", "A\r\nB") }), "header's name"),
            (json!({ "a": marked("number", "A") }), "plain property"),
            (json!({ "a": { "items": marked("string", "A") } }), "plain property"),
            (json!({ "a": { "anyOf": [marked("string", "A")] } }), "plain property"),
            (json!({ "a": marked("string", "A"), "b": marked("string", "a") }), "twice"),
        ] {
            assert!(with(properties).is_err_and(|it| it.contains(why)), "{why}");
        }
    }
}
