//! Arguments that auditors can read. They are kept beside the chain, so that they can be erased.
//!
//! The entry holds the digest of what is kept: the arguments *after* redaction, and a salt. So the
//! digest tests no guess at a blanked value, and once the salt is erased, no guess at all.

mod redact;
mod secrets;

use loggia_protocol::{Digest, random_id};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::{
    redact::{digest as redacted_digest, has_secret},
    secrets::Secrets,
};
use crate::base::json::Json;

/// What goes into the store. In an entry it is its digest.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Sealed {
    #[serde(skip)]
    pub text: String,
    pub digest: Digest,
}

/// What comes out.
#[derive(Deserialize)]
pub struct Kept {
    pub arguments: Json,
    #[serde(default)]
    pub cut: bool,
}

impl Sealed {
    /// They are whole, so that no padding hides a part of a call that runs.
    pub fn new(arguments: &Value, secrets: &Secrets) -> Self {
        Self::of(&redact::whole(arguments, secrets), "")
    }

    /// With their longest parts cut until they fit `max_bytes`.
    #[must_use]
    pub fn cut_to(self, max_bytes: usize) -> Self {
        let kept = serde_json::from_str::<Kept>(&self.text).ok();
        let shorter = kept.and_then(|kept| shortened(&kept.arguments, max_bytes));
        shorter.map_or(self, |arguments| Self::of(arguments.get(), r#","cut":true"#))
    }

    fn of(arguments: &str, more_fields: &str) -> Self {
        let text = format!(r#"{{"salt":"{}","arguments":{arguments}{more_fields}}}"#, random_id());
        Self { digest: Digest::of_bytes(&text), text }
    }
}

impl Kept {
    /// `None` if the text is not what its entry vouches for.
    pub fn open(text: &str, digest: Digest) -> Option<Self> {
        serde_json::from_str(text).ok().filter(|_| Digest::of_bytes(text) == digest)
    }
}

/// Arguments that were read back, cut to fit `max_bytes`. `None` if they fit as they are.
pub fn shortened(arguments: &Json, max_bytes: usize) -> Option<Json> {
    let too_long = Some(arguments.get()).filter(|text| text.len() > max_bytes)?;
    let value = serde_json::from_str(too_long).unwrap_or_default();
    serde_json::from_str(&redact::to_fit(&value, max_bytes)).ok()
}

#[cfg(test)]
mod tests;
