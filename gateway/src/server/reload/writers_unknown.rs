//! Only Linux reports that a file was closed. Elsewhere a file is read once it stands still.

use std::path::Path;

pub enum Writers {}

impl Writers {
    pub fn new() -> Option<Self> {
        None
    }

    pub fn watch(&self, _: &Path) {}

    pub fn is_writing(&mut self, _: &Path) -> bool {
        false
    }
}
