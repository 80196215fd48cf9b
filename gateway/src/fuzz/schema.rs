//! A line with a value, and then the `$defs` whose `body` the value should fit.

use loggia_protocol::strict_json;
use serde_json::json;

use crate::tools::{
    VettedTool,
    source::openapi::{
        document::Document,
        operations::{Options, Reader},
    },
};

pub fn check(input: &[u8]) -> Option<()> {
    // OpenAPI gives these a meaning that JSON Schema does not.
    let text = str::from_utf8(input).ok().filter(|it| !it.contains("readOnly"))?;
    let (value, definitions) = text.split_once('\n').filter(|_| !text.contains("binary"))?;
    let arguments = json!({ "body": strict_json::parse(value.as_bytes()).ok()? });
    let definitions = strict_json::parse(definitions.as_bytes()).ok()?;

    let body = json!({ "$ref": "#/$defs/body" });
    let schema = json!({ "type": "object", "properties": { "body": body }, "$defs": definitions });
    let original = json!({ "name": "a", "description": "A", "inputSchema": schema });
    VettedTool::parse("app", &original.to_string()).ok()?.check_arguments(&arguments).ok()?;

    let request =
        json!({ "required": true, "content": { "application/json": { "schema": body } } });
    let paths = json!({ "/": { "post": { "requestBody": request } } });
    let document = json!({ "openapi": "3.1.0", "paths": paths, "$defs": definitions });
    let (document, options) =
        (Document::parse(document.to_string().as_bytes()), Options::default());
    let document = document.unwrap();
    let (mut reader, found) = Reader::new(&document, &options).unwrap();
    let (tool, _) = reader.read(&found[0]).ok()?;
    let converted = VettedTool::parse("app", &json!(tool).to_string()).unwrap();
    assert_eq!(converted.check_arguments(&arguments), Ok(()), "{}", tool.input_schema);
    Some(())
}
