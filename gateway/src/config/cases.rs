//! `[[cases]]`: example calls, each with the decision that its author expects.

use std::fmt;

use loggia_protocol::Caller;
use serde::Serialize;

use super::{
    KnownApps, Place, Table, Value,
    rules::{self, Hint, Pause},
};
use crate::base::tool_name::ToolName;

#[derive(Clone, Debug)]
pub struct Case {
    pub place: Place,
    pub name: Option<String>,
    pub question: Question,
    pub expect: Decision,
    /// A rule that must apply.
    pub rule: Option<String>,
    /// The roles that the rules which apply name as approvers, all of them.
    pub approvers: Option<Vec<String>>,
    /// The decision if every observed rule were enforced.
    pub expect_enforced: Option<Decision>,
}

/// A call that nobody has made.
#[derive(Clone, Debug, Default)]
pub struct Question {
    pub sub: String,
    pub name: String,
    pub email: String,
    pub roles: Vec<String>,
    pub tool: ToolName,
    /// The app declares these, so the config cannot know them.
    pub hints: Vec<Hint>,
    pub args: serde_json::Map<String, serde_json::Value>,
    pub caller: Caller,
    /// Set for a call through `/mcp`.
    pub client: Option<String>,
    pub after_untrusted: Vec<String>,
    pub pauses: Vec<Pause>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Allow,
    Confirm,
    Deny,
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Case {
    pub(super) fn read(value: &Value, known: &mut KnownApps) -> Option<Self> {
        let table = value.table()?;
        let name = table.optional("name", Value::line);
        let question = question(&table, known);
        let decisions =
            [("allow", Decision::Allow), ("confirm", Decision::Confirm), ("deny", Decision::Deny)];
        let expect = table.required("expect", r#""deny""#, |value| value.choice(&decisions));
        let rule = table.optional("rule", Value::line);
        let expect_enforced = table.optional("expect_enforced", |value| value.choice(&decisions));
        let approvers = table.optional("approvers", |list| list.list(Value::role));
        let (place, question, expect) = (table.place(), question?, expect?);
        Some(Self { place, name, question, expect, rule, approvers, expect_enforced })
    }
}

fn question(table: &Table, known: &mut KnownApps) -> Option<Question> {
    let roles = table.required("roles", r#"["employee"]"#, |list| list.list(Value::role));
    let user = table.or("user", "{}", Value::table);
    let [sub, name, email] =
        ["sub", "name", "email"].map(|claim| user.as_ref()?.optional(claim, Value::line));
    let tool = table.required("tool", r#""expense_add_expense_line""#, |value| {
        // Otherwise a misspelt tool would pass any case that expects a denial.
        let tool = ToolName::from(&*value.line()?);
        known.expect_app(tool.app(), value);
        Some(tool)
    });
    let hints = table.or("hints", "[]", |list| list.list(|hint| hint.choice(&Hint::ALL)));
    let args =
        table.or("args", "{}", |args| args.map(|key, value| Some((key.into(), value.json()?))));
    let caller = table.or("caller", "'agent'", |value| {
        value.choice(&[("agent", Caller::Agent), ("person", Caller::Person)])
    });
    let client = table.optional("client", Value::line);
    let after_untrusted =
        table.or("after_untrusted", "[]", |list| list.list(|id| known.app_id(id)));
    let agents_paused = table.or("agents_paused", "false", Value::flag);
    let paused = table.or("paused", "[]", |list| list.list(|glob| rules::glob(glob, known)));
    let pauses = paused?.into_iter().map(Some).chain(agents_paused?.then_some(None));
    Some(Question {
        sub: sub.unwrap_or_default(),
        name: name.unwrap_or_default(),
        email: email.unwrap_or_default(),
        roles: roles?,
        tool: tool?,
        hints: hints?,
        args: args?.collect(),
        caller: caller?,
        client,
        after_untrusted: after_untrusted?,
        pauses: pauses.map(|tools| Pause { tools, reason: None }).collect(),
    })
}
