//! A story is all the entries of one call: its request, its approval, its intent and its outcome.

mod gather;

use std::collections::HashMap;

use jiff::Timestamp;
use loggia_database::Database;
use loggia_protocol::{Caller, Digest, Method};
use serde::Serialize;

use self::gather::Gathered;
use super::{
    Kind, Line,
    facts::{Facts, Observed},
    filter::Query,
    kept::{self, Kept},
    people::{Named, Names},
    reader::Reader,
    search::{self, Page},
};
use crate::{base::json::Json, config::AppConfig};

/// The outcomes of `approval` entries that are the request's new state.
const STATES: [&str; 9] = [
    "pending",
    "approved",
    "forwarded",
    "done",
    "declined",
    "revoked",
    "expired",
    "outdated",
    "abandoned",
];

#[serde_with::skip_serializing_none]
#[derive(Default, Serialize)]
pub struct Story {
    /// Its latest entry that matched, and that entry's time.
    pub seq: i64,
    pub at: Option<Timestamp>,
    /// Of the entry that says what came of it.
    pub kind: Option<Kind>,
    pub outcome: Option<String>,
    pub person: Option<Named>,
    pub caller: Option<Caller>,
    pub front_end: Option<String>,
    pub client: Option<String>,
    pub client_name: Option<String>,
    pub address: Option<String>,
    pub app: Option<String>,
    pub app_title: Option<String>,
    pub tool: Option<String>,
    /// A changing call was about to be sent to its app.
    pub changing: bool,
    pub arguments: Option<Json>,
    /// Why `arguments` is not all that was kept.
    pub arguments_are: Option<Arguments>,
    pub approval: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<Answer>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub observed: Vec<Observed>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub entries: Vec<Line>,
    /// How many more entries it has, such as an agent's repeats while it waited.
    pub entries_left_out: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Arguments {
    /// Those of a refused call, which were large.
    Cut,
    /// For this answer only.
    Shortened,
    /// On request, or because of their age.
    Erased,
    /// What is kept is not what the entry vouches for.
    Altered,
    /// From the agent of the person who pressed the button.
    Withheld,
}

/// One person's answer to a request for approval.
#[serde_with::skip_serializing_none]
#[derive(Serialize)]
pub struct Answer {
    pub by: Named,
    pub answer: &'static str,
    pub method: Option<Method>,
}

/// Up to `count` stories that match, newest first.
pub async fn search(
    database: &Database,
    query: &Query,
    apps: &[AppConfig],
    count: usize,
) -> sqlx::Result<Page<Story>> {
    let mut reader = Reader::open(database).await?;
    let Page { found, next } = gather::page(&mut reader, query, count).await?;
    let numbers = Vec::from_iter(found.iter().flat_map(|it| it.entries.iter().copied()));
    let mut names = Names::default();
    let lines = search::lines(&mut reader, query, &numbers, &mut names).await?;
    let mut lines: HashMap<_, _> = lines.into_iter().map(|line| (line.seq, line)).collect();

    let mut stories = Vec::new();
    for Gathered { seq, entries, left_out } in found {
        let entries = Vec::from_iter(entries.iter().filter_map(|seq| lines.remove(seq)));
        if !entries.is_empty() {
            let mut story = Story::tell(seq, entries);
            story.entries_left_out = Some(left_out).filter(|count| *count > 0);
            let app = apps.iter().find(|app| Some(&app.id) == story.app.as_ref());
            story.app_title = app.map(|app| app.title.clone());
            stories.push(story);
        }
    }
    let subs = stories.iter_mut().flat_map(Story::people).map(|it| it.sub.clone()).collect();
    names.load(&mut reader.store, subs).await?;
    for person in stories.iter_mut().flat_map(Story::people) {
        *person = names.of(&person.sub);
    }
    Ok(Page { found: stories, next })
}

impl Story {
    /// Shortens its arguments if they are larger than this.
    pub fn limit_arguments(&mut self, max_bytes: usize) {
        if let Some(shorter) = self.arguments.as_ref().and_then(|it| kept::shortened(it, max_bytes))
        {
            self.arguments = Some(shorter);
            self.arguments_are.get_or_insert(Arguments::Shortened);
        }
    }

