//! A report, which is also the exact document that its owner signs.

use loggia_protocol::{Digest, canonical_json};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::{Line, Policy, Provenance, Usd};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub id: String,
    pub employee: Employee,
    pub title: String,
    pub project: String,
    pub set_by: Provenance,
    pub lines: Vec<Line>,
    /// The policy that converted the lines.
    pub policy: PolicyStamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Employee {
    pub sub: String,
    pub name: String,
}

/// The digest tells two policies apart even if nobody raised the version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PolicyStamp {
    pub version: String,
    pub digest: Digest,
}

impl Policy {
    pub fn stamp(&self) -> &PolicyStamp {
        self.stamp
            .get_or_init(|| PolicyStamp { version: self.version.clone(), digest: Digest::of(self) })
    }
}

impl Report {
    pub const MAX_LINES: usize = 100;

    pub fn new(id: String, employee: Employee, policy: &Policy) -> Self {
        Self {
            id,
            employee,
            title: String::new(),
            project: String::new(),
            set_by: Provenance::default(),
            lines: Vec::new(),
            policy: policy.stamp().clone(),
        }
    }

    /// Brings a draft up to the policy now in force.
    pub fn adopt(&mut self, policy: &Policy) {
        self.policy = policy.stamp().clone();
        for line in &mut self.lines {
            line.convert(policy);
        }
    }

    pub fn total(&self) -> Usd {
        self.lines.iter().filter_map(|line| line.usd).sum()
    }

    pub fn line(&self, id: &str) -> Option<&Line> {
        self.lines.iter().find(|line| line.id == id)
    }

    /// Everything that a search looks in.
    pub fn search_text(&self) -> String {
        let mut text = format!(
            "{} {} {} {} {}",
            self.id,
            self.title,
            self.project,
            self.employee.name,
            Decimal::from(self.total())
        );
        for Line { id, date, merchant, amount, description, .. } in &self.lines {
            text += &format!(" {id} {date} {merchant} {amount} {description}");
        }
        text
    }

    /// RFC 8785 JSON, whose SHA-256 is the report's digest.
    pub fn document(&self) -> String {
        canonical_json(self)
    }
}
