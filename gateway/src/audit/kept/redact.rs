//! Writes arguments with their secrets blanked, and cut to a size.

use serde::{Serialize, Serializer, ser::SerializeMap};
use serde_json::{Map, Value};

use super::Secrets;

const BLANK: &str = "[redacted]";
/// Every text and list is cut to the same length, so that a long one cannot push another out.
const LENGTHS: [usize; 8] = [usize::MAX, 8192, 2048, 512, 128, 32, 8, 0];

#[derive(Clone, Copy)]
struct Redacted<'a> {
    value: &'a Value,
    secrets: &'a Secrets<'a>,
    /// The most characters of a text, items of a list and fields of an object.
    length: usize,
}

/// The JSON, and whether anything was cut.
pub fn to_fit(value: &Value, secrets: &Secrets, max_bytes: usize) -> (String, bool) {
    let (mut text, mut is_cut) = (String::new(), false);
    for length in LENGTHS {
        text = serde_json::to_string(&Redacted { value, secrets, length }).expect("it is JSON");
        if text.len() <= max_bytes {
            break;
        }
        is_cut = true;
    }
    (text, is_cut)
}

impl Redacted<'_> {
    /// A list of headers or variables has each as `{"name": "Authorization", "value": …}`.
    fn is_secret_pair(&self, fields: &Map<String, Value>) -> bool {
        let names = ["name", "key"].into_iter().filter_map(|field| fields.get(field)?.as_str());
        names.into_iter().any(|name| self.secrets.has(name))
    }
}

impl Serialize for Redacted<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self { secrets, length, .. } = *self;
        let inner = |value| Redacted { value, ..*self };
        let more = |count: usize| count.checked_sub(length).filter(|more| *more > 0);
        match self.value {
            Value::String(text) if text.len() > length => match more(text.chars().count()) {
                Some(more) => {
                    let start = String::from_iter(text.chars().take(length));
                    out.collect_str(&format_args!("{start}[{more} more characters]"))
                }
                None => out.serialize_str(text),
            },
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
                    match secrets.has(name) || (name == "value" && self.is_secret_pair(fields)) {
                        true => map.serialize_entry(name, BLANK)?,
                        false => map.serialize_entry(name, &inner(value))?,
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
