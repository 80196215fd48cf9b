//! Rewrites a document's schemas as the plain JSON Schema 2020-12 that model APIs take.
//!
//! The result accepts whatever the original does, and may accept more: the app checks the rest.
//! References are inlined unless they recurse, `allOf` is merged, and `oneOf` becomes `anyOf`,
//! since branches that have lost detail can overlap.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::{
    body::file_schema,
    document::{Document, entries, items},
    keywords::{self, Patterns},
    text::prose,
};

pub type Schema = Map<String, Value>;

/// How deep the result's JSON may nest before it is cut, with room for what a leaf adds.
const MAX_NESTING: usize = 22;
/// Of schemas being converted at once. It bounds the stack.
const MAX_OPEN: usize = 48;
const MAX_DEFINITIONS: usize = 16;
const SCHEMA_BYTES: usize = 16;

/// How much of a schema is kept.
#[derive(Clone, Copy)]
pub struct Detail {
    /// Objects this many levels into an argument lose their properties.
    pub depth: usize,
    /// The longest description of an argument or a field of it, and of anything deeper.
    pub text: [usize; 2],
    /// A longer `enum` is dropped.
    pub choices: usize,
    /// Whether `allOf`, `anyOf` and `oneOf` are followed.
    pub composition: bool,
    /// Whether a recursive schema goes into `$defs`, or ends where it recurs.
    pub recursion: bool,
}

pub enum Error {
    /// It may fit with less detail.
    TooLarge,
    Invalid(String),
}

impl From<String> for Error {
    fn from(why: String) -> Self {
        Self::Invalid(why)
    }
}

/// Where in the arguments a schema applies.
#[derive(Clone, Copy, Default)]
pub struct Position<'a> {
    depth: usize,
    nesting: usize,
    /// The open references from this one on apply to the same value.
    same_value_from: usize,
    is_multipart: bool,
    /// The field of a multipart form that this is, or is an item of.
    field: Option<&'a str>,
}

impl Position<'_> {
    pub fn multipart() -> Self {
        Self { is_multipart: true, ..Self::default() }
    }
}

/// Converts the schemas of one tool.
pub struct Converter<'a, 'p> {
    document: &'a Document,
    patterns: &'p mut Patterns,
    detail: Detail,
    /// Roughly the bytes that may still be written.
    room: usize,
    open: usize,
    open_references: Vec<&'a str>,
    /// The recursive references. Each is named by its place here.
    definitions: Vec<&'a str>,
    /// The multipart fields that were found to be files.
    pub files: HashSet<String>,
}

impl<'a, 'p> Converter<'a, 'p> {
    pub fn new(
        document: &'a Document,
        patterns: &'p mut Patterns,
        detail: Detail,
        room: usize,
    ) -> Self {
        patterns.begin_tool();
        let (open_references, definitions, files) = <_>::default();
        Self { document, patterns, detail, room, open: 0, open_references, definitions, files }
    }

    pub fn convert(&mut self, schema: &'a Value, at: Position<'a>) -> Result<Schema, Error> {
        self.merged(schema, at).map(finish)
    }

    /// The schema of one property of the object at `parent`.
    pub fn property(
        &mut self,
        name: &'a str,
        schema: &'a Value,
        parent: Position<'a>,
    ) -> Result<Schema, Error> {
        self.spend(name.len())?;
        let field = (parent.is_multipart && parent.depth == 0).then_some(name);
        self.convert(schema, Position { depth: parent.depth + 1, field, ..self.inside(parent) })
    }

    /// Gives an argument the description of its parameter, if that has one.
    pub fn describe(&mut self, schema: &mut Schema, description: &Value) -> Result<(), Error> {
        let text = prose(description, self.detail.text[0]);
        self.spend(text.len())?;
        describe(schema, text);
        Ok(())
    }

