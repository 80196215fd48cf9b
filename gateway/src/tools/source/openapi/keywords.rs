//! The keywords of a schema that hold no other schema. One that is malformed is dropped, because
//! a single invalid schema can fail a model's whole request.

use std::collections::HashMap;

use jsonschema::PatternOptions;
use serde_json::{Value, json};

use super::{
    schema::Schema,
    style::{each, plain},
};

const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];
/// The gateway checks formats, so it keeps only those that documents use as JSON Schema does.
/// `password` tells the audit log what to blank.
const FORMATS: [&str; 7] = ["date", "date-time", "email", "ipv4", "ipv6", "password", "uuid"];
/// No argument is beyond 2^53, so such a bound says nothing.
const MAX_BOUND: f64 = 9e15;
const MAX_KEYWORDS: usize = 64;
const MAX_LITERAL_BYTES: usize = 256;
const MAX_PATTERNS: usize = 32;
const MAX_COMPILED_PATTERN_BYTES: usize = 64 * 1024;
/// What compiling one pattern counts as.
const PATTERN_WORK: usize = 16 * 1024;

/// An `enum` with more than `max_choices` is dropped.
pub fn of_one_value(source: &Value, max_choices: usize, patterns: &mut Patterns) -> Schema {
    let mut schema = Schema::new();
    schema.extend(types(&source["type"]).map(|types| ("type".into(), types)));
    for (keyword, value) in source.as_object().into_iter().flatten().take(MAX_KEYWORDS) {
        let is_bound = value.as_f64().is_some_and(|bound| bound.abs() < MAX_BOUND);
        let is_kept = match keyword.as_str() {
            "minimum" | "maximum" if is_bound => {
                // Before 2020-12, `exclusiveMinimum` was a flag on `minimum`.
                let exclusive = format!("exclusiveM{}", &keyword[1..]);
                let keyword = if source[&exclusive] == true { exclusive } else { keyword.clone() };
                schema.insert(keyword, value.clone());
                false
            }
            "exclusiveMinimum" | "exclusiveMaximum" => is_bound,
            "minLength" | "maxLength" | "minItems" | "maxItems" => is_bound && value.is_u64(),
            "readOnly" | "writeOnly" | "deprecated" | "uniqueItems" => value == true,
            "format" if value == "byte" => {
                schema.insert("contentEncoding".into(), "base64".into());
                false
            }
            "format" => FORMATS.iter().any(|format| value == format),
            "pattern" => value.as_str().is_some_and(|pattern| patterns.admit(pattern)),
            "const" => is_literal(value),
            "default" => is_literal(value) && !value.is_null() && fits_type(&schema, value),
            "enum" => {
                let choices = choices(&schema, value, max_choices);
                schema.extend(choices.map(|choices| ("enum".into(), choices)));
                false
            }
            _ => false,
        };
        if is_kept {
            schema.insert(keyword.clone(), value.clone());
        }
    }
    schema
}

fn types(declared: &Value) -> Option<Value> {
    let mut types = Vec::new();
    for name in each(declared).take(TYPES.len()) {
        // Unquoted in a YAML list, `null` is no string.
        let name = if name.is_null() && declared.is_array() { "null" } else { name.as_str()? };
        let name = if name == "file" { "string" } else { name };
        let name = *TYPES.iter().find(|known| known.eq_ignore_ascii_case(name.trim()))?;
        if !types.contains(&name) {
            types.push(name);
        }
    }
    if types.len() > 1 { Some(types.into()) } else { types.pop().map(Value::from) }
}

fn choices(schema: &Schema, declared: &Value, max: usize) -> Option<Value> {
    let declared = declared.as_array().filter(|all| (1..=max).contains(&all.len()))?;
    let mut choices = Vec::new();
    for choice in declared {
        let choice = match choice {
            _ if !is_literal(choice) => return None,
            _ if choice.is_null() || fits_type(schema, choice) => choice.clone(),
            // `enum: [1, 2]` under `type: string`.
            _ if has_type(schema, "string") => plain(choice).into(),
            _ => return None,
        };
        if !choices.contains(&choice) {
            choices.push(choice);
        }
    }
    Some(choices.into())
}

fn is_literal(value: &Value) -> bool {
    match value {
        Value::String(text) => text.len() <= MAX_LITERAL_BYTES,
        other => !other.is_array() && !other.is_object(),
    }
}

fn fits_type(schema: &Schema, literal: &Value) -> bool {
    !schema.contains_key("type")
        || match literal {
            Value::String(_) => has_type(schema, "string"),
            Value::Bool(_) => has_type(schema, "boolean"),
            _ => has_type(schema, "number") || has_type(schema, "integer"),
        }
}

pub fn has_type(schema: &Schema, name: &str) -> bool {
    schema.get("type").is_some_and(|types| each(types).any(|it| it == name))
}

pub fn is_file(source: &Value) -> bool {
    source["type"] == "file"
        || source["format"] == "binary"
        || (source["contentMediaType"].is_string() && source.get("contentEncoding").is_none())
}

/// OpenAPI 3.0's `nullable`.
pub fn allow_null(schema: &mut Schema) {
    if let Some(only) = schema.shift_remove("const") {
        schema.insert("enum".into(), json!([only]));
    }
    if let Some(reference) = schema.shift_remove("$ref") {
        schema.entry("anyOf").or_insert_with(|| json!([{ "$ref": reference }]));
    }
    let nulls =
        [("type", json!("null")), ("enum", Value::Null), ("anyOf", json!({"type": "null"}))];
    for (keyword, null) in nulls {
        if let Some(allowed) = schema.get_mut(keyword)
            && each(allowed).all(|it| *it != null)
        {
            *allowed = each(allowed).cloned().chain([null]).collect();
        }
    }
}

/// Roughly its length as JSON.
pub fn size(schema: &Schema) -> usize {
    let of_value = |value| each(value).map(|it| it.as_str().map_or(4, str::len) + 3).sum::<usize>();
    schema.iter().map(|(keyword, value)| keyword.len() + of_value(value)).sum()
}

/// Which of a document's patterns are cheap to run. The rest are left to the app.
#[derive(Default)]
pub struct Patterns {
    known: HashMap<String, bool>,
    in_this_tool: usize,
    work: usize,
}

impl Patterns {
    pub fn begin_tool(&mut self) {
        self.in_this_tool = 0;
    }

    /// The work done since this was last asked.
    pub fn take_work(&mut self) -> usize {
        std::mem::take(&mut self.work)
    }

    fn admit(&mut self, pattern: &str) -> bool {
        if self.in_this_tool == MAX_PATTERNS || pattern.len() > MAX_LITERAL_BYTES {
            return false;
        }
        let compiles = *self.known.entry(pattern.into()).or_insert_with(|| {
            self.work += PATTERN_WORK;
            let engine = PatternOptions::regex().size_limit(MAX_COMPILED_PATTERN_BYTES);
            let options = jsonschema::options().with_pattern_options(engine);
            options.build(&json!({ "pattern": pattern })).is_ok()
        });
        self.in_this_tool += usize::from(compiles);
        compiles
    }
}
