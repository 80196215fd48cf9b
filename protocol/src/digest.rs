//! Digests that two programs can agree on, and ids that nobody can guess.

use std::{fmt, str::FromStr};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest as _, Sha256};

use crate::{canonical, canonical_json};

/// A SHA-256 value, written as 64 lower-case hex digits.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(into = "String", try_from = "String")]
pub struct Digest(#[schemars(with = "String")] pub [u8; 32]);

impl Digest {
    /// The digest of a value's RFC 8785 form, so key order and number spelling do not matter.
    ///
    /// ```
    /// # use {loggia_protocol::Digest, serde_json::json};
    /// assert_eq!(Digest::of(&json!({"a": 1.0, "b": 2})), Digest::of(&json!({"b": 2, "a": 1})));
    /// ```
    pub fn of(value: &impl Serialize) -> Self {
        Self::of_bytes(canonical_json(value))
    }

    /// The same as [`Self::of`], without a copy of the value.
    pub fn of_value(value: &Value) -> Self {
        Self::of_bytes(canonical::bytes(value))
    }

    pub fn of_bytes(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }
}

/// 192 random bits, as 32 characters that are safe in a URL, a header and a cookie.
pub fn random_id() -> String {
    BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 24]>())
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Digest {
    type Err = hex::FromHexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        hex::FromHex::from_hex(text).map(Self)
    }
}

impl TryFrom<String> for Digest {
    type Error = hex::FromHexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        hex::encode(digest.0)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_digest_is_sha256_of_the_canonical_form() {
        let value = json!({ "b": [1.50, 1e3], "a": "é" });
        assert_eq!(canonical_json(&value), r#"{"a":"é","b":[1.5,1000]}"#);
        assert_eq!(
            Digest::of(&json!({})).to_string(),
            "44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a"
        );
    }

    #[test]
    fn a_digest_survives_json_and_refuses_other_lengths() {
        let digest = Digest::of_bytes("x");
        assert_eq!(serde_json::from_value::<Digest>(json!(digest)).unwrap(), digest);
        assert!("abcd".parse::<Digest>().is_err());
    }
}