    /// The `$defs` that the schemas converted so far refer to.
    pub fn definitions(&mut self) -> Result<Schema, Error> {
        let mut converted = Map::new();
        while let Some(&reference) = self.definitions.get(converted.len()) {
            self.open_references = vec![reference];
            let at = Position { depth: 1, ..Position::default() };
            let mut schema = self.convert(self.document.target(reference)?, at)?;
            schema.shift_remove("readOnly");
            converted.insert(definition_name(converted.len(), reference), schema.into());
        }
        Ok(converted)
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Error> {
        self.document.spend(bytes.min(self.room))?;
        self.room = self.room.checked_sub(bytes).ok_or(Error::TooLarge)?;
        Ok(())
    }

    fn inside(&self, at: Position<'a>) -> Position<'a> {
        Position { nesting: at.nesting + 2, same_value_from: self.open_references.len(), ..at }
    }

    /// The schema's own keywords, with those of its `$ref` and its `allOf`.
    fn merged(&mut self, source: &'a Value, at: Position<'a>) -> Result<Schema, Error> {
        self.spend(SCHEMA_BYTES)?;
        if !source.is_object() || self.open == MAX_OPEN {
            return Ok(Map::new());
        }
        let text = self.detail.text[usize::from(at.depth > 1)];
        let mut schema = match at.field.filter(|_| keywords::is_file(source)) {
            Some(field) => {
                self.files.insert(field.into());
                file_schema()
            }
            None => keywords::of_one_value(source, self.detail.choices, self.patterns),
        };
        describe(&mut schema, prose(&source["description"], text));
        self.spend(keywords::size(&schema))?;
        self.document.spend(self.patterns.take_work())?;

        self.open += 1;
        if at.nesting < MAX_NESTING {
            self.add_contents(&mut schema, source, at)?;
        }
        if let Some(reference) = source["$ref"].as_str() {
            merge(&mut schema, self.referenced(reference, at)?);
        }
        if self.detail.composition {
            for part in items(&source["allOf"]) {
                merge(&mut schema, self.merged(part, at)?);
            }
            let branches = items(source.get("oneOf").unwrap_or(&source["anyOf"]));
            if !branches.is_empty() && at.nesting < MAX_NESTING {
                merge(&mut schema, self.union(branches, at)?);
            }
        }
        self.open -= 1;

        if source["nullable"] == true || source["x-nullable"] == true {
            keywords::allow_null(&mut schema);
        }
        Ok(schema)
    }

    fn add_contents(
        &mut self,
        schema: &mut Schema,
        source: &'a Value,
        at: Position<'a>,
    ) -> Result<(), Error> {
        // Beside `prefixItems`, `items` says nothing of the first ones.
        if source["items"].is_object() && source.get("prefixItems").is_none() {
            let mut each = self.convert(&source["items"], self.inside(at))?;
            each.shift_remove("readOnly");
            schema.insert("items".into(), each.into());
        }
        if at.depth >= self.detail.depth {
            return Ok(());
        }
        if source["properties"].is_object() {
            let mut properties = Map::new();
            for (name, property) in entries(&source["properties"]) {
                properties.insert(name.into(), self.property(name, property, at)?.into());
            }
            schema.insert("properties".into(), properties.into());
        }
        for name in items(&source["required"]) {
            self.spend(name.as_str().map_or(0, str::len) + 3)?;
        }
        let required = items(&source["required"]).iter().filter(|name| name.is_string());
        merge(schema, Map::from_iter([("required".into(), required.cloned().collect())]));
        let others = match &source["additionalProperties"] {
            _ if source.get("patternProperties").is_some() => return Ok(()),
            Value::Bool(false) => false.into(),
            others @ Value::Object(_) => {
                let at = Position { is_multipart: false, ..at };
                self.property("", others, at)?.into()
            }
            _ => return Ok(()),
        };
        schema.insert("additionalProperties".into(), others);
        Ok(())
    }

    fn referenced(&mut self, reference: &'a str, at: Position<'a>) -> Result<Schema, Error> {
        let target = self.document.target(reference)?;
        match self.open_references.iter().rposition(|open| *open == reference) {
            // A parent that lists its children, each of which extends the parent.
            Some(open) if open >= at.same_value_from => Ok(Map::new()),
            Some(_) => Ok(self.recursive(reference)),
            None => {
                self.open_references.push(reference);
                let schema = self.merged(target, at);
                self.open_references.pop();
                schema
            }
        }
    }

    fn recursive(&mut self, reference: &'a str) -> Schema {
        let known = self.definitions.iter().position(|known| *known == reference);
        let number = known.unwrap_or(self.definitions.len());
        if !self.detail.recursion || number == MAX_DEFINITIONS {
            return Map::new();
        }
        self.definitions.extend(known.is_none().then_some(reference));
        let pointer = format!("#/$defs/{}", definition_name(number, reference));
        Map::from_iter([("$ref".into(), pointer.into())])
    }

    fn union(&mut self, branches: &'a [Value], at: Position<'a>) -> Result<Schema, Error> {
        let mut distinct: Vec<Schema> = Vec::new();
        for branch in branches {
            let branch = self.convert(branch, Position { nesting: at.nesting + 2, ..at })?;
            self.document.spend(distinct.len())?;
            if branch.is_empty() {
                return Ok(branch);
            } else if !distinct.contains(&branch) {
                distinct.push(branch);
            }
        }
        Ok(match distinct.len() {
            1 => distinct.remove(0),
            _ => Map::from_iter([("anyOf".into(), json!(distinct))]),
        })
    }
}

pub fn describe(schema: &mut Schema, description: String) {
    if !description.is_empty() {
        schema.insert("description".into(), description.into());
    }
}

fn definition_name(number: usize, reference: &str) -> String {
    let name = reference.rsplit('/').next().unwrap_or_default();
    let name: String = name.chars().filter(char::is_ascii_alphanumeric).take(40).collect();
    format!("{name}_{number}")
}

/// Adds what `other` requires of the same value. Where both have a keyword, the first stands.
fn merge(schema: &mut Schema, other: Schema) {
    if schema.is_empty() {
        *schema = other;
        return;
    }
    for (keyword, theirs) in other {
        match (keyword.as_str(), schema.get_mut(&keyword), theirs) {
            ("required", _, Value::Array(theirs)) if theirs.is_empty() => {}
            (_, None, theirs) => _ = schema.insert(keyword, theirs),
            ("required", Some(Value::Array(ours)), Value::Array(theirs)) => ours.extend(theirs),
            ("items", Some(Value::Object(ours)), Value::Object(theirs)) => merge(ours, theirs),
            ("properties", Some(Value::Object(ours)), Value::Object(theirs)) => {
                for (name, theirs) in theirs {
                    if let (Value::Object(ours), Value::Object(theirs)) =
                        (ours.entry(name).or_insert_with(|| json!({})), theirs)
                    {
                        merge(ours, theirs);
                    }
                }
            }
            _ => {}
        }
    }
}

/// What can be settled only once all the parts of a schema are merged.
fn finish(mut schema: Schema) -> Schema {
    let mut unwanted = HashSet::new();
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.retain(|name, it| it["readOnly"] != true || !unwanted.insert(name.clone()));
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|name| unwanted.insert(name.as_str().unwrap_or_default().into()));
        if required.is_empty() {
            schema.shift_remove("required");
        }
    }
    // Authors who close an object mean to allow what its branches add.
    if schema.contains_key("anyOf") || schema.contains_key("$ref") {
        schema.shift_remove("additionalProperties");
    }
    // OpenAI's API refuses an array without `items`.
    if keywords::has_type(&schema, "array") && !schema.contains_key("items") {
        schema.insert("items".into(), json!({}));
    }
    schema
}
