//! A tool's name on the surface: `{app}_{the app's name for it}`.

use std::{borrow::Borrow, fmt, ops::Deref};

use loggia_protocol::Digest;
use serde::{Deserialize, Serialize};

/// The `app` of the built-in tools, whose names have no prefix.
pub const GATEWAY: &str = "loggia";
pub const MAX_CHARS: usize = 63;
/// A client adds a prefix such as `mcp__loggia__`, and then allows 60 to 64.
pub const MAX_MCP_CHARS: usize = 48;
const SUFFIX_CHARS: usize = 8;
/// Enough of a name that no tool has to recognize it by.
const MAX_QUOTED_BYTES: usize = 128;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ToolName(String);

impl ToolName {
    /// A character that model APIs refuse becomes `_`. A name that is too long is cut, and ends in
    /// a digest of the whole.
    pub fn new(app: &str, local: &str) -> Self {
        let prefix = if app == GATEWAY { String::new() } else { format!("{app}_") };
        let plain =
            local.chars().map(|it| if it.is_ascii_alphanumeric() || it == '-' { it } else { '_' });
        let name = String::from_iter(prefix.chars().chain(plain));
        Self(cut(&name, MAX_CHARS, prefix.len(), local).unwrap_or(name))
    }

    /// As `/mcp` lists it, if that differs.
    pub fn for_mcp(&self) -> Option<String> {
        cut(self, MAX_MCP_CHARS, 0, self)
    }

    /// The prefix, which may name no app. An app's id has no `_`.
    pub fn app(&self) -> &str {
        self.0.split_once('_').unwrap_or_default().0
    }

    pub fn local(&self) -> &str {
        self.0.split_once('_').map_or(&self.0, |(_, local)| local)
    }
}

/// Shortens a name that is over `limit`, but for its first `kept` bytes. The suffix stands for `whole`.
fn cut(name: &str, limit: usize, kept: usize, whole: &str) -> Option<String> {
    let start = name.get(..(limit - SUFFIX_CHARS - 1).max(kept)).filter(|_| name.len() > limit)?;
    Some(format!("{start}_{}", &Digest::of_bytes(whole).to_string()[..SUFFIX_CHARS]))
}

/// A name as a caller or a rule wrote it.
impl From<&str> for ToolName {
    fn from(text: &str) -> Self {
        Self(text[..text.floor_char_boundary(MAX_QUOTED_BYTES)].into())
    }
}

impl From<&ToolName> for String {
    fn from(name: &ToolName) -> Self {
        name.0.clone()
    }
}

impl Deref for ToolName {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for ToolName {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ToolName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_becomes_one_that_model_apis_take() {
        assert_eq!(&*ToolName::new("shop", "cart.add/é"), "shop_cart_add__");
        let long = |end: &str| ToolName::new("shop", &format!("{}{end}", "x".repeat(70)));
        assert_eq!((long("a").len(), long("a").app()), (MAX_CHARS, "shop"));
        assert_ne!(long("a"), long("b"));
        assert_eq!(ToolName::new("shop", long("a").local()), long("a"));
    }
}
