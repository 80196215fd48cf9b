//! An app's data file: TOML, with the file and line in errors.

use std::path::Path;

use anyhow::{Context, anyhow};
use loggia_protocol::toml_text::{pasting_mistake, with_plain_line_ends};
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
    let text = &with_plain_line_ends(text);
    toml::from_str(text).map_err(|error| {
        // A check of the whole file has no place in it, and its message names the key.
        let Some(span) = error.span().filter(|span| span.end > 0) else {
            return anyhow!("{name}: {}", error.message());
        };
        let line = text.bytes().take(span.start).filter(|&byte| byte == b'\n').count() + 1;
        let is_toml = toml::de::DeTable::parse(text).is_ok();
        match text.lines().nth(line - 1).filter(|_| !is_toml).and_then(pasting_mistake) {
            Some(hint) => anyhow!("{name}:{line}: {}; {hint}", error.message()),
            None => anyhow!("{name}:{line}: {}", error.message()),
        }
    })
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn a_windows_file_reads_like_any_other_and_a_pasted_space_is_named() {
        let parse = |text| parse::<HashMap<String, String>>("a.toml", text);
        assert_eq!(parse("a = \"\"\"x\r\ny\"\"\"\r\n").unwrap()["a"], "x\ny");
        let error = parse("a = 'x'\nb =\u{a0}'y'").unwrap_err().to_string();
        assert!(error.starts_with("a.toml:2: ") && error.contains("no-break"), "{error}");
    }
}
