//! A `call` entry gives the number of its `intent` entry, which may have had none yet when the call
//! ended. Until then both know it by a random id.

use std::collections::HashMap;

use loggia_database::{Transaction, bulk};

use super::chain::Unchained;

/// For each of `entries`, which are numbered from `first`, the number of the intent that it follows.
/// Keeps those of intents whose calls are still to come.
pub async fn resolve(
    transaction: &mut Transaction,
    first: i64,
    entries: &[&Unchained],
) -> sqlx::Result<Vec<Option<i64>>> {
    let mut numbers = HashMap::new();
    for (seq, entry) in (first..).zip(entries) {
        numbers.extend(entry.id.map(|id| (id, seq)));
    }
    let wanted = entries.iter().filter_map(|entry| entry.intent_id);
    let earlier = bulk::column(wanted.filter(|id| !numbers.contains_key(id)));
    let take = "DELETE FROM audit_intents WHERE id IN ({rows}) RETURNING id, seq";
    numbers.extend(bulk::fetch::<(i64, i64)>(transaction, take, &[], &earlier).await?);

    let resolved = entries.iter().map(|entry| numbers.remove(&entry.intent_id?)).collect();
    let waiting = Vec::from_iter(numbers.into_iter().map(|(id, seq)| [id.into(), seq.into()]));
    let keep = "WITH new (id, seq) AS ({rows})
        INSERT INTO audit_intents SELECT id, seq, now_ms FROM new, clock";
    bulk::execute(transaction, keep, &waiting).await.map(|()| resolved)
}