    fn tell(seq: i64, mut entries: Vec<Line>) -> Self {
        let mut story = Self { seq, ..Self::default() };
        let mut steps = Vec::new();
        for line in &mut entries {
            let kept = line.kept.take();
            let Some(facts) = Facts::parse(line.entry.get()) else { continue };
            if line.seq == seq {
                story.at = Some(facts.at);
            }
            // The request and the call that it led to each keep the arguments. The call's are whole.
            if let Some(digest) =
                facts.kept_digest.filter(|_| facts.kind == Kind::Intent || !story.changing)
            {
                story.add_arguments(digest, kept);
            }
            story.add(&facts);
            steps.push(facts);
        }
        let result = result(&steps);
        (story.kind, story.outcome) = result.map(|it| (it.kind, it.outcome.clone())).unzip();
        Self { entries, ..story }
    }

    /// Whatever several entries say, the first has it as it was asked.
    fn add(&mut self, facts: &Facts) {
        let detail = &facts.detail;
        for (known, new) in [
            (&mut self.front_end, facts.front_end()),
            (&mut self.client, facts.client.as_deref()),
            (&mut self.client_name, facts.client_name.as_deref()),
            (&mut self.address, facts.address.as_deref().filter(|_| detail.asker.is_none())),
            (&mut self.app, facts.app.as_deref()),
            (&mut self.tool, facts.tool.as_deref()),
            (&mut self.approval, detail.approval.as_deref()),
        ] {
            *known = known.take().or(new.map(String::from));
        }
        let asker = detail.asker.as_deref().or(facts.sub.as_deref());
        self.person = self.person.take().or(asker.map(unnamed));
        self.caller = self.caller.or(facts.asked_by());
        self.changing |= facts.kind == Kind::Intent || facts.intent.is_some();
        add_new(&mut self.rules, facts.rules());
        add_new(&mut self.observed, &detail.observed);
        if facts.kind == Kind::Approval {
            self.add_answers(facts);
        }
    }

    fn add_answers(&mut self, facts: &Facts) {
        let (sub, detail) = (facts.sub.as_deref(), &facts.detail);
        let mut add = |by: Option<&str>, answer, method| {
            let is_new =
                |by: &&str| !self.answers.iter().any(|it| (&*it.by.sub, it.answer) == (by, answer));
            let new = by.filter(is_new).map(|by| Answer { by: unnamed(by), answer, method });
            self.answers.extend(new);
        };
        match &*facts.outcome {
            "asker_approved" | "approver_approved" => add(sub, "approved", detail.method),
            "approved" => {
                // The asker cannot read their approvers' own entries.
                detail.approvers.iter().for_each(|by| add(Some(by), "approved", None));
                add(sub.filter(|_| detail.answered_in.is_some()), "approved", detail.method);
            }
            "approver_declined" => add(sub, "declined", None),
            "declined" | "revoked" if detail.declined_by.is_some() => {
                add(detail.declined_by.as_deref(), "declined", None);
            }
            "declined" => add(sub, "declined", None),
            "revoked" => add(sub, "revoked", None),
            _ => {}
        }
    }

    fn add_arguments(&mut self, digest: Digest, kept: Option<Json>) {
        (self.arguments, self.arguments_are) = match kept.map(|it| Kept::open(it.get(), digest)) {
            Some(Some(kept)) => (Some(kept.arguments), kept.cut.then_some(Arguments::Cut)),
            Some(None) => (None, Some(Arguments::Altered)),
            None => (None, Some(Arguments::Erased)),
        };
    }

    fn people(&mut self) -> impl Iterator<Item = &mut Named> {
        self.person.iter_mut().chain(self.answers.iter_mut().map(|answer| &mut answer.by))
    }
}

/// The entry that says what came of a story: the last attempt to send it, or else where its
/// approval stands.
fn result(steps: &[Facts]) -> Option<&Facts> {
    let last = |is_wanted: fn(&Facts) -> bool| steps.iter().rfind(|it| is_wanted(it));
    let attempt = last(|it| matches!(it.kind, Kind::Intent | Kind::Call));
    // `done` is committed at once. The `call` entry is queued, and a crash can lose it.
    let answered = last(|it| it.kind == Kind::Approval && it.outcome == "done");
    (attempt.filter(|it| it.kind == Kind::Call).or(answered).or(attempt))
        .or(last(|it| it.kind == Kind::Approval && STATES.contains(&&*it.outcome)))
        .or(steps.last())
}

fn unnamed(sub: &str) -> Named {
    Named { sub: sub.into(), name: None }
}

fn add_new<'a, T: Clone + PartialEq + 'a>(list: &mut Vec<T>, new: impl IntoIterator<Item = &'a T>) {
    for item in new {
        if !list.contains(item) {
            list.push(item.clone());
        }
    }
}

#[cfg(test)]
mod tests;
