//! The rules. They see an item's [`Facts`], which hold no memo, so nothing that an employee
//! writes can sway a decision.

mod policy;
#[cfg(test)]
mod tests;

use std::fmt;

use loggia_kit::format::usd;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::policy::Policy;

#[derive(Clone, Copy, Debug)]
pub struct Facts<'a> {
    pub category: &'a str,
    pub amount_cents: i64,
    pub attendees: i64,
    pub has_receipt: bool,
    /// It has a twin: another item that may be the same expense, and that was not rejected.
    pub duplicate: bool,
    /// The last payment run that paid a twin which matches it directly.
    pub twin_paid_in: Option<i64>,
    /// It is an unchanged refile of what a manager rejected.
    pub rejected_before: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Role {
    Analyst,
    Manager,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Pending,
    Flagged,
    Approved,
    Paid,
    Rejected,
    // Approved before there were payment runs. A manager must say whether it was paid.
    Held,
}

/// The run number of what was paid before there were runs.
pub const BEFORE_RUNS: i64 = 0;

/// A run's number, as words that follow "paid".
pub struct PaidIn(pub i64);

/// Why an item was flagged or rejected. It holds the limit that applied, since policies change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    InvalidAmount,
    UnknownCategory,
    OverCap(i64),
    MissingReceipt(i64),
    Duplicate,
    AlreadyPaid(i64),
    RejectedBefore,
    Replaced,
    OverRoleLimit(i64),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Verdict {
    pub status: Status,
    pub reasons: Vec<Reason>,
}

pub fn evaluate(policy: &Policy, role: Role, item: Facts<'_>) -> Verdict {
    let amount = item.amount_cents;
    let cap = policy.cap_cents.get(item.category).map(|cap| cap.0.saturating_mul(item.attendees));
    let exceeded = |limit: Option<i64>| limit.filter(|&limit| amount > limit);

    let invalid = [
        (amount <= 0).then_some(Reason::InvalidAmount),
        cap.is_none().then_some(Reason::UnknownCategory),
    ];
    let needs_review = [
        exceeded(cap).map(Reason::OverCap),
        exceeded((!item.has_receipt).then_some(policy.receipt_above_cents.0))
            .map(Reason::MissingReceipt),
        item.duplicate.then_some(Reason::Duplicate),
        item.twin_paid_in.map(Reason::AlreadyPaid),
        item.rejected_before.then_some(Reason::RejectedBefore),
        exceeded(policy.limit_of(role)).map(Reason::OverRoleLimit),
    ];
    for (status, found) in [(Status::Rejected, &invalid[..]), (Status::Flagged, &needs_review[..])]
    {
        let reasons: Vec<_> = found.iter().flatten().copied().collect();
        if !reasons.is_empty() {
            return Verdict { status, reasons };
        }
    }
    Verdict { status: Status::Approved, reasons: Vec::new() }
}

impl Status {
    pub const ALL: [Self; 6] =
        [Self::Pending, Self::Flagged, Self::Approved, Self::Paid, Self::Rejected, Self::Held];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Flagged => "flagged",
            Self::Approved => "approved",
            Self::Paid => "paid",
            Self::Rejected => "rejected",
            Self::Held => "held",
        }
    }
}

impl Reason {
    pub fn code(self) -> &'static str {
        match self {
            Self::InvalidAmount => "invalid_amount",
            Self::UnknownCategory => "unknown_category",
            Self::OverCap(_) => "over_cap",
            Self::MissingReceipt(_) => "missing_receipt",
            Self::Duplicate => "duplicate",
            Self::AlreadyPaid(_) => "already_paid",
            Self::RejectedBefore => "rejected_before",
            Self::Replaced => "replaced",
            Self::OverRoleLimit(_) => "over_role_limit",
        }
    }
}

impl fmt::Display for PaidIn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            BEFORE_RUNS => write!(f, "before payment runs began"),
            number => write!(f, "in run {number}"),
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::InvalidAmount => write!(f, "The amount is not above zero"),
            Self::UnknownCategory => write!(f, "The policy has no such category"),
            Self::OverCap(cap) => write!(f, "Over the category's cap of {}", usd(cap)),
            Self::MissingReceipt(above) => write!(f, "Over {} with no receipt", usd(above)),
            Self::Duplicate => write!(f, "Looks like a duplicate of another item"),
            Self::AlreadyPaid(run) => {
                write!(f, "The same expense was already paid {}", PaidIn(run))
            }
            Self::RejectedBefore => write!(f, "A manager rejected it before, and it is unchanged"),
            Self::Replaced => write!(f, "Its report was signed again, which replaces it"),
            Self::OverRoleLimit(limit) => write!(f, "Over the reviewer's limit of {}", usd(limit)),
        }
    }
}
