//! The data file.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, de::Error};

use super::Role;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, remote = "Self")]
pub struct Policy {
    pub receipt_above_cents: Cents,
    limit_cents: Limits,
    pub cap_cents: BTreeMap<String, Cents>,
    #[serde(default)]
    pub counts_as: BTreeMap<String, String>,
    /// The expense app's id in the gateway's config, for links to its pages.
    #[serde(default = "default_expense_app")]
    pub expense_app: String,
}

fn default_expense_app() -> String {
    "expense".into()
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Limits {
    analyst: Cents,
    manager: Option<Cents>,
}

/// Never negative.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "i64")]
pub struct Cents(pub i64);

impl Policy {
    pub fn limit_of(&self, role: Role) -> Option<i64> {
        match role {
            Role::Analyst => Some(self.limit_cents.analyst.0),
            Role::Manager => self.limit_cents.manager.map(|limit| limit.0),
        }
    }

    /// This app's name for one of the expense app's categories.
    pub fn category_of<'a>(&'a self, expense_category: &'a str) -> &'a str {
        self.counts_as.get(expense_category).map_or(expense_category, String::as_str)
    }
}

impl<'de> Deserialize<'de> for Policy {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let policy = Self::deserialize(deserializer)?;
        match policy
            .counts_as
            .iter()
            .find(|(_, category)| !policy.cap_cents.contains_key(*category))
        {
            Some((expense_category, category)) => Err(D::Error::custom(format!(
                "counts_as.{expense_category} is {category:?}, which is not a category in [cap_cents]"
            ))),
            None => Ok(policy),
        }
    }
}

impl TryFrom<i64> for Cents {
    type Error = &'static str;

    fn try_from(cents: i64) -> Result<Self, Self::Error> {
        if cents < 0 { Err("an amount cannot be negative") } else { Ok(Self(cents)) }
    }
}
