//! JSON, as the strict parser and the forgiving one read it, against serde_json.

use loggia_protocol::{
    canonical_json,
    strict_json::{self, MAX_DEPTH, RESERVED_KEY_PREFIX},
    well_formed,
};
use serde_json::{Value, value::RawValue};

use crate::base::json;

pub fn check(input: &[u8]) -> Option<()> {
    let strict = strict_json::parse(input);
    let Ok(value) = serde_json::from_slice::<Value>(input) else {
        assert!(strict.is_err(), "only the strict parser takes it");
        // Skipping a string checks its syntax, but not its surrogates.
        serde_json::from_slice::<&RawValue>(input).ok().filter(|it| it.get().starts_with('"'))?;
        json::parse::<String>(input).expect("half a surrogate pair is repaired");
        return Some(());
    };
    assert_eq!(well_formed(input), input);

    // A repeated key leaves fewer strings in the value than in the text.
    let is_plain = is_exact(&value, 0) && quotes(input) == quotes(value.to_string().as_bytes());
    assert_eq!(strict.is_ok(), is_plain, "{strict:?}");
    if let Ok(strict) = strict {
        let canonical = canonical_json(&strict);
        assert_eq!(canonical, canonical_json(&value));
        assert_eq!(strict_json::parse(canonical.as_bytes()).unwrap(), strict);
        assert_eq!(serde_json::from_str::<Value>(&strict.to_string()).unwrap(), strict);
    }
    Some(())
}

fn is_exact(value: &Value, depth: usize) -> bool {
    let inner = |value| is_exact(value, depth + 1);
    match value {
        Value::Array(items) => depth < MAX_DEPTH && items.iter().all(inner),
        Value::Object(entries) => {
            let is_reserved = entries.keys().any(|key| key.starts_with(RESERVED_KEY_PREFIX));
            depth < MAX_DEPTH && !is_reserved && entries.values().all(inner)
        }
        other => other.as_f64().is_none_or(|number| number.abs() < 2f64.powi(53)),
    }
}

/// Those that begin or end a string.
fn quotes(json: &[u8]) -> usize {
    String::from_utf8_lossy(json).replace(r"\\", "").replace(r#"\""#, "").matches('"').count()
}
