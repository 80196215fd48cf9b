//! Canonical JSON (RFC 8785).
//!
//! The crates for this buffer each member of each object, which was half the cost of a call with
//! large arguments. Sorting references to a parsed value's members needs no buffer.

use std::io;

use serde::{Serialize, Serializer};
use serde_json::{Value, ser::Formatter};

/// A value as RFC 8785 JSON.
///
/// # Panics
/// If the value has no JSON form, such as a map whose keys are not strings.
pub fn canonical_json(value: &impl Serialize) -> String {
    let value = serde_json::to_value(value).expect("the value has a JSON form");
    String::from_utf8(bytes(&value)).expect("JSON is UTF-8")
}

pub(crate) fn bytes(value: &Value) -> Vec<u8> {
    let mut out =
        serde_json::Serializer::with_formatter(Vec::with_capacity(128), EcmaScriptNumbers);
    Sorted(value).serialize(&mut out).expect("a vector takes any bytes");
    out.into_inner()
}

struct Sorted<'a>(&'a Value);

impl Serialize for Sorted<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Array(items) => out.collect_seq(items.iter().map(Sorted)),
            Value::Object(members) => {
                let mut members = Vec::from_iter(members);
                members.sort_unstable_by(|(a, _), (b, _)| a.encode_utf16().cmp(b.encode_utf16()));
                out.collect_map(members.into_iter().map(|(key, value)| (key, Sorted(value))))
            }
            Value::Number(number) => number.as_f64().serialize(out),
            other => other.serialize(out),
        }
    }
}

struct EcmaScriptNumbers;

impl Formatter for EcmaScriptNumbers {
    fn write_f64<W: io::Write + ?Sized>(&mut self, out: &mut W, number: f64) -> io::Result<()> {
        out.write_all(ryu_js::Buffer::new().format_finite(number).as_bytes())
    }
}
