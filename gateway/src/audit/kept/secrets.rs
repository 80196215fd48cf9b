//! Which fields are blanked. A name that is secret anywhere in a tool's arguments is so everywhere.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

/// Matched against a name in snake case. Short words count only whole: `pin`, but not `shipping`.
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    let anywhere = "pass_?(word|wd|phrase|code)|secret([^a]|a[^r]|$)|token|credential|\
                    authorization|cookie|bearer|mnemonic|connection_?string|card_?number|\
                    (api|access|private|signing|encryption|license|session|ssh)_?key|\
                    (security|verification|recovery|backup|access|auth|one_?time|mfa|2_?fa)_?code";
    let whole = "pass|pw|pwd|pins?|pincode|t?otp|mfa|cv[cv]|jwt|auth|psk|dsn";
    Regex::new(&format!("{anywhere}|(^|_)({whole})([_0-9]|$)")).expect("the pattern is valid")
});

/// Keywords under which a schema describes the same value, or the items of it.
const SAME_FIELD: [&str; 12] = [
    "allOf",
    "anyOf",
    "oneOf",
    "then",
    "else",
    "items",
    "prefixItems",
    "additionalItems",
    "unevaluatedItems",
    "contains",
    "additionalProperties",
    "unevaluatedProperties",
];

#[derive(Default)]
pub struct Secrets<'a> {
    /// From `audit.redact`.
    configured: &'a [String],
    /// The properties that the schema marks.
    pub marked: Vec<&'a str>,
    /// The schema marks fields without naming them.
    is_everything: bool,
}

impl<'a> Secrets<'a> {
    pub fn new(schema: &'a Value, configured: &'a [String]) -> Self {
        let mut secrets = Self { configured, ..Self::default() };
        if Self::are_marked_in(schema) {
            secrets.is_everything = is_secret(schema, schema, &mut Vec::new());
            each_object(schema, &mut |object| {
                let properties = object["properties"].as_object().into_iter().flatten();
                let marked = properties.filter(|(_, it)| is_secret(it, schema, &mut Vec::new()));
                secrets.marked.extend(marked.map(|(name, _)| name.as_str()));
            });
        }
        secrets
    }

    pub fn are_marked_in(schema: &Value) -> bool {
        let mut has_marks = false;
        each_object(schema, &mut |schema| has_marks |= is_marked(schema));
        has_marks
    }

    pub fn has(&self, name: &str) -> bool {
        self.is_everything
            || self.marked.contains(&name)
            || self.configured.iter().any(|it| letters(it).eq(letters(name)))
            || CREDENTIAL.is_match(&snake_case(name))
    }
}

fn each_object<'a>(value: &'a Value, visit: &mut impl FnMut(&'a Value)) {
    match value {
        Value::Object(fields) => {
            visit(value);
            fields.values().for_each(|it| each_object(it, visit));
        }
        Value::Array(items) => items.iter().for_each(|it| each_object(it, visit)),
        _ => {}
    }
}

fn is_marked(schema: &Value) -> bool {
    schema["writeOnly"] == true || schema["format"] == "password"
}

/// Whether `schema` marks its value, or a part of it that has no name of its own. A reference that
/// cannot be followed here might.
fn is_secret<'a>(schema: &'a Value, root: &'a Value, followed: &mut Vec<&'a str>) -> bool {
    if let Value::Array(schemas) = schema {
        return schemas.iter().any(|it| is_secret(it, root, followed));
    }
    if let Some(reference) = schema["$ref"].as_str().or(schema["$dynamicRef"].as_str())
        && !followed.contains(&reference)
    {
        followed.push(reference);
        let target = reference.strip_prefix('#').and_then(|pointer| root.pointer(pointer));
        if target.is_none_or(|it| is_secret(it, root, followed)) {
            return true;
        }
    }
    let by_pattern = schema["patternProperties"].as_object().into_iter().flat_map(|it| it.values());
    let mut parts = SAME_FIELD.iter().filter_map(|keyword| schema.get(keyword)).chain(by_pattern);
    is_marked(schema) || parts.any(|it| is_secret(it, root, followed))
}

/// `tax_id`, `taxId` and `Tax-ID` are one name.
fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|it| it.is_alphanumeric()).flat_map(char::to_lowercase)
}

fn snake_case(name: &str) -> String {
    let (mut snake, mut follows_lower) = (String::with_capacity(name.len() + 4), false);
    for letter in name.chars() {
        if follows_lower && letter.is_ascii_uppercase() {
            snake.push('_');
        }
        snake.push(if letter.is_alphanumeric() { letter.to_ascii_lowercase() } else { '_' });
        follows_lower = letter.is_ascii_lowercase();
    }
    snake
}
