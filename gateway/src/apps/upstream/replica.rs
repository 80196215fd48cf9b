//! One replica of an app, and its kept-alive connections.
//!
//! hyper-util's client costs a request 8% more CPU, and does not hand back one that it never sent.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::body::Body;
use http::{HeaderValue, Method, Request, Response, Uri, header};
use hyper::body::Incoming;
use parking_lot::Mutex;
use rustls::pki_types::CertificateDer;
use thread_local::ThreadLocal;
use tokio::{sync::Notify, task::coop::unconstrained, time::sleep};
use url::Url;

use super::{
    Failure, SendError, connect::Connector, connection::Connection, request_copy::RequestCopy,
};
use crate::base::open_files::{self, Share};

const MAX_IDLE_PER_THREAD: usize = 256;
/// How long a server has to close a connection, before it is sent a request instead.
const PING_WAIT: Duration = Duration::from_secs(2);

type Sent = Result<Response<Incoming>, SendError>;

pub struct Replica {
    /// Host and port, as its own redirects would spell them.
    pub authority: HeaderValue,
    connector: Connector,
    idle: Arc<Pool>,
    is_up: AtomicBool,
    is_draining: AtomicBool,
    /// Since [`Self::take_answered`].
    has_answered: AtomicBool,
    health_checks: Notify,
}

/// Each worker thread has its own stack, so no request waits for another.
#[derive(Default)]
struct Pool(ThreadLocal<Mutex<Vec<Connection>>>);

