//! An app's data file: TOML, with the file and line in errors.

use std::path::Path;

use anyhow::{Context, anyhow};
use serde::de::DeserializeOwned;

/// Reads the file at `path`. Mark your types `#[serde(deny_unknown_fields)]`, so that a misspelt
/// key is an error.
pub fn load<T: DeserializeOwned>(path: &Path) -> anyhow::Result<T> {
    let name = path.display().to_string();
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {name}"))?;
    parse(&name, &text)
}

/// Parses the text of the file called `name`.
///
/// ```
/// # use std::collections::HashMap;
/// let error = loggia_kit::data::parse::<HashMap<String, u8>>("caps.toml", "a = 1\nb = true");
/// assert!(error.unwrap_err().to_string().starts_with("caps.toml:2: invalid type"));
/// ```
pub fn parse<T: DeserializeOwned>(name: &str, text: &str) -> anyhow::Result<T> {
    toml::from_str(text).map_err(|error| {
        // A check of the whole file has no place in it, and its message names the key.
        let Some(span) = error.span().filter(|span| span.end > 0) else {
            return anyhow!("{name}: {}", error.message());
        };
        let line = text.bytes().take(span.start).filter(|&byte| byte == b'\n').count() + 1;
        anyhow!("{name}:{line}: {}", error.message())
    })
}
