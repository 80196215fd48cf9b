//! `[[rules]]`.

mod condition;
mod pause;
mod rule;
mod subject;

use std::collections::HashSet;

use glob::Pattern;
use loggia_protocol::Digest;

use self::condition::Condition;
pub use self::{
    condition::{Unevaluable, Variables},
    pause::Pause,
    rule::{Effect, Rate, Rule},
    subject::{Hint, Subject, User},
};
use super::{KnownApps, Value};

/// A rate limit keeps the time of each call that it counts.
const MAX_CALLS: usize = 100_000;

pub(super) fn read(value: &Value, known: &mut KnownApps) -> Option<Vec<Rule>> {
    let mut names = HashSet::new();
    let mut rules = value.list(|value| rule(value, &mut names, known))?;
    rules.sort_by(|a, b| a.name.cmp(&b.name));
    Some(rules)
}

fn rule(value: &Value, names: &mut HashSet<String>, known: &mut KnownApps) -> Option<Rule> {
    let table = value.table()?;
    let name = table.required("name", r#""large-lines-need-a-person""#, |value| {
        let name = value.line()?;
        if !names.insert(name.clone()) {
            return value.refuse("another rule has this name", "give each rule its own");
        }
        Some(name)
    });
    let tools = table.required("tools", r#"["expense_*"]"#, |list| list.some(|v| glob(v, known)));
    let roles = table.optional("roles", |list| list.some(Value::role)).unwrap_or_default();
    let except_roles = table.or("except_roles", "[]", |list| {
        list.list(|value| match value.role()? {
            role if roles.contains(&role) => value.refuse(
                format!("`roles` has {role:?} too, so it would never match"),
                "keep the role in one list",
            ),
            role => Some(role),
        })
    });
    let when = table.optional("when", Condition::read);
    let after_untrusted =
        table.optional("after_untrusted", |list| list.some(|id| known.app_id(id)));
    let effect = table.required("effect", r#""confirm""#, effect);
    let reason = table.optional("reason", Value::text);
    let approvers = table.optional("approvers", |list| match effect {
        Some(Effect::Confirm) | None => list.some(Value::role),
        Some(_) => {
            list.refuse("only a rule that confirms has approvers", r#"set `effect = "confirm"`"#)
        }
    });
    let observe = table.or("observe", "false", Value::flag);

    let (name, effect) = (name?, effect?);
    let reason = reason.unwrap_or_else(|| match effect {
        Effect::Deny => format!("The policy rule `{name}` forbids this call."),
        Effect::Confirm if approvers.is_some() => {
            format!("The policy rule `{name}` asks a second person to approve this call.")
        }
        Effect::Confirm => format!("The policy rule `{name}` asks a person to confirm this call."),
        Effect::Limit(rate) => format!("The policy rule `{name}` allows {rate}."),
    });
    Some(Rule {
        name,
        effect,
        reason,
        approvers: approvers.unwrap_or_default(),
        observe: observe?,
        digest: Digest::of(&value.json()?),
        tools: tools?,
        roles,
        except_roles: except_roles?,
        when,
        after_untrusted: after_untrusted.unwrap_or_default(),
    })
}

fn effect(value: &Value) -> Option<Effect> {
    if !value.is_table() {
        let fix = r#"write "deny", "confirm" or a rate limit like { calls = 10, per = "1m" }"#;
        return value.parse(fix, |text| match text {
            "deny" => Ok(Effect::Deny),
            "confirm" => Ok(Effect::Confirm),
            "allow" => Err("rules only tighten; exempt people with `except_roles`".into()),
            _ => Err(format!("{text:?} is not an effect")),
        });
    }
    let table = value.table()?;
    let calls = table.required("calls", "10", |value| value.number(1..=MAX_CALLS));
    let per = table.required("per", r#""1m""#, Value::duration);
    Some(Effect::Limit(Rate { calls: calls?, per: per? }))
}

pub(super) fn glob(value: &Value, known: &mut KnownApps) -> Option<Pattern> {
    let fix = r#"write it like "expense_add_expense_line" or "expense_*""#;
    let glob = value.parse(fix, parse_glob)?;
    let text = glob.as_str();
    if !known.ids.iter().any(|id| can_match(text, id)) {
        let problem = format!("{text:?} can match no app's tool, since each is named APP_TOOL");
        known.no_such_app(problem, text.split(['_', '*']).next().unwrap_or_default(), value);
    }
    Some(glob)
}

pub fn parse_glob(text: &str) -> Result<Pattern, String> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "_-*?".contains(c);
    let glob = Pattern::new(text).ok().filter(|_| text.chars().all(allowed));
    glob.ok_or(format!("{text:?} is not a tool's name with `*` and `?` as wildcards"))
}

/// Whether `glob` matches some name that starts with `{id}_` and goes on.
pub fn can_match(glob: &str, id: &str) -> bool {
    let mut glob = glob.bytes();
    for wanted in id.bytes().chain(*b"_") {
        match glob.next() {
            Some(b'*') => return true,
            Some(found) if found == wanted || found == b'?' => {}
            _ => return false,
        }
    }
    glob.next().is_some()
}
