//! A parsed document, its references, and the allowance of work for reading it.

use std::cell::Cell;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::{parse::parse, text::shorten};

/// References let a small document describe endless work. This counts roughly the bytes of schema
/// that are looked at; the 4 MB of NetBox's document take a sixth of it.
const MAX_WORK: usize = 48 << 20;
const MAX_REFERENCE_HOPS: usize = 16;

pub struct Document {
    pub root: Value,
    /// Swagger 2.0, and not OpenAPI 3.
    pub is_swagger: bool,
    work: Cell<usize>,
    optional_work: Cell<usize>,
}

impl Document {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let root = parse(bytes)?;
        let version = |key| match &root[key] {
            // Unquoted in YAML.
            Value::Number(number) => Some(number.to_string()),
            other => other.as_str().map(|text| shorten(text, 20).into_owned()),
        };
        let is_swagger = match (version("openapi"), version("swagger")) {
            (Some(version), _) if version.starts_with("3.") => false,
            (None, Some(version)) if version.starts_with('2') => true,
            (Some(version), _) | (_, Some(version)) => {
                return Err(format!("its version is {version}, not Swagger 2.0 or OpenAPI 3"));
            }
            (None, None) => return Err("it has no `openapi` or `swagger` version".into()),
        };
        if !root["paths"].is_object() {
            return Err("it has no `paths`".into());
        }
        Ok(Self { root, is_swagger, work: Cell::new(0), optional_work: Cell::new(0) })
    }

    /// Only a pointer into this document is followed. Nothing is ever fetched.
    pub fn target(&self, reference: &str) -> Result<&Value, String> {
        self.spend(reference.len())?;
        let problem = |what| format!("the `$ref` `{}` {what}", shorten(reference, 200));
        let pointer = reference.strip_prefix('#').ok_or_else(|| problem("leaves the document"))?;
        let target = self.root.pointer(&percent_decode_str(pointer).decode_utf8_lossy());
        target.ok_or_else(|| problem("points at nothing"))
    }

    /// The object itself, or the one that it refers to.
    pub fn resolve<'a>(&'a self, mut object: &'a Value) -> Result<&'a Value, String> {
        for _ in 0..MAX_REFERENCE_HOPS {
            let Some(reference) = object["$ref"].as_str() else { return Ok(object) };
            object = self.target(reference)?;
        }
        Err("its references loop".into())
    }

    /// Charges `work` to an allowance of its own, and tells it how much of that is left.
    pub fn optionally<T>(&self, work: impl FnOnce(usize) -> T) -> T {
        self.work.swap(&self.optional_work);
        let done = work(MAX_WORK.saturating_sub(self.work.get()));
        self.work.swap(&self.optional_work);
        done
    }

    /// Once this has failed it always does, and the whole document is refused.
    pub fn spend(&self, work: usize) -> Result<(), String> {
        self.work.set(self.work.get().saturating_add(work));
        match self.work.get() <= MAX_WORK {
            true => Ok(()),
            false => Err("its references expand too far; include fewer operations".into()),
        }
    }
}

/// The items of what should be an array.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The entries of what should be an object.
pub fn entries(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}
