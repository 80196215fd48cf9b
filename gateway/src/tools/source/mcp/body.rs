//! Reads the body of a server's answer, which is one JSON text or a stream of events with one each.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream, stream::BoxStream};
use http_body_util::BodyExt;
use hyper::body::Body;
use sse_stream::SseByteStream;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use crate::apps::upstream::Failure;

/// How long a stream may take to end after its response, and still leave its connection reusable.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

/// Past this size, an answer is read only with one of a few permits.
pub const LARGE_ANSWER_BYTES: usize = 1 << 20;

struct Bounded<B> {
    body: B,
    read: usize,
    max_bytes: usize,
    large: Arc<Semaphore>,
    permit: Option<OwnedSemaphorePermit>,
}

type Chunks = BoxStream<'static, Result<Bytes, Failure>>;

pub enum Texts {
    Json(Option<Bytes>),
    Events(Box<SseByteStream<Chunks>>),
}

/// Where a stream that was cut can be taken up again, and after how long.
#[derive(Default)]
pub struct Resumption {
    pub last_event_id: Option<String>,
    pub retry: Duration,
}

impl Texts {
    /// The first byte decides the format, since servers label bare JSON as an event stream.
    pub async fn open<B>(body: B, max_bytes: usize, large: &Arc<Semaphore>) -> Result<Self, Failure>
    where
        B: Body<Data = Bytes, Error: Into<axum::BoxError> + Send> + Send + Unpin + 'static,
    {
        let mut chunks = Bounded { body, read: 0, max_bytes, large: large.clone(), permit: None };
        let first = loop {
            match chunks.next().await? {
                None => return Ok(Self::Json(None)),
                Some(blank) if blank.trim_ascii_start().is_empty() => {}
                Some(first) => break first,
            }
        };
        if let [b'{' | b'[', ..] = first.trim_ascii_start() {
            let Some(second) = chunks.next().await? else { return Ok(Self::Json(Some(first))) };
            let mut whole = [first, second].concat();
            while let Some(chunk) = chunks.next().await? {
                whole.extend_from_slice(&chunk);
            }
            return Ok(Self::Json(Some(whole.into())));
        }
        // Some servers leave out the blank line that ends their last event.
        let last = stream::iter([Ok(Bytes::from_static(b"\n\n"))]);
        let chunks = stream::try_unfold(chunks, |mut chunks| async move {
            Ok(chunks.next().await?.map(|chunk| (chunk, chunks)))
        });
        let chunks = stream::iter([Ok(first)]).chain(chunks).chain(last).boxed();
        Ok(Self::Events(Box::new(SseByteStream::new(chunks))))
    }

    pub async fn next(&mut self, resumption: &mut Resumption) -> Result<Option<Bytes>, Failure> {
        let events = match self {
            Self::Json(text) => return Ok(text.take()),
            Self::Events(events) => events,
        };
        while let Some(event) = events.try_next().await.map_err(failure_of)? {
            resumption.last_event_id = event.id.or(resumption.last_event_id.take());
            resumption.retry = event.retry.map_or(resumption.retry, Duration::from_millis);
            if let (None | Some("" | "message"), Some(data)) = (event.event.as_deref(), event.data)
            {
                return Ok(Some(data.into()));
            }
        }
        Ok(None)
    }

    /// Dropping a stream before its end would close its connection.
    pub fn drain(self) {
        if let Self::Events(mut events) = self
            && !matches!(events.next().now_or_never(), Some(None))
        {
            tokio::spawn(timeout(DRAIN_TIMEOUT, events.count()));
        }
    }
}

impl<B: Body<Data = Bytes, Error: Into<axum::BoxError> + Send> + Unpin> Bounded<B> {
    async fn next(&mut self) -> Result<Option<Bytes>, Failure> {
        let frame = self.body.frame().await.transpose();
        let frame = frame.map_err(|cause| Failure::Broken(cause.into()))?;
        let Some(Ok(chunk)) = frame.map(|frame| frame.into_data()) else { return Ok(None) };
        self.read += chunk.len();
        if self.read > self.max_bytes {
            return Err(Failure::Invalid(format!("is larger than {} MiB", self.max_bytes >> 20)));
        }
        if self.read > LARGE_ANSWER_BYTES && self.permit.is_none() {
            self.permit = self.large.clone().acquire_owned().await.ok();
        }
        Ok(Some(chunk))
    }
}

fn failure_of(error: sse_stream::Error) -> Failure {
    let sse_stream::Error::Body(cause) = error else {
        return Failure::Invalid(format!("is not an event stream ({error})"));
    };
    cause.downcast().map_or_else(|other: axum::BoxError| Failure::Broken(other), |own| *own)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn read(
        chunks: impl Iterator<Item = Vec<u8>> + Send + 'static,
    ) -> Result<Vec<String>, Failure> {
        let body = axum::body::Body::from_stream(stream::iter(chunks.map(Ok::<_, Failure>)));
        let reading = async {
            let (mut texts, mut all) = (
                Texts::open(body, LARGE_ANSWER_BYTES, &Semaphore::new(0).into()).await?,
                Vec::new(),
            );
            while let Some(text) = texts.next(&mut Resumption::default()).await? {
                all.push(str::from_utf8(&text).unwrap().trim().to_owned());
            }
            all.retain(|text| !text.is_empty());
            Ok(all)
        };
        reading.now_or_never().unwrap()
    }

    #[test]
    fn a_body_that_never_ends_is_cut_off() {
        for endless in ["{", " ", "data: x", "data: {}\n\n", ": comment\n"] {
            let failure = read(std::iter::repeat(endless.repeat(1000).into_bytes())).unwrap_err();
            assert_eq!(failure.to_string(), "the answer is larger than 1 MiB");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..<_>::default() })]

        #[test]
        fn a_message_is_read_however_it_is_framed_and_cut(
            text in "(?s).{0,8}",
            frame in "\n?@\n?|(: hi\n\n|id: 1\ndata: \n\n|event: ping\ndata: 1\n\n)?(event: message\n)?data: ?@\n{0,2}",
            newline in "\n|\r\n",
            cut in 1..40_usize,
        ) {
            let message = serde_json::json!({ "text": text }).to_string();
            let body = frame.replace('\n', &newline).replace('@', &message);
            let chunks: Vec<_> = body.as_bytes().chunks(cut).map(Vec::from).collect();
            prop_assert_eq!(read(chunks.into_iter()).unwrap(), [message]);
        }
    }
}
