//! Writes arguments with their secrets blanked, and cut to a size.

use std::borrow::Cow;

use loggia_protocol::Digest;
use serde::{Serialize, Serializer, ser::SerializeMap};
use serde_json::{Map, Value};

use super::Secrets;

const BLANK: &str = "[redacted]";
/// Every text and list is cut to the same length, so that a long one does not push the rest out.
const LENGTHS: [usize; 7] = [4096, 1024, 256, 64, 16, 4, 0];
const MIN_NAME_LENGTH: usize = 64;

#[derive(Clone, Copy)]
struct Redacted<'a> {
    value: &'a Value,
    secrets: &'a Secrets<'a>,
    /// The most characters of a text, items of a list and fields of an object.
    length: usize,
}

pub fn whole(value: &Value, secrets: &Secrets) -> String {
    Redacted { value, secrets, length: usize::MAX }.json()
}

/// The digest of arguments that are not kept. It confirms no guess at a secret among them.
pub fn digest(value: &Value, secrets: &Secrets) -> Digest {
    match has_secret(value, secrets) {
        true => Digest::of(&Redacted { value, secrets, length: usize::MAX }),
        false => Digest::of_value(value),
    }
}

pub fn has_secret(value: &Value, secrets: &Secrets) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|it| has_secret(it, secrets)),
        Value::Object(fields) => fields
            .iter()
            .any(|(name, it)| is_secret(name, fields, secrets) || has_secret(it, secrets)),
        _ => false,
    }
}

fn is_secret(name: &str, fields: &Map<String, Value>, secrets: &Secrets) -> bool {
    // A list of headers or variables has each as `{"name": "Authorization", "value": …}`.
    let names_a_secret = |(field, name): (&String, &Value)| {
        ["name", "key"].iter().any(|it| field.eq_ignore_ascii_case(it))
            && name.as_str().is_some_and(|name| secrets.has(name))
    };
    secrets.has(name) || (name.eq_ignore_ascii_case("value") && fields.iter().any(names_a_secret))
}

/// Cuts arguments that have been redacted.
pub fn to_fit(value: &Value, max_bytes: usize) -> String {
    let secrets = &Secrets::default();
    let mut texts = LENGTHS.into_iter().map(|length| Redacted { value, secrets, length }.json());
    texts.find(|text| text.len() <= max_bytes).unwrap_or_else(|| "{}".into())
}

impl Redacted<'_> {
    fn json(&self) -> String {
        serde_json::to_string(self).expect("arguments are JSON")
    }
}

fn cut(text: &str, length: usize) -> Cow<'_, str> {
    let end = (text.len() > length).then(|| text.char_indices().nth(length)).flatten();
    end.map_or(text.into(), |(end, _)| {
        format!("{}[{} more characters]", &text[..end], text[end..].chars().count()).into()
    })
}

impl Serialize for Redacted<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self { secrets, length, .. } = *self;
        let inner = |value| Redacted { value, ..*self };
        let more = |count: usize| count.checked_sub(length).filter(|more| *more > 0);
        match self.value {
            Value::String(text) => out.serialize_str(&cut(text, length)),
            Value::Array(items) => {
                let rest =
                    more(items.len()).map(|more| Value::from(format!("[{more} more items]")));
                let rest = rest.iter().map(|value| Redacted { value, secrets, length: usize::MAX });
                out.collect_seq(
                    items
                        .iter()
                        .take(length)
                        .map(|value| Redacted { value, secrets, length })
                        .chain(rest),
                )
            }
            Value::Object(fields) => {
                let mut map = out.serialize_map(None)?;
                for (name, value) in fields.iter().take(length) {
                    let is_secret = is_secret(name, fields, secrets);
                    let name = cut(name, length.max(MIN_NAME_LENGTH));
                    match is_secret {
                        true => map.serialize_entry(&name, BLANK)?,
                        false => map.serialize_entry(&name, &inner(value))?,
                    }
                }
                if let Some(more) = more(fields.len()) {
                    map.serialize_entry(&format!("[{more} more fields]"), &())?;
                }
                map.end()
            }
            other => other.serialize(out),
        }
    }
}
