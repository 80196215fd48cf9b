//! What a reader asks for, and the same in the index's terms.

use http::StatusCode;
use jiff::Timestamp;
use loggia_database::Database;
use loggia_protocol::{Caller, Digest, Refusal};
use serde::Deserialize;

use super::{
    Kind,
    blocks::Indexed,
    people,
    term::{Field, REFUSED, Series, Term},
};
use crate::{base::store::unavailable, config::AppConfig};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    /// A `sub`, a name or an email address, or a part of one of the last two.
    person: Option<String>,
    /// An app's id or title, or a tool's registered name.
    tool: Option<String>,
    kind: Option<Kind>,
    outcome: Option<String>,
    caller: Option<Caller>,
    front_end: Option<FrontEnd>,
    /// An MCP client's id or name.
    client: Option<String>,
    rule: Option<String>,
    approval: Option<String>,
    entry: Option<i64>,
    since: Option<Timestamp>,
    until: Option<Timestamp>,
    /// The `next` of the previous page.
    before: Option<i64>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum FrontEnd {
    Page,
    Mcp,
}

/// What someone may read.
#[derive(Clone, Default)]
pub struct Scope {
    /// Unless they are an auditor: whose entries.
    pub person: Option<people::Named>,
    /// If they are an agent that was given only some apps: which.
    pub apps: Option<Vec<String>>,
}

/// An entry matches if it has any of these terms.
#[derive(Clone)]
pub struct Clause(Vec<Term>);

#[derive(Clone)]
pub struct Query {
    pub(super) scope: Scope,
    /// Whose, and where.
    pub(super) subject: Vec<Clause>,
    /// What happened, the narrowest first. In a story, each may be met by another of its entries.
    pub(super) events: Vec<Clause>,
    pub(super) entry: Option<i64>,
    pub(super) since_ms: i64,
    pub(super) until_ms: i64,
    pub(super) before: i64,
}

impl Filter {
    /// Looks up the person and the app that it names.
    pub async fn resolve(
        &self,
        database: &Database,
        apps: &[AppConfig],
        scope: Scope,
    ) -> Result<Query, Refusal> {
        let subject = [
            self.people(database, &scope).await?.map(|subs| Clause::any(Field::Person, &subs)),
            self.tool.as_deref().map(|name| Clause::tool(name, apps)),
            scope.apps.as_ref().map(|ids| Clause::any(Field::App, ids)),
        ];
        let is = |field: Field, value: Option<&str>| Some(Clause(vec![field.is(value?)]));
        let client = |name: &str| {
            Clause::new([Field::Client.is(name), Field::ClientName.is(&name.to_lowercase())])
        };
        let events = [
            is(Field::Approval, self.approval.as_deref()),
            is(Field::Rule, self.rule.as_deref()),
            self.client.as_deref().map(client),
            is(Field::Outcome, self.outcome.as_deref()),
            is(Field::Kind, self.kind.map(|kind| kind.to_string()).as_deref()),
            is(Field::FrontEnd, self.front_end.map(FrontEnd::as_str)),
            is(Field::Caller, self.caller.map(|caller| caller.as_str())),
        ];
        let after_entry = self.entry.map(|seq| seq.saturating_add(1));
        Ok(Query {
            scope,
            subject: subject.into_iter().flatten().collect(),
            events: events.into_iter().flatten().collect(),
            entry: self.entry,
            since_ms: self.since.map_or(i64::MIN, Timestamp::as_millisecond),
            until_ms: self.until.map_or(i64::MAX, Timestamp::as_millisecond),
            before: self.before.into_iter().chain(after_entry).min().unwrap_or(i64::MAX),
        })
    }

    /// The chart tells kinds and outcomes apart itself, and has no pages.
    #[must_use]
    pub fn for_activity(self) -> Self {
        Self { kind: None, outcome: None, before: None, ..self }
    }

