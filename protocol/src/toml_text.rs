//! TOML files as editors and web pages leave them, for the gateway's config and apps' data.

/// The parser would keep a carriage return in a string of several lines.
pub fn with_plain_line_ends(text: &str) -> String {
    text.replace("\r\n", "\n")
}

/// What pasting has left in a line that does not parse, if that is the likely cause.
pub fn pasting_mistake(line: &str) -> Option<&'static str> {
    if line.trim_start_matches('\u{feff}').starts_with("```") {
        Some("the line is a Markdown fence")
    } else if line.contains(|it: char| it.is_whitespace() && !it.is_ascii() || it == '\u{200b}') {
        Some("the line has a no-break or other special space")
    } else if line.contains(['‘', '’', '“', '”']) {
        Some("the line has curly quotes")
    } else {
        None
    }
}
