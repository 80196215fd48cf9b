//! Makes a result fit a model: keeps the fields that the agent names, then cuts at whole items.
//!
//! Whatever stays is copied as the app wrote it.

use std::{borrow::Cow, collections::BTreeSet, fmt};

use serde::{
    Deserializer, Serialize,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::{Value, json, value::RawValue};

use super::ToolResult;
use crate::base::json::{self, Json};

/// The argument with which a call names the fields that it wants.
pub const FIELDS_ARGUMENT: &str = "result_fields";
pub const MAX_FIELDS: usize = 100;
/// About 16,000 tokens.
const MAX_BYTES: usize = 64 * 1024;
/// Each level reads its part of the result again.
const MAX_DEPTH: usize = 12;
/// An object with more members than this is a map of items, and is cut like a list.
const MAX_RECORD_FIELDS: usize = 100;
/// More items than this cannot fit, so they are only counted.
const MAX_ITEMS: usize = MAX_BYTES / 2 + 1;
const MAX_NAMED: usize = 60;

/// One list, map or text that was shortened.
#[derive(Debug, Serialize)]
struct Cut {
    at: String,
    kept: usize,
    of: usize,
}

enum Node<'a> {
    /// Its first items, and how many more there are.
    List(Vec<&'a RawValue>, usize),
    Object(Vec<(&'a RawValue, &'a RawValue)>),
    Scalar,
}

pub fn fields_schema() -> Value {
    json!({
        "type": "array",
        "items": { "type": "string" },
        "maxItems": MAX_FIELDS,
        "description": "Return only these fields of the result or its items, such as id or user.name.",
    })
}

/// `can_repeat` says that the call only reads, so the agent can be told to ask for less.
pub fn fit(result: &mut ToolResult, fields: &[&str], can_repeat: bool) {
    let Some(whole) = result.data.take_if(|it| it.get().len() > MAX_BYTES || !fields.is_empty())
    else {
        return;
    };
    let mut unknown = BTreeSet::from_iter(fields.iter().copied());
    let selected = (!fields.is_empty() && result.code().is_none()).then(|| {
        let paths: Vec<_> = fields.iter().map(|field| (*field, *field)).collect();
        let mut has_members = false;
        let selected = checked(select(&whole, &paths, 0, &mut unknown, &mut has_members));
        // An empty list says nothing of which fields there are.
        unknown.retain(|_| has_members);
        selected
    });
    let mut cuts = Vec::new();
    let data = checked(cut(selected.as_deref().unwrap_or(&whole), MAX_BYTES, "", 0, &mut cuts));
    cuts.truncate(MAX_NAMED);

    let mut names = BTreeSet::new();
    let mut names = || {
        name_fields(&whole, "", &mut names);
        Vec::from_iter(names.iter().take(MAX_NAMED).cloned())
    };
    let note = if !cuts.is_empty() {
        let advice = match can_repeat {
            true => "Repeat with result_fields, or with the tool's own filters or paging.",
            false => "The call ran, so do not repeat it. Read the rest with another tool.",
        };
        let message = format!("The result was too large and is cut short. {advice}");
        Some(json::raw(&json!({ "message": message, "cut": cuts, "fields": names() })))
    } else if selected.is_some() && !unknown.is_empty() {
        let message = format!("The result has no field {}.", Vec::from_iter(unknown).join(", "));
        Some(json::raw(&json!({ "message": message, "fields": names() })))
    } else {
        None
    };
    result.note = note.or(result.note.take());
    result.data = Some(data);
}

/// Each of `paths` is a field as it was asked for, and the part of it that is still to follow.
fn select<'f>(
    value: &RawValue,
    paths: &[(&'f str, &'f str)],
    depth: usize,
    unknown: &mut BTreeSet<&'f str>,
    has_members: &mut bool,
) -> String {
    match Node::of(value, depth) {
        Node::Scalar => value.get().into(),
        Node::List(items, more) => {
            let selected =
                items.iter().map(|it| select(it, paths, depth + 1, unknown, has_members));
            // These will be cut, and only keep the list's length.
            list(selected.map(Cow::Owned).chain(std::iter::repeat_n("0".into(), more)))
        }
        Node::Object(members) => object(members.into_iter().filter_map(|(key, member)| {
            *has_members = true;
            let name = text(key);
            let below = |(field, rest): &(&'f str, &'f str)| {
                Some((*field, rest.strip_prefix(&name)?.strip_prefix('.')?))
            };
            let below: Vec<_> = paths.iter().filter_map(below).collect();
            let whole = paths.iter().find(|(_, rest)| *rest == name);
            // Nothing says that an empty member would lack the fields below it.
            if whole.is_some() || matches!(member.get(), "null" | "[]") {
                whole.into_iter().chain(&below).for_each(|(field, _)| _ = unknown.remove(field));
            }
            match (whole, below.is_empty()) {
                (Some(_), _) => Some((key, member.get().into())),
                (None, false) => {
                    Some((key, select(member, &below, depth + 1, unknown, has_members)))
                }
                (None, true) => None,
            }
        })),
    }
}

