//! Exact amounts. Nothing here computes with a float.

use std::{fmt, iter::Sum};

use loggia_kit::format;
use rust_decimal::{Decimal, RoundingStrategy, prelude::ToPrimitive};
use serde::{Deserialize, Serialize};

/// US dollars, held as cents and written in JSON as a decimal string.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "Decimal", try_from = "Decimal")]
pub struct Usd(i64);

impl Usd {
    /// The most that one line can be worth.
    const MAX_LINE: Self = Self(1_000_000 * 100);

    pub fn cents(self) -> i64 {
        self.0
    }

    pub fn times(self, count: u32) -> Self {
        Self(self.0.saturating_mul(count.into()))
    }
}

impl TryFrom<Decimal> for Usd {
    type Error = String;

    fn try_from(dollars: Decimal) -> Result<Self, String> {
        let cents = dollars.checked_mul(Decimal::ONE_HUNDRED).filter(Decimal::is_integer);
        let cents = cents.and_then(|cents| cents.to_i64()).filter(|cents| *cents >= 0);
        cents.map(Self).ok_or_else(|| format!("{dollars} is not zero or more in whole cents"))
    }
}

impl From<Usd> for Decimal {
    fn from(usd: Usd) -> Self {
        Self::new(usd.0, 2)
    }
}

impl Sum for Usd {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        Self(amounts.fold(0, |total, amount| total.saturating_add(amount.0)))
    }
}

impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format::usd(self.0))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Currency {
    /// What one unit is worth in USD.
    pub rate: Decimal,
    pub decimals: u32,
}

impl Currency {
    pub const USD: Self = Self { rate: Decimal::ONE, decimals: 2 };
    /// No ISO 4217 currency has more.
    pub const MAX_DECIMALS: u32 = 4;

    /// Rounds half up to cents.
    pub fn to_usd(self, amount: Decimal) -> Usd {
        let cents = amount.saturating_mul(self.rate).saturating_mul(Decimal::ONE_HUNDRED);
        let cents = cents.round_dp_with_strategy(0, RoundingStrategy::MidpointAwayFromZero);
        Usd(cents.to_i64().unwrap_or(i64::MAX))
    }

    /// The largest amount that converts to no more than `limit`.
    pub fn most_within(self, limit: Usd) -> Decimal {
        let rounds_up_from = Decimal::from(limit) + Decimal::new(5, 3);
        let amount = rounds_up_from.checked_div(self.rate).unwrap_or(Decimal::MAX);
        let amount = amount.trunc_with_scale(self.decimals);
        if self.to_usd(amount) > limit { amount - Decimal::new(1, self.decimals) } else { amount }
    }
}

/// The decimal that a JSON number spelled. Up to fifteen digits survive a float, and an amount
/// that passes here and [`in_currency`] has no more.
pub fn exact(number: f64) -> Result<Decimal, String> {
    if number.abs() >= 1e11 {
        return Err(too_large());
    }
    Decimal::from_str_exact(&number.to_string()).map_err(|_| "has too many decimals".into())
}

pub fn positive(number: f64) -> Result<Decimal, String> {
    if number > 0.0 { exact(number) } else { Err("must be more than zero".into()) }
}

/// `amount` with as many decimals as the currency has. An unknown currency passes here, and
/// becomes a finding.
pub fn in_currency(
    amount: Decimal,
    code: &str,
    currency: Option<Currency>,
) -> Result<Decimal, String> {
    let mut amount = amount.normalize();
    let decimals = currency.map_or(Currency::MAX_DECIMALS, |currency| currency.decimals);
    if amount.scale() > decimals {
        return Err(format!("{amount} has too many decimals: {code} has {decimals}"));
    }
    if let Some(currency) = currency {
        if currency.to_usd(amount.abs()) > Usd::MAX_LINE {
            return Err(too_large());
        }
        amount.rescale(decimals);
    }
    Ok(amount)
}

fn too_large() -> String {
    format!("is too large: a line is worth at most {}", Usd::MAX_LINE)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn currency(rate: &str, decimals: u32) -> Currency {
        Currency { rate: rate.parse().unwrap(), decimals }
    }

    #[test]
    fn conversion_rounds_half_up() {
        for (amount, rate, cents) in [
            (0.5, "1.09", 55),
            (2.5, "1.09", 273),
            (0.49, "1.09", 53),
            (0.75, "0.14", 11),
            (150.0, "0.0067", 101),
            (149.0, "0.0067", 100),
            (19.99, "1", 1999),
        ] {
            assert_eq!(currency(rate, 2).to_usd(exact(amount).unwrap()).cents(), cents, "{amount}");
        }
    }

    #[test]
    fn an_amount_is_positive_bounded_and_no_finer_than_its_currency() {
        let check = |number, currency| in_currency(positive(number)?, "X", currency);
        let (usd, yen) = (Some(Currency::USD), Some(currency("0.0067", 0)));
        assert_eq!(check(20.0, usd).unwrap().to_string(), "20.00");
        assert_eq!(check(0.01, usd).unwrap().to_string(), "0.01");
        assert_eq!(check(1e6, usd).unwrap().to_string(), "1000000.00");
        assert_eq!(check(1200.0, yen).unwrap().to_string(), "1200");
        assert_eq!(check(1.234, None).unwrap().to_string(), "1.234");
        for (number, currency, problem) in [
            (0.0, usd, "more than zero"),
            (-5.0, usd, "more than zero"),
            (20.001, usd, "X has 2"),
            (0.1 + 0.2, usd, "X has 2"),
            (1200.5, yen, "X has 0"),
            (1e-300, usd, "too many decimals"),
            (1_000_000.01, usd, "at most 1,000,000.00 USD"),
            (1e300, None, "too large"),
        ] {
            assert!(check(number, currency).unwrap_err().contains(problem), "{number}");
        }
    }
}
