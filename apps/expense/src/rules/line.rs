//! One expense, and how an edit becomes part of it.

use jiff::civil::Date;
use loggia_kit::format;
use loggia_protocol::{Caller, Digest};
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Field, Policy, Provenance, Usd, money, policy::is_currency_code};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    Meals,
    Lodging,
    Transport,
    Airfare,
    Supplies,
    #[default]
    Other,
}

impl Category {
    pub const ALL: [Self; 6] =
        [Self::Meals, Self::Lodging, Self::Transport, Self::Airfare, Self::Supplies, Self::Other];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Meals => "meals",
            Self::Lodging => "lodging",
            Self::Transport => "transport",
            Self::Airfare => "airfare",
            Self::Supplies => "supplies",
            Self::Other => "other",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    pub id: String,
    pub date: Date,
    pub merchant: String,
    pub category: Category,
    pub amount: Decimal,
    pub currency: String,
    /// At the policy's rate: today's in a draft, and the signed one afterwards. Absent when the
    /// policy does not know the currency.
    pub usd: Option<Usd>,
    pub description: String,
    pub attendees: u32,
    pub nights: u32,
    pub itemization: Vec<Item>,
    pub receipt: Option<Attachment>,
    pub set_by: Provenance,
    /// The rejected line that this one claims again.
    pub copy_of: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub label: String,
    pub amount: Decimal,
}

/// A line's receipt. The hash makes a signature cover the file's bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    pub id: String,
    pub name: String,
    pub sha256: Digest,
}

/// The fields to change, as they were given.
#[derive(Clone, Debug, Default)]
pub struct Edit {
    pub date: Option<String>,
    pub merchant: Option<String>,
    pub category: Option<Category>,
    pub amount: Option<f64>,
    pub currency: Option<String>,
    pub description: Option<String>,
    pub attendees: Option<u32>,
    pub nights: Option<u32>,
    pub itemization: Option<Vec<(String, f64)>>,
}

/// A value that cannot be recorded at all, unlike one that breaks the policy.
#[derive(Debug, PartialEq)]
pub struct Invalid {
    /// As the input names it, such as `itemization.0.amount`.
    pub field: String,
    pub problem: String,
}

fn invalid(field: impl ToString) -> impl Fn(String) -> Invalid {
    move |problem| Invalid { field: field.to_string(), problem }
}

impl Line {
    pub const MAX_ITEMS: usize = 30;

    pub fn new(id: String, edit: Edit, by: Caller, policy: &Policy) -> Result<Self, Invalid> {
        let blank = Self {
            id,
            date: Date::ZERO,
            merchant: String::new(),
            category: Category::Other,
            amount: Decimal::ZERO,
            currency: "USD".into(),
            usd: None,
            description: String::new(),
            attendees: 1,
            nights: 1,
            itemization: Vec::new(),
            receipt: None,
            set_by: Provenance::only(Field::Category, by),
            copy_of: None,
        };
        blank.edited(edit, by, policy)
    }

    pub fn edited(mut self, edit: Edit, by: Caller, policy: &Policy) -> Result<Self, Invalid> {
        let date = edit.date.as_deref().map(date).transpose().map_err(invalid(Field::Date))?;
        let amount =
            edit.amount.map(money::positive).transpose().map_err(invalid(Field::Amount))?;
        let currency = edit.currency.as_deref().map(currency).transpose();
        let currency = currency.map_err(invalid(Field::Currency))?;
        let items = edit.itemization.map(|items| items.into_iter().enumerate().map(item).collect());
        let items = items.transpose()?;

        let set_by = &mut self.set_by;
        set_by.set(Field::Date, &mut self.date, date, by);
        set_by.set(
            Field::Merchant,
            &mut self.merchant,
            edit.merchant.as_deref().map(clean_text),
            by,
        );
        set_by.set(Field::Category, &mut self.category, edit.category, by);
        set_by.set(Field::Amount, &mut self.amount, amount, by);
        set_by.set(Field::Currency, &mut self.currency, currency, by);
        let description = edit.description.as_deref().map(clean_text);
        set_by.set(Field::Description, &mut self.description, description, by);
        set_by.set(Field::Attendees, &mut self.attendees, edit.attendees, by);
        set_by.set(Field::Nights, &mut self.nights, edit.nights, by);
        set_by.set(Field::Itemization, &mut self.itemization, items, by);

        // Amounts that the edit left alone must also fit a new currency.
        let currency = policy.currency(&self.currency);
        let fit = |amount| money::in_currency(amount, &self.currency, currency);
        self.amount = fit(self.amount).map_err(invalid(Field::Amount))?;
        for (index, item) in self.itemization.iter_mut().enumerate() {
            item.amount = fit(item.amount).map_err(invalid(item_field(index, "amount")))?;
        }
        self.convert(policy);
        Ok(self)
    }

    pub fn convert(&mut self, policy: &Policy) {
        self.usd = policy.currency(&self.currency).map(|currency| currency.to_usd(self.amount));
    }

    /// The count that the line's cap depends on, such as `3 nights`.
    pub fn count_text(&self) -> Option<String> {
        let (count, unit) = self.count()?;
        Some(format::plural(count.into(), unit))
    }

    pub(super) fn count(&self) -> Option<(u32, &'static str)> {
        match self.category {
            Category::Meals => Some((self.attendees, "attendee")),
            Category::Lodging => Some((self.nights, "night")),
            _ => None,
        }
    }

    /// What two lines share if they are the same expense.
    pub fn identity(&self) -> (String, Date, String) {
        (self.merchant.to_lowercase(), self.date, self.paid())
    }

    /// The amount as it was paid, such as `1,200 JPY`.
    pub fn paid(&self) -> String {
        format::money(self.amount, &self.currency)
    }

    /// `usd`, after the same value in the line's currency if that is another.
    pub fn in_both_currencies(&self, amount: Decimal, usd: Usd) -> String {
        match self.currency.as_str() {
            "USD" => usd.to_string(),
            code => format!("{} ({usd})", format::money(amount, code)),
        }
    }
}

/// One line of text. Control and direction characters go, since they could disguise what a
/// person is asked to sign.
pub fn clean_text(text: &str) -> String {
    let gap = |c: char| {
        c.is_whitespace()
            || c.is_control()
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.split(gap).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

fn date(text: &str) -> Result<Date, String> {
    text.trim().parse().map_err(|_| "must be a real date, written as YYYY-MM-DD".into())
}

fn currency(code: &str) -> Result<String, String> {
    let code = Some(code.trim().to_ascii_uppercase()).filter(|code| is_currency_code(code));
    code.ok_or_else(|| "must be a three-letter code, such as USD".into())
}

/// Zero is a free item, and less is a discount.
fn item((index, (label, amount)): (usize, (String, f64))) -> Result<Item, Invalid> {
    let label = clean_text(&label);
    if label.is_empty() {
        return Err(invalid(item_field(index, "label"))("must not be blank".into()));
    }
    Ok(Item { label, amount: money::exact(amount).map_err(invalid(item_field(index, "amount")))? })
}

fn item_field(index: usize, part: &str) -> String {
    format!("{}.{index}.{part}", Field::Itemization)
}
