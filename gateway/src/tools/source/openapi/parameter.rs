//! An operation's parameters, and the argument that stands for each.

use std::collections::{HashMap, HashSet};

use http::HeaderName;
use serde_json::Value;

use super::{
    document::{Document, entries, items},
    path::Template,
    reserved::Reserved,
    style::Style,
    text::{essence, is_json, shorten},
};

const MAX_PARAMETERS: usize = 2000;
const MAX_NAME_BYTES: usize = 256;
/// Model APIs take `[A-Za-z0-9_.-]{1,64}` as an argument's name.
const MAX_ARGUMENT_CHARS: usize = 64;
/// What a parameter costs to read and to keep.
const WORK: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Location {
    Path,
    Query,
    Header,
}

#[derive(Debug)]
pub struct Parameter {
    /// As the app knows it.
    pub name: String,
    /// As the agent knows it.
    pub argument: String,
    pub location: Location,
    pub style: Style,
    pub is_required: bool,
}

/// A parameter with what the document says of its value.
pub struct Described<'a> {
    pub parameter: Parameter,
    pub schema: &'a Value,
    pub description: &'a Value,
}

/// The Parameter Objects of a path and of its operation, which overrides them.
pub fn declared<'a>(
    document: &'a Document,
    item: &'a Value,
    operation: &'a Value,
) -> Result<Vec<&'a Value>, String> {
    let lists = [item, operation].map(|level| items(&level["parameters"]));
    if lists.iter().any(|list| list.len() > MAX_PARAMETERS) {
        return Err(format!("it has more than {MAX_PARAMETERS} parameters"));
    }
    let (mut all, mut positions) = (Vec::new(), HashMap::new());
    for parameter in lists.into_iter().flatten() {
        document.spend(WORK)?;
        let parameter = document.resolve(parameter)?;
        let name = parameter["name"].as_str().filter(|it| (1..=MAX_NAME_BYTES).contains(&it.len()));
        let (Some(name), Some(location)) = (name, parameter["in"].as_str()) else {
            return Err("a parameter has no usable `name` or `in`".into());
        };
        let name = if location == "header" { name.to_ascii_lowercase() } else { name.into() };
        match *positions.entry((name, shorten(location, 20))).or_insert(all.len()) {
            at if at < all.len() => all[at] = parameter,
            _ => all.push(parameter),
        }
    }
    Ok(all)
}

/// Those that an agent may set. No argument gets one of the `taken` names.
pub fn arguments<'a>(
    document: &Document,
    declared: &[&'a Value],
    template: &Template,
    reserved: &Reserved,
    taken: &[&str],
) -> Result<Vec<Described<'a>>, String> {
    static UNDECLARED: Value = Value::Null;
    let mut all = Vec::new();
    for (at, variable) in template.variables.iter().enumerate() {
        if !template.variables[..at].contains(variable) {
            let found = declared.iter().find(|it| it["name"] == **variable && it["in"] == "path");
            all.push(describe(document, variable, Location::Path, found.unwrap_or(&&UNDECLARED))?);
        }
    }
    for parameter in declared {
        let name = parameter["name"].as_str().unwrap_or_default();
        let location = match parameter["in"].as_str().unwrap_or_default() {
            "query" if !reserved.has_query(name) => Location::Query,
            "header" if !reserved.has_header(name) => Location::Header,
            "path" | "query" | "header" | "cookie" => continue,
            "body" | "formData" if document.is_swagger => continue,
            other => return Err(format!("the parameter `{name}` is in `{}`", shorten(other, 40))),
        };
        all.push(describe(document, name, location, parameter)?);
    }
    name_arguments(&mut all, taken);
    Ok(all)
}

fn describe<'a>(
    document: &Document,
    name: &str,
    location: Location,
    declared: &'a Value,
) -> Result<Described<'a>, String> {
    if location == Location::Header && HeaderName::try_from(name).is_err() {
        return Err(format!("`{name}` cannot be a header's name"));
    }
    let default = if location == Location::Query { "form" } else { "simple" };
    let (style, schema) = match entries(&declared["content"]).next() {
        Some((kind, content)) if is_json(&essence(&shorten(kind, 200))) => {
            (Ok(Style::Json), &content["schema"])
        }
        Some((_, content)) => (Style::of_openapi(&Value::Null, default), &content["schema"]),
        None if document.is_swagger => {
            (Style::of_swagger(declared), declared.get("schema").unwrap_or(declared))
        }
        None => (Style::of_openapi(declared, default), &declared["schema"]),
    };
    let parameter = Parameter {
        name: name.into(),
        argument: String::new(),
        location,
        style: style.map_err(|why| format!("the parameter `{name}` cannot be written: {why}"))?,
        is_required: location == Location::Path || declared["required"] == true,
    };
    Ok(Described { parameter, schema, description: &declared["description"] })
}

/// A parameter keeps its own name if it can. The others are named after those have chosen.
fn name_arguments(all: &mut [Described], taken: &[&str]) {
    let mut taken: HashSet<String> = taken.iter().map(|name| (*name).into()).collect();
    for Described { parameter, .. } in &mut *all {
        let name = &parameter.name;
        let is_valid = (1..=MAX_ARGUMENT_CHARS).contains(&name.len()) && name.chars().all(is_plain);
        if is_valid && taken.insert(name.clone()) {
            parameter.argument = name.clone();
        }
    }
    for (at, Described { parameter, .. }) in all.iter_mut().enumerate() {
        if parameter.argument.is_empty() {
            let plain = plain_name(&parameter.name);
            let placed = format!("{plain}_{:?}", parameter.location).to_lowercase();
            let numbered = (at..).map(|number| format!("{plain}_{number}"));
            let mut candidates = [plain.clone(), placed].into_iter().chain(numbered);
            parameter.argument = candidates.find(|it| taken.insert(it.clone())).unwrap_or_default();
        }
    }
}

fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '.' | '-')
}

/// `ids[]` becomes `ids`, `filter[state]` `filter_state`, and `StartTime<` `StartTime_lt`.
fn plain_name(name: &str) -> String {
    let name = name.replace('<', " lt ").replace('>', " gt ").replace('!', " not ");
    let words: Vec<_> = name.split(|it| !is_plain(it)).filter(|word| !word.is_empty()).collect();
    let mut plain = if words.is_empty() { "parameter".into() } else { words.join("_") };
    plain.truncate(MAX_ARGUMENT_CHARS - "_header".len());
    plain
}
