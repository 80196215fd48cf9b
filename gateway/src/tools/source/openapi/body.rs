//! An operation's request body: which of its media types is sent, and how `body` is written in it.

use std::collections::{HashMap, HashSet};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::HeaderValue;
use loggia_protocol::random_id;
use serde_json::{Map, Value, json};

use super::{
    document::{Document, entries, items},
    reserved::Reserved,
    style::{Style, check_count, each, percent_encoded, plain, verbatim},
    text::{essence, is_json, shorten},
};

/// The argument that holds it.
pub const BODY: &str = "body";
const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data";
const BYTES: &str = "application/octet-stream";
const MAX_MEDIA_TYPES: usize = 32;

/// In order of preference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    Json,
    Form,
    Multipart,
    /// Text or a file, sent as it is.
    Raw,
}

#[derive(Debug)]
pub struct Body {
    pub format: Format,
    pub is_required: bool,
    media_type: String,
    /// Of a form's fields, where the document gives one.
    styles: HashMap<String, Style>,
    /// The fields of a multipart form that are files.
    pub files: HashSet<String>,
}

/// A body with what the document says of its value.
pub struct Described<'a> {
    pub body: Body,
    pub schema: Schema<'a>,
    pub description: &'a Value,
}

pub enum Schema<'a> {
    Whole(&'a Value),
    /// Swagger's `formData` parameters, each of which is its own schema.
    Fields(Vec<&'a Value>),
    File,
}

/// `parameters` are the operation's Parameter Objects, where Swagger has its body.
pub fn describe<'a>(
    document: &'a Document,
    operation: &'a Value,
    parameters: &[&'a Value],
    reserved: &Reserved,
) -> Result<Option<Described<'a>>, String> {
    if !document.is_swagger {
        let declared = document.resolve(&operation["requestBody"])?;
        let offered: Vec<_> = entries(&declared["content"]).take(MAX_MEDIA_TYPES).collect();
        return (!offered.is_empty()).then(|| choose(document, declared, &offered)).transpose();
    }
    let consumes = items(operation.get("consumes").unwrap_or(&document.root["consumes"]));
    let mut consumes: Vec<_> =
        consumes.iter().take(MAX_MEDIA_TYPES).filter_map(Value::as_str).collect();
    if let Some(declared) = parameters.iter().find(|it| it["in"] == "body") {
        consumes.extend(consumes.is_empty().then_some(JSON));
        let offered: Vec<_> = consumes.into_iter().map(|kind| (kind, *declared)).collect();
        return choose(document, declared, &offered).map(Some);
    }
    let fields = parameters.iter().copied().filter(|it| it["in"] == "formData");
    let fields: Vec<_> = fields.filter(|it| !reserved.has_field(&plain(&it["name"]))).collect();
    if fields.is_empty() {
        return Ok(None);
    }
    let takes = |wanted| consumes.iter().any(|kind| kind.starts_with(wanted));
    let has_file = fields.iter().any(|field| field["type"] == "file");
    let (format, media_type) = match has_file || (takes(MULTIPART) && !takes(FORM)) {
        true => (Format::Multipart, MULTIPART),
        false => (Format::Form, FORM),
    };
    let style = |field: &&Value| Ok((plain(&field["name"]).into(), Style::of_swagger(field)?));
    let body = Body {
        format,
        is_required: fields.iter().any(|field| field["required"] == true),
        media_type: media_type.into(),
        styles: fields.iter().map(style).collect::<Result<_, String>>()?,
        files: HashSet::new(),
    };
    Ok(Some(Described { body, schema: Schema::Fields(fields), description: &Value::Null }))
}

/// Picks the best of the `offered` media types, each with the object that has its `schema`.
fn choose<'a>(
    document: &'a Document,
    declared: &'a Value,
    offered: &[(&str, &'a Value)],
) -> Result<Described<'a>, String> {
    let mut usable = Vec::new();
    for (kind, content) in offered {
        let schema = document.resolve(&content["schema"])?;
        let is_binary = schema["format"] == "binary" || schema["type"] == "file";
        let is_string = schema["type"] == "string";
        let is_unsaid = entries(schema).next().is_none();
        let kind = shorten(kind, 200);
        let (format, media_type) = match essence(&kind).as_str() {
            "*/*" | "application/*" | "application/*+json" if !is_binary => (Format::Json, JSON),
            essence if is_json(essence) && !is_binary => (Format::Json, &*kind),
            FORM if !is_string => (Format::Form, FORM),
            MULTIPART if !is_string => (Format::Multipart, MULTIPART),
            essence if essence.starts_with("multipart/") => continue,
            _ if !(is_binary || is_string || is_unsaid) => continue,
            essence if essence.contains('*') => (Format::Raw, BYTES),
            _ => (Format::Raw, &*kind),
        };
        let is_file = format == Format::Raw && (is_binary || is_unsaid);
        if HeaderValue::try_from(media_type).is_ok() {
            usable.push((format, media_type.to_owned(), *content, is_file));
        }
    }
    let best = usable.into_iter().min_by_key(|(format, kind, ..)| (*format, kind != JSON));
    let Some((format, media_type, content, is_file)) = best else {
        let kind = shorten(offered[0].0, 60);
        return Err(format!("its body is {kind}, and not JSON, a form, text or a file"));
    };
    let mut styles = HashMap::new();
    for (name, encoding) in entries(&content["encoding"]) {
        document.spend(256 + name.len())?;
        if encoding.get("style").or(encoding.get("explode")).is_some() {
            let style = Style::of_openapi(encoding, "form");
            styles.insert(name.into(), style.map_err(|why| format!("in its body, {why}"))?);
        } else if encoding["contentType"].as_str().is_some_and(is_json) {
            styles.insert(name.into(), Style::Json);
        }
    }
    let is_required = declared["required"] == true;
    Ok(Described {
        body: Body { format, is_required, media_type, styles, files: HashSet::new() },
        schema: if is_file { Schema::File } else { Schema::Whole(&content["schema"]) },
        description: &declared["description"],
    })
}