    async fn people(
        &self,
        database: &Database,
        scope: &Scope,
    ) -> Result<Option<Vec<String>>, Refusal> {
        match (&scope.person, self.person.as_deref()) {
            (Some(own), Some(text)) if !own.answers_to(text) => Err(not_an_auditor()),
            (Some(own), _) => Ok(Some(vec![own.sub.clone()])),
            (None, None) => Ok(None),
            (None, Some(text)) => {
                let mut subs = people::find(database, text).await.map_err(unavailable)?;
                if subs.len() > people::MAX_FOUND {
                    let message = format!(
                        "More than {} people have that in their name or address. Give more of it.",
                        people::MAX_FOUND
                    );
                    return Err(Refusal::new(StatusCode::BAD_REQUEST, "bad_filter", message));
                }
                // A service has no name, nor has a person who was erased.
                subs.push(text.into());
                Ok(Some(subs))
            }
        }
    }
}

impl FrontEnd {
    fn as_str(self) -> &'static str {
        match self {
            Self::Page => "page",
            Self::Mcp => "mcp",
        }
    }
}

impl Scope {
    pub fn of(person: people::Named, is_auditor: bool) -> Self {
        Self { person: (!is_auditor).then_some(person), apps: None }
    }

    /// The index has only hashes, so whatever is shown is checked against this too.
    pub(super) fn allows(&self, sub: Option<&str>, app: Option<&str>) -> bool {
        self.person.as_ref().is_none_or(|own| sub == Some(&own.sub))
            && self.apps.as_ref().is_none_or(|ids| ids.iter().any(|id| app == Some(id)))
    }
}

impl Clause {
    fn new(terms: impl IntoIterator<Item = Term>) -> Self {
        let mut terms = Vec::from_iter(terms);
        terms.sort_unstable();
        terms.dedup();
        Self(terms)
    }

    fn any(field: Field, values: &[String]) -> Self {
        Self::new(values.iter().map(|value| field.is(value)))
    }

    fn tool(name: &str, apps: &[AppConfig]) -> Self {
        let title = name.to_lowercase();
        let titled = apps.iter().filter(|app| app.title.to_lowercase() == title);
        let unlisted = Field::UnlistedTool.is(&Digest::of_bytes(name).to_string());
        let named = [Field::App.is(name), Field::Tool.is(name), unlisted];
        Self::new(titled.map(|app| Field::App.is(&app.id)).chain(named))
    }

    pub fn terms(&self) -> &[Term] {
        &self.0
    }

    pub fn matches(&self, entry: Indexed) -> bool {
        entry.terms.iter().any(|term| self.0.binary_search(term).is_ok())
    }
}

impl Query {
    /// Whether it names one entry.
    pub fn is_for_one(&self) -> bool {
        self.entry.is_some()
    }

    pub(super) fn clauses(&self) -> impl Iterator<Item = &Clause> {
        self.subject.iter().chain(&self.events)
    }

    /// Whatever page it is on.
    pub(super) fn matches(&self, entry: Indexed) -> bool {
        (self.since_ms..self.until_ms).contains(&entry.at_ms)
            && self.entry.is_none_or(|seq| seq == entry.seq)
            && self.clauses().all(|clause| clause.matches(entry))
    }

    /// Splits it into what finds one entry of a story, and what the rest of the story must add.
    pub(super) fn for_stories(&self) -> (Self, Vec<Clause>) {
        let mut finding = self.clone();
        for Clause(terms) in &mut finding.events {
            // Every approved call was first refused, for want of its approval.
            if *terms == [Field::Outcome.is(REFUSED)] {
                *terms = vec![Series::Refused.term()];
            }
        }
        let rest = finding.events.split_off(self.events.len().min(1));
        (finding, rest)
    }
}

pub fn not_an_auditor() -> Refusal {
    let message = "You can read only your own entries. The whole log is for auditors.";
    Refusal::forbidden("role_required", message)
}
