//! CEL's `matches`, with the meaning that RE2 gives a pattern.

use std::sync::{Arc, LazyLock};

use cel::{
    ExecutionError,
    common::{
        types::{CelBool, CelString},
        value::CowVal,
    },
};
use moka::sync::Cache;
use regex::{Captures, Regex, RegexBuilder};

use super::{cost, functions::Evaluated};

// No condition can spell these names.
pub const LITERAL: &str = "@matches";
pub const COMPUTED: &str = "@matches_computed";

/// A computed pattern may be the caller's, so it is small, costs more, and is not kept.
const MAX_COMPUTED_BYTES: usize = 64 * 1024;
const COMPILE_COST: usize = 10_000;
const COMPUTED_COST_PER_BYTE: usize = 64;

pub fn literal<'b, 'v>(args: Vec<CowVal<'b, 'v>>) -> Evaluated<'b, 'v> {
    let (text, pattern) = texts(&args);
    cost::charge(text.len() / 4)?;
    Ok(CowVal::owned(CelBool::from(cached(pattern).map_err(invalid)?.is_match(text))))
}

pub fn computed<'b, 'v>(args: Vec<CowVal<'b, 'v>>) -> Evaluated<'b, 'v> {
    let (text, pattern) = texts(&args);
    cost::charge(COMPILE_COST + (text.len() + pattern.len()) * COMPUTED_COST_PER_BYTE)?;
    let regex = RegexBuilder::new(&ascii_classes(pattern)).size_limit(MAX_COMPUTED_BYTES).build();
    Ok(CowVal::owned(CelBool::from(regex.map_err(invalid)?.is_match(text))))
}

pub fn cached(pattern: &str) -> Result<Arc<Regex>, Arc<regex::Error>> {
    static COMPILED: LazyLock<Cache<String, Arc<Regex>>> = LazyLock::new(|| Cache::new(4096));
    COMPILED.try_get_with_by_ref(pattern, || Regex::new(&ascii_classes(pattern)).map(Arc::new))
}

/// `\d`, `\w`, `\s` and `\b` are ASCII in RE2, and Unicode in the `regex` crate.
fn ascii_classes(pattern: &str) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\.").expect("it is valid"));
    let ascii = |escape: &Captures| {
        String::from(match &escape[0] {
            r"\d" => "[[:digit:]]",
            r"\D" => "[[:^digit:]]",
            r"\w" => "[[:word:]]",
            r"\W" => "[[:^word:]]",
            r"\s" => r"[\t\n\f\r\x20]",
            r"\S" => r"[^\t\n\f\r\x20]",
            r"\b" => r"(?-u:\b)",
            r"\B" => r"(?-u:\B)",
            other => other,
        })
    };
    ESCAPE.replace_all(pattern, ascii).into_owned()
}

fn texts<'a>(args: &'a [CowVal]) -> (&'a str, &'a str) {
    let text = |at: usize| args[at].downcast_ref::<CelString>().map_or("", CelString::inner);
    (text(0), text(1))
}

fn invalid(cause: impl ToString) -> ExecutionError {
    ExecutionError::function_error("matches", cause)
}
