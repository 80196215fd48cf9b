//! What the rules make of one call.

use loggia_protocol::{Annotations, Digest, Refusal};
use serde_json::json;

use crate::config::rules::{Effect, Rate, Rule, Unevaluable};

/// A rule whose condition held, or could not be evaluated.
pub(super) struct Match<'p> {
    pub rule: &'p Rule,
    pub failure: Option<Unevaluable>,
}

/// The step before a [`Verdict`], which lets most calls skip reading the session's history.
pub struct Candidates<'p>(Verdict<'p>);

pub struct Verdict<'p> {
    /// Sorted by name.
    pub(super) matches: Vec<Match<'p>>,
    /// Matches of rules with `observe`, which affect no decision.
    pub(super) observed: Vec<Match<'p>>,
    consequential: bool,
}

impl<'p> Candidates<'p> {
    pub(super) fn new(
        tested: impl Iterator<Item = (&'p Rule, Result<bool, Unevaluable>)>,
        annotations: Annotations,
    ) -> Self {
        let held = tested.filter(|(_, holds)| !matches!(holds, Ok(false)));
        let held = held.map(|(rule, holds)| Match { rule, failure: holds.err() });
        let (observed, matches) = held.partition(|found| found.rule.observe);
        Self(Verdict { matches, observed, consequential: annotations.consequential_hint })
    }

    /// Whether the verdict depends on what the session has read.
    pub fn depend_on_history(&self) -> bool {
        self.0.matches.iter().any(|found| !found.rule.after_untrusted.is_empty())
    }

    /// Whether an observed rule depends on what the session has read.
    pub fn observe_history(&self) -> bool {
        self.0.observed.iter().any(|found| !found.rule.after_untrusted.is_empty())
    }

    /// `untrusted` names the apps from which the session has had untrusted content.
    pub fn verdict(mut self, untrusted: &[String]) -> Verdict<'p> {
        for matches in [&mut self.0.matches, &mut self.0.observed] {
            matches.retain(|found| found.rule.covers_session(untrusted));
        }
        self.0
    }
}

impl<'p> Verdict<'p> {
    /// The refusal of a call that is denied.
    pub fn refusal(&self) -> Option<Refusal> {
        let Match { rule, failure } = self.denial()?;
        let message = match failure {
            None => rule.reason.clone(),
            Some(cause) => format!(
                "The policy rule `{}` cannot be evaluated for this call, which is therefore \
                 refused: {cause}. If the arguments are right, tell whoever runs the gateway.",
                rule.name
            ),
        };
        Some(
            Refusal::forbidden("denied_by_policy", message).with_data(json!({ "rule": rule.name })),
        )
    }

    /// Whether a person must approve a call that is not denied.
    pub fn needs_confirmation(&self) -> bool {
        self.consequential || self.confirming().next().is_some()
    }

    /// Whether the person who asks must approve, besides any approver.
    pub fn needs_own_approval(&self) -> bool {
        self.consequential || self.confirming().any(|rule| rule.approvers.is_empty())
    }

    /// The rules that ask for a second person.
    pub fn with_approvers(&self) -> impl Iterator<Item = &'p Rule> {
        self.confirming().filter(|rule| !rule.approvers.is_empty())
    }

    /// The reason of each rule that asks for a person. A consequential tool needs none.
    pub fn confirm_reasons(&self) -> Vec<&'p str> {
        self.confirming().map(|rule| rule.reason.as_str()).collect()
    }

    /// The rule that denies the call, or else the first that asks for a person.
    pub fn deciding_rule(&self) -> Option<&'p Rule> {
        self.denial().map(|found| found.rule).or_else(|| self.confirming().next())
    }

    /// Covers the rules that apply. It changes when one of them does, or when another comes to
    /// apply.
    pub fn digest(&self) -> Digest {
        let digests = self.matches.iter().flat_map(|found| found.rule.digest.0);
        Digest::of_bytes(digests.collect::<Vec<_>>())
    }

    /// As it would be if no rule had `observe`.
    pub(super) fn enforcing_all(mut self) -> Self {
        self.matches.append(&mut self.observed);
        self.matches.sort_by_key(|found| &found.rule.name);
        self
    }

    pub(super) fn limits(&self) -> impl Iterator<Item = (&'p Rule, Rate)> {
        self.matches.iter().filter_map(|found| match found.rule.effect {
            Effect::Limit(rate) => Some((found.rule, rate)),
            _ => None,
        })
    }

    /// A rule that means to deny explains more than one that failed.
    fn denial(&self) -> Option<&Match<'p>> {
        let denies = |found: &&Match| found.rule.effect == Effect::Deny && found.failure.is_none();
        let failed = |found: &&Match| found.failure.is_some();
        self.matches.iter().find(denies).or_else(|| self.matches.iter().find(failed))
    }

    pub fn confirming(&self) -> impl Iterator<Item = &'p Rule> {
        self.matches.iter().map(|found| found.rule).filter(|rule| rule.effect == Effect::Confirm)
    }
}
