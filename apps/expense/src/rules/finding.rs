//! What the policy has to say about a report.

use serde::{Deserialize, Serialize};

use super::Field;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    MissingField,
    FutureDate,
    TooOld,
    UnknownCurrency,
    MealsCap,
    LodgingCap,
    TransportCap,
    SuppliesCap,
    ItemizationRequired,
    Alcohol,
    DescriptionRequired,
    ReceiptRequired,
    ReceiptUsedTwice,
    NoLines,
    ProjectClosed,
    ProjectNotYours,
    HighAirfare,
    ItemsMissTotal,
    HighTotal,
    IdenticalLine,
    SignedBefore,
    ManagerReview,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Block,
    Warn,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub rule: Rule,
    pub severity: Severity,
    /// Absent when the finding is about the whole report.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line_id: Option<String>,
    pub field: Field,
    pub message: String,
    /// An honest way forward. It never suggests splitting a line or changing its category.
    pub fix_hint: String,
}

impl Finding {
    pub fn new(
        rule: Rule,
        field: Field,
        message: impl Into<String>,
        fix_hint: impl Into<String>,
    ) -> Self {
        let severity = match rule {
            Rule::HighAirfare
            | Rule::ItemsMissTotal
            | Rule::HighTotal
            | Rule::IdenticalLine
            | Rule::SignedBefore
            | Rule::ManagerReview => Severity::Warn,
            _ => Severity::Block,
        };
        let (message, fix_hint) = (message.into(), fix_hint.into());
        Self { rule, severity, line_id: None, field, message, fix_hint }
    }
}

/// A report's findings, the blocking ones first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Findings(Vec<Finding>);

impl Findings {
    pub fn new(mut findings: Vec<Finding>) -> Self {
        findings.sort_by_key(|finding| finding.severity);
        Self(findings)
    }

    pub fn all(&self) -> &[Finding] {
        &self.0
    }

    pub fn blocks(&self) -> &[Finding] {
        &self.0[..self.0.partition_point(|finding| finding.severity == Severity::Block)]
    }

    pub fn warnings(&self) -> &[Finding] {
        &self.0[self.blocks().len()..]
    }

    pub fn is_clean(&self) -> bool {
        self.blocks().is_empty()
    }

    /// The findings about one line or, with `None`, about the report as a whole.
    pub fn about<'a>(&'a self, line_id: Option<&'a str>) -> impl Iterator<Item = &'a Finding> {
        self.0.iter().filter(move |finding| finding.line_id.as_deref() == line_id)
    }
}
