//! How far each line of a report has come towards being paid.

use std::collections::HashMap;

use jiff::Timestamp;
use loggia_kit::format;
use serde::{Deserialize, Serialize};

use super::{Line, Report, Usd};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DecisionStatus {
    Approved,
    Flagged,
    Rejected,
}

/// What the approvals app last said about a signed line.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decision {
    pub status: DecisionStatus,
    #[serde(default)]
    pub reasons: Vec<String>,
    pub decided_by: String,
    /// Absent from decisions that were made before there were payment runs.
    pub amount_cents: Option<i64>,
    pub payment: Option<Payment>,
}

/// Both are absent if it was paid before there were runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Payment {
    pub run: Option<i64>,
    pub paid_at: Option<Timestamp>,
}

/// In order of progress. A report is in the first state that any of its lines is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Draft,
    Submitted,
    Flagged,
    Approved,
    Paid,
    Rejected,
}

/// The decisions about one report, by line id.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    pub is_signed: bool,
    pub decisions: HashMap<String, Decision>,
    /// About signings that a restore of this app lost, and that were not rejected.
    pub earlier: HashMap<String, Decision>,
}

impl Decision {
    pub fn state(&self) -> State {
        match self.status {
            _ if self.payment.is_some() => State::Paid,
            DecisionStatus::Approved => State::Approved,
            DecisionStatus::Flagged => State::Flagged,
            DecisionStatus::Rejected => State::Rejected,
        }
    }

    /// In words that follow "is".
    pub fn outcome(&self) -> String {
        match (self.payment, self.status) {
            (Some(payment), _) => format!("already paid {}", payment.run_text()),
            (None, DecisionStatus::Approved) => "approved".into(),
            (None, DecisionStatus::Flagged) => "with a manager".into(),
            (None, DecisionStatus::Rejected) => "rejected".into(),
        }
    }
}

impl Payment {
    /// In words that follow "paid".
    pub fn run_text(self) -> String {
        self.run.map_or("before payment runs began".into(), |run| format!("in run {run}"))
    }
}

impl Progress {
    pub fn state_of(&self, line: &Line) -> State {
        match self.decisions.get(&line.id) {
            Some(decision) => decision.state(),
            None if self.is_signed => State::Submitted,
            None => State::Draft,
        }
    }

    pub fn state(&self, report: &Report) -> State {
        report.lines.iter().map(|line| self.state_of(line)).min().unwrap_or(State::Draft)
    }

    pub fn lines_in<'a>(
        &'a self,
        report: &'a Report,
        states: &'a [State],
    ) -> impl Iterator<Item = &'a Line> {
        report.lines.iter().filter(|line| states.contains(&self.state_of(line)))
    }

    pub fn total(&self, report: &Report, states: &[State]) -> Usd {
        let state =
            |line| if self.may_be_paid(line) { State::Flagged } else { self.state_of(line) };
        let lines = report.lines.iter().filter(|line| states.contains(&state(line)));
        lines.filter_map(|line| line.usd).sum()
    }

    /// It was approved before there were payment runs, so a manager has yet to say.
    fn may_be_paid(&self, line: &Line) -> bool {
        let decision = self.decisions.get(&line.id);
        decision.is_some_and(|it| it.state() == State::Approved && it.amount_cents.is_none())
    }

    /// Who must act next, in words that follow "waits for".
    pub fn waits_for(&self, line: &Line) -> Option<&'static str> {
        match self.state_of(line) {
            State::Draft => Some("the employee to sign"),
            State::Submitted => Some("a reviewer to triage it"),
            State::Flagged => Some("a manager to decide"),
            State::Approved if self.may_be_paid(line) => {
                Some("a manager to say whether it was paid")
            }
            State::Approved => Some("a manager to approve a payment run"),
            State::Paid | State::Rejected => None,
        }
    }

    /// Says that the line was signed before, in a version that a restore lost.
    pub fn earlier_signing(&self, line: &Line) -> Option<String> {
        let earlier = self.earlier.get(&line.id)?;
        let amount = earlier.amount_cents.map(|cents| format!(" for {}", format::usd(cents)));
        Some(format!(
            "This line was also signed{} before the app was restored from a backup. That claim is {}.",
            amount.unwrap_or_default(),
            earlier.outcome()
        ))
    }
}
