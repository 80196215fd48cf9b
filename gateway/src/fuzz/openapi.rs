//! A line of arguments, and then a document whose every operation is called with them.

use std::collections::HashSet;

use bytes::Bytes;
use http::{Request, header};
use loggia_protocol::strict_json;
use serde_json::{Value, json};
use url::Url;

use crate::{
    base::path,
    tools::{
        ID_ARGUMENT, VettedTool,
        source::openapi::{
            document::Document,
            operations::{Options, Reader},
        },
    },
};

const RESERVED_HEADERS: [&str; 5] =
    ["authorization", "cookie", "host", "transfer-encoding", "x-http-method-override"];

pub fn check(input: &[u8]) -> Option<()> {
    let (arguments, document) = str::from_utf8(input).ok()?.split_once('\n')?;
    let arguments = strict_json::parse(arguments.as_bytes()).ok()?;
    let document = Document::parse(document.as_bytes()).ok()?;
    let options = Options { own_arguments: &[ID_ARGUMENT], ..Options::default() };
    let (mut reader, found) = Reader::new(&document, &options).ok()?;

    let (mut names, mut sent) = (HashSet::new(), None);
    for (tool, operation) in found.iter().filter_map(|it| reader.read(it).ok()) {
        assert!(names.insert(tool.name.clone()), "two tools are named {}", tool.name);
        if let Err(why) = VettedTool::parse_imported("app", &json!(tool).to_string()) {
            assert!(why.starts_with("its name"), "{why}: {}", tool.input_schema);
        }
        let Ok(request) = operation.request(&arguments) else { continue };
        assert_well_formed(&request);
        if let Ok(harmless) = operation.request(&without_text(&arguments)) {
            assert_eq!(shape(&request), shape(&harmless), "{}", request.uri());
        }
        sent = Some(());
    }
    sent
}

fn assert_well_formed(request: &Request<Bytes>) {
    let (target, headers) = (request.uri(), request.headers());
    assert!(target.authority().is_none() && path::check(target.path()).is_ok(), "{target}");
    let url = Url::parse("http://app").unwrap().join(&target.to_string()).unwrap();
    assert!(url.host_str() == Some("app") && url.fragment().is_none(), "{target}");
    assert!(RESERVED_HEADERS.iter().all(|name| !headers.contains_key(*name)), "{headers:?}");
    let length = headers.get(header::CONTENT_LENGTH).map_or("0", |it| it.to_str().unwrap());
    assert_eq!(length, request.body().len().to_string());
}

/// What only the document and the arguments' structure may decide.
fn shape(request: &Request<Bytes>) -> (usize, Vec<String>) {
    let query = request.uri().query().unwrap_or_default();
    let fields = form_urlencoded::parse(query.as_bytes()).map(|(name, _)| name.into_owned());
    let headers = request.headers().keys().filter(|name| *name != header::CONTENT_LENGTH);
    let names = fields.chain(headers.map(ToString::to_string));
    (request.uri().path().matches(['/', '\\', ';']).count(), names.collect())
}

fn without_text(value: &Value) -> Value {
    match value {
        Value::String(_) => "x".into(),
        Value::Array(items) => items.iter().map(without_text).collect(),
        Value::Object(entries) => entries.iter().map(|(key, it)| (key, without_text(it))).collect(),
        other => other.clone(),
    }
}
