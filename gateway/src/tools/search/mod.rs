//! Ranks tools for a few words: BM25F over stems, forgiving of unfinished and misspelt words.
//!
//! Each tool list has an [`Index`], which the people who have that list share. A word's rarity is
//! counted among the tools that one person may find, so no score betrays a forbidden tool.

mod index;
mod words;

use std::collections::{BTreeMap, HashSet};

pub use self::index::Index;
use self::index::Posting;

const MAX_QUERY_WORDS: usize = 24;
/// BM25's `k1`: how soon more of the same word stops helping.
const SATURATION: f32 = 1.2;
/// What a match is worth, where the word itself is worth 1.
const SYNONYM: f32 = 0.6;
const UNFINISHED: f32 = 0.6;
const MISSPELT: f32 = 0.7;
/// The gain for a tool whose name has no word that the query lacks.
const WHOLE_NAME: f32 = 0.4;

/// One app's tools.
pub struct Corpus<'a> {
    pub index: &'a Index,
    /// For each tool in the index, whether this person may find it.
    pub findable: &'a [bool],
}

/// The stems that one word of the query may mean, and what each is worth.
type Expansions<'a> = BTreeMap<&'a str, f32>;

/// The score of each tool of each corpus, which is 0 if no word matches.
pub fn scores(query: &str, corpora: &[Corpus]) -> Vec<Vec<f32>> {
    let mut seen = HashSet::new();
    let mut stems = words::stems(query, &mut <_>::default());
    stems.retain(|stem| seen.insert(stem.clone()));
    stems.truncate(MAX_QUERY_WORDS);

    let zeros = || Vec::from_iter(corpora.iter().map(|it| vec![0.0_f32; it.findable.len()]));
    let all = corpora.iter().flat_map(|it| it.findable).filter(|it| **it).count();
    let (mut scores, mut best_worths) = (zeros(), Expansions::new());
    for stem in &stems {
        let mut strengths = zeros();
        for (expansion, worth) in expansions(stem, corpora) {
            let best = best_worths.entry(expansion).or_default();
            *best = best.max(worth);
            for (corpus, strengths) in corpora.iter().zip(&mut strengths) {
                for Posting { tool, weight, .. } in corpus.postings(expansion) {
                    let strength = &mut strengths[*tool as usize];
                    *strength = strength.max(worth * weight / (weight + SATURATION));
                }
            }
        }
        let rarity = rarity(strengths.iter().flatten().filter(|it| **it > 0.0).count(), all);
        for (scores, strengths) in scores.iter_mut().zip(&strengths) {
            scores.iter_mut().zip(strengths).for_each(|(score, it)| *score += rarity * it);
        }
    }

    for (corpus, scores) in corpora.iter().zip(&mut scores) {
        let mut gains = vec![1.0; scores.len()];
        for (stem, worth) in &best_worths {
            for posting in corpus.postings(stem) {
                gains[posting.tool as usize] += WHOLE_NAME * worth * posting.share_of_name;
            }
        }
        scores.iter_mut().zip(gains).for_each(|(score, gain)| *score *= gain);
    }
    scores
}

fn expansions<'a>(stem: &'a str, corpora: &'a [Corpus<'a>]) -> Expansions<'a> {
    let starting_with = |prefix: &'a str| corpora.iter().flat_map(move |it| it.stems(prefix));
    let mut expansions = Expansions::from_iter(words::synonyms(stem).map(|other| (other, SYNONYM)));
    let letters = stem.chars().count();
    if letters >= 3 {
        expansions.extend(starting_with(stem).map(|longer| (longer, UNFINISHED)));
    }
    // A word that some tool has is taken to be spelt as it was meant.
    if letters >= 4 && expansions.is_empty() {
        let max_edits = if letters >= 8 { 2 } else { 1 };
        let near = starting_with(&stem[..stem.ceil_char_boundary(1)]);
        let near =
            HashSet::<_>::from_iter(near.filter(|it| it.len().abs_diff(stem.len()) <= max_edits));
        let meant = near.into_iter().filter(|other| strsim::osa_distance(stem, other) <= max_edits);
        expansions.extend(meant.map(|other| (other, MISSPELT)));
    }
    expansions.insert(stem, 1.0);
    expansions
}

/// BM25's inverse document frequency.
fn rarity(matching: usize, all: usize) -> f32 {
    (((all - matching) as f32 + 0.5) / (matching as f32 + 0.5)).ln_1p()
}

impl Corpus<'_> {
    fn postings(&self, stem: &str) -> impl Iterator<Item = &Posting> {
        self.index.postings(stem).iter().filter(|it| self.findable[it.tool as usize])
    }

    fn stems(&self, prefix: &str) -> impl Iterator<Item = &str> {
        let is_findable =
            |postings: &[Posting]| postings.iter().any(|it| self.findable[it.tool as usize]);
        self.index
            .starting_with(prefix)
            .filter(move |(_, it)| is_findable(it))
            .map(|(stem, _)| stem)
    }
}
