//! How a value is written into a path, a query, a header or a form: OpenAPI's `style` and
//! `explode`, and Swagger's `collectionFormat`.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::text::shorten;

const MAX_VALUES: usize = 2000;
/// All but RFC 3986's unreserved characters.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// `simple`, `form` and the delimited styles, which differ only in where they are used.
    Delimited {
        by: &'static str,
        explode: bool,
    },
    Label {
        explode: bool,
    },
    Matrix {
        explode: bool,
    },
    DeepObject,
    Json,
    /// A form's field with no style: one for each item of an array, and objects as JSON.
    Repeated,
}

/// Applied to each name and value, but not to what separates them.
pub type Escape = fn(&str) -> Cow<'_, str>;

pub fn percent_encoded(text: &str) -> Cow<'_, str> {
    utf8_percent_encode(text, ESCAPED).into()
}

pub fn verbatim(text: &str) -> Cow<'_, str> {
    text.into()
}

impl Style {
    /// Reads a Parameter or Encoding Object. `default` is the style of its location.
    pub fn of_openapi(declared: &Value, default: &str) -> Result<Self, String> {
        let style = declared["style"].as_str().unwrap_or(default);
        let explode = declared["explode"].as_bool().unwrap_or(style == "form");
        Ok(match style {
            "simple" | "form" => Self::Delimited { by: ",", explode },
            "spaceDelimited" => Self::Delimited { by: " ", explode },
            "pipeDelimited" => Self::Delimited { by: "|", explode },
            "label" if default == "simple" => Self::Label { explode },
            "matrix" if default == "simple" => Self::Matrix { explode },
            "deepObject" if default == "form" => Self::DeepObject,
            _ => return Err(format!("the style `{}` does not apply there", shorten(style, 40))),
        })
    }

    pub fn of_swagger(declared: &Value) -> Result<Self, String> {
        let (by, explode) = match declared["collectionFormat"].as_str().unwrap_or("csv") {
            "csv" => (",", false),
            "ssv" => (" ", false),
            "tsv" => ("\t", false),
            "pipes" => ("|", false),
            "multi" => (",", true),
            other => return Err(format!("`{}` is no collectionFormat", shorten(other, 40))),
        };
        Ok(Self::Delimited { by, explode })
    }

    /// The value as one piece of text, for a path or a header.
    pub fn text(self, name: &str, value: &Value, escape: Escape) -> Result<String, String> {
        let name = escape(name);
        Ok(match self {
            Self::Delimited { by, explode } => join(value, by, explode, escape)?,
            Self::Label { explode } => {
                format!(".{}", join(value, if explode { "." } else { "," }, explode, escape)?)
            }
            Self::Matrix { explode: true } if value.is_object() => {
                format!(";{}", join(value, ";", true, escape)?)
            }
            Self::Matrix { explode: true } => {
                each(value).map(|item| format!(";{name}={}", escape(&plain(item)))).collect()
            }
            Self::Matrix { explode: false } => {
                format!(";{name}={}", join(value, ",", false, escape)?)
            }
            Self::Json | Self::DeepObject | Self::Repeated => escape(&value.to_string()).into(),
        })
    }

    /// The value as the fields of a query or a form. Only their values are escaped.
    pub fn fields(
        self,
        name: &str,
        value: &Value,
        escape: Escape,
    ) -> Result<Vec<(String, String)>, String> {
        let field = |name: &str, value| (name.to_owned(), escape(&plain(value)).into_owned());
        Ok(match (self, value) {
            (_, Value::Null) => Vec::new(),
            (Self::DeepObject, _) => {
                let mut leaves = Vec::new();
                flatten(name.into(), value, &mut leaves)?;
                leaves.into_iter().map(|(name, leaf)| field(&name, leaf)).collect()
            }
            (Self::Delimited { explode: true, .. }, Value::Object(entries)) => {
                let given = entries.iter().filter(|(_, value)| !value.is_null());
                given.flat_map(|(key, value)| each(value).map(|item| field(key, item))).collect()
            }
            (Self::Delimited { explode: true, .. } | Self::Repeated, _) => {
                each(value).map(|item| field(name, item)).collect()
            }
            (Self::Delimited { .. }, Value::Array(items)) if items.is_empty() => Vec::new(),
            _ => vec![(name.into(), self.text(name, value, escape)?)],
        })
    }
}

/// Each value in a query or a form repeats its name, so many would multiply the request's size.
pub fn check_count(value: &Value) -> Result<(), String> {
    fn count(value: &Value) -> usize {
        match value {
            Value::Array(items) => items.iter().map(count).sum(),
            Value::Object(entries) => entries.values().map(count).sum(),
            _ => 1,
        }
    }
    match count(value) <= MAX_VALUES {
        true => Ok(()),
        false => Err(format!("a query or a form takes at most {MAX_VALUES} values")),
    }
}

/// A string as it is, and anything else as JSON.
pub fn plain(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        Value::Null => "".into(),
        other => other.to_string().into(),
    }
}

/// The items of an array, or any other value alone.
pub fn each(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter()
}

fn join(value: &Value, by: &str, explode: bool, escape: Escape) -> Result<String, String> {
    // A URL cannot hold these three as they are.
    let separator = if matches!(by, " " | "\t" | "|") { escape(by) } else { by.into() };
    let item = |text: &str| match escape(text) {
        text if text.contains(&*separator) => {
            Err(format!("an item cannot contain {by:?}, which separates the items"))
        }
        text => Ok(text.into_owned()),
    };
    let items: Result<Vec<_>, String> = match value {
        Value::Array(items) => items.iter().map(|it| item(&plain(it))).collect(),
        Value::Object(entries) => {
            let between = if explode { "=" } else { &separator };
            if explode && entries.keys().any(|key| escape(key).contains('=')) {
                return Err("a key cannot contain \"=\"".into());
            }
            let entry = |(key, it): (&String, _)| Ok(item(key)? + between + &item(&plain(it))?);
            entries.iter().map(entry).collect()
        }
        scalar => return Ok(escape(&plain(scalar)).into()),
    };
    Ok(items?.join(&separator))
}

/// OpenAPI defines one level. Deeper ones are written as Rails, PHP, qs and Stripe read them.
fn flatten<'a>(
    name: String,
    value: &'a Value,
    leaves: &mut Vec<(String, &'a Value)>,
) -> Result<(), String> {
    // Each leaf repeats the keys above it, so long ones would multiply the request's size.
    if name.len() > 512 {
        return Err("its keys are too long".into());
    }
    match value {
        Value::Null => {}
        Value::Object(entries) => {
            for (key, value) in entries {
                if key.is_empty() || key.contains(['[', ']']) {
                    return Err("a key cannot be empty or contain a square bracket".into());
                }
                flatten(format!("{name}[{key}]"), value, leaves)?;
            }
        }
        Value::Array(items) if items.iter().any(|item| item.is_object() || item.is_array()) => {
            for (index, item) in items.iter().enumerate() {
                flatten(format!("{name}[{index}]"), item, leaves)?;
            }
        }
        Value::Array(items) => {
            let name = format!("{}[]", name.trim_end_matches("[]"));
            leaves.extend(items.iter().map(|item| (name.clone(), item)));
        }
        _ => leaves.push((name, value)),
    }
    Ok(())
}
