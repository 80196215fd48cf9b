//! From a document to its tools, and from a tool's arguments to a request.

mod answers;
mod documents;
mod requests;
mod round_trip;
mod schemas;

use bytes::Bytes;
use http::Request;
use loggia_protocol::{Refusal, Tool};
use serde_json::{Value, json};

use super::{
    document::Document,
    operations::{Options, Reader},
    request::Operation,
};
use crate::tools::VettedTool;

struct Offered {
    tool: Tool,
    vetted: VettedTool,
    operation: Operation,
}

/// Each operation as a tool that has passed the gateway's vetting, or why it is left out.
fn read_with(text: &str, options: &Options) -> Result<Vec<Result<Offered, String>>, String> {
    let document = Document::parse(text.as_bytes())?;
    let (mut reader, found) = Reader::new(&document, options)?;
    let offered = |(tool, operation): (Tool, _)| {
        let vetted = VettedTool::parse("app", &json!(tool).to_string()).unwrap();
        Offered { tool, vetted, operation }
    };
    Ok(found.iter().map(|it| reader.read(it).map(offered)).collect())
}

fn read(document: &Value) -> Vec<Result<Offered, String>> {
    read_with(&document.to_string(), &Options::default()).unwrap()
}

fn first(document: &Value) -> Offered {
    read(document).remove(0).unwrap()
}

fn openapi(paths: Value) -> Value {
    json!({ "openapi": "3.0.3", "paths": paths })
}

fn swagger(paths: Value) -> Value {
    json!({ "swagger": "2.0", "paths": paths })
}

/// A document with one operation, `POST /x`.
fn posting(media_type: &str, content: Value) -> Value {
    openapi(json!({ "/x": { "post": { "requestBody": { "content": { media_type: content } } } } }))
}

fn query(name: &str) -> Value {
    json!({ "name": name, "in": "query", "schema": { "type": "string" } })
}

impl Offered {
    fn arguments(&self) -> Vec<&str> {
        let properties = self.tool.input_schema["properties"].as_object().unwrap();
        properties.keys().map(String::as_str).collect()
    }

    fn call(&self, arguments: Value) -> Result<Request<Bytes>, Refusal> {
        self.vetted.check_arguments(&arguments)?;
        self.operation.request(&arguments)
    }

    fn target(&self, arguments: Value) -> String {
        self.call(arguments).unwrap().uri().to_string()
    }

    /// The field that the refusal names.
    fn refuses(&self, arguments: Value) -> String {
        let refusal = self.call(arguments).unwrap_err();
        assert_eq!(refusal.code, "invalid_arguments");
        refusal.data.unwrap()["field"].as_str().unwrap().into()
    }
}
