//! An entry with what is kept beside it, as searches, exports and the log give it.

use loggia_protocol::{Digest, chain::Head};
use serde::{Deserialize, Serialize};
use sqlx::{AnyConnection, AssertSqlSafe};

use super::{
    chain,
    people::{Name, Names},
};
use crate::base::json::{self, Json};

#[serde_with::skip_serializing_none]
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Line {
    pub seq: i64,
    pub hash: Digest,
    /// On the first line of an export that starts after entry 1: the hash that it follows.
    pub previous: Option<Digest>,
    /// The very bytes that were hashed.
    pub entry: Json,
    /// Whom the entry's `sub` stands for.
    pub person: Option<Name>,
    /// The very bytes that the entry's `kept_digest` is of.
    pub kept: Option<Json>,
}

/// A number, a hash, an entry and its kept arguments.
pub(super) type Row = (i64, Vec<u8>, String, Option<String>);

const SELECT: &str =
    "SELECT seq, hash, entry, kept FROM audit LEFT JOIN audit_arguments USING (seq)";
const SELECT_WITHOUT_ARGUMENTS: &str = "SELECT seq, hash, entry, CAST(NULL AS TEXT) FROM audit";

/// The `count` entries after `seq`, in order.
pub(super) fn rows_after<'a>(
    seq: i64,
    count: i64,
    with_arguments: bool,
) -> sqlx::query::QueryAs<'a, sqlx::Any, Row, sqlx::any::AnyArguments> {
    let select = if with_arguments { SELECT } else { SELECT_WITHOUT_ARGUMENTS };
    let sql = format!("{select} WHERE seq > $1 ORDER BY seq LIMIT $2");
    sqlx::query_as(AssertSqlSafe(sql)).bind(seq).bind(count)
}

/// These entries, in order.
pub(super) async fn rows(store: &mut AnyConnection, numbers: &[i64]) -> sqlx::Result<Vec<Row>> {
    if numbers.is_empty() {
        return Ok(Vec::new());
    }
    let numbers = Vec::from_iter(numbers.iter().map(i64::to_string)).join(",");
    let sql = format!("{SELECT} WHERE seq IN ({numbers}) ORDER BY seq");
    sqlx::query_as(AssertSqlSafe(sql)).persistent(false).fetch_all(store).await
}

impl Line {
    pub(super) fn new((seq, hash, text, kept): Row) -> Self {
        let Head { seq, hash } = chain::stored_head((seq, hash));
        let (entry, kept) = (as_stored(text), kept.map(as_stored));
        Self { seq, hash, previous: None, entry, person: None, kept }
    }

    pub(super) fn head(&self) -> Head {
        Head { seq: self.seq, hash: self.hash }
    }

    fn sub(&self) -> Option<String> {
        #[derive(Deserialize)]
        struct Entry {
            sub: Option<String>,
        }
        serde_json::from_str::<Entry>(self.entry.get()).ok()?.sub
    }
}

/// Gives each line its person's name.
pub(super) async fn name(
    store: &mut AnyConnection,
    names: &mut Names,
    lines: &mut [Line],
) -> sqlx::Result<()> {
    let subs = Vec::from_iter(lines.iter().map(Line::sub));
    names.load(store, subs.iter().flatten().cloned().collect()).await?;
    for (line, sub) in lines.iter_mut().zip(subs) {
        line.person = sub.and_then(|sub| names.of(&sub).name);
    }
    Ok(())
}

/// Text that was damaged so that it is not an object on one line goes out as a string.
fn as_stored(text: String) -> Json {
    let is_tidy = text.starts_with('{') && text.ends_with('}') && !text.contains('\n');
    serde_json::from_str(&text).ok().filter(|_| is_tidy).unwrap_or_else(|| json::raw(&text))
}
