//! Ends a connection that brings no more requests, with one timer in place of one for each request.

use std::{
    future::poll_fn,
    pin::{Pin, pin},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::base::{open_files, wake_filter::WakeFilter};

/// How often a connection is looked at. Its first request's head must arrive within one of these.
pub const PERIOD: Duration = Duration::from_secs(65);
/// After that it may bring none for this many. A balancer must be the one to close it, or a request
/// can cross the close, and Google's keeps a connection for 600 seconds.
const IDLE_PERIODS: u32 = 10;

/// How many requests a connection has brought.
#[derive(Default)]
pub struct Requests(AtomicU64);

impl Requests {
    pub fn count_one(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    /// Shutting down lets requests in progress finish, however long they stream.
    pub async fn supervise<C: Future<Output = hyper::Result<()>>>(
        &self,
        serving: C,
        shut_down: impl FnOnce(Pin<&mut C>),
        period: Duration,
        stopping: CancellationToken,
    ) {
        let mut serving = pin!(serving);
        let mut due = pin!(stopping.run_until_cancelled(self.until_idle(period)));
        let mut filter = WakeFilter::default();
        let due = poll_fn(|context| filter.poll(context, |context| due.as_mut().poll(context)));
        let ended = tokio::select! {
            biased;
            ended = serving.as_mut() => ended,
            _ = due => {
                // hyper would wait for ever for the rest of a first head.
                if self.0.load(Relaxed) == 0 && !stopping.is_cancelled() {
                    return;
                }
                shut_down(serving.as_mut());
                serving.await
            }
        };
        if let Err(cause) = ended {
            tracing::debug!(%cause, "a client's connection failed");
        }
    }

    async fn until_idle(&self, period: Duration) {
        let (mut seen, mut idle_periods) = (0, 0);
        loop {
            sleep(period).await;
            let is_idle = std::mem::replace(&mut seen, self.0.load(Relaxed)) == seen;
            idle_periods = if is_idle { idle_periods + 1 } else { 0 };
            if idle_periods == IDLE_PERIODS || is_idle && (seen == 0 || open_files::are_scarce()) {
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use hyper::{server::conn::http1, service::service_fn};
    use hyper_util::rt::TokioIo;
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt, duplex},
        time::timeout,
    };

    use super::*;

    const BRIEF: Duration = Duration::from_millis(10);
    const WHOLE: &str = "GET / HTTP/1.1\r\nHost: a\r\n\r\n";
    const UNFINISHED: &str = "GET / HTTP/1.1\r\nX-Slow: ";

    /// How many answers, each of which takes `delay`, a client gets before it is cut. After `sent`
    /// it trickles a byte at a time.
    async fn answers(sent: &str, delay: Duration) -> usize {
        let (near, far) = duplex(1 << 16);
        let (mut reading, mut writing) = tokio::io::split(far);
        writing.write_all(sent.as_bytes()).await.unwrap();
        tokio::spawn(async move {
            while writing.write_all(b"x").await.is_ok() {
                sleep(BRIEF / 2).await;
            }
        });
        let requests = Requests::default();
        let service = service_fn(|_| async {
            requests.count_one();
            if !delay.is_zero() {
                sleep(delay).await;
            }
            http::Response::builder().body(String::from("answer"))
        });
        let serving = http1::Builder::new().serve_connection(TokioIo::new(near), service);
        let serving =
            requests.supervise(serving, |it| it.graceful_shutdown(), BRIEF, <_>::default());
        timeout(Duration::from_secs(45), serving).await.expect("the connection is cut");
        let mut received = String::new();
        reading.read_to_string(&mut received).await.unwrap();
        received.matches("answer").count()
    }

    #[tokio::test]
    async fn a_head_that_never_ends_is_cut_whether_or_not_it_is_the_first() {
        assert_eq!(answers(UNFINISHED, Duration::ZERO).await, 0);
        assert_eq!(answers(&format!("{WHOLE}{UNFINISHED}"), Duration::ZERO).await, 1);
    }

    #[tokio::test]
    async fn a_request_in_progress_has_no_total_limit() {
        assert_eq!(answers(WHOLE, 2 * IDLE_PERIODS * BRIEF).await, 1);
    }

    #[tokio::test]
    async fn a_connection_that_was_used_outlasts_a_balancer_s_600_seconds() {
        let (requests, began) = (Requests::default(), std::time::Instant::now());
        requests.count_one();
        requests.until_idle(BRIEF).await;
        assert!(began.elapsed() > IDLE_PERIODS * BRIEF);
        assert!(IDLE_PERIODS * PERIOD > Duration::from_secs(620));
    }
}
