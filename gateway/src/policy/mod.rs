//! The rules that a call must pass. They only tighten, so their order never matters.
//!
//! [`Policy`] is made from the config and does no I/O. What rules remember between calls, [`Limits`]
//! and [`History`], lives outside it and so outlasts a reload.

mod check;
mod explain;
mod history;
mod limits;
mod observe;
#[cfg(test)]
mod tests;
mod unmatched;
mod verdict;

use std::sync::Arc;

use loggia_protocol::{Caller, Refusal};
use serde_json::Value;

pub use self::{
    check::check,
    explain::Explanation,
    history::History,
    limits::{Allowance, Limits},
    observe::{Finding, Observations, Observed},
    unmatched::{ToolNames, Unmatched},
    verdict::{Candidates, Verdict},
};
use crate::config::{
    Config,
    rules::{Effect, Rule, Subject, Variables, can_match},
};

/// Apps choose their tools' names, so the table of them needs a bound.
const MAX_CACHED_TOOLS: usize = 50_000;

#[derive(Debug, Default)]
pub struct Policy {
    /// Sorted by name.
    rules: Vec<Rule>,
    /// For each tool seen so far, the positions of the rules whose globs match it.
    by_tool: papaya::HashMap<String, Arc<[usize]>>,
}

impl Policy {
    pub fn new(config: &Config) -> Self {
        Self { rules: config.rules.clone(), by_tool: papaya::HashMap::new() }
    }

    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    /// The rules that apply to a call, or would if the session had read untrusted content.
    pub fn candidates(&self, subject: Subject, args: &Value, caller: Caller) -> Candidates<'_> {
        let mut variables = Variables::new(subject, args);
        let tested = self.rules_for(subject).map(|rule| (rule, rule.test(&mut variables, caller)));
        Candidates::new(tested, subject.annotations)
    }

    /// The refusal that every call would get, whatever its arguments. Such a tool is not listed.
    pub fn always_denies(&self, subject: Subject) -> Option<Refusal> {
        let mut variables = Variables::new(subject, &Value::Null);
        let rules = self.enforced_for(subject).filter(|rule| !rule.reads_arguments());
        let tested = rules.map(|rule| (rule, rule.test(&mut variables, Caller::Agent)));
        Candidates::new(tested, subject.annotations).verdict(&[]).refusal()
    }

    /// The rules that [`Self::always_denies`] could refuse some tool of `app` by.
    pub fn rules_that_hide(&self, app: &str, roles: &[String]) -> Vec<&Rule> {
        let can_refuse = |rule: &&Rule| {
            (rule.effect == Effect::Deny || rule.when.is_some())
                && !rule.reads_arguments()
                && rule.covers_roles(roles)
                && rule.covers_session(&[])
                && rule.tools.iter().any(|glob| can_match(glob.as_str(), app))
        };
        self.enforced().filter(can_refuse).collect()
    }

    /// Whether some call of the tool could need a person's approval.
    pub fn may_confirm(&self, subject: Subject) -> bool {
        subject.annotations.consequential_hint
            || self.enforced_for(subject).any(|rule| rule.effect == Effect::Confirm)
    }

    /// Whether some rule's verdict depends on a call's arguments.
    pub fn reads_arguments(&self, subject: Subject) -> bool {
        self.enforced_for(subject).any(Rule::reads_arguments)
    }

    /// Whether any rule depends on untrusted content from `app`.
    pub fn distrusts(&self, app: &str) -> bool {
        self.enforced().flat_map(|rule| &rule.after_untrusted).any(|id| id == app)
    }

    fn enforced(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(|rule| !rule.observe)
    }

    fn enforced_for<'p>(&'p self, subject: Subject) -> impl Iterator<Item = &'p Rule> {
        self.rules_for(subject).filter(|rule| !rule.observe)
    }

    fn rules_for<'p>(&'p self, subject: Subject) -> impl Iterator<Item = &'p Rule> {
        let positions = self.positions(subject.tool);
        let rules = (0..positions.len()).map(move |index| &self.rules[positions[index]]);
        rules.filter(move |rule| rule.covers_roles(subject.user.roles))
    }

    fn positions(&self, tool: &str) -> Arc<[usize]> {
        let by_tool = self.by_tool.pin();
        if let Some(positions) = by_tool.get(tool) {
            return positions.clone();
        }
        if by_tool.len() >= MAX_CACHED_TOOLS {
            by_tool.clear();
        }
        let positions = (0..self.rules.len()).filter(|&at| self.rules[at].covers_tool(tool));
        by_tool.get_or_insert(tool.into(), positions.collect()).clone()
    }
}
