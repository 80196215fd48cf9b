//! Walks a document's operations, and makes each a tool or says why it cannot be one.

use std::{collections::HashMap, sync::Arc};

use http::{HeaderValue, Method};
use loggia_protocol::{Annotations, Digest, Tool};
use serde_json::Value;

use super::{
    body::{self, BODY},
    document::{Document, entries, items},
    input,
    keywords::Patterns,
    parameter,
    path::{self, Routes, Template},
    request::{Api, Operation},
    reserved::Reserved,
    text::{essence, is_json, prose, shorten},
};

const MAX_OPERATIONS: usize = 10_000;
const METHODS: [&str; 8] = ["get", "head", "post", "put", "patch", "delete", "options", "trace"];
const MAX_NAME_CHARS: usize = 200;
const MAX_TITLE_CHARS: usize = 120;
const MAX_DESCRIPTION_BYTES: usize = 1200;

/// What the config says of a document.
#[derive(Default)]
pub struct Options<'a> {
    /// In place of the path in `servers` or `basePath`.
    pub base_path: Option<&'a str>,
    /// Path parameters whose slashes are sent as they are.
    pub keep_slashes: &'a [String],
    /// Headers that the gateway sets for this app.
    pub own_headers: &'a [String],
    /// Arguments that the gateway adds to a tool.
    pub own_arguments: &'a [&'a str],
}

/// An operation that has been found, and not yet read.
pub struct Found<'a> {
    /// Its `operationId`, or else its method and path in words.
    pub id: String,
    /// The same, made unique.
    pub name: String,
    method: Method,
    path: &'a str,
    item: &'a Value,
    declared: &'a Value,
}

pub struct Reader<'a> {
    document: &'a Document,
    options: &'a Options<'a>,
    api: Arc<Api>,
    patterns: Patterns,
}

impl<'a> Reader<'a> {
    /// Also returns every operation, in the document's order.
    pub fn new(
        document: &'a Document,
        options: &'a Options<'a>,
    ) -> Result<(Self, Vec<Found<'a>>), String> {
        let found = find(document)?;
        let mut routes = Routes::default();
        for operation in &found {
            if let Ok(template) = template(document, options, operation) {
                document.spend(64 * operation.path.len())?;
                routes.add(&operation.method, template);
            }
        }
        let reserved = Reserved::new(document, options.own_headers);
        let api = Arc::new(Api { routes, reserved, keep_slashes: options.keep_slashes.into() });
        Ok((Self { document, options, api, patterns: Patterns::default() }, found))
    }

    /// The error says why the operation is left out.
    pub fn read(&mut self, found: &Found<'a>) -> Result<(Tool, Operation), String> {
        let Self { document, options, .. } = *self;
        let Found { method, item, declared, .. } = found;
        document.resolve(item)?;
        if !declared.is_object() {
            return Err("it is not an object".into());
        } else if method == Method::TRACE {
            return Err("TRACE would show the agent the request's credentials".into());
        }
        let is_read = matches!(*method, Method::GET | Method::HEAD);
        let template = template(document, options, found)?;
        let all = parameter::declared(document, item, declared)?;
        let mut body = match body::describe(document, declared, &all, &self.api.reserved) {
            Ok(Some(described)) if is_read && described.body.is_required => {
                return Err(format!("it needs a body, which a {method} request cannot have"));
            }
            _ if is_read => None,
            described => described?,
        };
        let taken = [options.own_arguments, if body.is_some() { &[BODY] } else { &[] }].concat();
        let parameters =
            parameter::arguments(document, &all, &template, &self.api.reserved, &taken)?;
        let (input_schema, full_schema) =
            input::schema(document, &mut self.patterns, &parameters, body.as_mut())?;

        let either = |key| declared.get(key).unwrap_or(&item[key]);
        let summary = prose(either("summary"), MAX_DESCRIPTION_BYTES / 4);
        let details = Some(prose(either("description"), MAX_DESCRIPTION_BYTES));
        let details = details.filter(|details| *details != summary).unwrap_or_default();
        let tool = Tool {
            name: found.name.clone(),
            title: (!summary.is_empty()).then(|| shorten(&summary, MAX_TITLE_CHARS).into()),
            description: description(found, &summary, &details),
            input_schema,
            annotations: Annotations { read_only_hint: is_read, ..Annotations::default() },
            person_only: false,
        };
        let operation = Operation {
            method: method.clone(),
            template,
            parameters: parameters.into_iter().map(|it| it.parameter).collect(),
            body: body.map(|it| it.body),
            full_schema,
            accept: accept(document, declared),
            title: tool.title.clone().unwrap_or_else(|| found.route()),
            details: shorten(&details, 400).into(),
            api: self.api.clone(),
        };
        Ok((tool, operation))
    }
}

