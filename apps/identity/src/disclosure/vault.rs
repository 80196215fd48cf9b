//! A person's raw values. The type has no `Debug` and no `Serialize`, so the ways out are
//! [`Vault::reveal`], for the recipient, and a count.

use std::collections::BTreeMap;

use maud::Render;
use serde::Deserialize;

/// A shorter value would turn up in ids and times by chance.
pub const MIN_VALUE_CHARACTERS: usize = 6;

#[derive(Deserialize)]
#[serde(transparent)]
pub struct Vault(BTreeMap<String, String>);

impl Vault {
    pub fn claims(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    pub(super) fn reveal(&self, claim: &str) -> Option<&str> {
        self.0.get(claim).map(String::as_str)
    }

    /// A claim whose value [`Self::count_in`] could not tell from chance.
    pub fn too_short(&self) -> Option<&String> {
        let short = |value: &str| normalize(value).chars().count() < MIN_VALUE_CHARACTERS;
        self.0.iter().find(|(_, value)| short(value)).map(|(claim, _)| claim)
    }

    /// How many of the values are in `text`, plain or as HTML, whatever their case, spacing and
    /// punctuation.
    pub fn count_in(&self, text: &str) -> usize {
        let text = normalize(text);
        let found = |value: &str| text.contains(&normalize(value));
        self.0.values().filter(|value| found(value) || found(&value.render().0)).count()
    }
}

fn normalize(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn vault(values: &[&str]) -> Vault {
        Vault(values.iter().map(|value| (format!("of {value}"), value.to_string())).collect())
    }

    #[test]
    fn a_value_is_found_however_it_is_spelt() {
        let vault = vault(&["73,918.64", "Bell & Éclair Road"]);
        for (text, count) in [
            (r#"{"income":73918.64}"#, 1),
            ("<td>Bell &amp; Éclair Road</td>", 1),
            ("BELL & éCLAIR  road: 73 918,64", 2),
            ("73,918.65 in Bell Road", 0),
        ] {
            assert_eq!(vault.count_in(text), count, "{text}");
        }
    }

    #[test]
    fn a_value_needs_six_letters_or_digits() {
        assert!(vault(&["1,234.56"]).too_short().is_none());
        assert!(vault(&["1,234.5"]).too_short().is_some());
    }
}
