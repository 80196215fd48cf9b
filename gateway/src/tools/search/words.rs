//! From text to the terms that are searched.

use std::{collections::HashMap, sync::LazyLock};

use rust_stemmers::{Algorithm, Stemmer};

/// Words that say nothing of what a tool does.
const STOP_WORDS: &str = "a about am an and any are as at be been by can could did do does for from \
    had has have how i if in into is it its me my need of on or our please s should so some that \
    the their them there these they this to us want was we were what when where which who will \
    with would you your";

/// Verbs that tools' authors use for one another.
const SYNONYMS: &[&str] = &[
    "list show browse view see",
    "get read show view see fetch display inspect look retrieve",
    "search find look query",
    "create add new make start file post",
    "update edit change modify set fix correct rename patch put",
    "delete remove drop erase discard cancel destroy",
    "validate check verify",
    "submit send",
    "link attach",
];

/// The stem of each word met so far. Most words recur, and stemming is most of the work.
pub type Stems = HashMap<String, Option<String>>;

/// The stems of a text's words, in order. `getHTTPStatus` and `get_http_status` have the same.
pub fn stems(text: &str, known: &mut Stems) -> Vec<String> {
    let stem = |word: &str| {
        let is_stop_word = STOP_WORDS.split(' ').any(|it| it == word);
        (!is_stop_word).then(|| Stemmer::create(Algorithm::English).stem(word).into_owned())
    };
    let words = spaced(text).to_lowercase();
    let stems = words.split_whitespace().filter_map(|word| match known.get(word) {
        Some(stem) => stem.clone(),
        None => known.entry(word.into()).or_insert(stem(word)).clone(),
    });
    stems.collect()
}

/// The stems that may stand for this one.
pub fn synonyms(stem: &str) -> impl Iterator<Item = &'static str> {
    static GROUPS: LazyLock<Vec<Vec<String>>> =
        LazyLock::new(|| SYNONYMS.iter().map(|group| stems(group, &mut Stems::new())).collect());
    let groups = GROUPS.iter().filter(move |group| group.iter().any(|it| it == stem));
    groups.flatten().map(String::as_str).filter(move |other| *other != stem)
}

/// The text with a space at every boundary between words, and no punctuation.
fn spaced(text: &str) -> String {
    let mut spaced = String::with_capacity(text.len());
    let mut letters = text.chars().peekable();
    let mut last = ' ';
    while let Some(letter) = letters.next() {
        let next = letters.peek().copied().unwrap_or(' ');
        let ends_acronym = last.is_uppercase() && next.is_lowercase() && next != 's';
        let is_hump = letter.is_uppercase() && (last.is_lowercase() || ends_acronym);
        if is_hump || is_unspaced(letter) || is_unspaced(last) {
            spaced.push(' ');
        }
        spaced.push(if letter.is_alphanumeric() { letter } else { ' ' });
        last = letter;
    }
    spaced
}

/// Chinese and Japanese have no spaces, so each character is searched for by itself.
fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{3040}'..='\u{9fff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_the_same_words_have_the_same_stems() {
        for (one, other) in [
            ("getHTTPStatus", "get_http_status"),
            ("listPDFs", "list pdfs"),
            ("Approving the expenses", "approve-expense"),
            ("Chen's RÉSUMÉ", "chen résumé"),
            ("経費を追加", "経 費 を 追 加"),
        ] {
            let stems = |text| stems(text, &mut Stems::new());
            assert_eq!(stems(one), stems(other));
            assert!(stems(one).len() > 1, "{one}");
        }
    }
}
