//! What an entry can be found by.

use super::{Kind, facts::Facts};

/// As an outcome to search for, it stands for every way in which a call can fail.
pub const REFUSED: &str = "refused";
const VALUE_BITS: u32 = 56;

/// Stored in the index, so a field keeps its number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Person = 1,
    App,
    Tool,
    /// The digest of a name that no list had.
    UnlistedTool,
    Kind,
    Outcome,
    Caller,
    FrontEnd,
    Client,
    ClientName,
    Rule,
    Approval,
    /// The number of a changing call's `intent` entry.
    Intent,
    /// What the chart counts the entry as.
    Series,
}

#[derive(Clone, Copy)]
pub enum Series {
    Ran,
    Refused,
    Approved,
}

/// A field, and a hash of its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term(pub u64);

impl Field {
    /// The hash is FNV-1a. Nothing is shown to a person on its word alone.
    pub fn is(self, value: &str) -> Term {
        let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        let hash = value.bytes().fold(0xcbf2_9ce4_8422_2325, step);
        self.term(hash ^ (hash >> VALUE_BITS))
    }

    fn term(self, value: u64) -> Term {
        Term(((self as u64) << VALUE_BITS) | (value & ((1 << VALUE_BITS) - 1)))
    }
}

impl Series {
    pub const ALL: [Self; 3] = [Self::Ran, Self::Refused, Self::Approved];

    fn of(facts: &Facts) -> Option<Self> {
        match facts.kind {
            _ if facts.is_refused() => (!facts.is_waiting()).then_some(Self::Refused),
            Kind::Call => Some(Self::Ran),
            Kind::Approval if facts.outcome == "approved" => Some(Self::Approved),
            _ => None,
        }
    }

    pub fn term(self) -> Term {
        Field::Series.term(self as u64)
    }
}

impl Term {
    /// Verification compares the stored index with this, so a change to it needs a migration that
    /// empties `audit_blocks`.
    pub fn all_in(seq: i64, facts: &Facts) -> impl Iterator<Item = Self> {
        let (kind, detail) = (facts.kind.to_string(), &facts.detail);
        let client_name = facts.client_name.as_deref().map(str::to_lowercase);
        let texts = [
            (Field::Person, facts.sub.as_deref()),
            (Field::App, facts.app.as_deref()),
            (Field::Tool, facts.tool.as_deref()),
            (Field::UnlistedTool, facts.tool_digest.as_deref()),
            (Field::Kind, Some(&*kind)),
            (Field::Outcome, Some(&*facts.outcome)),
            (Field::Outcome, facts.is_refused().then_some(REFUSED)),
            (Field::Caller, facts.asked_by().map(|caller| caller.as_str())),
            (Field::FrontEnd, facts.front_end()),
            (Field::Client, facts.client.as_deref()),
            (Field::ClientName, client_name.as_deref()),
            (Field::Approval, detail.approval.as_deref()),
        ];
        let texts = texts.map(|(field, text)| Some(field.is(text?)));
        let rules = facts.rules().chain(detail.observed.iter().map(|it| &it.rule));
        let intent = if facts.kind == Kind::Intent { Some(seq) } else { facts.intent };
        (texts.into_iter().flatten())
            .chain(rules.map(|rule| Field::Rule.is(rule)))
            .chain(intent.map(|seq| Field::Intent.term(seq as u64)))
            .chain(Series::of(facts).map(Series::term))
    }

    pub fn is_of(self, field: Field) -> bool {
        self.0 >> VALUE_BITS == field as u64
    }

    /// The entry that an [`Field::Intent`] term names.
    pub fn intent(self) -> Option<i64> {
        self.is_of(Field::Intent).then_some((self.0 & ((1 << VALUE_BITS) - 1)) as i64)
    }

    /// As a block's list of terms has it. By chance, a very few terms share one.
    pub fn short(self) -> String {
        format!("{:08x} ", (self.0 ^ (self.0 >> 32)) as u32)
    }
}
