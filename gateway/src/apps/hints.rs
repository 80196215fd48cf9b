//! What an app could not do that one of its settings would allow, for the status view.

use std::collections::BTreeMap;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;

const MAX_MESSAGE_CHARS: usize = 400;

/// The latest for each setting, since the app's config last changed.
#[derive(Default)]
pub struct Hints(Mutex<BTreeMap<String, Hint>>);

#[derive(Clone, Serialize)]
pub struct Hint {
    /// Its key, or a whole line of config. It is never a client's own text, so there are few.
    pub setting: String,
    /// What happened, then what to set. Backticks mark code.
    pub message: String,
    pub count: u64,
    pub last_seen: Timestamp,
}

/// A client's method or path, as code in a hint's message.
pub fn quoted(text: &str) -> String {
    format!("`{:.120}`", text.replace('`', "%60"))
}

impl Hints {
    pub fn note(&self, setting: impl Into<String>, message: impl AsRef<str>) {
        let setting = setting.into();
        let message = message.as_ref().chars().take(MAX_MESSAGE_CHARS).collect();
        let mut hints = self.0.lock();
        let count = hints.get(&setting).map_or(0, |hint| hint.count) + 1;
        hints
            .insert(setting.clone(), Hint { setting, message, count, last_seen: Timestamp::now() });
    }

    pub fn all(&self) -> Vec<Hint> {
        self.0.lock().values().cloned().collect()
    }
}
