//! The chain's rows. Only a transaction that holds the chain's lock adds to them.

use std::borrow::Cow;

use loggia_database::{Transaction, bulk};
use loggia_protocol::{Digest, chain::Head};
use serde::{Deserialize, Serialize};
use sqlx::AnyConnection;

use super::{Entry, intents};

/// An entry on its way to the chain.
#[serde_with::skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Unchained {
    pub text: String,
    /// Its arguments, which go beside the chain.
    pub kept: Option<String>,
    /// What an `intent` entry is known by until it has a number.
    pub id: Option<i64>,
    /// The `id` of this call's intent.
    pub intent_id: Option<i64>,
}

impl From<&Entry<'_>> for Unchained {
    fn from(entry: &Entry) -> Self {
        let kept = entry.kept.map(|it| it.text.clone());
        Self { text: entry.text(), kept, id: None, intent_id: entry.intent_id }
    }
}

impl Unchained {
    /// The text that is hashed.
    fn completed(&self, intent: Option<i64>) -> Cow<'_, str> {
        match intent.zip(self.text.strip_suffix('}')) {
            Some((seq, fields)) => format!(r#"{fields},"intent":{seq}}}"#).into(),
            None => (&self.text).into(),
        }
    }
}

pub(super) async fn head(connection: &mut AnyConnection) -> sqlx::Result<Head> {
    let query = sqlx::query_as("SELECT seq, hash FROM audit ORDER BY seq DESC LIMIT 1");
    Ok(query.fetch_optional(connection).await?.map_or(Head::GENESIS, stored_head))
}

/// The head as it was stored with entry `seq`.
pub(super) async fn at(connection: &mut AnyConnection, seq: i64) -> sqlx::Result<Option<Head>> {
    let query = sqlx::query_as("SELECT seq, hash FROM audit WHERE seq = $1").bind(seq);
    Ok(query.fetch_optional(connection).await?.map(stored_head))
}

/// Numbers `entries` and writes them after the head. Returns the new head.
pub(super) async fn extend(
    transaction: &mut Transaction,
    entries: &[&Unchained],
) -> sqlx::Result<Head> {
    let mut head = head(transaction).await?;
    let intents = intents::resolve(transaction, head.seq + 1, entries).await?;
    let mut links = Vec::with_capacity(entries.len());
    for (entry, intent) in entries.iter().zip(intents) {
        let text = entry.completed(intent);
        head = head.append(&text);
        links.push((head, text));
    }
    let (mut rows, mut arguments) = (Vec::with_capacity(links.len()), Vec::new());
    for ((head, text), entry) in links.iter().zip(entries) {
        rows.push([head.seq.into(), head.hash.0[..].into(), text[..].into()]);
        arguments.extend(entry.kept.as_ref().map(|kept| [head.seq.into(), kept.into()]));
    }
    bulk::execute(transaction, "INSERT INTO audit_arguments {rows}", &arguments).await?;
    bulk::execute(transaction, "INSERT INTO audit {rows}", &rows).await.map(|()| head)
}

/// A hash of the wrong length was tampered with, and verification will say so.
pub(super) fn stored_head((seq, hash): (i64, Vec<u8>)) -> Head {
    Head { seq, hash: Digest(hash.try_into().unwrap_or_default()) }
}
