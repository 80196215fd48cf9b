//! One `[[rules]]` entry.

use std::{fmt, time::Duration};

use glob::Pattern;
use jiff::SignedDuration;
use loggia_protocol::{Caller, Digest};
use serde::Serialize;

use super::{Unevaluable, Variables, condition::Condition};

#[derive(Clone, Debug)]
pub struct Rule {
    pub name: String,
    pub effect: Effect,
    /// For the agent and the person.
    pub reason: String,
    /// With `confirm`: roles, one of whose holders must approve. Empty for the person who asks.
    pub approvers: Vec<String>,
    /// It changes nothing, and what it would have done is recorded.
    pub observe: bool,
    /// Of everything that the config says about the rule.
    pub digest: Digest,
    pub tools: Vec<Pattern>,
    /// Empty for everyone.
    pub roles: Vec<String>,
    pub except_roles: Vec<String>,
    pub when: Option<Condition>,
    /// Empty for every session.
    pub after_untrusted: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Deny,
    Confirm,
    Limit(Rate),
}

/// At most `calls` in any span of `per`, for each person and tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    pub calls: usize,
    pub per: Duration,
}

impl Rule {
    pub fn covers_tool(&self, tool: &str) -> bool {
        self.tools.iter().any(|glob| glob.matches(tool))
    }

    pub fn covers_roles(&self, held: &[String]) -> bool {
        let holds_one_of = |roles: &[String]| roles.iter().any(|role| held.contains(role));
        (self.roles.is_empty() || holds_one_of(&self.roles)) && !holds_one_of(&self.except_roles)
    }

    pub fn covers_session(&self, untrusted: &[String]) -> bool {
        self.after_untrusted.is_empty()
            || self.after_untrusted.iter().any(|app| untrusted.contains(app))
    }

    pub fn reads_arguments(&self) -> bool {
        self.when.as_ref().is_some_and(Condition::reads_arguments)
    }

    /// Whether `when` holds. Any client can claim to be a button, so that claim is tested as well
    /// as the agent's, never instead of it.
    pub fn test(&self, variables: &mut Variables, caller: Caller) -> Result<bool, Unevaluable> {
        let Some(when) = &self.when else { return Ok(true) };
        let for_agent = when.holds(variables, Caller::Agent)?;
        if caller == Caller::Agent || !when.reads_caller() {
            return Ok(for_agent);
        }
        Ok(when.holds(variables, caller)? || for_agent)
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Deny => f.write_str("deny"),
            Self::Confirm => f.write_str("confirm"),
            Self::Limit(rate) => rate.fmt(f),
        }
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let per = SignedDuration::try_from(self.per).unwrap_or(SignedDuration::MAX);
        let noun = if self.calls == 1 { "call" } else { "calls" };
        write!(f, "at most {} {noun} in {per:#}", self.calls)
    }
}

impl Serialize for Effect {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
