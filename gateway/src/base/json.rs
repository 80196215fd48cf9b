//! JSON that is held and passed on as text. Parsed, it can take forty times the memory, and long
//! numbers are rounded.

use loggia_protocol::well_formed;
use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};
use serde_json::value::{RawValue, to_raw_value};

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
