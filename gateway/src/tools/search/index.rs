//! For each stem, the tools of one list that have it.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Bound,
};

use loggia_protocol::Tool;
use serde_json::Value;

use super::words::stems;

/// How much a word counts in one part of a tool, and how long that part usually is.
struct Field {
    weight: f32,
    usual_words: f32,
}

const NAME: Field = Field { weight: 3.0, usual_words: 3.0 };
const TITLE: Field = Field { weight: 1.5, usual_words: 3.0 };
const DESCRIPTION: Field = Field { weight: 1.0, usual_words: 12.0 };
const SCHEMA: Field = Field { weight: 0.4, usual_words: 15.0 };
/// BM25's `b`: how far a long field's words count for less.
const LENGTH_PENALTY: f32 = 0.5;
/// In a longer field each word counts for next to nothing, and indexing it takes time.
const MAX_FIELD_BYTES: usize = 1500;

pub struct Index(BTreeMap<String, Vec<Posting>>);

pub(super) struct Posting {
    /// Its position in the list.
    pub tool: u32,
    /// The stem's frequency, weighted by field as in BM25F.
    pub weight: f32,
    pub share_of_name: f32,
}

impl Index {
    /// `app` is the app's id and title, which count as words of each of its tools.
    pub fn new<'a>(app: &str, tools: impl Iterator<Item = Option<&'a Tool>>) -> Self {
        let mut index = HashMap::<String, Vec<Posting>>::new();
        let mut known = HashMap::new();
        for (position, tool) in (0..).zip(tools) {
            let Some(tool) = tool else { continue };
            let mut inputs = Vec::new();
            schema_text(&tool.input_schema, &mut inputs);
            for (field, text, is_name) in [
                (NAME, &*tool.name, true),
                (TITLE, tool.title.as_deref().unwrap_or_default(), false),
                (TITLE, app, false),
                (DESCRIPTION, &tool.description, false),
                (SCHEMA, &inputs.join(" "), false),
            ] {
                let stems = stems(&text[..text.floor_char_boundary(MAX_FIELD_BYTES)], &mut known);
                let count = stems.len() as f32;
                let each = field.weight
                    / (1.0 - LENGTH_PENALTY + LENGTH_PENALTY * count / field.usual_words);
                for stem in stems {
                    let postings = index.entry(stem).or_default();
                    let new = Posting { tool: position, weight: 0.0, share_of_name: 0.0 };
                    let mut posting = postings.pop_if(|last| last.tool == position).unwrap_or(new);
                    posting.weight += each;
                    posting.share_of_name += if is_name { 1.0 / count } else { 0.0 };
                    postings.push(posting);
                }
            }
        }
        Self(index.into_iter().collect())
    }

    pub(super) fn postings(&self, stem: &str) -> &[Posting] {
        self.0.get(stem).map_or(&[], Vec::as_slice)
    }

    pub(super) fn starting_with(&self, prefix: &str) -> impl Iterator<Item = (&str, &[Posting])> {
        let from = self.0.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        let entries = from.map(|(stem, postings)| (stem.as_str(), postings.as_slice()));
        entries.take_while(move |(stem, _)| stem.starts_with(prefix))
    }
}

/// The properties' names, descriptions and choices, without JSON Schema's own words.
fn schema_text<'a>(schema: &'a Value, text: &mut Vec<&'a str>) {
    text.extend(schema["description"].as_str());
    text.extend(schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str));
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        text.push(name);
        schema_text(property, text);
    }
    if let Some(items) = schema.get("items") {
        schema_text(items, text);
    }
}
