//! The `_method` field, by which Rails, Laravel and others take a POST for another method.

use std::{borrow::Cow, collections::HashMap, sync::LazyLock};

use http::{HeaderMap, header::CONTENT_TYPE};
use regex::Regex;
use serde_json::value::RawValue;

use crate::base::{headers::is_like, json};

const FIELDS: [&str; 2] = ["_method", "x-http-method-override"];

/// The first word of a part with that name. It ignores boundaries, on which servers disagree.
static PART: LazyLock<Regex> = LazyLock::new(|| {
    let name = r#"(?:name\s*=|content-id:)[\s"'\[\]]*[_.\[]method(?-u:\b)"#;
    Regex::new(&format!(r"(?is){name}.*?\n\r?\n\s*([a-z]*)")).expect("the pattern is valid")
});

/// What some server would parse a body as.
#[derive(Clone, Copy)]
pub struct BodyFormats {
    form: bool,
    multipart: bool,
    json: bool,
}

impl BodyFormats {
    /// `None` for a body that has no fields.
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        let kinds = headers.get_all(CONTENT_TYPE).iter();
        let kinds = Vec::from_iter(kinds.map(|it| String::from_utf8_lossy(it.as_bytes())));
        let has = |word| kinds.iter().any(|it| it.to_ascii_lowercase().contains(word));
        // Rack takes a body with no type for a form.
        let has_type = !kinds.is_empty() && kinds.iter().all(|it| it.contains('/'));
        // So it does a multipart one with no boundary.
        let form =
            has("x-www-form-urlencoded") || !has_type || has("multipart/") && !has("boundary=");
        let (multipart, json) = (has("multipart/"), has("json"));
        (form || multipart || json).then_some(Self { form, multipart, json })
    }

    pub(super) fn named_methods(self, body: &[u8]) -> Vec<String> {
        let (text, mut named) = (String::from_utf8_lossy(body), Vec::new());
        if self.form {
            named.extend(named_in_form(&text).map(Cow::into_owned));
        }
        if self.multipart {
            named.extend(PART.captures_iter(&text.replace('\\', "")).map(|it| it[1].to_owned()));
        }
        if self.json {
            let fields = serde_json::from_str::<HashMap<String, &RawValue>>(&text);
            let fields = fields.unwrap_or_default();
            named.extend(fields.get(FIELDS[0]).and_then(|it| json::parse::<String>(it.get()).ok()));
        }
        named
    }
}

/// `form` is a query, or a body in the same encoding.
pub(super) fn named_in_form(form: &str) -> impl Iterator<Item = Cow<'_, str>> {
    let pairs = form.split(';').flat_map(|part| form_urlencoded::parse(part.as_bytes()));
    let named = pairs.filter(|(name, _)| {
        // Rack ignores brackets around a name.
        let name = name.trim_start().trim_start_matches(['[', ']']);
        let name = name.split(['[', ']']).next().unwrap_or_default();
        FIELDS.iter().any(|it| is_like(name, it))
    });
    named.map(|(_, method)| method)
}
