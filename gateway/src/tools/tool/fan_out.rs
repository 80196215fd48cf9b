//! How many parts of a schema can apply to one value.
//!
//! References let a few lines ask for work that doubles with each of them, or with each level of
//! the arguments. This follows the schema as a validator would, for every shape of arguments at
//! once. An ordinary recursive schema passes, since it soon returns to where it was.

use std::collections::{BTreeSet, HashSet};

use percent_encoding::percent_decode_str;
use serde_json::Value;

const MAX_FAN_OUT: usize = 512;
/// Each of these two costs the validator stack.
const MAX_HOPS: usize = 16;
const MAX_TARGETS: usize = 64;
const MAX_STEPS: usize = 50_000;

/// Keywords whose schemas apply to the value itself.
const IN_PLACE: [&str; 7] = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else"];
const IN_PLACE_BY_NAME: [&str; 2] = ["dependentSchemas", "dependencies"];
const UNEVALUATED: [&str; 2] = ["unevaluatedProperties", "unevaluatedItems"];
/// Keywords whose schemas apply to something inside it.
const TO_OTHER_PROPERTIES: [&str; 3] =
    ["additionalProperties", "unevaluatedProperties", "propertyNames"];
const TO_ITEMS: [&str; 6] =
    ["items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "contentSchema"];

/// The most subschemas that apply to any one value. The error says why the schema is refused.
pub fn measure(root: &Value) -> Result<usize, String> {
    let mut walk = Walk { root, targets: HashSet::new(), steps: 0 };
    let (mut widest, mut seen, mut waiting) = (1, HashSet::new(), vec![vec![root]]);
    while let Some(schemas) = waiting.pop() {
        let mut identity: Vec<_> = schemas.iter().copied().map(std::ptr::from_ref).collect();
        identity.sort();
        if !seen.insert(identity) {
            continue;
        }
        let mut applied = Vec::new();
        for schema in schemas {
            walk.apply(schema, 0, &mut applied)?;
        }
        widest = widest.max(applied.len());
        let names = applied.iter().flat_map(|schema| schema["properties"].as_object());
        let names: BTreeSet<_> = names.flat_map(|it| it.keys().map(String::as_str)).collect();
        for name in names.into_iter().map(Some).chain([None]) {
            walk.spend(applied.len())?;
            waiting.push(applied.iter().flat_map(|schema| to_property(schema, name)).collect());
        }
        waiting.push(applied.iter().flat_map(|schema| under(schema, &TO_ITEMS)).collect());
    }
    if !walk.targets.is_empty() && moves_its_base(root, true) {
        return Err("it has a `$ref`, and an `$id` below its root".into());
    }
    Ok(widest)
}

struct Walk<'a> {
    root: &'a Value,
    targets: HashSet<&'a str>,
    steps: usize,
}

impl<'a> Walk<'a> {
    /// Adds `schema` and all that it applies to the same value.
    fn apply(
        &mut self,
        schema: &'a Value,
        hops: usize,
        applied: &mut Vec<&'a Value>,
    ) -> Result<(), String> {
        self.spend(1)?;
        if hops > MAX_HOPS {
            return Err(format!("its references loop, or are more than {MAX_HOPS} deep"));
        }
        if applied.len() == MAX_FAN_OUT {
            return Err(format!("more than {MAX_FAN_OUT} of its parts can apply to one value"));
        }
        applied.push(schema);
        let target = self.target(schema)?;
        // To know what is unevaluated, a validator goes through the rest a second time.
        for _ in 0..=under(schema, &UNEVALUATED).count() {
            let by_name = IN_PLACE_BY_NAME.iter().flat_map(|keyword| by_name(schema, keyword));
            for next in under(schema, &IN_PLACE).chain(by_name).chain(target) {
                self.apply(next, hops + 1, applied)?;
            }
        }
        Ok(())
    }

