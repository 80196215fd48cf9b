//! `[[cases]]`: example calls, each with the decision that its author expects.

use std::fmt;

use loggia_protocol::Caller;
use serde::Serialize;

use super::{Place, Roster, Table, Value, rules::Hint};
use crate::base::tool_name::ToolName;

#[derive(Clone, Debug)]
pub struct Case {
    pub place: Place,
    pub name: Option<String>,
    pub question: Question,
    pub expect: Decision,
    /// A rule that must apply.
    pub rule: Option<String>,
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
    pub after_untrusted: Vec<String>,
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
        f.write_str(match self {
            Self::Allow => "allow",
            Self::Confirm => "confirm",
            Self::Deny => "deny",
        })
    }
}

impl Case {
    pub(crate) fn read(value: &Value, roster: &mut Roster) -> Option<Self> {
        let table = value.table()?;
        let name = table.key("name", "Shown when the case fails.").optional(Value::line);
        let question = question(&table, roster);
        let decisions =
            [("allow", Decision::Allow), ("confirm", Decision::Confirm), ("deny", Decision::Deny)];
        let expect = table
            .key("expect", "The decision. Being kept out of the app is a denial.")
            .required(r#""deny""#, |value| value.choice(&decisions));
        let rule = table.key("rule", "The name of a rule that must apply.").optional(Value::line);
        Some(Self { place: table.place(), name, question: question?, expect: expect?, rule })
    }
}

fn question(table: &Table, roster: &mut Roster) -> Option<Question> {
    let roles = table
        .key("roles", "The roles of the person who calls.")
        .required(r#"["employee"]"#, |list| list.list(Value::role));
    let user = table.key("user", "The person's other claims.").or("{}", Value::table);
    let [sub, name, email] = ["sub", "name", "email"].map(|claim| {
        let key = user.as_ref()?.key(claim, "What a condition finds under this name in `user`.");
        key.optional(Value::line)
    });
    let tool = table.key("tool", "The tool's registered name.").required(
        r#""expense_add_expense_line""#,
        |value| {
            // Otherwise a misspelt tool would pass any case that expects a denial.
            let tool = ToolName::from(&*value.line()?);
            roster.expect_app(tool.app(), value);
            Some(tool)
        },
    );
    let hints = table
        .key("hints", "The tool's annotations.")
        .or("[]", |list| list.list(|hint| hint.choice(&Hint::ALL)));
    let args = table
        .key("args", "The call's arguments.")
        .or("{}", |args| args.map(|key, value| Some((key.into(), value.json()?))));
    let caller = table.key("caller", "`person` stands for a button.").or("'agent'", |value| {
        value.choice(&[("agent", Caller::Agent), ("person", Caller::Person)])
    });
    let after_untrusted = table
        .key("after_untrusted", "Apps from which the session has had untrusted content.")
        .or("[]", |list| list.list(|id| roster.app_id(id)));
    Some(Question {
        sub: sub.unwrap_or_default(),
        name: name.unwrap_or_default(),
        email: email.unwrap_or_default(),
        roles: roles?,
        tool: tool?,
        hints: hints?,
        args: args?.collect(),
        caller: caller?,
        after_untrusted: after_untrusted?,
    })
}
