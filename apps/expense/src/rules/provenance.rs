//! A report's fields, and whether the agent or the person set each.

use std::{collections::BTreeMap, fmt};

use loggia_protocol::Caller;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Field {
    Title,
    Project,
    Lines,
    Date,
    Merchant,
    Category,
    Amount,
    Currency,
    Description,
    Attendees,
    Nights,
    Itemization,
    Receipt,
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Who last changed each field. A field that still has its default is absent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Provenance(BTreeMap<Field, Caller>);

impl Provenance {
    pub fn only(field: Field, by: Caller) -> Self {
        Self([(field, by)].into())
    }

    /// A form sends every field back, so only a different value counts as set.
    pub fn set<T: PartialEq>(&mut self, field: Field, slot: &mut T, value: Option<T>, by: Caller) {
        if let Some(value) = value.filter(|value| value != slot) {
            *slot = value;
            self.0.insert(field, by);
        }
    }

    pub fn of(&self, field: Field) -> Option<Caller> {
        self.0.get(&field).copied()
    }

    pub fn fields_of(&self, caller: Caller) -> Vec<Field> {
        self.0.iter().filter(|(_, by)| **by == caller).map(|(field, _)| *field).collect()
    }
}
