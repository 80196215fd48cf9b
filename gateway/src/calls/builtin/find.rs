//! `find_tools`: searches the tools that a session's agent may use, now or once the state allows.

use loggia_protocol::Refusal;
use serde_json::{Value, json};

use crate::tools::{
    Status, Surface, VettedTool,
    search::{self, Candidate, Terms},
};

/// The best matches are described in full, as many as fit. The next best are only named.
const MAX_DESCRIBED: usize = 5;
const MAX_DESCRIBED_BYTES: usize = 20 * 1024;
const MAX_NAMED: usize = 10;
const MAX_REASON_CHARS: usize = 500;
/// A match with less than this share of the best score is noise.
const LEAST_SHARE: f32 = 0.3;

struct Match<'a> {
    tool: &'a VettedTool,
    /// Why the app's state withholds it.
    not_now: Option<&'a Refusal>,
}

pub fn tools(surface: &Surface, query: &str) -> Value {
    let matches = ranked(surface, query);
    let (mut tools, mut not_now, mut more) = (Vec::new(), Vec::new(), Vec::new());
    let mut room = MAX_DESCRIBED_BYTES;
    for (rank, found) in matches.iter().take(MAX_DESCRIBED + MAX_NAMED).enumerate() {
        let described = (rank < MAX_DESCRIBED).then(|| found.describe());
        let left = described.as_ref().and_then(|it| room.checked_sub(it.to_string().len()));
        room = left.unwrap_or(room);
        match (described.filter(|_| left.is_some()), found.not_now) {
            (Some(described), None) => tools.push(described),
            (Some(described), Some(_)) => not_now.push(described),
            (None, None) => more.push(&found.tool.name),
            (None, Some(_)) => {}
        }
    }
    let mut data = json!({ "tools": tools, "matches": matches.len() });
    if !not_now.is_empty() {
        data["not_now"] = json!(not_now);
    }
    if !more.is_empty() {
        data["more"] = json!(more);
    }
    match matches.first() {
        None => data["message"] = json!(nothing_matches(surface)),
        Some(Match { tool, not_now: Some(_) }) => {
            let name = &tool.name;
            data["message"] = json!(format!("The best match, {name}, is in not_now with why."));
        }
        Some(_) => {}
    }
    data
}

/// Best first: a tool that the query names, then by score. A tie goes to one that can run now.
fn ranked<'a>(surface: &'a Surface, query: &str) -> Vec<Match<'a>> {
    let apps = surface.parts.iter().map(|part| &part.access.app.config);
    let apps: Vec<_> = apps.map(|app| Terms::of_app(&app.id, &app.title)).collect();
    let (mut matches, mut candidates) = (Vec::new(), Vec::new());
    for (part, app) in surface.parts.iter().zip(&apps) {
        let listed = part.listed().map(|tool| Match { tool, not_now: None });
        let waiting = part.not_now().map(|(tool, why)| Match { tool, not_now: Some(why) });
        for found in listed.chain(waiting) {
            candidates.push(Candidate { tool: found.tool.terms(), app });
            matches.push(found);
        }
    }
    let scores = search::scores(query, &candidates);
    let least = scores.iter().copied().fold(f32::MIN_POSITIVE, f32::max) * LEAST_SHARE;
    let mut scored: Vec<_> = (matches.into_iter().zip(scores))
        .map(|(found, score)| ((found.exactness(query), score, found.not_now.is_none()), found))
        .filter(|((exactness, score, _), _)| *exactness > 0 || *score >= least)
        .collect();
    scored.sort_by(|(one, _), (other, _)| other.partial_cmp(one).expect("a score is a number"));
    scored.into_iter().map(|(_, found)| found).collect()
}

fn nothing_matches(surface: &Surface) -> &'static str {
    match surface.parts.iter().all(|part| part.listing.status == Status::Up) {
        true => "No tool matches. Try other words, or an app's name from get_signin_status.",
        false => "No tool matches, but some apps are not answering. See explain_missing_tool.",
    }
}

impl Match<'_> {
    /// 2 for the registered name, 1 for the name without its prefix.
    fn exactness(&self, query: &str) -> u8 {
        let query = query.trim_matches(|c: char| c.is_whitespace() || "`'\"".contains(c));
        let is = |name: &str| u8::from(name.eq_ignore_ascii_case(query));
        2 * is(&self.tool.name) + is(&self.tool.declared.name)
    }

    fn describe(&self) -> Value {
        let mut described = json!(self.tool.listed);
        if let Some(Refusal { code, message, next, .. }) = self.not_now {
            let message: String = message.chars().take(MAX_REASON_CHARS).collect();
            described["why"] = json!({ "code": code, "message": message });
            if let Some(next) = next {
                described["why"]["next"] = json!(next);
            }
        }
        described
    }
}
