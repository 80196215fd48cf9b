//! Reads an app's change stream, at a cost that the app cannot raise without bound.

use std::{
    future::ready,
    io,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use loggia_protocol::Change;
use sse_stream::SseStream;
use tokio::time::{Instant, sleep_until};

const EVERYTHING: Change = Change::Tools { sub: None };
/// Each person's last change is remembered under their `sub`, which this bounds.
const MAX_DATA_BYTES: usize = 1024;
/// The parser holds an event until it ends. Days of keep-alive comments add up to this too, and
/// then cost a reconnect.
const MAX_BYTES_BETWEEN_EVENTS: usize = 256 * 1024;
const MAX_BATCH: usize = 256;
/// Holds an app that floods its stream to 40 batches a second, and its tabs to as many pushes.
const BATCH_INTERVAL: Duration = Duration::from_millis(25);

/// Applies a change at once, and those close behind it in batches. Ends at the first error.
pub async fn follow(
    bytes: impl Stream<Item = io::Result<Bytes>>,
    mut apply: impl FnMut(Vec<Change>),
) {
    let mut events = pin!(events(bytes).fuse());
    while let Some(first) = events.next().await {
        let mut batch = vec![first];
        while !batch.is_empty() {
            apply(without_repeats(batch));
            // Reading goes on meanwhile, since HTTP hands over only one chunk at a time.
            let due = Instant::now() + BATCH_INTERVAL;
            batch = events.by_ref().take(MAX_BATCH).take_until(sleep_until(due)).collect().await;
            sleep_until(due).await;
        }
    }
}

/// `None` for an event without data.
fn events(bytes: impl Stream<Item = io::Result<Bytes>>) -> impl Stream<Item = Option<Change>> {
    let since_event = Arc::new(AtomicUsize::default());
    let counted = since_event.clone();
    let bytes = bytes.map(move |chunk| {
        let chunk = chunk?;
        match counted.fetch_add(chunk.len(), Relaxed) {
            ..=MAX_BYTES_BETWEEN_EVENTS => Ok(chunk),
            _ => Err(io::Error::other("an event does not end")),
        }
    });
    let events = SseStream::from_bytes_stream(bytes).take_while(|event| ready(event.is_ok()));
    events.map(move |event| {
        since_event.store(0, Relaxed);
        event.ok()?.data.as_deref().map(read)
    })
}

/// What cannot be read may have meant anything.
fn read(data: &str) -> Change {
    let change = (data.len() <= MAX_DATA_BYTES).then(|| serde_json::from_str(data).ok());
    change.flatten().unwrap_or(EVERYTHING)
}

fn without_repeats(changes: Vec<Option<Change>>) -> Vec<Change> {
    let mut distinct = Vec::new();
    for change in changes.into_iter().flatten() {
        if !distinct.contains(&change) {
            distinct.push(change);
        }
    }
    distinct
}

#[cfg(test)]
mod tests {
    use futures_util::{FutureExt, stream};
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn read_all(chunks: impl Iterator<Item = Vec<u8>>) -> Vec<Change> {
        let bytes = stream::iter(chunks).map(|chunk| Ok(chunk.into()));
        events(bytes).filter_map(ready).collect().now_or_never().unwrap()
    }

    #[test]
    fn an_event_that_never_ends_ends_the_stream() {
        for endless in ["x", "data: x\n"] {
            let chunks = std::iter::repeat(endless.repeat(1000).into_bytes());
            assert_eq!(read_all(chunks), []);
        }
    }

    #[tokio::test]
    async fn a_busy_app_is_read_in_batches_though_each_change_arrives_alone() {
        let outbox = std::iter::repeat_n("outbox", 2 * MAX_BATCH);
        let bytes = stream::iter(outbox.chain(["draining"])).then(async |kind| {
            tokio::task::yield_now().await;
            Ok(format!("data: {{\"changed\": \"{kind}\"}}\n\n").into())
        });
        let mut told = Vec::new();
        follow(bytes, |batch| told.extend(batch)).await;
        assert!((4..MAX_BATCH).contains(&told.len()), "{told:?}");
        assert_eq!(told.last(), Some(&Change::Draining));
    }

    #[test]
    fn a_change_that_is_garbled_or_huge_means_everything() {
        let huge = format!(r#"{{"changed": "pages", "sub": "{}"}}"#, "x".repeat(MAX_DATA_BYTES));
        assert_eq!([read("{"), read(&huge)], [EVERYTHING; 2]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..<_>::default() })]

        #[test]
        fn every_change_is_read_however_the_stream_is_spelled_and_cut(
            subs in prop::collection::btree_set("(?s).{0,8}", 0..8),
            newline in "\n|\r\n",
            filler in "|: comment|id: 7|retry: 10|event: message|unknown: field",
            cut in 1..40_usize,
        ) {
            let changes: Vec<_> = subs.into_iter().map(|sub| Change::Tools { sub: Some(sub) }).collect();
            let event = |change| format!("{filler}\ndata: {}\n\n", serde_json::json!(change));
            let text = changes.iter().map(event).collect::<String>().replace('\n', &newline);
            prop_assert_eq!(read_all(text.as_bytes().chunks(cut).map(Vec::from)), changes);
        }
    }
}
