//! JSON that means the same to every reader, so that the value checked is the value executed.

use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// How deep arrays and objects may nest.
pub const MAX_DEPTH: usize = 32;

/// Past 2^53 - 1 a double, and so canonical JSON, rounds integers.
const MAX_EXACT: f64 = 9_007_199_254_740_991.0;

/// serde_json reads an object that begins with such a key as the JSON in the key's value.
pub const RESERVED_KEY_PREFIX: &str = "$serde_json::private::";

/// Parses JSON, refusing a repeated or reserved key, a number that would be rounded, and deep nesting.
///
/// ```
/// let error = loggia_protocol::strict_json::parse(br#"{"to": 1, "to": 2}"#).unwrap_err();
/// assert!(error.to_string().starts_with("`to` is given twice"));
/// ```
pub fn parse(bytes: &[u8]) -> serde_json::Result<Value> {
    let mut deserializer = serde_json::Deserializer::from_slice(bytes);
    let value = Strict { field: "", depth: 0 }.deserialize(&mut deserializer)?;
    deserializer.end()?;
    Ok(value)
}

#[derive(Clone, Copy)]
struct Strict<'a> {
    /// The nearest enclosing key, for messages.
    field: &'a str,
    depth: usize,
}

impl Strict<'_> {
    fn exact<E: de::Error>(self, size: f64, number: impl Into<Value>) -> Result<Value, E> {
        if size.abs() > MAX_EXACT {
            let field = self.field;
            return Err(E::custom(format_args!(
                "`{field}` is beyond 2^53, where JSON numbers are rounded; send it as a string"
            )));
        }
        Ok(number.into())
    }

    fn deeper<E: de::Error>(self) -> Result<Self, E> {
        if self.depth == MAX_DEPTH {
            let field = self.field;
            return Err(E::custom(format_args!("`{field}` nests deeper than {MAX_DEPTH} levels")));
        }
        Ok(Self { depth: self.depth + 1, ..self })
    }
}

impl<'de> DeserializeSeed<'de> for Strict<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Strict<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Value, E> {
        self.exact(number as f64, number)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Value, E> {
        self.exact(number as f64, number)
    }

    /// `2.0` becomes `2`, as in canonical JSON: JSON Schema calls both an integer, and an app's
    /// parser may not.
    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Value, E> {
        match number.fract() == 0.0 {
            true => self.exact(number, number as i64),
            false => self.exact(number, number),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let inner = self.deeper()?;
        let mut array = Vec::new();
        while let Some(item) = items.next_element_seed(inner)? {
            array.push(item);
        }
        Ok(array.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let depth = self.deeper()?.depth;
        let mut object = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            if object.contains_key(&key) {
                return Err(de::Error::custom(format_args!("`{key}` is given twice")));
            }
            if key.starts_with(RESERVED_KEY_PREFIX) {
                return Err(de::Error::custom(format_args!("`{key}` cannot be a key")));
            }
            let value = entries.next_value_seed(Strict { field: &key, depth })?;
            object.insert(key, value);
        }
        Ok(object.into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn error(text: &str) -> String {
        parse(text.as_bytes()).unwrap_err().to_string()
    }

    #[test]
    fn ordinary_json_parses() {
        let text =
            br#"{"a": [1, -2, 2.0, 0.1, null, true], "b": {"a": "x"}, "c": 9007199254740991}"#;
        let expected =
            json!({"a": [1, -2, 2, 0.1, null, true], "b": {"a": "x"}, "c": 9007199254740991_i64});
        assert_eq!(parse(text).unwrap(), expected);
    }

    #[test]
    fn a_repeated_key_is_refused_at_any_depth_and_in_any_spelling() {
        assert!(error(r#"{"o": [{"a": 1, "\u0061": 2}]}"#).starts_with("`a` is given twice"));
    }

    #[test]
    fn an_object_that_serde_json_reads_as_another_value_is_refused() {
        let text = r#"{"$serde_json::private::RawValue": "5000"}"#;
        assert_eq!(serde_json::from_str::<Value>(text).unwrap(), 5000);
        assert!(error(text).contains("cannot be a key"));
    }

    #[test]
    fn a_number_that_would_round_is_refused() {
        for number in ["9007199254740992", "-9007199254740993", "123456789012345678901234", "1e30"]
        {
            assert!(error(&format!(r#"{{"id": [{number}]}}"#)).starts_with("`id` is beyond 2^53"));
        }
    }

    #[test]
    fn nesting_is_bounded() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(parse(nested(MAX_DEPTH).as_bytes()).is_ok());
        assert!(error(&nested(MAX_DEPTH + 1)).contains("deeper than 32"));
    }

    #[test]
    fn trailing_text_is_refused() {
        assert!(error("{} {}").starts_with("trailing characters"));
    }
}
