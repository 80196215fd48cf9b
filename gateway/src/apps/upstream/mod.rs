//! Sending a request to an app: choosing a replica, and knowing when another try is safe.

mod connect;
mod connection;
mod decode;
mod idle;
mod replica;

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use axum::body::Body;
use bytes::Bytes;
use http::{HeaderMap, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Incoming;
use rustls::pki_types::CertificateDer;
use tokio::time::{Instant, timeout_at};
use url::Url;

pub use self::{
    decode::{decoded, read_decoded},
    idle::{Activity, RESPONSE_TIMEOUT, ResponseTimeout},
    replica::{Replica, SendOnce},
};
use crate::base::open_files::Share;

/// The most that an app may answer to a request of the gateway's own.
const MAX_ANSWER_BYTES: usize = 1024 * 1024;

/// Why a request got no usable answer.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The request was never sent.
    #[error("cannot connect: {0}")]
    Unreachable(std::io::Error),
    #[error("the connection broke: {0}")]
    Broken(axum::BoxError),
    #[error("no answer came in time")]
    TimedOut,
    /// Ends the sentence "The app gave an answer that …".
    #[error("the answer {0}")]
    Invalid(String),
}

impl Failure {
    pub fn may_have_run(&self) -> bool {
        !matches!(self, Self::Unreachable(_))
    }
}

/// A failure, with the request if sending it to another replica can do no harm.
pub struct SendError {
    pub failure: Failure,
    pub request: Option<Request<Body>>,
}

/// The replicas of one app.
pub struct Replicas {
    all: Vec<Arc<Replica>>,
    turn: AtomicUsize,
}

impl Replicas {
    pub fn at(urls: &[Url], ca: &[CertificateDer<'static>]) -> Self {
        let share = Share::default();
        let all = urls.iter().map(|url| Arc::new(Replica::new(url, ca, share.clone()))).collect();
        Self { all, turn: AtomicUsize::default() }
    }

    pub fn all(&self) -> &[Arc<Replica>] {
        &self.all
    }

    pub fn any_up(&self) -> bool {
        self.all.iter().any(|replica| replica.is_up())
    }

    pub async fn send(&self, request: Request<Body>) -> Result<Response<Incoming>, Failure> {
        Ok(self.send_to_any(request).await?.1)
    }

    /// Replicas that are up take turns. Those that seem down are the last resort, since one may have
    /// just come back.
    pub async fn send_to_any(
        &self,
        mut request: Request<Body>,
    ) -> Result<(&Arc<Replica>, Response<Incoming>), Failure> {
        let count = self.all.len();
        let turn = if count == 1 { 0 } else { self.turn.fetch_add(1, Relaxed) % count };
        let first =
            (turn..turn + count).find(|at| self.all[at % count].accepts_traffic()).unwrap_or(turn);
        let mut at = first;
        loop {
            let error = match self.all[at % count].send_within_share(request).await {
                Ok(response) => return Ok((&self.all[at % count], response)),
                Err(error) => error,
            };
            at += 1;
            match error.request {
                Some(unsent) if at < first + count => request = unsent,
                _ => return Err(error.failure),
            }
        }
    }

    /// Sends a request of the gateway's own, and reads the whole answer.
    pub async fn fetch(
        &self,
        request: Request<Body>,
        deadline: Instant,
    ) -> Result<(StatusCode, Bytes), Failure> {
        let exchange = async {
            let (head, body) = self.send(request).await?.into_parts();
            match Limited::new(body, MAX_ANSWER_BYTES).collect().await {
                Ok(body) => Ok((head.status, body.to_bytes())),
                Err(cause) if cause.is::<LengthLimitError>() => {
                    Err(Failure::Invalid("is larger than 1 MiB".into()))
                }
                Err(cause) => Err(Failure::Broken(cause)),
            }
        };
        timeout_at(deadline, exchange).await.unwrap_or(Err(Failure::TimedOut))
    }
}

pub fn is_event_stream(answer: &HeaderMap) -> bool {
    let kind = answer.get(header::CONTENT_TYPE);
    kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"))
}
