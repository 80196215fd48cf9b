//! An operation's path template, and the check that arguments keep a request on it.

use std::{collections::HashMap, sync::OnceLock};

use http::Method;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use serde_json::Value;

use super::document::{Document, entries};
use crate::base::path;

const MAX_TEMPLATE_BYTES: usize = 1024;
/// What a document may write in a path, and a request line may not.
const ESCAPED: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\\').add(b'^').add(b'`').add(b'|');

#[derive(Debug)]
pub struct Template {
    /// The text before, between and after the variables, with the base path.
    literals: Vec<String>,
    pub variables: Vec<String>,
    /// Some documents tell operations apart by a fixed query, as in `/files?action=copy`.
    pub query: String,
    /// For each segment, the decoded text around its variables.
    segments: Vec<Vec<String>>,
    /// The routes that could take some of its paths, worked out at its first call.
    rivals: OnceLock<Vec<usize>>,
}

impl Template {
    pub fn new(base: &str, path: &str) -> Result<Self, String> {
        if base.len() + path.len() > MAX_TEMPLATE_BYTES {
            return Err(format!("its path is longer than {MAX_TEMPLATE_BYTES} bytes"));
        }
        let path = path.split('#').next().unwrap_or_default();
        let (path, query) = path.split_once('?').unwrap_or((path, ""));
        let joined = format!("{}/{}", base.trim_end_matches('/'), path.trim_start_matches('/'));
        let joined = format!("/{}", joined.trim_start_matches('/'));
        let (mut literals, mut variables, mut rest) = (Vec::new(), Vec::new(), joined.as_str());
        while let Some((literal, after)) = rest.split_once('{') {
            let (variable, after) = after.split_once('}').ok_or("its path has an unclosed `{`")?;
            literals.push(utf8_percent_encode(literal, ESCAPED).to_string());
            variables.push(variable.to_owned());
            rest = after;
        }
        literals.push(utf8_percent_encode(rest, ESCAPED).to_string());
        if query.contains('{') || literals.iter().any(|literal| literal.contains('}')) {
            return Err("its path is not a valid template".into());
        }
        if path::check(&literals.join("x")).is_err() {
            return Err("its path has a `..` or `_loggia` segment".into());
        }
        let around = |segment: &str| segment.split('{').map(decoded).collect();
        let segments = literals.join("{").split('/').filter(is_named).map(around).collect();
        let query = utf8_percent_encode(query, ESCAPED).to_string();
        Ok(Self { literals, variables, query, segments, rivals: OnceLock::new() })
    }

    /// The path with `write(variable)` in the place of each variable.
    pub fn fill<E>(&self, mut write: impl FnMut(&str) -> Result<String, E>) -> Result<String, E> {
        let mut path = self.literals[0].clone();
        for (variable, literal) in self.variables.iter().zip(&self.literals[1..]) {
            path += &write(variable)?;
            path += literal;
        }
        Ok(path)
    }

    fn matches(&self, segments: &[&str]) -> bool {
        // From the end, where an API's paths differ.
        self.segments.len() == segments.len()
            && self.segments.iter().zip(segments).rev().all(|(around, it)| fits(around, it))
    }

    fn could_take_from(&self, other: &Self) -> bool {
        let mut pairs = self.segments.iter().zip(&other.segments);
        self.segments.len() == other.segments.len()
            && pairs.all(|(ours, theirs)| theirs.len() > 1 || ours.len() > 1 || ours == theirs)
            && self.precedence().gt(other.precedence())
    }

    /// Routers prefer a fixed segment to a partly fixed one, and that to a variable.
    fn precedence(&self) -> impl Iterator<Item = (bool, usize)> {
        self.segments.iter().map(|around| (around.len() == 1, around.iter().map(String::len).sum()))
    }
}

fn fits(around: &[String], segment: &str) -> bool {
    let [first, between @ .., last] = around else { return around[0] == segment };
    let inner = segment.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    let after = |rest, literal: &String| Some(str::split_once(rest, literal.as_str())?.1);
    inner.and_then(|inner| between.iter().try_fold(inner, after)).is_some()
}

/// As a server reads it that decodes before it routes, and ignores case.
fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().to_lowercase()
}

fn is_named(segment: &&str) -> bool {
    !matches!(segment.trim(), "" | ".")
}

/// Refuses a variable's escaped text if a server could read it as no segment, or as another's.
pub fn check_value(text: &str) -> Result<(), &'static str> {
    let reading = decoded(text);
    let segments = || reading.split(['/', '\\']);
    if path::check(text).is_err() || segments().any(|segment| segment.trim() == ".") {
        return Err("a path cannot have `.`, `..` or `_loggia` as a segment");
    }
    if reading.contains(char::is_control) {
        return Err("a path cannot have a control character");
    }
    segments().find(is_named).map(drop).ok_or("it is part of the path, and cannot be empty")
}

/// The path of every operation in the document, offered or not.
#[derive(Default)]
pub struct Routes(HashMap<Method, Vec<Template>>);

impl Routes {
    pub fn add(&mut self, method: &Method, template: Template) {
        self.0.entry(routed_as(method).clone()).or_default().push(template);
    }

    /// Whether a server could give `path` to another operation than the one it was made from:
    /// `/user/{name}` with `logout` or `logout.json`, or `/files/{id}` with `7%2Fshare`.
    pub fn has_rival(&self, method: &Method, own: &Template, path: &str) -> bool {
        let routes = self.0.get(routed_as(method)).map_or(&[][..], Vec::as_slice);
        let reading = decoded(path);
        let segments: Vec<_> = reading.split(['/', '\\']).filter(is_named).collect();
        let mut without_format = segments.clone();
        if let Some(last) = without_format.last_mut() {
            *last = last.rsplit_once('.').map_or(last, |(stem, _)| stem);
        }
        let matches = |route: &Template| route.matches(&segments) || route.matches(&without_format);
        if segments.len() != own.segments.len() {
            // A router may let a last variable take the rest of the path.
            let takes_rest = |route: &Template| {
                route.segments.len() > own.segments.len()
                    && route.segments.last().is_some_and(|last| last.len() > 1)
                    && segments.get(..route.segments.len()).is_some_and(|it| route.matches(it))
            };
            return routes.iter().any(|route| matches(route) || takes_rest(route));
        }
        let rivals = own.rivals.get_or_init(|| {
            (0..routes.len()).filter(|at| routes[*at].could_take_from(own)).collect()
        });
        rivals.iter().any(|at| matches(&routes[*at]))
    }
}

fn routed_as(method: &Method) -> &Method {
    if method == Method::HEAD { &Method::GET } else { method }
}

/// What comes before an operation's path. A server's host is never used.
pub fn base(document: &Document, item: &Value, operation: &Value) -> Result<String, String> {
    let levels = [operation, item, &document.root];
    let server = levels.into_iter().find_map(|level| level["servers"].get(0));
    let server = server.unwrap_or(&Value::Null);
    let url = if document.is_swagger { &document.root["basePath"] } else { &server["url"] };
    let url = url.as_str().unwrap_or_default();
    let short = |text: &str| match text.len() <= MAX_TEMPLATE_BYTES {
        true => Ok(text.to_owned()),
        false => Err("its server's URL is too long"),
    };
    let mut url = short(url)?;
    for (name, variable) in entries(&server["variables"]).take(16) {
        let default = short(variable["default"].as_str().unwrap_or_default())?;
        url = short(&url.replace(&format!("{{{}}}", short(name)?), &default))?;
    }
    let path = match url.split_once("//") {
        Some((scheme, rest)) if !document.is_swagger && !scheme.contains('/') => {
            rest.find('/').map_or("", |at| &rest[at..])
        }
        _ => url.strip_prefix('.').filter(|it| !it.starts_with('.')).unwrap_or(&url),
    };
    if path.contains(['{', '?', '#']) {
        return Err("its server's URL has a query, or a variable with no default".into());
    }
    Ok(path.into())
}
