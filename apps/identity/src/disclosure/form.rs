//! What a form asks for, and what a vault says about its claims. No value appears here.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Form {
    pub id: String,
    pub title: String,
    pub recipient: String,
    pub handle_seconds: u32,
    /// How long after delivery the outbox keeps the disclosed values.
    #[serde(default = "default_erase_after_days")]
    pub erase_after_days: u32,
    pub fields: Vec<Field>,
}

fn default_erase_after_days() -> u32 {
    30
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Field {
    pub id: String,
    pub label: String,
    pub purpose: String,
    pub topic: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub period: String,
    /// The least that will do.
    pub verification: Verification,
    pub max_age_days: Option<u32>,
    #[serde(default)]
    pub optional: bool,
}

/// By the claim's id, which is also its key in a vault.
pub type ClaimCatalog = BTreeMap<String, Claim>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Claim {
    pub description: String,
    pub topic: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub period: String,
    pub verification: Verification,
    /// Since the value was last checked.
    pub age_days: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verification {
    SelfReported,
    Confirmed,
    IssuerVerified,
}

impl Verification {
    pub const WEAKEST_FIRST: [Self; 3] =
        [Self::SelfReported, Self::Confirmed, Self::IssuerVerified];

    pub fn label(self) -> &'static str {
        match self {
            Self::SelfReported => "self-reported",
            Self::Confirmed => "confirmed",
            Self::IssuerVerified => "issuer-verified",
        }
    }
}

impl Form {
    pub fn field(&self, id: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.id == id)
    }
}

impl Field {
    /// The claims on this field's topic, whether or not they fit it.
    pub fn candidates<'a>(
        &'a self,
        claims: &'a ClaimCatalog,
    ) -> impl Iterator<Item = (&'a String, &'a Claim)> {
        claims.iter().filter(|(_, claim)| claim.topic == self.topic)
    }
}
