//! Ranks tools for a few words: BM25F over stems, forgiving of unfinished and misspelt words.
//!
//! There is no shared index, since every person has their own tools. Each tool keeps its [`Terms`],
//! and a word's rarity is counted among the candidates, so no score betrays a forbidden tool.

mod terms;
mod words;

use std::collections::{BTreeMap, HashSet};

pub use self::terms::Terms;

const MAX_QUERY_WORDS: usize = 24;
/// BM25's `k1`: how soon more of the same word stops helping.
const SATURATION: f32 = 1.2;
/// What a match is worth, where the word itself is worth 1.
const ALIKE: f32 = 0.6;
const UNFINISHED: f32 = 0.6;
const MISSPELT: f32 = 0.7;
/// The gain for a tool whose name has no word that the query lacks.
const WHOLE_NAME: f32 = 0.4;

pub struct Candidate<'a> {
    pub tool: &'a Terms,
    pub app: &'a Terms,
}

/// The stems that one word of the query may mean, and what each is worth.
type Readings<'a> = BTreeMap<&'a str, f32>;

/// Each candidate's score, which is 0 if no word matches.
pub fn scores(query: &str, candidates: &[Candidate]) -> Vec<f32> {
    let mut seen = HashSet::new();
    let mut stems = words::stems(query);
    stems.retain(|stem| seen.insert(stem.clone()));
    stems.truncate(MAX_QUERY_WORDS);
    let query: Vec<_> = stems.iter().map(|stem| readings(stem, candidates)).collect();

    let mut scores = vec![0.0; candidates.len()];
    for readings in &query {
        let matches: Vec<_> = candidates.iter().map(|it| it.strength(readings)).collect();
        let rarity = rarity(matches.iter().filter(|it| **it > 0.0).count(), candidates.len());
        scores.iter_mut().zip(matches).for_each(|(score, strength)| *score += rarity * strength);
    }
    for (score, candidate) in scores.iter_mut().zip(candidates).filter(|(score, _)| **score > 0.0) {
        *score *= 1.0 + WHOLE_NAME * candidate.share_of_name_in(&query);
    }
    scores
}

fn readings<'a>(stem: &'a str, candidates: &[Candidate<'a>]) -> Readings<'a> {
    let all_terms = || candidates.iter().flat_map(|it| [it.tool, it.app]);
    let mut readings = Readings::from_iter(words::alike(stem).map(|other| (other, ALIKE)));
    let letters = stem.chars().count();
    if letters >= 3 {
        let longer = all_terms().flat_map(|terms| terms.starting_with(stem));
        readings.extend(longer.map(|longer| (longer, UNFINISHED)));
    }
    // A word that some tool has is taken to be spelt as it was meant.
    if letters >= 4 && readings.is_empty() {
        let slips = if letters >= 8 { 2 } else { 1 };
        let near = all_terms().flat_map(Terms::stems).filter(|other| {
            other.len().abs_diff(stem.len()) <= slips && other.chars().next() == stem.chars().next()
        });
        let near = HashSet::<_>::from_iter(near).into_iter();
        let meant = near.filter(|other| strsim::osa_distance(stem, other) <= slips);
        readings.extend(meant.map(|other| (other, MISSPELT)));
    }
    readings.insert(stem, 1.0);
    readings
}

/// BM25's inverse document frequency.
fn rarity(matching: usize, all: usize) -> f32 {
    (((all - matching) as f32 + 0.5) / (matching as f32 + 0.5)).ln_1p()
}

impl Candidate<'_> {
    /// From 0 to 1, by the best reading of one word.
    fn strength(&self, readings: &Readings) -> f32 {
        let strengths = readings.iter().map(|(stem, worth)| {
            let weight = self.tool.weight(stem) + self.app.weight(stem);
            worth * weight / (weight + SATURATION)
        });
        strengths.fold(0.0, f32::max)
    }

    fn share_of_name_in(&self, query: &[Readings]) -> f32 {
        let worth = |stem: &String| {
            let worths = query.iter().filter_map(|readings| readings.get(stem.as_str()));
            worths.copied().fold(0.0, f32::max)
        };
        self.tool.name.iter().map(worth).sum::<f32>() / self.tool.name.len().max(1) as f32
    }
}
