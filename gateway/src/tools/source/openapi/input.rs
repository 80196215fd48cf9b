//! An operation's input schema, with as much detail as a tool has room for.

use std::sync::OnceLock;

use loggia_protocol::Refusal;
use serde_json::{Map, Value, json};

use super::{
    body::{self, BODY, Format, file_schema},
    document::Document,
    keywords::Patterns,
    parameter::{self, Location},
    schema::{Converter, Detail, Error, Position, Schema, describe},
};
use crate::{
    audit::kept::Secrets,
    base::json::{self, Json},
    tools::tool::{fan_out, schema::Schema as CompiledSchema},
};

/// With a title and a description, this stays within the size of a tool.
const MAX_BYTES: usize = 13 * 1024;
/// The converter also counts what it later merges or drops.
const ROOM: usize = 2 * MAX_BYTES;

#[derive(Clone, Copy)]
struct Level {
    detail: Detail,
    /// How many optional parameters have a schema. The rest take any value.
    typed: usize,
    /// How many are listed at all. The rest still work, for an agent that knows their names.
    listed: usize,
}

const fn level(depth: usize, text: [usize; 2], choices: usize) -> Level {
    let detail = Detail { depth, text, choices, composition: true, recursion: depth > 3 };
    Level { detail, typed: usize::MAX, listed: usize::MAX }
}

const BARE: Level = level(1, [0, 0], 16);
/// Tried in order. Prose goes first, then depth, then the optional parameters' types and names.
const LEVELS: [Level; 11] = [
    level(8, [600, 300], 300),
    level(8, [200, 0], 300),
    level(3, [120, 0], 64),
    level(2, [120, 0], 64),
    level(1, [120, 0], 64),
    BARE,
    Level { typed: 150, ..BARE },
    Level { typed: 50, ..BARE },
    Level { typed: 50, listed: 200, ..BARE },
    Level {
        detail: Detail { depth: 0, composition: false, ..BARE.detail },
        typed: 50,
        listed: 200,
    },
    Level { detail: Detail { depth: 0, composition: false, ..BARE.detail }, typed: 0, listed: 0 },
];

/// Tried in order for a [`FullSchema`].
const FULL_LEVELS: [Level; 4] =
    [level(8, [0, 0], 0), level(4, [0, 0], 0), level(2, [0, 0], 0), level(1, [0, 0], 0)];

/// The types that a tool's own schema had no room for. Unchecked, `"true"` or `[true]` would pass a
/// rule about `true`, and be the same to the app.
pub struct FullSchema {
    /// As text, it takes a tenth of the memory.
    text: Json,
    compiled: OnceLock<Result<CompiledSchema, String>>,
}

impl FullSchema {
    pub fn check(&self, arguments: &Value) -> Result<(), Refusal> {
        let compile = || CompiledSchema::compile(&json!(self.text));
        let compiled = self.compiled.get_or_init(compile).as_ref();
        compiled.map_err(|why| Refusal::invalid_argument("arguments", why))?.check(arguments)
    }
}

/// The tool's schema, and a fuller one if that lacks types. Also notes in `body` which of its
/// fields are files.
pub fn schema<'a>(
    document: &'a Document,
    patterns: &mut Patterns,
    parameters: &[parameter::Described<'a>],
    mut body: Option<&mut body::Described<'a>>,
) -> Result<(Value, Option<FullSchema>), String> {
    let mut first_that_fits = |levels: &[Level], room, max_bytes| {
        for &level in levels {
            let mut converter = Converter::new(document, patterns, level.detail, room);
            let attempt = at_level(&mut converter, level, parameters, body.as_deref());
            if let Some(described) = &mut body {
                described.body.files.extend(converter.files);
            }
            match attempt {
                Ok(schema) if fits(&schema, max_bytes) => return Ok(Some((schema, level))),
                Ok(_) | Err(Error::TooLarge) => {}
                Err(Error::Invalid(why)) => return Err(why),
            }
        }
        Ok(None)
    };
    let (mut schema, level) = first_that_fits(&LEVELS, ROOM, MAX_BYTES)?
        .ok_or("its required parameters alone are too large for a tool")?;
    if level.detail.depth == FULL_LEVELS[0].detail.depth {
        return Ok((schema, None));
    }
    let full = document.optionally(|left| {
        // 256 KiB at first. In a very large document later tools get less, so it never runs out.
        let room = left / 192;
        first_that_fits(&FULL_LEVELS, room, room)
    })?;
    let Some((full, _)) = full else { return Ok((schema, None)) };
    keep_secret_marks(&mut schema, &full);
    Ok((schema, Some(FullSchema { text: json::raw(&full), compiled: OnceLock::new() })))
}

