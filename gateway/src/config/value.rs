//! One value in a config file, and the types that it can be read as. Each reader reports a bad
//! value and returns `None`, so that reading goes on and every mistake is found in one pass.

use std::{
    env, fmt::Display, net::SocketAddr, ops::RangeInclusive, path::PathBuf, time::Duration,
    vec::IntoIter,
};

use jiff::{Span, SpanRelativeTo};
use serde::Deserialize;
use toml::{
    Spanned,
    de::{DeValue, ValueDeserializer},
};

use super::{
    Place, Table,
    mistake::choose_from,
    source::{Source, read_text},
};

#[derive(Clone)]
pub struct Value<'a> {
    source: &'a Source,
    key: String,
    node: &'a Spanned<DeValue<'a>>,
}

impl<'a> Value<'a> {
    pub(super) fn new(source: &'a Source, key: String, node: &'a Spanned<DeValue<'a>>) -> Self {
        Self { source, key, node }
    }

    pub fn place(&self) -> Place {
        self.source.place(self.node.span().start, &self.key)
    }

    /// Reports a mistake in this value.
    pub fn refuse<T>(&self, problem: impl Display, fix: impl Display) -> Option<T> {
        self.source.report(self.place().mistake(problem, fix));
        None
    }

    fn mistyped<T>(&self, wanted: &str, fix: impl Display) -> Option<T> {
        let found = match self.node.get_ref() {
            DeValue::String(_) => "text",
            DeValue::Integer(_) | DeValue::Float(_) => "a number",
            DeValue::Boolean(_) => "true or false",
            DeValue::Datetime(_) => "a date",
            DeValue::Array(_) => "a list",
            DeValue::Table(_) => "a table",
        };
        self.refuse(format_args!("expected {wanted}, found {found}"), fix)
    }

    /// Text that is not blank.
    pub fn text(&self) -> Option<String> {
        self.parse("write some text in double quotes", |text| match text.trim() {
            "" => Err("it is empty"),
            _ => Ok(text.to_owned()),
        })
    }

    /// Text that fits in a header or a heading.
    pub fn line(&self) -> Option<String> {
        let text = self.text()?;
        if text.chars().count() > 256 || text.contains(char::is_control) {
            return self.refuse("it is not one short line", "use at most 256 printable characters");
        }
        Some(text)
    }

    /// Text that `parse` accepts. Its error is the problem.
    pub fn parse<T, E: Display>(
        &self,
        fix: impl Display,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Option<T> {
        match self.node.get_ref().as_str().map(parse) {
            Some(Ok(parsed)) => Some(parsed),
            Some(Err(problem)) => self.refuse(problem, fix),
            None => self.mistyped("text", fix),
        }
    }

    /// One of a few words, each with what it stands for.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Option<T> {
        let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
        let fix = choose_from(self.node.get_ref().as_str().unwrap_or_default(), &words);
        self.parse(fix, |text| {
            let chosen = choices.iter().find(|(word, _)| *word == text);
            chosen.map(|(_, meaning)| *meaning).ok_or(format!("{text:?} is not a choice here"))
        })
    }

    pub fn flag(&self) -> Option<bool> {
        let flag = self.node.get_ref().as_bool();
        flag.or_else(|| self.mistyped("true or false", "write true or false, without quotes"))
    }

    pub fn number<T: Display + PartialOrd + TryFrom<i64>>(
        &self,
        range: RangeInclusive<T>,
    ) -> Option<T> {
        let fix = format!("write a whole number from {} to {}", range.start(), range.end());
        let Some(digits) = self.node.get_ref().as_integer() else {
            return self.mistyped("a whole number", fix);
        };
        let number = i64::from_str_radix(digits.as_str(), digits.radix()).ok();
        let number = number.and_then(|number| T::try_from(number).ok());
        number.filter(|n| range.contains(n)).or_else(|| self.refuse("it is out of range", fix))
    }

    /// Such as `"90s"`, `"1h 30m"` or `"7 days"`.
    pub fn duration(&self) -> Option<Duration> {
        self.duration_up_to(366)
    }

