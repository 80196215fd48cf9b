//! One call, as CEL sees it.

use std::collections::HashMap;

use cel::{
    Context,
    common::{
        types::{CelBool, CelList, CelMap, CelMapKey, CelNull, CelString},
        value::Val,
    },
};
use loggia_protocol::Caller;
use serde_json::Value;

use super::functions::{ROOT, number};
use crate::config::rules::{Hint, Subject};

pub const NAMES: [&str; 6] = ["args", "user", "tool", "caller", "front_end", "client"];

/// The fields of a variable whose shape is fixed.
pub fn fields(variable: &str) -> Option<&'static [&'static str]> {
    match variable {
        "user" => Some(&["sub", "name", "email", "roles"]),
        "tool" => Some(&["name", "app", "read_only", "untrusted_content", "consequential"]),
        _ => None,
    }
}

/// Each variable is converted when a condition first reads it, and borrows the call's text.
pub struct Variables<'a> {
    subject: Subject<'a>,
    args: &'a Value,
    scope: Context<'a, 'a>,
}

impl<'a> Variables<'a> {
    pub fn new(subject: Subject<'a>, args: &'a Value) -> Self {
        Self { subject, args, scope: ROOT.new_inner_scope() }
    }

    pub(super) fn scope(&mut self, reads: &[&str], caller: Caller) -> &Context<'a, 'a> {
        for &name in reads {
            let value = match name {
                "caller" => text(caller.as_str()),
                _ if self.scope.get_variable(name).is_some() => continue,
                "front_end" => text(if self.subject.client.is_some() { "mcp" } else { "page" }),
                "client" => text(self.subject.client.unwrap_or_default()),
                "user" => self.user(),
                "tool" => self.tool(),
                _ => json(self.args),
            };
            self.scope.add_variable_as_val(name, value);
        }
        &self.scope
    }

    fn user(&self) -> Boxed<'a> {
        let user = self.subject.user;
        let roles = list(user.roles.iter().map(|role| text(role)));
        map([
            ("sub", text(user.sub)),
            ("name", text(user.name)),
            ("email", text(user.email)),
            ("roles", roles),
        ])
    }

    fn tool(&self) -> Boxed<'a> {
        let Subject { tool, mut annotations, .. } = self.subject;
        let hints = Hint::ALL.map(|(name, hint)| (name, flag(*hint.of(&mut annotations))));
        map([("name", text(tool)), ("app", text(tool.app()))].into_iter().chain(hints))
    }
}

type Boxed<'a> = Box<dyn Val + 'a>;

fn json(value: &Value) -> Boxed<'_> {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(value) => flag(*value),
        Value::Number(value) => number(value.as_f64().expect("JSON numbers are finite")),
        Value::String(value) => text(value),
        Value::Array(items) => list(items.iter().map(json)),
        Value::Object(fields) => map(fields.iter().map(|(key, value)| (key.as_str(), json(value)))),
    }
}

fn flag<'a>(value: bool) -> Boxed<'a> {
    Box::new(CelBool::from(value))
}

fn text(value: &str) -> Boxed<'_> {
    Box::new(CelString::from(value))
}

fn list<'a>(items: impl Iterator<Item = Boxed<'a>>) -> Boxed<'a> {
    Box::new(CelList::from(items.collect::<Vec<_>>()))
}

fn map<'a>(fields: impl IntoIterator<Item = (&'a str, Boxed<'a>)>) -> Boxed<'a> {
    let fields = fields.into_iter().map(|(key, value)| (CelMapKey::String(key.into()), value));
    Box::new(CelMap::from(fields.collect::<HashMap<_, _>>()))
}
