//! Parses JSON or YAML into one tree, within a fixed amount of memory.

use std::{cell::Cell, fmt};

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::options::{DuplicateKeyPolicy, NonFiniteFloatPolicy};

pub const MAX_DOCUMENT_BYTES: usize = 16 << 20;
const MAX_TREE_BYTES: usize = 96 << 20;
const MAX_DEPTH: usize = 64;
/// A value with its key, its hash and the allocator's overhead, roughly.
const NODE_BYTES: usize = 160;

pub fn parse(bytes: &[u8]) -> Result<Value, String> {
    if bytes.len() > MAX_DOCUMENT_BYTES {
        return Err(too_large());
    }
    let text = str::from_utf8(bytes).map_err(|_| "it is not UTF-8 text")?;
    let text = text.trim_start_matches('\u{feff}');
    let room = Cell::new(MAX_TREE_BYTES);
    let tree = Bounded { room: &room, depth: 0 };
    match text.trim_start().bytes().next() {
        None => Err("it is empty".into()),
        Some(b'<') => Err("it is HTML or XML, not JSON or YAML".into()),
        Some(b'/') => Err("it begins with a comment, which JSON cannot have".into()),
        Some(b'{') => json(text, tree).map_err(|cause| format!("its JSON cannot be read: {cause}")),
        Some(_) => yaml(text, tree).map_err(|cause| format!("its YAML cannot be read: {cause}")),
    }
}

pub fn too_large() -> String {
    format!("it is larger than {} MiB", MAX_DOCUMENT_BYTES >> 20)
}

fn json(text: &str, tree: Bounded) -> serde_json::Result<Value> {
    let mut deserializer = serde_json::Deserializer::from_str(text);
    let value = tree.deserialize(&mut deserializer)?;
    deserializer.end().map(|()| value)
}

fn yaml(text: &str, tree: Bounded) -> Result<Value, serde_saphyr::Error> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_events: 2_000_000,
            max_recorded_anchor_events: 200_000,
            max_recorded_anchor_bytes: MAX_DOCUMENT_BYTES,
            // Generators use one anchor many times. `Bounded` counts what that expands to.
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 200_000 },
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        // `NO` in a list of countries is Norway.
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        allow_numeric_underscores: false,
        null_as_string: true,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        with_snippet: false,
    };
    serde_saphyr::with_deserializer_from_str_with_options(text, options, |it| tree.deserialize(it))
}

#[derive(Clone, Copy)]
struct Bounded<'a> {
    room: &'a Cell<usize>,
    depth: usize,
}

impl Bounded<'_> {
    fn spend<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        let too_large = || E::custom(format!("it expands past {} MiB", MAX_TREE_BYTES >> 20));
        self.room.set(self.room.get().checked_sub(bytes).ok_or_else(too_large)?);
        Ok(())
    }

    fn deeper<E: de::Error>(self) -> Result<Self, E> {
        match self.depth < MAX_DEPTH {
            true => Ok(Self { depth: self.depth + 1, ..self }),
            false => Err(E::custom(format!("it nests deeper than {MAX_DEPTH} levels"))),
        }
    }
}

impl<'de> DeserializeSeed<'de> for Bounded<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.spend(NODE_BYTES)?;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Bounded<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    /// JavaScript rounds the least 64-bit integer to one just below it.
    fn visit_i128<E>(self, number: i128) -> Result<Value, E> {
        Ok((number as f64).into())
    }

    fn visit_u128<E>(self, number: u128) -> Result<Value, E> {
        Ok((number as f64).into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        self.spend(text.len()).map(|()| text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let inner = self.deeper()?;
        let mut array = Vec::new();
        while let Some(item) = items.next_element_seed(inner)? {
            array.push(item);
        }
        array.shrink_to_fit();
        Ok(array.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let inner = self.deeper()?;
        // Collected first, so that the map is allocated at its exact size.
        let mut object = Vec::new();
        while let Some(key) = entries.next_key::<String>()? {
            self.spend(key.len())?;
            object.push((key, entries.next_value_seed(inner)?));
        }
        Ok(Value::Object(object.into_iter().collect()))
    }
}
