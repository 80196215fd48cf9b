//! Sending a request to an app: choosing a replica, and knowing when another try is safe.

mod connect;
mod connection;
mod decode;
mod idle;
mod replica;
mod request_copy;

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
    replica::Replica,
    request_copy::SendOnce,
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

pub struct SendError {
    pub failure: Failure,
    /// The request is still in its place, and sending it again can do no harm.
    pub can_retry: bool,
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

    pub async fn send(&self, mut request: Request<Body>) -> Result<Response<Incoming>, Failure> {
        Ok(self.send_to_any(&mut request).await?.1)
    }

    /// Replicas that are up take turns. Those that seem down are the last resort, since one may have
    /// just come back.
    ///
    /// The request is taken from its place only as it is written. Passed by value, it would be copied
    /// into the state of each `async fn` on the way.
    pub async fn send_to_any(
        &self,
        request: &mut Request<Body>,
    ) -> Result<(&Arc<Replica>, Response<Incoming>), Failure> {
        let mut replica = self.next_in_turn();
        let mut tried = Vec::new();
        loop {
            let error = match replica.send_within_share(request).await {
                Ok(response) => return Ok((replica, response)),
                Err(error) => error,
            };
            tried.push(replica);
            let untried = self.all.iter().filter(|it| !tried.iter().any(|t| Arc::ptr_eq(t, it)));
            match untried.min_by_key(|it| (!it.is_up(), !it.accepts_traffic())) {
                Some(next) if error.can_retry => replica = next,
                _ => return Err(error.failure),
            }
        }
    }

    fn next_in_turn(&self) -> &Arc<Replica> {
        if let [only] = &self.all[..] {
            return only;
        }
        let turn = self.turn.fetch_add(1, Relaxed);
        let after = |skipped| &self.all[turn.wrapping_add(skipped) % self.all.len()];
        let skipped = (0..self.all.len()).find(|it| after(*it).accepts_traffic()).unwrap_or(0);
        if skipped > 0 {
            // Or the next replica would get the skipped one's turns as well as its own.
            self.turn.fetch_add(skipped, Relaxed);
        }
        after(skipped)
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

#[cfg(test)]
mod tests {
    use axum::Router;
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn a_replica_that_is_down_gets_no_turn_and_no_failover_while_another_is_up() {
        let mut urls = Vec::new();
        for _ in 0..3 {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            urls.push(format!("http://{}", listener.local_addr().unwrap()).parse().unwrap());
            tokio::spawn(axum::serve(listener, Router::new()).into_future());
        }
        let chosen = async |replicas: &Replicas| {
            let (replica, _) = replicas.send_to_any(&mut Request::default()).await.unwrap();
            replicas.all.iter().position(|it| Arc::ptr_eq(it, replica)).unwrap()
        };
        let replicas = Replicas::at(&urls, &[]);
        replicas.all[1].set_up(false);
        for expected in [0, 2, 0, 2] {
            assert_eq!(chosen(&replicas).await, expected);
        }

        // Nothing can listen on port 0.
        urls[0] = "http://127.0.0.1:0".parse().unwrap();
        let replicas = Replicas::at(&urls, &[]);
        replicas.all[1].set_up(false);
        assert_eq!(chosen(&replicas).await, 2);
    }
}
