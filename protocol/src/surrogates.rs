//! JavaScript can cut a string inside a surrogate pair, and `JSON.stringify` then writes the half
//! as an escape. That is valid JSON, but no Rust string can hold it.

use std::borrow::Cow;

/// `json` with U+FFFD in place of each unpaired surrogate, as `String.toWellFormed` would have it.
///
/// ```
/// let json = loggia_protocol::well_formed(br#"["\ud83d\ude00 \ud83d", "\\ud83d", "\ude00"]"#);
/// let texts: Vec<String> = serde_json::from_slice(&json).unwrap();
/// assert_eq!(texts, ["😀 \u{fffd}", "\\ud83d", "\u{fffd}"]);
/// ```
pub fn well_formed(json: &[u8]) -> Cow<'_, [u8]> {
    let unit = |at: usize| {
        let digits = json.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let (mut repaired, mut at) = (Cow::Borrowed(json), 0);
    while let Some(offset) = json.iter().skip(at).position(|byte| *byte == b'\\') {
        at += offset;
        at += match (unit(at), unit(at + 6)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => 12,
            (Some(0xD800..0xE000), _) => {
                repaired.to_mut()[at + 2..at + 6].copy_from_slice(b"fffd");
                6
            }
            _ => 2,
        };
    }
    repaired
}
