//! The data file: the policy's figures, and who may charge which project.

use std::{collections::BTreeMap, sync::OnceLock};

use loggia_kit::format::{capitalized, plural};
use rust_decimal::Decimal;
use serde::{Deserialize, Deserializer, Serialize, de::Error};

use super::{Category, Currency, PolicyStamp, Usd};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Data {
    pub policy: Policy,
    /// The approvals app's caps for categories that this policy does not cap as low.
    #[serde(default)]
    pub manager_reviews_over: BTreeMap<Category, Usd>,
    pub projects: BTreeMap<String, Project>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    pub version: String,
    pub max_age_days: u16,
    pub receipt_from: Usd,
    pub itemize_meals_from: Usd,
    pub caps: Caps,
    pub warn_over: WarnOver,
    /// Every currency but USD.
    #[serde(default, deserialize_with = "currencies")]
    pub currencies: BTreeMap<String, Currency>,
    #[serde(deserialize_with = "phrases")]
    pub alcohol: Vec<String>,
    /// Phrases that hold one of the words above and are harmless.
    #[serde(default, deserialize_with = "phrases")]
    pub not_alcohol: Vec<String>,
    #[serde(skip)]
    pub(super) stamp: OnceLock<PolicyStamp>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Caps {
    pub meals_per_attendee: Usd,
    pub lodging_per_night: Usd,
    pub transport: Usd,
    pub supplies: Usd,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WarnOver {
    pub airfare: Usd,
    pub report: Usd,
    pub items_gap: Usd,
    pub items_gap_percent: u8,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Project {
    pub name: String,
    #[serde(default)]
    pub closed: bool,
    #[serde(default)]
    roles: Vec<String>,
    #[serde(default)]
    emails: Vec<String>,
}

impl Data {
    /// What waits for a manager after it is signed, in words.
    pub fn manager_reviews(&self) -> Vec<String> {
        let caps = self.manager_reviews_over.iter();
        let caps =
            caps.map(|(category, cap)| format!("{} over {cap}", capitalized(category.as_str())));
        let always = [
            "An amount over the reviewer's own limit",
            "A possible duplicate, or an unchanged refile of what a manager rejected",
        ];
        caps.chain(always.map(String::from)).collect()
    }

    /// The projects that a person belongs to, by code, closed ones included.
    pub fn projects_of(&self, email: &str, roles: &[String]) -> BTreeMap<&str, &Project> {
        let belongs = |project: &Project| {
            project.roles.iter().any(|role| roles.contains(role))
                || !email.is_empty() && project.emails.iter().any(|e| e.eq_ignore_ascii_case(email))
        };
        let projects = self.projects.iter().filter(|(_, project)| belongs(project));
        projects.map(|(code, project)| (code.as_str(), project)).collect()
    }
}

impl Policy {
    pub fn currency(&self, code: &str) -> Option<Currency> {
        if code == "USD" { Some(Currency::USD) } else { self.currencies.get(code).copied() }
    }

    pub fn currency_codes(&self) -> Vec<&str> {
        ["USD"].into_iter().chain(self.currencies.keys().map(String::as_str)).collect()
    }

    /// What stops a report, in words.
    pub fn blocks(&self) -> Vec<String> {
        vec![
            "An amount over its category's cap".into(),
            format!("An expense of {} or more without a receipt", self.receipt_from),
            "A receipt that backs another line".into(),
            format!("A meal of {} or more without its items", self.itemize_meals_from),
            "Alcohol among the items".into(),
            format!(
                "A date in the future, or more than {} ago",
                plural(self.max_age_days.into(), "day")
            ),
            "A currency with no rate".into(),
            "No merchant, or no description under “other”".into(),
            "A report with no lines".into(),
            "A project that is closed or not yours".into(),
        ]
    }

    /// What is only pointed out, in words.
    pub fn warns(&self) -> Vec<String> {
        let WarnOver { airfare, report, items_gap, items_gap_percent } = &self.warn_over;
        vec![
            format!("Airfare over {airfare}"),
            format!("Items that miss the amount by more than {items_gap} and {items_gap_percent}%"),
            format!("A report over {report}"),
            "A line with the same merchant, date and amount as another".into(),
        ]
    }

    pub fn names_alcohol(&self, label: &str) -> bool {
        let without = |label: String, harmless: &String| label.replace(&words(harmless), " | ");
        let label = self.not_alcohol.iter().fold(words(label), without);
        self.alcohol.iter().any(|word| label.contains(&words(word)))
    }
}

/// Lower-case words, each with a space on both sides, so that a match is of whole words.
fn words(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    words.map(|word| format!(" {} ", word.to_lowercase())).collect()
}

pub fn is_currency_code(code: &str) -> bool {
    code.len() == 3 && code.bytes().all(|byte| byte.is_ascii_uppercase())
}

fn currencies<'de, D: Deserializer<'de>>(file: D) -> Result<BTreeMap<String, Currency>, D::Error> {
    let currencies = BTreeMap::<String, Currency>::deserialize(file)?;
    for (code, currency) in &currencies {
        let problem = if !is_currency_code(code) || code == "USD" {
            "the code must be three capital letters, and USD needs no entry"
        } else if currency.rate <= Decimal::ZERO {
            "`rate` must be more than zero"
        } else if currency.decimals > Currency::MAX_DECIMALS {
            "`decimals` must be at most 4"
        } else {
            continue;
        };
        return Err(D::Error::custom(format!("currency {code}: {problem}")));
    }
    Ok(currencies)
}

fn phrases<'de, D: Deserializer<'de>>(file: D) -> Result<Vec<String>, D::Error> {
    let phrases = Vec::<String>::deserialize(file)?;
    match phrases.iter().find(|phrase| words(phrase).is_empty()) {
        Some(phrase) => Err(D::Error::custom(format!("{phrase:?} holds no word"))),
        None => Ok(phrases),
    }
}
