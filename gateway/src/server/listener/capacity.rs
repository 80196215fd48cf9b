//! How many connections the gateway takes, and what it tells the rest.

use std::{sync::Arc, time::Duration};

use http::StatusCode;
use loggia_protocol::{Answer, Outcome, Refusal};
use tokio::{
    io::{self, AsyncWriteExt},
    net::TcpStream,
    sync::Semaphore,
    time::{Instant, timeout},
};

use crate::base::open_files::{self, OpenFile, Share};

const MAX_CONNECTIONS: usize = 200_000;
/// Past this many refusals in progress, a connection is closed without one.
const REFUSALS_AT_ONCE: usize = 16;
const REFUSAL_TIMEOUT: Duration = Duration::from_secs(5);
const WARN_EVERY: Duration = Duration::from_secs(10);

pub struct Capacity {
    limit: usize,
    clients: Share,
    refusals: Arc<Semaphore>,
    next_warning: Instant,
}

impl Capacity {
    /// A quarter of the open files are kept from clients, so that a full gateway still reaches its
    /// apps and its store.
    pub fn from_open_files() -> Self {
        let limit = (*open_files::LIMIT / 4 * 3).min(MAX_CONNECTIONS);
        tracing::info!(limit, "taking connections");
        Self {
            limit,
            clients: Share::default(),
            refusals: Semaphore::new(REFUSALS_AT_ONCE).into(),
            next_warning: Instant::now(),
        }
    }

    pub fn admit(&self) -> Option<OpenFile> {
        (self.clients.count() < self.limit && open_files::free() > 0).then(|| self.clients.open())
    }

    /// A TLS client is only hung up on: a handshake is more work than a full gateway should do.
    pub fn reject(&mut self, stream: TcpStream, is_tls: bool) {
        if self.next_warning <= Instant::now() {
            self.next_warning = Instant::now() + WARN_EVERY;
            tracing::warn!(self.limit, "turning connections away; raise the limit on open files");
        }
        if !is_tls && let Ok(turn) = self.refusals.clone().try_acquire_owned() {
            tokio::spawn(async move {
                _ = timeout(REFUSAL_TIMEOUT, refuse(stream)).await;
                drop(turn);
            });
        }
    }
}

async fn refuse(mut stream: TcpStream) -> io::Result<u64> {
    let status = StatusCode::SERVICE_UNAVAILABLE;
    let message = "The gateway has as many connections as it can take. Try again shortly.";
    let refusal = Refusal::new(status, "too_many_connections", message);
    let answer: Answer = Outcome::from(refusal).into();
    let body = serde_json::to_string(&answer)?;
    let response = format!(
        "HTTP/1.1 {status}\r\nconnection: close\r\nretry-after: 5\r\n\
         content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    // A client takes an answer that comes before its request for a broken connection.
    stream.peek(&mut [0]).await?;
    stream.write_all(response.as_bytes()).await?;
    stream.shutdown().await?;
    // Closing with the request unread would reset the connection, and lose the refusal.
    io::copy(&mut stream, &mut io::sink()).await
}
