//! A document's prose, made fit for a model or a dialog.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

/// Only tags that prose uses, since `<name>` is more often a placeholder.
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"</?(?:a|b|br|code|div|em|i|li|ol|p|pre|span|strong|ul)(?: [^<>]*)?/?>")
        .expect("the pattern is valid")
});

/// A summary or description as one line of at most `max` characters. Empty if there is none.
pub fn prose(value: &Value, max: usize) -> String {
    let Some(text) = value.as_str().filter(|_| max > 0) else { return String::new() };
    let text = shorten(text, 2 * max);
    let text = MARKUP.replace_all(&text, |tag: &regex::Captures| {
        if ["<br", "</p>", "</li"].iter().any(|it| tag[0].starts_with(it)) { " " } else { "" }
    });
    shorten(&text.split_whitespace().collect::<Vec<_>>().join(" "), max).into_owned()
}

pub fn shorten(text: &str, max_chars: usize) -> Cow<'_, str> {
    if text.len() <= max_chars {
        return text.into();
    }
    let mut starts = text.char_indices().map(|(at, _)| at).skip(max_chars.saturating_sub(1));
    match (starts.next(), starts.next()) {
        (Some(last), Some(_)) => format!("{}…", &text[..last]).into(),
        _ => text.into(),
    }
}

/// `application/json` from `Application/JSON; charset=utf-8`.
pub fn essence(media_type: &str) -> String {
    media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

pub fn is_json(essence: &str) -> bool {
    essence.ends_with("/json") || essence.ends_with("+json")
}
