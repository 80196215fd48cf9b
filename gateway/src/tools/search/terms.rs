//! What one tool, or one app's name, is about.

use std::{collections::BTreeMap, ops::Bound};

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

#[derive(Default)]
pub struct Terms {
    /// Each stem's frequency, weighted by field as in BM25F.
    weights: BTreeMap<String, f32>,
    pub(super) name: Vec<String>,
}

impl Terms {
    pub fn of_tool(tool: &Tool) -> Self {
        let mut terms = Self { name: stems(&tool.name), ..Self::default() };
        let mut inputs = Vec::new();
        schema_text(&tool.input_schema, &mut inputs);
        terms.add(&NAME, &tool.name);
        terms.add(&TITLE, tool.title.as_deref().unwrap_or_default());
        terms.add(&DESCRIPTION, &tool.description);
        terms.add(&SCHEMA, &inputs.join(" "));
        terms
    }

    pub fn of_app(id: &str, title: &str) -> Self {
        let mut terms = Self::default();
        terms.add(&TITLE, &format!("{id} {title}"));
        terms
    }

    pub(super) fn weight(&self, stem: &str) -> f32 {
        self.weights.get(stem).copied().unwrap_or(0.0)
    }

    pub(super) fn stems(&self) -> impl Iterator<Item = &str> {
        self.weights.keys().map(String::as_str)
    }

    pub(super) fn starting_with(&self, prefix: &str) -> impl Iterator<Item = &str> {
        let from = self.weights.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        from.map(|(stem, _)| stem.as_str()).take_while(move |stem| stem.starts_with(prefix))
    }

    fn add(&mut self, field: &Field, text: &str) {
        let stems = stems(text);
        let length = stems.len() as f32 / field.usual_words;
        let each = field.weight / (1.0 - LENGTH_PENALTY + LENGTH_PENALTY * length);
        for stem in stems {
            *self.weights.entry(stem).or_default() += each;
        }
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
