//! Patterns in rules that match no tool. A misspelt one leaves its tool without the rule.

use std::collections::{BTreeMap, BTreeSet};

use glob::Pattern;
use serde::Serialize;

use super::Policy;
use crate::config::{AppConfig, nearest, rules::can_match};

/// The registered names of the tools of each app whose list is known, by its id.
pub type ToolNames<'a> = BTreeMap<&'a str, BTreeSet<String>>;

#[derive(Serialize)]
pub struct Unmatched<'a> {
    pub rule: &'a str,
    pub pattern: &'a str,
    /// The tool that it is most likely a misspelling of.
    pub nearest: Option<String>,
    /// The apps whose lists it was compared with. Never empty.
    pub apps: Vec<&'a str>,
    /// Whether no other app could have a tool that it matches.
    #[serde(skip)]
    pub is_certain: bool,
}

impl Policy {
    /// Whether some rule could apply to a tool of this app.
    pub fn may_cover(&self, app: &str) -> bool {
        self.rules.iter().flat_map(|rule| &rule.tools).any(|glob| can_match(glob.as_str(), app))
    }

    pub fn unmatched<'a>(&'a self, apps: &'a [AppConfig], known: &ToolNames) -> Vec<Unmatched<'a>> {
        let patterns = self.rules.iter().flat_map(|it| it.tools.iter().map(move |glob| (it, glob)));
        patterns.filter_map(|(rule, glob)| Unmatched::find(&rule.name, glob, apps, known)).collect()
    }
}

impl<'a> Unmatched<'a> {
    /// `None` if the pattern matches a tool, or may.
    pub fn find(
        rule: &'a str,
        glob: &'a Pattern,
        apps: &'a [AppConfig],
        known: &ToolNames,
    ) -> Option<Self> {
        let pattern = glob.as_str();
        let (compared, unknown): (Vec<_>, Vec<_>) = apps
            .iter()
            .filter(|app| can_match(pattern, &app.id))
            .partition(|app| !app.tools.has_tools() || known.contains_key(&*app.id));
        let names = compared.iter().filter_map(|app| known.get(&*app.id)).flatten();
        if compared.is_empty() || names.clone().any(|name| glob.matches(name)) {
            return None;
        }
        // An app with no tools is no evidence against a pattern that another could match.
        if !unknown.is_empty() && names.clone().next().is_none() {
            return None;
        }
        Some(Self {
            rule,
            pattern,
            nearest: nearest(pattern, names.map(String::as_str)).map(String::from),
            apps: compared.iter().map(|app| app.id.as_str()).collect(),
            is_certain: unknown.is_empty(),
        })
    }
}