    pub fn duration_up_to(&self, days: u64) -> Option<Duration> {
        self.parse(r#"write it like "90s", "15m", "8h" or "7d""#, |text| {
            let span = text.parse::<Span>();
            let signed =
                span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
            let duration = signed.ok().and_then(|signed| Duration::try_from(signed).ok());
            let fits = |it: &Duration| !it.is_zero() && *it <= Duration::from_secs(days * 86_400);
            duration.filter(fits).ok_or(format!("{text:?} is not a duration of up to {days} days"))
        })
    }

    pub fn duration_or_zero(&self) -> Option<Duration> {
        match self.node.get_ref().as_str().map(str::parse::<Span>) {
            Some(Ok(span)) if span.is_zero() => Some(Duration::ZERO),
            _ => self.duration(),
        }
    }

    pub fn socket_address(&self) -> Option<SocketAddr> {
        self.parse(r#"write it like "127.0.0.1:8080", "0.0.0.0:8080" or "[::]:8080""#, |text| {
            text.parse().map_err(|_| format!("{text:?} is not an IP address and a port"))
        })
    }

    /// A relative path starts from the file that holds it.
    pub fn path(&self) -> Option<PathBuf> {
        Some(self.resolve(&self.text()?)).inspect(|file| self.source.note_named(file))
    }

    pub fn resolve(&self, path: &str) -> PathBuf {
        self.source.directory().join(path)
    }

    /// Text, `{ file = "PATH" }` or `{ env = "NAME" }`. No message quotes it.
    pub fn secret(&self) -> Option<String> {
        if !self.is_table() {
            return self.text();
        }
        let table = self.table()?;
        let from_file = table.optional("file", |value| {
            let path = value.path()?;
            Some(read_text(&path).map_err(|e| format!("cannot read {}: {e}", path.display())))
        });
        let from_env = table.optional("env", |value| {
            let name = value.line()?;
            Some(env::var(&name).map_err(|_| format!("the environment has no {name}")))
        });
        if table.has("file") == table.has("env") {
            let fix = r#"write { file = "PATH" } or { env = "NAME" }"#;
            return self.refuse("a secret comes from one place", fix);
        }
        match from_file.or(from_env)?.as_deref().map(|s| s.trim_start_matches('\u{feff}').trim()) {
            Ok("") => self.refuse("the secret is empty", "put the secret there"),
            Ok(secret) if secret.contains(['\n', '\r', '\0']) => self.refuse(
                "the secret is not one line of text",
                "leave only the secret there, in UTF-8",
            ),
            Ok(secret) => Some(secret.into()),
            Err(problem) => self.refuse(problem, "provide it to the user that runs the gateway"),
        }
    }

    /// Any value, as JSON.
    pub fn json(&self) -> Option<serde_json::Value> {
        match self.node.get_ref() {
            DeValue::Datetime(date) => Some(date.to_string().into()),
            DeValue::Array(_) => self.list(Self::json).map(Into::into),
            DeValue::Table(_) => {
                self.map(|key, value| Some((key, value.json()?))).map(Iterator::collect)
            }
            _ => Deserialize::deserialize(ValueDeserializer::from(self.node.clone()))
                .map_or_else(|e| self.refuse(e.message(), "use a smaller number"), Some),
        }
    }

    pub fn is_empty_table(&self) -> bool {
        self.node.get_ref().as_table().is_some_and(|table| table.is_empty())
    }

    pub fn is_table(&self) -> bool {
        self.node.get_ref().is_table()
    }

    pub fn table(&self) -> Option<Table<'a>> {
        match self.node.get_ref().as_table() {
            Some(entries) => {
                Some(Table::new(self.source, self.key.clone(), self.node.span().start, entries))
            }
            None => self.mistyped("a table", format_args!("put its keys under `[{}]`", self.key)),
        }
    }

    /// A table whose keys are the writer's own, in the order of the file.
    pub fn map<T>(&self, mut read: impl FnMut(&'a str, &Self) -> Option<T>) -> Option<IntoIter<T>> {
        let entries = self.table()?.entries();
        all(entries.iter().map(|(key, value)| read(key, value))).map(Vec::into_iter)
    }

    pub fn list<T>(&self, mut read: impl FnMut(&Self) -> Option<T>) -> Option<Vec<T>> {
        let items = match self.node.get_ref() {
            DeValue::Array(items) => items,
            DeValue::Table(_) => {
                return self.mistyped("a list", format_args!("start each with `[[{}]]`", self.key));
            }
            _ => return self.mistyped("a list", r#"put it in brackets, like ["a", "b"]"#),
        };
        all(items.iter().map(|node| read(&Self { node, ..self.clone() })))
    }

    /// A list with at least one item.
    pub fn some<T>(&self, read: impl FnMut(&Self) -> Option<T>) -> Option<Vec<T>> {
        let items = self.list(read)?;
        if items.is_empty() {
            self.refuse("the list is empty", "name at least one")
        } else {
            Some(items)
        }
    }

    pub fn one_or_some<T>(&self, mut read: impl FnMut(&Self) -> Option<T>) -> Option<Vec<T>> {
        if self.node.get_ref().is_array() { self.some(read) } else { Some(vec![read(self)?]) }
    }

    /// A role's name. Commas separate roles in a header and on the command line.
    pub fn role(&self) -> Option<String> {
        let role = self.line()?;
        if role.contains(',') || role.trim() != role {
            let fix = r#"quote each role on its own, like ["employee", "auditor"]"#;
            return self.refuse(format_args!("{role:?} has a comma or an outer space"), fix);
        }
        self.note_role(&role);
        Some(role)
    }

    /// Remembers that this value names a role, which some way of signing in should grant.
    pub fn note_role(&self, role: &str) {
        self.source.roles.borrow_mut().push((role.into(), self.place()));
    }
}

/// Unlike `collect`, reads on after a failure.
fn all<T>(items: impl Iterator<Item = Option<T>>) -> Option<Vec<T>> {
    items.collect::<Vec<_>>().into_iter().collect()
}