impl Replica {
    pub fn new(url: &Url, ca: &[CertificateDer<'static>], share: Share) -> Self {
        Self {
            authority: url.authority().try_into().expect("an authority is ASCII"),
            connector: Connector::new(url, ca, share),
            idle: Arc::default(),
            is_up: AtomicBool::new(true),
            is_draining: AtomicBool::new(false),
            has_answered: AtomicBool::new(false),
            health_checks: Notify::new(),
        }
    }

    /// Sends even if the app has its share of open files, as a health check must.
    pub async fn send(&self, mut request: Request<Body>) -> Result<Response<Incoming>, Failure> {
        let mut kept = self.idle.take(self.connector.generation());
        self.send_over(&mut kept, &mut request).await.map_err(|error| error.failure)
    }

    /// Past the app's share it fails at once, since a request that waited would hold a file too.
    pub async fn send_within_share(&self, request: &mut Request<Body>) -> Sent {
        let generation = self.connector.generation();
        let mut kept = self.idle.take(generation);
        if kept.is_none() && !self.connector.share.has_room() {
            kept = self.idle.steal(generation);
            if kept.is_none() {
                let cause = std::io::Error::other("the app has its share of the open files");
                return Err(SendError { failure: Failure::Unreachable(cause), can_retry: true });
            }
        }
        self.send_over(&mut kept, request).await
    }

    /// A kept-alive connection may be closing as it is reused. The request then goes again, if it
    /// was never written or if repeating it is safe.
    async fn send_over(&self, kept: &mut Option<Connection>, request: &mut Request<Body>) -> Sent {
        let has_own_host = request.headers().contains_key(header::HOST);
        loop {
            let is_reused = kept.is_some();
            let connection = match kept {
                Some(connection) => connection,
                None => match Box::pin(self.connector.connect()).await {
                    Ok(connection) => kept.insert(connection),
                    Err(cause) => {
                        self.request_health_check();
                        let failure = Failure::Unreachable(cause);
                        return Err(SendError { failure, can_retry: true });
                    }
                },
            };
            let copy = RequestCopy::if_safe(request);
            if !has_own_host {
                request.headers_mut().insert(header::HOST, self.authority.clone());
            }
            let sent = connection.send(request).await;
            let connection = kept.take().expect("it was just used");
            let mut error = match sent {
                Ok(response) => {
                    // Read first, so that threads do not contend for the flag.
                    if !self.has_answered.load(Relaxed) {
                        self.has_answered.store(true, Relaxed);
                    }
                    self.idle.put_when_free(connection);
                    return Ok(response);
                }
                Err(error) => error,
            };

            if let (Failure::Broken(_), Some(copy)) = (&error.failure, copy) {
                (*request, error.can_retry) = (copy.into_request(), true);
            }
            if !has_own_host {
                // Another replica may get it next.
                request.headers_mut().remove(header::HOST);
            }
            if !(is_reused && error.can_retry) {
                return Err(error);
            }
        }
    }

    /// Lets go of the unused connections that the app has closed, that have grown old, or whose
    /// address the name has left. When files are scarce, the older half go too.
    pub async fn sweep(&self) {
        self.connector.follow_name().await;
        let generation = self.connector.generation();
        let is_useful = |it: &mut Connection| it.generation == generation && it.is_alive();
        for stack in &self.idle.0 {
            if open_files::are_scarce() {
                let mut stack = stack.lock();
                let older = stack.len() / 2;
                stack.drain(..older);
            }
            // A task's budget would end long before the stack does.
            unconstrained(async { stack.lock().retain_mut(is_useful) }).await;
        }
    }

    /// Completes when the server shows that it runs. Most never see a request for this.
    pub async fn ping(&self) -> Result<(), Failure> {
        let ask = async {
            sleep(PING_WAIT).await;
            let mut request = Request::default();
            (*request.method_mut(), *request.uri_mut()) = (Method::OPTIONS, Uri::from_static("*"));
            // A server that takes one connection at a time is waiting on the one in the pool.
            let mut kept = self.idle.steal(self.connector.generation());
            match self.send_over(&mut kept, &mut request).await {
                Err(error) if !matches!(error.failure, Failure::Broken(_)) => Err(error.failure),
                _ => Ok(()),
            }
        };
        tokio::select! {
            pinged = self.connector.ping() => pinged.map_err(Failure::Unreachable),
            asked = ask => asked,
        }
    }

    /// Whether it has answered any request since this was last called.
    pub fn take_answered(&self) -> bool {
        self.has_answered.swap(false, Relaxed)
    }

    pub fn is_up(&self) -> bool {
        self.is_up.load(Relaxed)
    }

    pub fn set_up(&self, is_up: bool) {
        self.is_up.store(is_up, Relaxed);
    }

    /// Up, and not about to stop.
    pub fn accepts_traffic(&self) -> bool {
        self.is_up() && !self.is_draining.load(Relaxed)
    }

    pub fn set_draining(&self, is_draining: bool) {
        self.is_draining.store(is_draining, Relaxed);
    }

    /// Asks for a health check now.
    pub fn request_health_check(&self) {
        if self.is_up() {
            self.health_checks.notify_one();
        }
    }

    pub async fn health_check_requested(&self) {
        self.health_checks.notified().await;
    }
}

impl fmt::Display for Replica {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.authority.to_str().unwrap_or_default())
    }
}

impl Pool {
    /// The most recently used first: it is the least likely to have been closed.
    fn take(&self, generation: u32) -> Option<Connection> {
        Self::pop(self.0.get_or_default(), generation)
    }

    /// Takes one from any thread.
    fn steal(&self, generation: u32) -> Option<Connection> {
        self.0.iter().find_map(|stack| Self::pop(stack, generation))
    }

    fn pop(stack: &Mutex<Vec<Connection>>, generation: u32) -> Option<Connection> {
        let mut stack = stack.lock();
        std::iter::from_fn(|| stack.pop())
            .find(|it| it.generation == generation && !it.is_expired())
    }

    /// A small answer has arrived whole. Any other needs a task to carry the rest.
    fn put_when_free(self: &Arc<Self>, mut connection: Connection) {
        if connection.is_free() {
            return self.put(connection);
        }
        let idle = Arc::downgrade(self);
        tokio::spawn(async move {
            connection.finish().await;
            if let Some(idle) = idle.upgrade().filter(|_| connection.is_free()) {
                idle.put(connection);
            }
        });
    }

    fn put(&self, connection: Connection) {
        let mut stack = self.0.get_or_default().lock();
        if stack.len() == MAX_IDLE_PER_THREAD {
            stack.remove(0);
        }
        stack.push(connection);
    }
}

#[cfg(test)]
mod tests;
