//! JSON that is held and passed on as text. Parsed, it can take forty times the memory, and long
//! numbers are rounded.

use std::{borrow::Cow, sync::LazyLock};

use loggia_protocol::well_formed;
use regex::{Captures, Regex};
use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};
use serde_json::{
    Number,
    value::{RawValue, to_raw_value},
};

pub type Json = Box<RawValue>;

pub fn raw(value: &impl Serialize) -> Json {
    to_raw_value(value).expect("the gateway's own types have a JSON form")
}

/// Parses JSON from an app or a frame, which may have half a surrogate pair in a string.
pub fn parse<T: DeserializeOwned>(json: impl AsRef<[u8]>) -> serde_json::Result<T> {
    serde_json::from_slice(&well_formed(json.as_ref()))
}

/// For `deserialize_with`: tells `null` from an absent field.
pub fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    field: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(field).map(Some)
}

/// The same JSON, with each number that parsing would round written as a string.
pub fn quote_long_numbers(json: &RawValue) -> Cow<'_, str> {
    static STRING_OR_LONG_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:[^"\\]|\\.)*"|(-?[0-9.]{17,}[0-9eE+-]*)"#).expect("the pattern is valid")
    });
    let is_exact = |text: &str| text.parse::<Number>().is_ok_and(|it| it.to_string() == text);
    STRING_OR_LONG_NUMBER.replace_all(json.get(), |token: &Captures| match token.get(1) {
        Some(number) if !is_exact(number.as_str()) => format!("\"{}\"", number.as_str()),
        _ => token[0].to_owned(),
    })
}
