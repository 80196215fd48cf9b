//! String formats that schema generators mean more widely than JSON Schema does. Pydantic's `time`
//! needs no offset, and zod's `uri` is whatever a browser takes. The gateway refuses only what the
//! app surely would.

use std::sync::LazyLock;

use regex::Regex;
use url::Url;

type Check = fn(&str) -> bool;

pub const WIDENED: [(&str, Check); 6] = [
    ("time", is_time),
    ("date-time", is_date_time),
    ("duration", is_duration),
    ("email", is_email),
    ("uri", |text| is_unambiguous(text) && Url::parse(text).is_ok()),
    ("uri-reference", is_unambiguous),
];

fn is_time(text: &str) -> bool {
    static TIME: LazyLock<Regex> = LazyLock::new(|| {
        ascii(r"^([01]\d|2[0-3]):[0-5]\d(:([0-5]\d|60)([.,]\d+)?)?(Z|[+-]\d\d(:?[0-5]\d)?)?$")
    });
    TIME.is_match(text)
}

fn is_date_time(text: &str) -> bool {
    text.split_once(['T', 't', ' ']).is_some_and(|(date, time)| {
        date.len() == "2000-01-01".len()
            && date.parse::<jiff::civil::Date>().is_ok()
            && is_time(time)
    })
}

fn is_duration(text: &str) -> bool {
    static DURATION: LazyLock<Regex> =
        LazyLock::new(|| ascii(r"^[+-]?P(\d+([.,]\d+)?[YMWD])*(T(\d+([.,]\d+)?[HMS])+)?$"));
    !text.ends_with(['P', 'p']) && DURATION.is_match(text)
}

/// One address, in any script.
fn is_email(text: &str) -> bool {
    let is_part = |part: &str| {
        let is_foreign = |c: char| c.is_whitespace() || c.is_control() || "@,;<>".contains(c);
        !part.is_empty() && !part.contains(is_foreign)
    };
    text.split_once('@').is_some_and(|(local, domain)| is_part(local) && is_part(domain))
}

/// Has nothing that URL parsers drop or read in different ways, which could slip past a rule.
fn is_unambiguous(url: &str) -> bool {
    url.trim() == url && !url.contains(|c: char| c.is_control() || c == '\\')
}

fn ascii(pattern: &str) -> Regex {
    Regex::new(&format!("(?i-u){pattern}")).expect("the pattern is valid")
}
