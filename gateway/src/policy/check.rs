//! What `loggia check` asks beyond loading: no loose end, and no case that fails.

use std::collections::BTreeSet;

use crate::config::{Case, Config, Mistake, Mistakes};

pub fn check(config: &Config) -> Result<(), Mistakes> {
    let failures = config.cases.iter().filter_map(|case| case.failure(config));
    Mistakes::refuse(config.loose_ends.iter().cloned().chain(failures).collect())
}

impl Case {
    /// How the case fails, if it does.
    fn failure(&self, config: &Config) -> Option<Mistake> {
        let found = self.question.explain(config);
        let applies = |name: &String| found.rules.iter().any(|r| r.applies && r.name == *name);
        let approvers = BTreeSet::from_iter(found.approvers.iter().flat_map(|it| &it.roles));
        let wanted = match &self.rule {
            _ if found.decision != self.expect => self.expect.to_string(),
            _ if self.expect_enforced.is_some_and(|it| it != found.decision_if_enforced) => {
                format!("{} once observed rules are enforced", self.expect_enforced?)
            }
            _ if self.approvers.as_ref().is_some_and(|it| BTreeSet::from_iter(it) != approvers) => {
                format!("the approvers {:?}", self.approvers.as_ref()?)
            }
            Some(rule) if !applies(rule) => format!("the rule `{rule}` to apply"),
            _ => return None,
        };
        let case = self.name.as_ref().map_or("the case".into(), |name| format!("{name:?}"));
        Some(self.place.clone().mistake(
            format!("{case} expects {wanted}, and gets {found}"),
            "correct the rules or the case; `loggia explain` shows what each rule does",
        ))
    }
}
