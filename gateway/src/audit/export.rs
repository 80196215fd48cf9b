//! The log as JSON Lines.

use std::io::Write;

use anyhow::{Context, ensure};
use futures_util::TryStreamExt;
use loggia_database::Database;
use loggia_protocol::{Digest, chain::Head};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::{chain, checkpoint::Purpose};
use crate::base::keys::Keys;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Line {
    pub seq: i64,
    pub hash: Digest,
    /// On the first line of an export that starts after entry 1: the hash that it follows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous: Option<Digest>,
    /// The very bytes that were hashed.
    pub entry: Box<RawValue>,
}

impl Line {
    /// Text that was damaged so that it is not an object on one line goes out as a string.
    pub fn new(Head { seq, hash }: Head, text: &str) -> Self {
        let entry = serde_json::from_str::<Box<RawValue>>(text).ok();
        let is_tidy = text.starts_with('{') && text.ends_with('}') && !text.contains('\n');
        let entry = entry.filter(|_| is_tidy);
        let entry = entry.unwrap_or_else(|| to_raw_value(text).expect("a string is JSON"));
        Self { seq, hash, previous: None, entry }
    }
}

/// Writes the entries after number `after`, or all that are kept, as they were at one moment.
pub async fn write(
    database: &Database,
    keys: &Keys,
    after: Option<i64>,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    let mut store = database.read().await?;
    let pruned = Purpose::PrunedThrough.head(&mut store, &keys.all_public()).await?;
    let mut start = pruned.unwrap_or(Head::GENESIS);
    if let Some(after) = after.filter(|after| *after != start.seq) {
        ensure!(after > start.seq, "the entries up to {} have been pruned", start.seq);
        let head = chain::at(&mut store, after).await?;
        start = head.with_context(|| format!("the log has no entry {after}"))?;
    }
    let mut previous = (start.seq > 0).then_some(start.hash);
    let mut rows = chain::after(&mut store, start.seq, i64::MAX);
    while let Some((head, text)) = rows.try_next().await? {
        let line = Line { previous: previous.take(), ..Line::new(head, &text) };
        writeln!(out, "{}", serde_json::to_string(&line)?)?;
    }
    Ok(out.flush()?)
}