/// The audit log learns which fields to blank from the tool's own schema.
fn keep_secret_marks(schema: &mut Value, full: &Value) {
    let known = Secrets::new(schema, &[]);
    let marked = Secrets::new(full, &[]).marked.into_iter().filter(|name| !known.has(name));
    let lost = Map::from_iter(marked.map(|name| (name.into(), json!({ "writeOnly": true }))));
    if !lost.is_empty() {
        schema["$defs"]["secrets"] = json!({ "properties": lost });
    }
}

fn fits(schema: &Value, max_bytes: usize) -> bool {
    let text = serde_json::to_string(schema).expect("a JSON value has a JSON form");
    // Without these two, only one subschema applies to any value.
    let can_fan_out = text.contains("\"anyOf\"") || text.contains("\"$ref\"");
    text.len() <= max_bytes && (!can_fan_out || fan_out::measure(schema).is_ok())
}

fn at_level<'a>(
    converter: &mut Converter<'a, '_>,
    level: Level,
    parameters: &[parameter::Described<'a>],
    body: Option<&body::Described<'a>>,
) -> Result<Value, Error> {
    let (mut properties, mut required, mut optional) = (Map::new(), Vec::new(), 0);
    let mut add = |name: &str, mut schema: Schema, is_required| {
        schema.shift_remove("readOnly");
        properties.insert(name.into(), schema.into());
        required.extend(bool::then(is_required, || name.to_owned()));
    };
    for parameter::Described { parameter, schema, description } in parameters {
        optional += usize::from(!parameter.is_required);
        if parameter.is_required || optional <= level.typed {
            let is_long_id = parameter.location == Location::Path && schema["format"] == "int64";
            let mut schema = converter.convert(schema, Position::default())?;
            if is_long_id && schema.get("type").is_some_and(|it| it == "integer") {
                // Past 2^53 it can come only as text. A shorter one as text could slip past a rule.
                schema.insert("type".into(), json!(["integer", "string"]));
                schema.insert("pattern".into(), json!("^(9[0-9]{15}|[1-9][0-9]{16,18})$"));
            }
            if schema.is_empty() && parameter.location == Location::Path {
                schema.insert("type".into(), json!(["string", "number"]));
            }
            converter.describe(&mut schema, description)?;
            add(&parameter.argument, schema, parameter.is_required);
        } else if optional <= level.listed {
            add(&parameter.argument, Schema::new(), false);
        }
    }
    if let Some(described) = body {
        let mut schema = body_schema(converter, described, level)?;
        converter.describe(&mut schema, described.description)?;
        if described.body.is_required || !takes_nothing(&schema) {
            add(BODY, schema, described.body.is_required);
        }
    }
    let mut schema = object(properties, required);
    if optional <= level.listed {
        schema.insert("additionalProperties".into(), false.into());
    } else {
        let unlisted = optional - level.listed;
        describe(&mut schema, format!("It takes {unlisted} more optional parameters by name."));
    }
    let definitions = converter.definitions()?;
    if !definitions.is_empty() {
        schema.insert("$defs".into(), definitions.into());
    }
    Ok(schema.into())
}

fn body_schema<'a>(
    converter: &mut Converter<'a, '_>,
    described: &body::Described<'a>,
    level: Level,
) -> Result<Schema, Error> {
    let is_multipart = described.body.format == Format::Multipart;
    let at = if is_multipart { Position::multipart() } else { Position::default() };
    match &described.schema {
        body::Schema::Whole(schema) => converter.convert(schema, at),
        body::Schema::File => Ok(file_schema()),
        body::Schema::Fields(_) if level.detail.depth == 0 => Ok(object(Map::new(), Vec::new())),
        body::Schema::Fields(fields) => {
            let (mut properties, mut required) = (Map::new(), Vec::new());
            for field in fields {
                let name = field["name"].as_str().unwrap_or_default();
                properties.insert(name.into(), converter.property(name, field, at)?.into());
                required.extend((field["required"] == true).then(|| name.to_owned()));
            }
            let mut schema = object(properties, required);
            schema.insert("additionalProperties".into(), false.into());
            Ok(schema)
        }
    }
}

fn object(properties: Schema, required: Vec<String>) -> Schema {
    let mut schema = Schema::new();
    schema.insert("type".into(), "object".into());
    schema.insert("properties".into(), properties.into());
    schema.extend((!required.is_empty()).then(|| ("required".into(), required.into())));
    schema
}

/// Stripe gives every operation a body, even when it can only be `{}`.
fn takes_nothing(schema: &Schema) -> bool {
    schema.get("additionalProperties").is_some_and(|others| others == false)
        && schema.get("properties").is_none_or(|properties| *properties == json!({}))
}
