//! A TOML table that remembers which keys were asked for, and reports the others when it is dropped.

use std::{
    cell::{Cell, RefCell},
    fmt::Display,
    sync::LazyLock,
};

use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::{
    Place, Value,
    mistake::{choose_from, nearest},
    source::Source,
};

pub struct Table<'a> {
    source: &'a Source,
    /// Such as `apps.wiki`.
    pub(super) path: String,
    offset: usize,
    entries: &'a DeTable<'a>,
    known: RefCell<Vec<&'static str>>,
    any_key_is_known: Cell<bool>,
    /// Required keys that are absent, each with an example of its value.
    missing: RefCell<Vec<(&'static str, &'static str)>>,
}

impl<'a> Table<'a> {
    pub(super) fn new(
        source: &'a Source,
        path: String,
        offset: usize,
        entries: &'a DeTable<'a>,
    ) -> Self {
        let (known, any_key_is_known, missing) = <_>::default();
        Self { source, path, offset, entries, known, any_key_is_known, missing }
    }

    /// Reads a key that may be absent. Each reader reports a bad value itself, and returns `None`.
    pub fn optional<T>(
        &self,
        key: &'static str,
        read: impl FnOnce(&Value<'a>) -> Option<T>,
    ) -> Option<T> {
        self.known.borrow_mut().push(key);
        read(&self.peek(key)?)
    }

    /// Reads the key, or in its absence `default`, which is TOML.
    pub fn or<T>(
        &self,
        key: &'static str,
        default: &'static str,
        read: impl FnOnce(&Value<'a>) -> Option<T>,
    ) -> Option<T> {
        self.known.borrow_mut().push(key);
        read(&self.value(key, self.entries.get(key).unwrap_or_else(|| literal(default))))
    }

    /// Reads a key whose absence is a mistake. `example` is a value for it, in TOML.
    pub fn required<T>(
        &self,
        key: &'static str,
        example: &'static str,
        read: impl FnOnce(&Value<'a>) -> Option<T>,
    ) -> Option<T> {
        if !self.has(key) {
            self.missing.borrow_mut().push((key, example));
        }
        self.optional(key, read)
    }

    pub fn has(&self, key: &str) -> bool {
        self.entries.contains_key(key)
    }

    /// Whether a key is surely absent: not misspelt, and not on a line that failed to parse.
    pub fn lacks(&self, key: &str) -> bool {
        self.source.is_intact() && nearest(key, self.keys()).is_none()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// A value, without making its key a known one.
    pub fn peek(&self, key: &str) -> Option<Value<'a>> {
        Some(self.value(key, self.entries.get(key)?))
    }

    fn value(&self, key: &str, node: &'a Spanned<DeValue<'a>>) -> Value<'a> {
        Value::new(self.source, child_key(&self.path, key), node)
    }

    pub fn keys(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.entries.keys().map(|key| key.get_ref().as_ref())
    }

    pub fn place(&self) -> Place {
        self.source.place(self.offset, &self.path)
    }

    /// Reports a mistake in the table as a whole.
    pub fn refuse<T>(&self, problem: impl Display, fix: impl Display) -> Option<T> {
        self.source.report(self.place().mistake(problem, fix));
        None
    }

    /// Reports no key as unknown.
    pub(super) fn allow_any_key(&self) {
        self.any_key_is_known.set(true);
    }

    /// Every entry, for a table whose keys are the writer's own.
    pub fn entries(&self) -> Vec<(&'a str, Value<'a>)> {
        self.allow_any_key();
        self.keys().filter_map(|key| Some((key, self.peek(key)?))).collect()
    }
}

impl Drop for Table<'_> {
    fn drop(&mut self) {
        if self.any_key_is_known.get() {
            return;
        }
        let known = self.known.take();
        let mut missing = self.missing.take();
        for key in self.entries.keys().filter(|key| !known.contains(&key.get_ref().as_ref())) {
            let name = key.get_ref();
            // A misspelt key is one mistake, not an unknown key and a missing one.
            let meant = nearest(name, known.iter().copied());
            missing.retain(|(key, _)| Some(*key) != meant);
            let place = self.source.place(key.span().start, &child_key(&self.path, name));
            self.source.report(place.mistake("unknown key", choose_from(name, &known)));
        }
        for (key, example) in missing.into_iter().filter(|_| self.source.is_intact()) {
            self.refuse::<()>(format!("`{key}` is missing"), format!("add `{key} = {example}`"));
        }
    }
}

/// A default, parsed once and kept, to outlive any file's values.
fn literal(toml: &'static str) -> &'static Spanned<DeValue<'static>> {
    static PARSED: LazyLock<papaya::HashMap<&str, &Spanned<DeValue>>> = LazyLock::new(<_>::default);
    let parse = || &*Box::leak(Box::new(DeValue::parse(toml).expect("a default is TOML")));
    PARSED.pin().get_or_insert_with(toml, parse)
}

fn child_key(parent: &str, key: &str) -> String {
    let key = key.escape_debug();
    if parent.is_empty() { key.to_string() } else { format!("{parent}.{key}") }
}
