//! `find_tools`: searches the tools that a session's agent may use, now or once the state allows.

use std::cmp::Reverse;

use loggia_protocol::Refusal;
use serde_json::{Value, json};

use crate::tools::{
    Availability, Status, Surface, VettedTool,
    search::{self, Corpus},
};

/// The best matches are described in full, as many as fit. The next best are only named.
const MAX_DESCRIBED: usize = 5;
const MAX_DESCRIBED_BYTES: usize = 20 * 1024;
const MAX_NAMED: usize = 10;
const MAX_REASON_CHARS: usize = 500;
/// A match with less than this share of the best score is noise.
const MIN_RELATIVE_SCORE: f32 = 0.3;

struct Match<'a> {
    tool: &'a VettedTool,
    /// Why the app's state withholds it.
    not_now: Option<&'a Refusal>,
}

pub fn tools(surface: &Surface, query: &str) -> Value {
    let (matches, count) = best_matches(surface, query);
    let (mut tools, mut not_now, mut more) = (Vec::new(), Vec::new(), Vec::new());
    let mut room = MAX_DESCRIBED_BYTES;
    for (rank, found) in matches.iter().enumerate() {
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
    let mut data = json!({ "tools": tools, "matches": count });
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

/// Best first: a tool that the query names, then by score. A tie goes to one that can run now. With
/// them comes the number of all matches.
fn best_matches<'a>(surface: &'a Surface, query: &str) -> (Vec<Match<'a>>, usize) {
    let apps = surface
        .parts
        .iter()
        .filter_map(|part| Some((part, part.listing.tools.as_ref()?, part.findable())));
    let apps = Vec::from_iter(apps);
    let corpora = apps.iter().map(|(part, list, findable)| Corpus {
        index: list.index(&part.access.app.config),
        findable,
    });
    let scores = search::scores(query, &Vec::from_iter(corpora));
    let least =
        scores.iter().flatten().copied().fold(f32::MIN_POSITIVE, f32::max) * MIN_RELATIVE_SCORE;

    let query = query.trim_matches(|c: char| c.is_whitespace() || "`'\"".contains(c));
    let mut ranked = Vec::new();
    for ((part, list, findable), scores) in apps.iter().zip(scores) {
        let prefix = part.access.app.id().len() + 1;
        for (((name, availability), is_findable), score) in
            list.tools.iter().zip(findable).zip(scores)
        {
            // 2 for the registered name, 1 for the name without its prefix.
            let exactness = 2 * u8::from(name.eq_ignore_ascii_case(query))
                + u8::from(name[prefix..].eq_ignore_ascii_case(query));
            if *is_findable && (exactness > 0 || score >= least) {
                let can_run = matches!(availability, Availability::Available(_));
                // The bits of a positive float sort as it does.
                ranked.push((
                    Reverse((exactness, score.to_bits(), can_run)),
                    ranked.len(),
                    *part,
                    availability,
                ));
            }
        }
    }
    let (count, shown) = (ranked.len(), MAX_DESCRIBED + MAX_NAMED);
    if count > shown {
        ranked.select_nth_unstable_by_key(shown, |it| (it.0, it.1));
        ranked.truncate(shown);
    }
    ranked.sort_unstable_by_key(|it| (it.0, it.1));
    let matches = ranked.into_iter().filter_map(|(_, _, part, availability)| {
        let not_now =
            if let Availability::NotNow(_, why) = availability { Some(why) } else { None };
        Some(Match { tool: part.as_listed(availability.tool()?), not_now })
    });
    (matches.collect(), count)
}

fn nothing_matches(surface: &Surface) -> &'static str {
    match surface.parts.iter().all(|part| part.listing.status == Status::Up) {
        true => "No tool matches. Try other words, or an app's name from get_signin_status.",
        false => "No tool matches, but some apps are not answering. See explain_missing_tool.",
    }
}

impl Match<'_> {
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