/// `value` in about `room` bytes.
fn cut(value: &RawValue, room: usize, at: &str, depth: usize, cuts: &mut Vec<Cut>) -> String {
    // Numbers and short texts are worth more than the few bytes that they take.
    if value.get().len() <= room.max(64) {
        return value.get().into();
    }
    let mut note =
        |kept, of| cuts.push(Cut { at: if at.is_empty() { "data" } else { at }.into(), kept, of });
    match Node::of(value, depth) {
        Node::List(items, more) => {
            let kept = fitting(items.iter().map(|item| item.get().len()), room);
            if kept.max(1) < items.len() {
                note(kept.max(1), items.len() + more);
            }
            match (kept, items.first()) {
                (0, Some(first)) => list([cut(first, room, at, depth + 1, cuts)]),
                _ => list(items[..kept].iter().map(|item| item.get())),
            }
        }
        Node::Object(members) => {
            let size =
                |(key, member): &(&RawValue, &RawValue)| key.get().len() + member.get().len();
            let keys: usize = members.iter().map(|(key, _)| key.get().len() + 2).sum();
            let has_large_member = members.iter().any(|it| size(it) > room / 2);
            if (members.len() > MAX_RECORD_FIELDS && !has_large_member) || keys > room {
                let kept = fitting(members.iter().map(size), room);
                note(kept, members.len());
                return object(
                    members[..kept].iter().map(|(key, member)| (*key, member.get().into())),
                );
            }
            let share =
                fair_share(members.iter().map(|(_, it)| it.get().len()).collect(), room - keys);
            object(
                members.into_iter().map(|(key, member)| {
                    (key, cut(member, share, &child(at, key), depth + 1, cuts))
                }),
            )
        }
        Node::Scalar => {
            let whole = text(value);
            // Escapes make a text longer, in no even way.
            let kept = fitting(whole.chars().map(|it| json::raw(&it).get().len() - 3), room);
            note(kept, whole.chars().count().max(1));
            json!(String::from_iter(whole.chars().take(kept))).to_string()
        }
    }
}

/// How many of the first `sizes` fit in `room`, with a comma after each.
fn fitting(sizes: impl Iterator<Item = usize>, room: usize) -> usize {
    sizes.scan(room, |left, size| left.checked_sub(size + 1).map(|rest| *left = rest)).count()
}

/// The largest size to which the large members can be cut, so that all of them fit in `room`.
fn fair_share(mut sizes: Vec<usize>, mut room: usize) -> usize {
    sizes.sort_unstable();
    for (at, size) in sizes.iter().enumerate() {
        let share = room / (sizes.len() - at);
        if *size > share {
            return share;
        }
        room -= size;
    }
    usize::MAX
}

/// The fields of `value` or its first item, and those of the items of any list in it.
fn name_fields(value: &RawValue, at: &str, names: &mut BTreeSet<String>) {
    match Node::of(value, 0) {
        Node::List(items, _) => {
            let first = items.first().filter(|first| first.get().starts_with('{'));
            first.into_iter().for_each(|first| name_fields(first, at, names));
        }
        Node::Object(members) => {
            for (key, member) in members.into_iter().take(MAX_NAMED) {
                names.insert(child(at, key));
                if at.is_empty() && member.get().starts_with('[') {
                    name_fields(member, &child(at, key), names);
                }
            }
        }
        Node::Scalar => {}
    }
}

fn child(at: &str, key: &RawValue) -> String {
    let name = String::from_iter(text(key).chars().take(MAX_NAMED));
    if at.is_empty() && !name.is_empty() { name } else { format!("{at}.{name}") }
}

fn text(value: &RawValue) -> String {
    json::parse(value.get()).unwrap_or_default()
}

fn list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut text = String::from("[");
    for (at, item) in items.into_iter().enumerate() {
        text.extend([if at == 0 { "" } else { "," }, item.as_ref()]);
    }
    text + "]"
}

fn object<'a>(members: impl Iterator<Item = (&'a RawValue, String)>) -> String {
    format!(
        "{{{}}}",
        Vec::from_iter(members.map(|(key, value)| format!("{key}:{value}"))).join(",")
    )
}

fn checked(text: String) -> Json {
    RawValue::from_string(text).expect("it was put together from whole values")
}

impl<'a> Node<'a> {
    fn of(value: &'a RawValue, depth: usize) -> Self {
        let node = match value.get().as_bytes()[0] {
            _ if depth == MAX_DEPTH => return Self::Scalar,
            b'[' => value.deserialize_seq(Reader),
            b'{' => value.deserialize_map(Reader),
            _ => return Self::Scalar,
        };
        node.unwrap_or(Self::Scalar)
    }
}

/// Reads a list's items or an object's members in order, as they were written.
struct Reader;

impl<'a> Visitor<'a> for Reader {
    type Value = Node<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list or an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut members: A) -> Result<Self::Value, A::Error> {
        let members = std::iter::from_fn(|| members.next_entry().transpose());
        members.collect::<Result<_, _>>().map(Node::Object)
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut items = std::iter::from_fn(|| items.next_element().transpose());
        let first: Vec<_> = items.by_ref().take(MAX_ITEMS).collect::<Result<_, _>>()?;
        let more =
            if first.len() == MAX_ITEMS { items.take_while(Result::is_ok).count() } else { 0 };
        Ok(Node::List(first, more))
    }
}

#[cfg(test)]
mod tests;
