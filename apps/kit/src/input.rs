//! From an input type to a schema that models read well, and from arguments back to the type.

use loggia_protocol::Refusal;
use schemars::{JsonSchema, generate::SchemaSettings, transform::RecursiveTransform};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

/// The input of an action that takes none.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
pub struct NoInput {}

pub(crate) fn describe<I: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        })
        .with_transform(RecursiveTransform(simplify));
    let mut schema = settings.into_generator().into_root_schema_for::<I>();
    // The action's own description replaces the input type's.
    schema.remove("description");
    schema.ensure_object().entry("properties").or_insert(json!({}));
    schema.insert("additionalProperties".into(), false.into());
    schema.to_value()
}

/// Drops what only Rust cares about. An optional field is left out, never null.
fn simplify(schema: &mut schemars::Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    if let Some(Value::Array(choices)) = schema.get_mut("anyOf") {
        choices.retain(|choice| choice["type"] != "null");
        if let [Value::Object(only)] = choices.as_slice() {
            let only = only.clone();
            schema.shift_remove("anyOf");
            for (keyword, value) in only {
                schema.entry(keyword).or_insert(value);
            }
        }
    }
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        types.retain(|kind| kind != "null");
        if let [only] = types.as_slice() {
            let only = only.clone();
            schema.insert("type".into(), only);
        }
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    if schema.contains_key("properties") {
        schema.entry("additionalProperties").or_insert(false.into());
    }
    let numeric = schema.get("type").is_some_and(|kind| kind == "integer" || kind == "number");
    schema.retain(|keyword, value| match keyword.as_str() {
        "title" => false,
        "format" => !numeric,
        "default" => !value.is_null(),
        _ => true,
    });
}

/// The gateway checks arguments too. Checking here makes a limit hold in tests and without it.
pub(crate) struct Schema(jsonschema::Validator);

impl Schema {
    pub fn new(schema: &Value) -> Self {
        Self(jsonschema::validator_for(schema).expect("an input type gives a valid schema"))
    }

    pub fn check(&self, arguments: &Value) -> Result<(), Refusal> {
        refuse_nul(arguments)?;
        self.0.validate(arguments).map_err(|error| Refusal::from(&error))
    }
}

pub(crate) fn parse<I: DeserializeOwned>(arguments: &Value) -> Result<I, Refusal> {
    serde_path_to_error::deserialize(arguments).map_err(|error| {
        let path = error.path().to_string().replace('[', ".").replace(']', "");
        Refusal::invalid_argument(&path, error.inner())
    })
}

/// PostgreSQL cannot store U+0000, and an app should not differ by its database.
pub(crate) fn refuse_nul(value: &Value) -> Result<(), Refusal> {
    fn find(value: &Value) -> Option<String> {
        match value {
            Value::String(text) => text.contains('\0').then(String::new),
            Value::Array(items) => items
                .iter()
                .enumerate()
                .find_map(|(index, item)| Some(format!("/{index}{}", find(item)?))),
            Value::Object(fields) => fields.iter().find_map(|(name, field)| {
                let rest = if name.contains('\0') { String::new() } else { find(field)? };
                Some(format!("/{}{rest}", name.escape_debug()))
            }),
            _ => None,
        }
    }
    let Some(pointer) = find(value) else { return Ok(()) };
    // As a form names it: `items.0.amount`.
    let field = pointer.strip_prefix('/').unwrap_or("arguments").replace('/', ".");
    Err(Refusal::invalid_argument(&field, "text cannot hold the character U+0000"))
}
