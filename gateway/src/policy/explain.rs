//! What would happen to a call, from the config alone.

use std::fmt;

use loggia_protocol::Annotations;
use serde::Serialize;
use serde_json::Value;

use super::{Policy, Verdict};
use crate::config::{
    Config, Decision, Question,
    rules::{Effect, Subject, User},
};

#[derive(Debug, Serialize)]
pub struct Explanation {
    pub decision: Decision,
    /// The decision if every observed rule were enforced.
    pub decision_if_enforced: Decision,
    /// The code of the refusal that the agent would get.
    pub code: Option<String>,
    /// The rule that decides, unless app entry or an annotation does, or nothing applies.
    pub rule: Option<String>,
    pub reason: String,
    /// Whether the person who asks must approve.
    pub own_approval: bool,
    /// Each rule that needs a second person.
    pub approvers: Vec<Approvers>,
    /// Whether the policy lets the tool be listed for this person.
    pub listed: bool,
    /// Every rule whose globs match the tool.
    pub rules: Vec<RuleOutcome>,
}

#[derive(Debug, Serialize)]
pub struct Approvers {
    pub rule: String,
    pub roles: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct RuleOutcome {
    pub name: String,
    pub effect: Effect,
    pub observe: bool,
    pub applies: bool,
    /// Why the rule does not apply or cannot be evaluated; otherwise its reason.
    pub detail: String,
}

impl Question {
    pub fn explain(&self, config: &Config) -> Explanation {
        if let Some(refused) = self.refused_before_rules(config) {
            return refused;
        }
        let (policy, subject) = (Policy::new(config), self.subject());
        let args = Value::Object(self.args.clone());
        let verdict = policy.candidates(subject, &args, self.caller).verdict(&self.after_untrusted);

        let (decision, code, reason) = decide(&verdict);

        let rules = policy.rules.iter().filter(|rule| rule.covers_tool(&self.tool)).map(|rule| {
            let mut matches = verdict.matches.iter().chain(&verdict.observed);
            let found = matches.find(|found| found.rule.name == rule.name);
            let detail = match found.map(|found| &found.failure) {
                Some(None) => rule.reason.clone(),
                Some(Some(cause)) => format!("it cannot be evaluated: {cause}"),
                None if !rule.covers_roles(&self.roles) => "it is not for these roles".into(),
                None if !rule.covers_session(&self.after_untrusted) => {
                    format!("no untrusted content came from {}", rule.after_untrusted.join(" or "))
                }
                None => "its condition is false".into(),
            };
            RuleOutcome {
                name: rule.name.clone(),
                effect: rule.effect,
                observe: rule.observe,
                applies: found.is_some(),
                detail,
            }
        });
        let is_asked = decision == Decision::Confirm;
        let approvers = verdict.with_approvers().filter(|_| is_asked);
        let approvers =
            approvers.map(|it| Approvers { rule: it.name.clone(), roles: it.approvers.clone() });
        Explanation {
            decision,
            own_approval: is_asked && verdict.needs_own_approval(),
            approvers: approvers.collect(),
            code,
            rule: verdict.deciding_rule().map(|rule| rule.name.clone()),
            reason,
            listed: policy.always_denies(subject).is_none(),
            rules: rules.collect(),
            decision_if_enforced: decide(&verdict.enforcing_all()).0,
        }
    }

    fn refused_before_rules(&self, config: &Config) -> Option<Explanation> {
        let pause = self.pauses.iter().find(|pause| pause.covers(&self.tool, self.caller));
        let (code, reason) = match config.app(self.tool.app()) {
            _ if pause.is_some() => ("paused", pause?.refusal().message),
            None => ("unknown_tool", format!("`{}` is not APP_TOOL for any app.", self.tool)),
            Some(app) if !app.admits(&self.roles) => {
                let roles = app.roles.join(" or ");
                ("app_forbidden", format!("Entering `{}` takes the role {roles}.", app.id))
            }
            Some(app) if !app.tools.has_tools() => {
                ("unknown_tool", format!("`{}` has `tools = \"none\"`.", app.id))
            }
            Some(_) => return None,
        };
        let unpaused = || Self { pauses: Vec::new(), ..self.clone() }.explain(config);
        Some(Explanation {
            decision: Decision::Deny,
            decision_if_enforced: Decision::Deny,
            code: Some(code.into()),
            rule: None,
            own_approval: false,
            approvers: Vec::new(),
            reason,
            listed: pause.is_some() && unpaused().listed,
            rules: Vec::new(),
        })
    }

    pub(super) fn subject(&self) -> Subject<'_> {
        let mut annotations = Annotations::default();
        self.hints.iter().for_each(|hint| *hint.of(&mut annotations) = true);
        let Self { sub, name, email, roles, tool, .. } = self;
        let (user, client) = (User { sub, name, email, roles }, self.client.as_deref());
        Subject { user, client, tool, annotations }
    }
}

/// The decision, the refusal's code and the reason.
fn decide(verdict: &Verdict) -> (Decision, Option<String>, String) {
    if let Some(refusal) = verdict.refusal() {
        (Decision::Deny, Some(refusal.code.into()), refusal.message)
    } else if verdict.needs_confirmation() {
        let reasons = Some(verdict.confirm_reasons().join(" ")).filter(|text| !text.is_empty());
        let reason = reasons.unwrap_or("The app marks this tool as consequential.".into());
        (Decision::Confirm, Some("approval_required".into()), reason)
    } else {
        (Decision::Allow, None, "No rule denies the call or asks for a person.".into())
    }
}

/// The decision and its reason, on one line.
impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { decision, reason, .. } = self;
        match &self.rule {
            Some(rule) => write!(f, "{decision}, by the rule `{rule}`: {reason}"),
            None => write!(f, "{decision}: {reason}"),
        }?;
        if !self.approvers.is_empty() {
            let own = self.own_approval.then(|| "the person who asks".to_owned());
            let others = self
                .approvers
                .iter()
                .map(|it| format!("a second person ({})", it.roles.join(" or ")));
            write!(
                f,
                " It needs {}.",
                Vec::from_iter(own.into_iter().chain(others)).join(" and ")
            )?;
        }
        if self.decision_if_enforced != *decision {
            write!(f, " With observed rules enforced: {}.", self.decision_if_enforced)?;
        }
        Ok(())
    }
}