impl<'a> Found<'a> {
    fn new(method: &str, path: &'a str, item: &'a Value, declared: &'a Value) -> Self {
        let id = match declared["operationId"].as_str() {
            Some(id) if !id.is_empty() => shorten(id, MAX_NAME_CHARS).into_owned(),
            _ => name_from_route(method, &shorten(path, MAX_NAME_CHARS)),
        };
        let method = method.to_uppercase().parse().expect("it is one of METHODS");
        Self { name: id.clone(), id, method, path, item, declared }
    }

    /// Such as `GET /pets/{id}`.
    pub fn route(&self) -> String {
        format!("{} {}", self.method, shorten(self.path, MAX_NAME_CHARS))
    }
}

fn find(document: &Document) -> Result<Vec<Found<'_>>, String> {
    let mut found = Vec::new();
    for (path, item) in entries(&document.root["paths"]).filter(|it| !it.0.starts_with("x-")) {
        match document.resolve(item) {
            Ok(item) => found.extend(
                METHODS
                    .iter()
                    .filter_map(|method| Some(Found::new(method, path, item, item.get(method)?))),
            ),
            // Its methods are unknown. Reading this one reports why.
            Err(_) => found.push(Found::new("get", path, item, &Value::Null)),
        }
        if found.len() > MAX_OPERATIONS {
            return Err(format!("it has more than {MAX_OPERATIONS} operations"));
        }
    }
    let mut uses = HashMap::<String, usize>::new();
    found.iter().for_each(|it| *uses.entry(it.id.clone()).or_default() += 1);
    // Each gets a suffix, so that no name passes to another operation when their order changes.
    for shared in found.iter_mut().filter(|it| uses[&it.id] > 1) {
        let digest = Digest::of_bytes(format!("{} {}", shared.method, shared.path)).to_string();
        shared.name = format!("{}_{}", shared.id, &digest[digest.len() - 6..]);
    }
    Ok(found)
}

/// `GET /realms/{realm}/users/{id}` is `get_realms_users_by_id`.
fn name_from_route(method: &str, path: &str) -> String {
    let mut segments: Vec<_> = path.split('/').filter(|it| !it.is_empty()).collect();
    let last = segments.pop().unwrap_or_default().replace('{', " by ");
    segments.retain(|segment| !segment.starts_with('{'));
    let text = format!("{method} {} {last}", segments.join(" "));
    let words = text.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    words.collect::<Vec<_>>().join("_")
}

fn template(document: &Document, options: &Options, found: &Found) -> Result<Template, String> {
    match options.base_path {
        Some(base) => Template::new(base, found.path),
        None => Template::new(&path::base(document, found.item, found.declared)?, found.path),
    }
}

fn description(found: &Found, summary: &str, details: &str) -> String {
    let deprecated = if found.declared["deprecated"] == true { "Deprecated." } else { "" };
    let parts = [deprecated, summary, details].into_iter().filter(|part| !part.is_empty());
    let mut text: String = parts.flat_map(|part| [part, "\n"]).collect();
    if text.len() > MAX_DESCRIPTION_BYTES {
        text.truncate(text.floor_char_boundary(MAX_DESCRIPTION_BYTES));
        text += "…\n";
    }
    text + &found.route()
}

/// JSON, if the operation can answer in it.
fn accept(document: &Document, operation: &Value) -> HeaderValue {
    let produces = items(operation.get("produces").unwrap_or(&document.root["produces"]));
    let successes = entries(&operation["responses"]).take(32).filter(|it| it.0.starts_with('2'));
    let contents = successes.filter_map(|(_, response)| document.resolve(response).ok());
    let kinds = contents.flat_map(|response| entries(&response["content"]).map(|(kind, _)| kind));
    let kinds = kinds.chain(produces.iter().filter_map(Value::as_str)).take(32);
    let json =
        kinds.filter(|kind| kind.len() < 200 && !kind.contains('*') && is_json(&essence(kind)));
    let best = json.min_by_key(|kind| *kind != "application/json");
    best.and_then(|kind| kind.try_into().ok()).unwrap_or(HeaderValue::from_static("*/*"))
}