/// What an agent gives where the document wants a file.
pub fn file_schema() -> Map<String, Value> {
    let text = json!({ "type": "string" });
    let either = json!([{ "type": "string", "description": "The file's text." }, {
        "type": "object",
        "description": "A file, with either text or base64.",
        "properties": { "filename": text, "content_type": text, "text": text, "base64": text },
        "additionalProperties": false,
    }]);
    Map::from_iter([("anyOf".into(), either)])
}

impl Body {
    /// The content type and the bytes. The error says what is wrong with `value`.
    pub fn write(&self, value: &Value, reserved: &Reserved) -> Result<(String, Vec<u8>), String> {
        let bytes = match self.format {
            // Laravel takes the method from a JSON body too.
            Format::Json if value.get("_method").is_some() => return Err(not_allowed("_method")),
            Format::Json => value.to_string().into_bytes(),
            Format::Raw => File::read(value, BODY)?.content,
            Format::Form => self.form(value, reserved)?.into_bytes(),
            Format::Multipart => {
                let boundary = random_id();
                let bytes = self.multipart(value, reserved, &boundary)?;
                return Ok((format!("{MULTIPART}; boundary={boundary}"), bytes));
            }
        };
        Ok((self.media_type.clone(), bytes))
    }

    fn style(&self, field: &str) -> Style {
        self.styles.get(field).copied().unwrap_or(Style::Repeated)
    }

    fn form(&self, value: &Value, reserved: &Reserved) -> Result<String, String> {
        let mut pairs = Vec::new();
        for (name, value) in fields(value)? {
            for (name, text) in self.style(name).fields(name, value, percent_encoded)? {
                pairs.push(format!("{}={text}", percent_encoded(allowed(&name, reserved)?)));
            }
        }
        Ok(pairs.join("&"))
    }

    fn multipart(
        &self,
        value: &Value,
        reserved: &Reserved,
        boundary: &str,
    ) -> Result<Vec<u8>, String> {
        let mut bytes = Vec::new();
        let mut add = |name: &str, more: &str, content: &[u8]| {
            let name = quoted(allowed(name, reserved)?)?;
            let head = format!("--{boundary}\r\nContent-Disposition: form-data; name={name}{more}");
            bytes.extend([head.as_bytes(), b"\r\n\r\n", content, b"\r\n"].concat());
            Ok::<_, String>(())
        };
        for (name, value) in fields(value)? {
            if self.files.contains(name) {
                for file in each(value) {
                    let File { name: filename, kind, content } = File::read(file, name)?;
                    let more = format!("; filename={}\r\nContent-Type: {kind}", quoted(filename)?);
                    add(name, &more, &content)?;
                }
                continue;
            }
            let style = self.style(name);
            let is_json = style == Style::Json
                || (style == Style::Repeated && each(value).any(Value::is_object));
            let more = if is_json { "\r\nContent-Type: application/json" } else { "" };
            for (name, text) in style.fields(name, value, verbatim)? {
                add(&name, more, text.as_bytes())?;
            }
        }
        bytes.extend(format!("--{boundary}--\r\n").bytes());
        Ok(bytes)
    }
}

fn fields(value: &Value) -> Result<impl Iterator<Item = (&str, &Value)>, String> {
    if !value.is_object() {
        return Err("it is sent as a form, so it must be an object".into());
    }
    check_count(value)?;
    if entries(value).any(|(name, _)| name.len() > 256) {
        return Err("a field's name is too long".into());
    }
    Ok(entries(value).filter(|(_, value)| !value.is_null()))
}

fn allowed<'a>(field: &'a str, reserved: &Reserved) -> Result<&'a str, String> {
    if reserved.has_field(field) { Err(not_allowed(field)) } else { Ok(field) }
}

fn not_allowed(field: &str) -> String {
    format!("`{field}` would change the request's credentials or method")
}

/// Servers disagree on how these characters are escaped, so none is sent.
fn quoted(name: &str) -> Result<String, String> {
    match name.contains(|it: char| it.is_control() || matches!(it, '"' | '\\')) {
        true => Err("a name cannot have a quote, a backslash or a control character".into()),
        false => Ok(format!("\"{name}\"")),
    }
}

struct File<'a> {
    name: &'a str,
    kind: &'a str,
    content: Vec<u8>,
}

impl<'a> File<'a> {
    fn read(value: &'a Value, default_name: &'a str) -> Result<Self, String> {
        let content = match (value.as_str().or(value["text"].as_str()), value["base64"].as_str()) {
            (Some(text), None) => text.into(),
            (None, Some(encoded)) => {
                BASE64_STANDARD.decode(encoded).map_err(|_| "a file's `base64` is not Base64")?
            }
            _ => return Err("a file has either `text` or `base64`".into()),
        };
        let kind = value["content_type"].as_str().unwrap_or(BYTES);
        if HeaderValue::try_from(kind).is_err() {
            return Err("a file's `content_type` is not a media type".into());
        }
        Ok(Self { name: value["filename"].as_str().unwrap_or(default_name), kind, content })
    }
}
