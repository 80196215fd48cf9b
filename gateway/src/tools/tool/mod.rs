//! A tool that the gateway has vetted: safe to register, with its schema compiled.

pub mod fan_out;
mod formats;
mod lookaround;
mod schema;
mod union;

use std::{
    borrow::Cow,
    sync::{Arc, OnceLock},
};

use loggia_protocol::{Refusal, Tool, strict_json};
use serde::Deserialize;
use serde_json::{Value, json};

use self::schema::Schema;
use super::{
    ToolResult,
    trim::{self, FIELDS_ARGUMENT},
};
use crate::{
    apps::AppAccess,
    base::{
        json::{self, Json},
        tool_name::{GATEWAY, MAX_CHARS, ToolName},
    },
    config::rules::{Subject, User},
    identity::session::Person,
};

/// The argument with which a call names its approval.
pub const ID_ARGUMENT: &str = "approval_id";
/// Of the name that an app declares.
const MAX_NAME_CHARS: usize = 256;
const MAX_DESCRIPTOR_BYTES: usize = 16 * 1024;
const NOT_AN_OBJECT: &str = r#"its schema must have "type": "object""#;

pub struct VettedTool {
    pub name: ToolName,
    /// As the app declared it.
    pub declared: Arc<Tool>,
    /// As the surface lists it.
    pub listed: Json,
    /// From an OpenAPI document or an MCP server, whose results are made to fit a model.
    pub is_imported: bool,
    /// Only a page tool can. The argument is then the app's, and no call of it can be approved.
    pub has_own_approval_id: bool,
    /// Whether `result_fields` is among its arguments, as the gateway's.
    takes_fields: bool,
    /// A page tool's or a generated one is compiled only when a call needs it.
    schema: Arc<OnceLock<Result<Schema, String>>>,
    approvable: OnceLock<Arc<Self>>,
}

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
        let declared: Tool =
            serde_json::from_value(bounded(descriptor)?).map_err(|e| e.to_string())?;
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
        let declared = Tool::deserialize(&listed).map_err(|e| e.to_string())?;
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
            declared: declared.into(),
            listed: json::raw(&listed),
            is_imported,
            has_own_approval_id,
            takes_fields,
            schema: Arc::default(),
            approvable: OnceLock::new(),
        })
    }

    /// The same tool, listed with `approval_id` in its schema.
    pub fn approvable(&self) -> &Arc<Self> {
        self.approvable.get_or_init(|| {
            let mut listed = json!(self.listed);
            // An agent may discard a result that does not fit, as `approval_required` would not.
            listed.as_object_mut().and_then(|fields| fields.shift_remove("outputSchema"));
            if !self.has_own_approval_id {
                let schema = &mut listed["inputSchema"];
                schema["type"] = json!("object");
                schema["properties"][ID_ARGUMENT] = json!({
                    "type": "string",
                    "description": "Leave out at first. After approval_required, repeat with its id.",
                });
            }
            Arc::new(Self {
                name: self.name.clone(),
                declared: self.declared.clone(),
                listed: json::raw(&listed),
                schema: self.schema.clone(),
                approvable: OnceLock::new(),
                ..*self
            })
        })
    }

    /// `arguments` without the gateway's own.
    pub fn for_app<'a>(&self, arguments: &'a Value) -> Cow<'a, Value> {
        let mut arguments = Cow::Borrowed(arguments);
        if self.takes_fields && arguments.get(FIELDS_ARGUMENT).is_some() {
            arguments.to_mut().as_object_mut().map(|it| it.shift_remove(FIELDS_ARGUMENT));
        }
        arguments
    }

    pub fn fit_result(&self, result: &mut ToolResult, arguments: &Value) {
        if self.is_imported {
            trim::fit(result, &self.fields(arguments).unwrap_or_default(), !self.is_changing());
        }
    }

    fn fields<'a>(&self, arguments: &'a Value) -> Result<Vec<&'a str>, Refusal> {
        let named = arguments.get(FIELDS_ARGUMENT).filter(|it| self.takes_fields && !it.is_null());
        let fields = named.map_or(Ok(Vec::new()), Vec::deserialize).ok();
        fields.filter(|it| it.len() <= trim::MAX_FIELDS).ok_or_else(|| {
            let problem = format!("it is a list of at most {} names", trim::MAX_FIELDS);
            Refusal::invalid_argument(FIELDS_ARGUMENT, problem)
        })
    }

    pub fn called_by<'a>(&'a self, access: &'a AppAccess) -> Subject<'a> {
        let Person { sub, name, email, roles, .. } = &access.session.person;
        let client = access.connection.as_ref().map(|it| &*it.agent.client);
        let user = User { sub, name, email, roles };
        Subject { user, client, tool: &self.name, annotations: self.declared.annotations }
    }

    pub fn is_changing(&self) -> bool {
        let hints = self.declared.annotations;
        !hints.read_only_hint || hints.consequential_hint
    }

    /// Why the person's consent keeps a connected agent from this tool.
    pub fn outside_scope(&self, access: &AppAccess) -> Option<Refusal> {
        access.connection.as_ref().filter(|_| self.is_changing())?.scope.refuse_change()
    }

    pub fn check_arguments(&self, arguments: &Value) -> Result<(), Refusal> {
        let schema = self.compiled().map_err(|why| {
            let message = format!("The policy reads this tool's arguments, and {why}.");
            Refusal::forbidden("denied_by_policy", message)
        })?;
        self.fields(arguments)?;
        schema.check(&self.for_app(arguments))
    }

    pub fn pattern_bytes(&self) -> usize {
        match self.schema.get() {
            Some(compiled) => compiled.as_ref().map_or(0, |schema| schema.pattern_bytes),
            // A document's tool, whose patterns are kept only if they are small.
            None if self.is_imported => 0,
            None => Schema::most_pattern_bytes(&self.declared.input_schema),
        }
    }

    fn compiled(&self) -> Result<&Schema, &str> {
        let compiled = self.schema.get_or_init(|| Schema::compile(&self.declared.input_schema));
        compiled.as_ref().map_err(String::as_str)
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    fn vet(name: &str, schema: Value) -> Result<VettedTool, String> {
        let descriptor = json!({ "name": name, "description": "Does it.", "inputSchema": schema });
        VettedTool::parse("app", &descriptor.to_string())
    }

    fn with_property(schema: Value) -> Value {
        json!({ "type": "object", "properties": { "p": schema } })
    }

    #[test]
    fn a_name_fits_every_client() {
        assert_eq!(vet(&"n".repeat(59), with_property(json!({}))).unwrap().name.len(), 63);
        assert_eq!(&*vet("a.b c", with_property(json!({}))).unwrap().name, "app_a_b_c");
        assert_eq!(vet(&"n".repeat(200), with_property(json!({}))).unwrap().name.len(), 63);
        for name in ["", "..", &"n".repeat(257)] {
            assert!(vet(name, with_property(json!({}))).is_err_and(|why| why.contains("its name")));
        }
    }

    #[test]
    fn a_schema_that_is_unsafe_or_unusable_drops_the_tool() {
        let deep = (0..20).fold(json!({}), |inner, _| with_property(inner));
        for (schema, why) in [
            (json!({ "type": "string" }), "\"object\""),
            (json!({ "anyOf": [{ "properties": { "approval_id": {} } }] }), "`approval_id`"),
            (json!({ "type": "object", "properties": { "approval_id": {} } }), "`approval_id`"),
            (with_property(json!({ "$ref": "http://127.0.0.1:1/s.json" })), "cannot be used"),
            (with_property(json!({ "pattern": "(a+)\\1" })), "cannot be used"),
            (with_property(json!({ "description": "x".repeat(20_000) })), "16 KiB"),
            (deep, "nests deeper"),
        ] {
            assert!(vet("t", schema).is_err_and(|reason| reason.contains(why)), "{why}");
        }
    }

    #[test]
    fn a_union_is_offered_as_one_object_and_checked_as_written() {
        let only = |name: &str| json!({ "properties": { name: {} }, "required": [name], "additionalProperties": false });
        let tool = vet("t", json!({ "oneOf": [only("a"), only("b")] })).unwrap();
        let listed = json!(tool.approvable().listed)["inputSchema"].take();
        assert_eq!(
            Vec::from_iter(listed["properties"].as_object().unwrap().keys()),
            ["a", "b", "approval_id"]
        );
        assert!(listed["type"] == "object" && listed.get("oneOf").is_none());
        assert!(tool.check_arguments(&json!({ "a": 1 })).is_ok());
        assert!(tool.check_arguments(&json!({ "a": 1, "b": 2 })).is_err());
    }

    #[test]
    fn an_imported_read_takes_result_fields_and_its_app_never_sees_them() {
        let schema = json!({ "type": "object", "additionalProperties": false });
        let read = json!({ "name": "t", "description": "Reads.", "inputSchema": schema, "annotations": { "readOnlyHint": true } });
        let tool = VettedTool::parse_imported("app", &read.to_string()).unwrap();
        let arguments = json!({ "result_fields": ["id"] });
        assert_eq!(
            (tool.check_arguments(&arguments), &*tool.for_app(&arguments)),
            (Ok(()), &json!({}))
        );
        assert!(tool.check_arguments(&json!({ "result_fields": "id" })).is_err());
        assert!(
            VettedTool::parse("app", &read.to_string())
                .unwrap()
                .check_arguments(&arguments)
                .is_err()
        );
    }

    #[test]
    fn patterns_share_their_room() {
        let many = |count, pattern: &str| {
            vet("t", with_property(json!({ "anyOf": vec![json!({ "pattern": pattern }); count] })))
        };
        assert!(many(1, "^[a-z]{1,2000}[.]$").is_ok());
        assert!(many(100, "^[a-z0-9._-]{1,64}@[a-z0-9.-]+$").is_ok());
        assert!(many(100, "^[a-z]{1,2000}[.]$").is_err_and(|why| why.contains("cannot be used")));
    }

    fn assert_checks(schema: Value, accepted: &[&str], refused: &[&str]) {
        let tool = vet("t", with_property(schema.clone())).unwrap();
        for text in accepted {
            assert_eq!(tool.check_arguments(&json!({ "p": text })), Ok(()), "{schema} {text}");
        }
        for text in refused {
            let refusal = tool.check_arguments(&json!({ "p": text })).expect_err(text);
            assert_eq!(refusal.data.unwrap()["field"], "p", "{schema} {text}");
        }
    }

    #[test]
    fn patterns_may_look_ahead_and_behind() {
        let check = |pattern: &str, accepted: &[&str], refused: &[&str]| {
            assert_checks(json!({ "pattern": pattern }), accepted, refused);
        };
        // The shapes of zod's `email()` and `duration()`, and of Pydantic's `Decimal`.
        check(
            r"^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]@([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$",
            &["a.b@example.com"],
            &[".a@example.com", "a..b@example.com", "a@example"],
        );
        check(
            r"^P(?:(\d+W)|(?!.*W)(?=\d|T\d)(\d+Y)?(\d+D)?(T(?=\d)(\d+H)?(\d+M)?)?)$",
            &["P2W", "P1DT2H"],
            &["P", "P1DT"],
        );
        check(r"^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$", &["-12.50", ".5"], &["", "-.", "1e", "١٢"]);
        check(
            r"^(?!^[-+.]*$)[+-]?0*(?:\d{0,3}|(?=[\d.]{1,6}0*$)\d{0,3}\.\d{0,2}0*$)$",
            &["123.45", "007"],
            &["1234", "1.234"],
        );
        check(r"^[a-z-]+(?<!-)$", &["a-b"], &["a-"]);
        check(r"(?<=€(?=\d))\d{2}", &["is €12"], &["$12", "€1"]);
        check(r"^(?:(?!ab)[(?=)a-c]){3}$", &["b(a"], &["cab"]);
        check(r"(?!é|$)", &["éa"], &["éé"]);
        check(r"^(?!\s*$).+$", &[&"long text ".repeat(50_000)], &["  "]);
        assert_checks(json!({ "not": { "pattern": "^(?=a)" } }), &["b"], &["a"]);

        let names = with_property(json!({ "propertyNames": { "pattern": "^(?!_)" } }));
        let tool = vet("t", names).unwrap();
        assert!(tool.check_arguments(&json!({ "p": { "a": 1 } })).is_ok());
        assert!(tool.check_arguments(&json!({ "p": { "_a": 1 } })).is_err());
    }

    #[test]
    fn a_lookahead_that_takes_too_long_refuses_the_call() {
        let quadratic = json!({ "pattern": "^(?:(?=.*x).)*y$" });
        let text = "a".repeat(500) + "x";
        for (schema, argument) in [
            (json!({ "not": quadratic }), json!("a".repeat(100_000) + "x")),
            (json!({ "items": { "not": quadratic } }), json!(vec![text; 1000])),
        ] {
            let tool = vet("t", with_property(schema)).unwrap();
            let refusal = tool.check_arguments(&json!({ "p": argument })).unwrap_err();
            assert!(refusal.message.contains("too long to check"), "{refusal:?}");
            assert!(tool.check_arguments(&json!({ "p": "ax" })).is_ok());
        }
    }

    #[test]
    fn a_format_takes_what_schema_generators_mean_by_it() {
        let check = |format: &str, accepted: &[&str], refused: &[&str]| {
            assert_checks(json!({ "format": format }), accepted, refused);
        };
        check("time", &["09:30:00", "09:30", "09:30:00.5+01:00"], &["25:00:00", "noon"]);
        check(
            "date-time",
            &["2027-01-02T09:30:00", "2027-01-02T09:30:00Z"],
            &["2027-02-30T09:30:00Z", "2027-01-02"],
        );
        check("duration", &["PT1.5S", "-P1Y2D"], &["P", "PT", "1h"]);
        check("email", &["jörg@köln.example"], &["nobody", "a@b.example, c@d.example"]);
        check(
            "uri",
            &["https://de.example/wiki/Köln", "https://a.example/?ids[]=1", "urn:a:b"],
            &["wiki/Köln", " https://a.example", r"https://a.example\@b.example"],
        );
        check("uri-reference", &["../wiki/Köln"], &["a\nb"]);
        check("date", &["2027-01-02"], &["2027-13-01"]);
    }

    #[test]
    fn a_refusal_names_the_field() {
        let line = json!({
            "type": "object",
            "properties": { "amount": { "type": "number" } },
            "required": ["amount"],
            "additionalProperties": false,
        });
        let tool = vet("t", with_property(json!({ "type": "array", "items": line }))).unwrap();
        for (arguments, field) in [
            (json!({ "p": [{ "amount": "20" }] }), "p.0.amount"),
            (json!({ "p": [{ "amount": 1 }, {}] }), "p.1.amount"),
            (json!({ "p": [{ "amount": 1, "tip": 2 }] }), "p.0.tip"),
            (json!([]), "arguments"),
        ] {
            assert_eq!(tool.check_arguments(&arguments).unwrap_err().data.unwrap()["field"], field);
        }
    }
}