    fn target(&mut self, schema: &'a Value) -> Result<Option<&'a Value>, String> {
        if schema.get("$dynamicRef").or(schema.get("$recursiveRef")).is_some() {
            return Err("it has a dynamic reference".into());
        }
        let Some(reference) = schema["$ref"].as_str() else { return Ok(None) };
        self.targets.insert(reference);
        if self.targets.len() > MAX_TARGETS {
            return Err(format!("it refers to more than {MAX_TARGETS} definitions"));
        }
        let pointer = reference.strip_prefix('#').map(percent_decode_str);
        let target = pointer.and_then(|it| self.root.pointer(&it.decode_utf8_lossy()));
        target.map(Some).ok_or(format!("`{reference}` is not a JSON pointer to a part of it"))
    }

    fn spend(&mut self, steps: usize) -> Result<(), String> {
        self.steps += steps;
        (self.steps <= MAX_STEPS).then_some(()).ok_or_else(|| "it is too intricate to check".into())
    }
}

/// What may apply to the property `name`, or to one that no schema names.
fn to_property<'a>(schema: &'a Value, name: Option<&str>) -> impl Iterator<Item = &'a Value> {
    let named = name.and_then(|name| schema["properties"].get(name));
    let others = under(schema, &TO_OTHER_PROPERTIES).filter(move |_| named.is_none());
    named.into_iter().chain(others).chain(by_name(schema, "patternProperties"))
}

/// The schemas under `keywords`, each of which holds one or a list.
fn under<'a>(schema: &'a Value, keywords: &[&str]) -> impl Iterator<Item = &'a Value> {
    let held = keywords.iter().filter_map(|keyword| schema.get(keyword));
    held.flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice))
}

fn by_name<'a>(schema: &'a Value, keyword: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    schema[keyword].as_object().into_iter().flat_map(|named| named.values())
}

/// Below an `$id`, or draft 4's `id`, a pointer means something else than it does here.
fn moves_its_base(value: &Value, is_root: bool) -> bool {
    let is_sample = |key: &str| matches!(key, "default" | "examples" | "const" | "enum");
    let has_id = |it: &Value| it["$id"].is_string() || it["id"].is_string();
    match value {
        Value::Array(items) => items.iter().any(|item| moves_its_base(item, false)),
        Value::Object(entries) => {
            // A sample may well have an `id`, and matters only if a reference hides in it.
            let mut parts = entries.iter().filter(|(key, it)| !is_sample(key) || has_ref(it));
            (!is_root && has_id(value)) || parts.any(|(_, part)| moves_its_base(part, false))
        }
        _ => false,
    }
}

fn has_ref(value: &Value) -> bool {
    value.to_string().contains("\"$ref\"")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// `count` definitions, each made by `link` from a reference to the next.
    fn chain(count: usize, link: impl Fn(Value) -> Value) -> Value {
        let to = |at: usize| json!({ "$ref": format!("#/$defs/{at}") });
        let mut schema = json!({ "properties": { "p": to(0) } });
        for at in 0..count {
            schema["$defs"][at.to_string()] = link(to(at + 1));
        }
        schema["$defs"][count.to_string()] = json!({});
        schema
    }

    #[test]
    fn work_that_multiplies_or_never_ends_is_refused() {
        let (root, again) = (json!({ "$ref": "#" }), json!({ "items": { "$ref": "#" } }));
        for (schema, why) in [
            (root.clone(), "loop"),
            (chain(20, |next| next), "16 deep"),
            (chain(6, |next| json!({ "allOf": [next, next, next] })), "512"),
            (chain(12, |next| json!({ "anyOf": [{ "items": next }, { "items": next }] })), "512"),
            (chain(100, |next| json!({ "items": next })), "64 definitions"),
            (json!({ "anyOf": [again, again] }), "512"),
            (json!({ "items": root, "contains": root }), "512"),
            (json!({ "properties": { "a": root }, "patternProperties": { "": root } }), "512"),
            (json!({ "$dynamicRef": "#a" }), "dynamic"),
            (json!({ "$ref": "#anchor" }), "JSON pointer"),
            (json!({ "items": { "$id": "urn:a", "$ref": "#" } }), "`$id`"),
        ] {
            let measured = measure(&schema);
            assert!(measured.as_ref().is_err_and(|it| it.contains(why)), "{schema}: {measured:?}");
        }
    }

    #[test]
    fn an_ordinary_recursive_schema_passes() {
        let group = |name: &str| json!({ "properties": { name: { "items": { "$ref": "#" } } } });
        let leaf = json!({ "default": { "id": "7" }, "additionalProperties": false });
        assert_eq!(measure(&json!({ "anyOf": [group("and"), group("or"), leaf] })), Ok(5));
    }
}
