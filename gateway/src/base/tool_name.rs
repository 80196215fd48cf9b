//! A tool's name on the surface: `{app}_{the app's name for it}`.

use std::{borrow::Borrow, fmt, ops::Deref};

use serde::{Deserialize, Serialize};

/// The `app` of the built-in tools, whose names have no prefix.
pub const GATEWAY: &str = "loggia";
/// Enough of a name that no tool has to recognize it by.
const MAX_QUOTED_CHARS: usize = 128;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ToolName(String);

impl ToolName {
    pub fn new(app: &str, local: &str) -> Self {
        Self(if app == GATEWAY { local.into() } else { format!("{app}_{local}") })
    }

    /// The prefix, which may name no app. An app's id has no `_`.
    pub fn app(&self) -> &str {
        self.0.split_once('_').unwrap_or_default().0
    }

    pub fn local(&self) -> &str {
        self.0.split_once('_').map_or(&self.0, |(_, local)| local)
    }
}

/// A name as a caller or a rule wrote it.
impl From<&str> for ToolName {
    fn from(text: &str) -> Self {
        let end = text.char_indices().nth(MAX_QUOTED_CHARS).map_or(text.len(), |(at, _)| at);
        Self(text[..end].into())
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
