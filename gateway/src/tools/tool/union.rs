//! Model APIs refuse a union at a schema's root, so an agent is offered one object with the
//! properties of every branch. Arguments are still checked against the schema as it was written.

use serde_json::{Map, Value, json};

const UNIONS: [&str; 3] = ["oneOf", "anyOf", "allOf"];
/// Where the schema as written goes, for references that point into it.
const WRITTEN: &str = "as_written";
/// Bounds the work for references that loop or multiply.
const MAX_BRANCHES: usize = 256;

/// What some part of a schema says of the root object.
#[derive(Default)]
struct Shape<'a> {
    /// Each with the distinct schemas that branches give it.
    properties: Vec<(&'a str, Vec<&'a Value>)>,
    required: Vec<&'a str>,
    /// Each alternative, in words.
    choices: Vec<String>,
}

pub fn is_at_root(schema: &Value) -> bool {
    UNIONS.iter().chain(&["$ref"]).any(|keyword| schema.get(keyword).is_some())
}

/// `None` if the schema can be offered as it is.
pub fn flattened(schema: &Value) -> Option<Value> {
    if !is_at_root(schema) {
        return None;
    }
    let shape = Shape::of(schema, schema, &mut { MAX_BRANCHES });
    let properties = shape.properties.iter().map(|(name, schemas)| match schemas[..] {
        [only] => (*name, only.clone()),
        _ => (*name, json!({ "anyOf": schemas })),
    });
    let mut flat = json!({ "type": "object", "properties": Value::from_iter(properties) });
    if !shape.required.is_empty() {
        flat["required"] = json!(shape.required);
    }
    let choices =
        (shape.choices.len() > 1).then(|| format!("Give one of: {}.", shape.choices.join("; ")));
    let about =
        Vec::from_iter(schema["description"].as_str().into_iter().chain(choices.as_deref()));
    if !about.is_empty() {
        flat["description"] = json!(about.join(" "));
    }
    for keyword in ["$defs", "definitions"].into_iter().filter(|it| schema[it].is_object()) {
        flat[keyword] = schema[keyword].clone();
    }
    if redirect_references(&mut flat) {
        let mut written = schema.clone();
        redirect_references(&mut written);
        flat["$defs"][WRITTEN] = written;
    }
    Some(flat)
}

impl<'a> Shape<'a> {
    fn of(root: &'a Value, schema: &'a Value, budget: &mut usize) -> Self {
        let Some(left) = budget.checked_sub(1) else { return Self::default() };
        *budget = left;
        let listed = |keyword: &str| schema[keyword].as_array().into_iter().flatten();
        let properties = schema["properties"].as_object().into_iter().flatten();
        let mut shape = Self {
            properties: properties.map(|(name, schema)| (name.as_str(), vec![schema])).collect(),
            required: listed("required").filter_map(Value::as_str).collect(),
            choices: Vec::new(),
        };
        let target = schema["$ref"].as_str().and_then(|it| root.pointer(it.strip_prefix('#')?));
        for part in listed("allOf").chain(target) {
            shape.add(Self::of(root, part, budget));
        }
        for keyword in ["oneOf", "anyOf"] {
            let branches: Vec<_> = listed(keyword).map(|it| Self::of(root, it, budget)).collect();
            let mut common = branches.first().map(|it| it.required.clone()).unwrap_or_default();
            common.retain(|name| branches.iter().all(|branch| branch.required.contains(name)));
            for branch in branches {
                let choices = vec![branch.in_words()];
                shape.add(Self { required: common.clone(), choices, ..branch });
            }
        }
        shape
    }

    fn add(&mut self, other: Self) {
        for (name, schemas) in other.properties {
            match self.properties.iter_mut().find(|(known, _)| *known == name) {
                Some((_, known)) => add_distinct(known, schemas),
                None => self.properties.push((name, schemas)),
            }
        }
        add_distinct(&mut self.required, other.required);
        add_distinct(&mut self.choices, other.choices);
    }

    /// Such as `kind = "card", number, note?`.
    fn in_words(&self) -> String {
        let optional =
            self.properties.iter().map(|it| it.0).filter(|it| !self.required.contains(it));
        let required = self.required.iter().map(|name| {
            let schema = self.properties.iter().find(|it| it.0 == *name).map(|it| it.1[0]);
            schema
                .and_then(|it| it.get("const"))
                .map_or(name.to_string(), |it| format!("{name} = {it}"))
        });
        Vec::from_iter(required.chain(optional.map(|name| format!("{name}?")))).join(", ")
    }
}

fn add_distinct<T: PartialEq>(known: &mut Vec<T>, more: Vec<T>) {
    for item in more {
        if !known.contains(&item) {
            known.push(item);
        }
    }
}

/// Returns whether any reference pointed into a union.
fn redirect_references(value: &mut Value) -> bool {
    let in_members = |members: &mut Map<String, Value>| {
        let pointer = members.get("$ref").and_then(|it| it.as_str()?.strip_prefix("#/"));
        let moved = pointer.filter(|it| UNIONS.iter().any(|union| it.starts_with(union)));
        let moved = moved.map(|pointer| json!(format!("#/$defs/{WRITTEN}/{pointer}")));
        let has_moved = moved.and_then(|target| members.insert("$ref".into(), target)).is_some();
        members.values_mut().fold(has_moved, |any, member| any | redirect_references(member))
    };
    match value {
        Value::Object(members) => in_members(members),
        Value::Array(items) => {
            items.iter_mut().fold(false, |any, item| any | redirect_references(item))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_discriminated_union_becomes_one_object_that_takes_each_branch() {
        let card = json!({ "kind": { "const": "card" }, "number": { "type": "string" } });
        let cash = json!({ "kind": { "const": "cash" }, "note": { "$ref": "#/oneOf/0/properties/number" } });
        let flat = flattened(&json!({
            "oneOf": [{ "properties": card, "required": ["kind", "number"] }, { "$ref": "#/$defs/cash" }],
            "$defs": { "cash": { "properties": cash, "required": ["kind"] } },
        }));
        let flat = flat.unwrap();
        assert_eq!((&flat["type"], &flat["required"]), (&json!("object"), &json!(["kind"])));
        assert_eq!(
            flat["description"],
            r#"Give one of: kind = "card", number; kind = "cash", note?."#
        );
        let validator = jsonschema::validator_for(&flat).unwrap();
        assert!(validator.is_valid(&json!({ "kind": "card", "number": "4" })));
        assert!(validator.is_valid(&json!({ "kind": "cash", "note": "tip" })));
        assert!(!validator.is_valid(&json!({ "kind": "cash", "note": 5 })));
    }

    #[test]
    fn parts_add_up_and_a_loop_ends() {
        let part = |name: &str| json!({ "properties": { name: {} }, "required": [name] });
        let flat = flattened(&json!({ "allOf": [part("a"), part("b"), { "$ref": "#" }] })).unwrap();
        assert_eq!(
            flat,
            json!({ "type": "object", "properties": { "a": {}, "b": {} }, "required": ["a", "b"] })
        );
        assert_eq!(flattened(&part("a")), None);
    }
}
