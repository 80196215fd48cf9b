//! The checks that make a [`VettedTool`] of an app's descriptor.

use std::sync::{Arc, OnceLock};

use loggia_protocol::{Tool, strict_json};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{ID_ARGUMENT, VettedTool, union};
use crate::{
    audit::kept::Secrets,
    base::{
        json,
        tool_name::{GATEWAY, MAX_CHARS, ToolName},
    },
    tools::trim::{self, FIELDS_ARGUMENT},
};

const MAX_NAME_CHARS: usize = 256;
const MAX_DESCRIPTOR_BYTES: usize = 16 * 1024;
const NOT_AN_OBJECT: &str = r#"its schema must have "type": "object""#;

impl VettedTool {
    /// The error says why the tool is dropped.
    pub fn parse(app: &str, descriptor: &str) -> Result<Self, String> {
        Self::parse_strictly(app, descriptor, false)?.with_compiled_schema()
    }

    pub fn parse_imported(app: &str, descriptor: &str) -> Result<Self, String> {
        Self::parse_strictly(app, descriptor, true)?.with_compiled_schema()
    }

    /// The gateway wrote this tool's schema itself, so compiling it can wait for the first call.
    pub fn parse_generated(app: &str, descriptor: &str) -> Result<Self, String> {
        Self::parse_strictly(app, descriptor, true)
    }

    fn with_compiled_schema(self) -> Result<Self, String> {
        self.compiled().map_err(String::from)?;
        Ok(self)
    }

    fn parse_strictly(app: &str, descriptor: &str, is_imported: bool) -> Result<Self, String> {
        let declared = declared(&bounded(descriptor)?)?;
        let tool = Self::fit_for_clients(app, json!(declared), declared, is_imported)?;
        if tool.declared.description.trim().is_empty() {
            return Err("its description is empty".into());
        }
        if app != GATEWAY && tool.has_own_approval_id {
            return Err("its schema has the property `approval_id`, which is the gateway's".into());
        }
        if tool.declared.input_schema["type"] != "object"
            && !union::is_at_root(&tool.declared.input_schema)
        {
            return Err(NOT_AN_OBJECT.into());
        }
        Ok(tool)
    }

    /// A tool that works in its app alone works here, and is listed as the app wrote it, unless it
    /// would make a client refuse every app's tools.
    pub fn parse_from_page(app: &str, descriptor: &str) -> Result<Self, String> {
        let mut listed = bounded(descriptor)?;
        let fields = listed.as_object_mut().ok_or("its descriptor is not an object")?;
        fields.retain(|key, _| {
            ["name", "title", "description", "inputSchema", "outputSchema", "annotations"]
                .contains(&key.as_str())
        });
        let declared = declared(&listed)?;
        if declared.description.is_empty() {
            // A form may have none, but a script cannot register such a tool.
            listed["description"] = json!(declared.name);
        }
        Self::fit_for_clients(app, listed, declared, false)
    }

    fn fit_for_clients(
        app: &str,
        mut listed: Value,
        declared: Tool,
        is_imported: bool,
    ) -> Result<Self, String> {
        // A name of dots would be a path's `.` or `..`.
        if declared.name.trim_matches('.').is_empty()
            || declared.name.chars().count() > MAX_NAME_CHARS
        {
            return Err(format!(
                "its name must be 1 to {MAX_NAME_CHARS} characters, and not only dots"
            ));
        }
        let name = ToolName::new(app, &declared.name);
        if name.len() > MAX_CHARS {
            return Err(format!(
                "the app's id leaves no room for its name in {MAX_CHARS} characters"
            ));
        }
        check_shape(&declared.input_schema)?;
        if let Some(flat) = union::flattened(&declared.input_schema) {
            listed["inputSchema"] = flat;
        }
        let has = |property| listed["inputSchema"]["properties"].get(property).is_some();
        let has_own_approval_id = has(ID_ARGUMENT);
        let takes_fields =
            is_imported && declared.annotations.read_only_hint && !has(FIELDS_ARGUMENT);
        if takes_fields {
            listed["inputSchema"]["properties"][FIELDS_ARGUMENT] = trim::fields_schema();
        }
        listed["name"] = json!(name);
        listed["app"] = json!(app);
        Ok(Self {
            name,
            has_secret_fields: Secrets::are_marked_in(&declared.input_schema),
            declared: declared.into(),
            listed: json::raw(&listed),
            is_imported,
            has_own_approval_id,
            takes_fields,
            schema: Arc::default(),
            approvable: OnceLock::new(),
        })
    }
}

/// The error names the field at fault.
fn declared(descriptor: &Value) -> Result<Tool, String> {
    serde_path_to_error::deserialize(descriptor).map_err(|cause| cause.to_string())
}

fn bounded(descriptor: &str) -> Result<Value, String> {
    if descriptor.len() > MAX_DESCRIPTOR_BYTES {
        return Err("its descriptor is larger than 16 KiB".into());
    }
    let descriptor: Value = json::parse(descriptor).map_err(|e| e.to_string())?;
    if depth(&descriptor) > strict_json::MAX_DEPTH + 1 {
        return Err(format!("its schema nests deeper than {} levels", strict_json::MAX_DEPTH));
    }
    Ok(descriptor)
}

fn check_shape(schema: &Value) -> Result<(), String> {
    if !schema.is_object() || schema.get("type").is_some_and(|kind| kind != "object") {
        return Err(NOT_AN_OBJECT.into());
    }
    if schema.get("properties").is_some_and(|properties| !properties.is_object()) {
        return Err("its schema cannot be used: `properties` is not an object".into());
    }
    if has_remote_reference(schema) {
        return Err("its schema cannot be used: a `$ref` names an address to fetch".into());
    }
    Ok(())
}

fn has_remote_reference(schema: &Value) -> bool {
    match schema {
        Value::Array(items) => items.iter().any(has_remote_reference),
        Value::Object(entries) => {
            schema["$ref"].as_str().is_some_and(|target| target.contains("://"))
                || entries.values().any(has_remote_reference)
        }
        _ => false,
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(entries) => 1 + entries.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// The `name` in a descriptor, which need not pass any check.
pub fn name_in(descriptor: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct Named {
        name: String,
    }
    json::parse(descriptor).ok().map(|Named { name }| name)
}
