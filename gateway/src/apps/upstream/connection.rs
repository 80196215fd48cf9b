//! One HTTP/1.1 connection to an app.
//!
//! It has no task of its own: whoever waits for its answer also moves its bytes. A small exchange
//! thus runs from the browser's socket to the app's, and back, with no hand-over between tasks.

use std::{
    future::poll_fn,
    io, mem,
    pin::pin,
    task::{Context, Poll, Waker},
    time::{Duration, Instant},
};

use axum::body::Body;
use futures_util::{FutureExt, future::BoxFuture};
use http::{HeaderMap, HeaderName, Request, Response, StatusCode};
use hyper::{
    body::Incoming,
    client::conn::http1::{self, SendRequest},
};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};

use super::{
    Failure, SendError,
    idle::{Activity, IDLE_TIMEOUT, IdleTimer, RESPONSE_TIMEOUT, ResponseTimeout, TICK},
};
use crate::base::wake_filter::WakeFilter;

const KEEP_ALIVE: HeaderName = HeaderName::from_static("keep-alive");

pub struct Connection {
    sender: SendRequest<Body>,
    /// `None` once it has closed, or become a tunnel.
    connection: Option<BoxFuture<'static, hyper::Result<()>>>,
    idle_timer: IdleTimer,
    wake_filter: WakeFilter,
    /// A little before the app said that it would close the connection.
    expires: Option<Instant>,
    /// How often the upstream's name had moved when this was opened.
    pub generation: u32,
}

impl Connection {
    pub async fn over<S>(stream: S, activity: Activity) -> io::Result<Self>
    where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let (sender, connection) =
            http1::handshake(TokioIo::new(stream)).await.map_err(io::Error::other)?;
        let connection = Some(connection.with_upgrades().boxed());
        let (idle_timer, wake_filter) = (IdleTimer::new(activity), WakeFilter::default());
        Ok(Self { sender, connection, idle_timer, wake_filter, expires: None, generation: 0 })
    }

    /// Returns with the answer's head. The request is put back if none of it was written. A 101
    /// carries the connection's [`Activity`] as an extension.
    pub async fn send(
        &mut self,
        request: &mut Request<Body>,
    ) -> Result<Response<Incoming>, SendError> {
        let own_timeout = request.extensions().get().map(|ResponseTimeout(timeout)| *timeout);
        if let Some(timeout) = own_timeout {
            self.idle_timer.restart((timeout / 20).clamp(Duration::from_millis(10), TICK));
        }
        let timeout = own_timeout.unwrap_or(RESPONSE_TIMEOUT);
        let mut answer = pin!(self.sender.try_send_request(mem::take(request)));
        let answered = poll_fn(|context| {
            self.poll_until(context, timeout, |_, context| answer.as_mut().poll(context))
        });
        match answered.await {
            Some(Ok(mut response)) => {
                if own_timeout.is_some() {
                    self.idle_timer.restart(TICK);
                }
                self.expires = expiry(response.headers());
                if response.status() == StatusCode::SWITCHING_PROTOCOLS {
                    response.extensions_mut().insert(self.idle_timer.activity.clone());
                }
                Ok(response)
            }
            Some(Err(mut error)) => Err(SendError {
                can_retry: error.take_message().map(|unsent| *request = unsent).is_some(),
                failure: Failure::Broken(error.into_error().into()),
            }),
            None => Err(SendError { failure: Failure::TimedOut, can_retry: false }),
        }
    }

    /// Whether the last exchange is over, and another can begin.
    pub fn is_free(&self) -> bool {
        self.connection.is_some() && self.sender.is_ready()
    }

    /// A changing request that crosses the app's close cannot be sent again, so none may risk that.
    pub fn is_expired(&self) -> bool {
        self.expires.is_some_and(|expires| expires <= Instant::now())
    }

    /// Carries the rest of both bodies. After that, a connection that is not free never will be.
    pub async fn finish(&mut self) {
        let is_over = |sender: Option<&mut SendRequest<Body>>, context: &mut Context<'_>| {
            let is_free =
                |it: &mut SendRequest<_>| matches!(it.poll_ready(context), Poll::Ready(Ok(())));
            if sender.is_none_or(is_free) { Poll::Ready(()) } else { Poll::Pending }
        };
        poll_fn(|context| self.poll_until(context, IDLE_TIMEOUT, is_over)).await;
    }

    /// Whether an unused connection is worth keeping: the app has not closed it, nor is it too old.
    pub fn is_alive(&mut self) -> bool {
        let is_closed = |sender: Option<&mut _>, _: &mut Context<'_>| match sender {
            None => Poll::Ready(()),
            Some(_) => Poll::Pending,
        };
        self.poll_until(&Context::from_waker(Waker::noop()), IDLE_TIMEOUT, is_closed).is_pending()
    }

    /// Moves bytes until `goal` is met, or gives `None` when none has moved for `timeout`. The goal
    /// sees the sender while the connection is open.
    fn poll_until<T>(
        &mut self,
        context: &Context<'_>,
        timeout: Duration,
        goal: impl FnOnce(Option<&mut SendRequest<Body>>, &mut Context<'_>) -> Poll<T>,
    ) -> Poll<Option<T>> {
        self.wake_filter.poll(context, |context| {
            // The connection's errors reach the request that they cut short.
            self.connection.take_if(|connection| connection.poll_unpin(context).is_ready());
            match goal(self.connection.is_some().then_some(&mut self.sender), context) {
                Poll::Ready(met) => Poll::Ready(Some(met)),
                Poll::Pending => self.idle_timer.poll_lasted(timeout, context).map(|()| None),
            }
        })
    }
}

/// Node and Apache keep an unused connection for five seconds, and say so.
fn expiry(answer: &HeaderMap) -> Option<Instant> {
    let mut terms = answer.get(KEEP_ALIVE)?.to_str().ok()?.split(',');
    let seconds: u16 = terms.find_map(|term| term.trim().strip_prefix("timeout="))?.parse().ok()?;
    Some(Instant::now() + Duration::from_secs(seconds.saturating_sub(1).into()))
}

#[cfg(test)]
mod tests {
    use http_body_util::BodyExt;
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex},
        time::sleep,
    };

    use super::*;

    const WHOLE: &str = "HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok";

    async fn connected() -> (Connection, DuplexStream) {
        let (near, app) = duplex(1024);
        (Connection::over(near, Activity::default()).await.unwrap(), app)
    }

    async fn exchange(
        connection: &mut Connection,
        app: &mut DuplexStream,
        answer: &str,
    ) -> Incoming {
        let answering = async {
            assert!(app.read(&mut [0; 1024]).await.unwrap() > 0);
            app.write_all(answer.as_bytes()).await.unwrap();
        };
        let mut request = Request::default();
        let (response, ()) = tokio::join!(connection.send(&mut request), answering);
        response.ok().unwrap().into_body()
    }

    #[tokio::test]
    async fn a_small_answer_frees_the_connection_before_its_body_is_read() {
        let (mut connection, mut app) = connected().await;
        let first = exchange(&mut connection, &mut app, WHOLE).await;
        assert!(connection.is_free() && connection.is_alive());
        for body in [exchange(&mut connection, &mut app, WHOLE).await, first] {
            assert_eq!(body.collect().await.unwrap().to_bytes(), "ok");
        }
    }

    #[tokio::test]
    async fn a_connection_that_the_app_closed_is_swept_or_gives_the_request_back() {
        for is_swept in [true, false] {
            let (mut connection, mut app) = connected().await;
            drop(exchange(&mut connection, &mut app, WHOLE).await);
            assert!(connection.is_alive());
            drop(app);
            match is_swept {
                true => assert!(!connection.is_alive()),
                false => {
                    let mut request = Request::get("/a").body(Body::empty()).unwrap();
                    assert!(connection.send(&mut request).await.unwrap_err().can_retry);
                    assert_eq!(request.uri(), "/a");
                }
            }
        }
    }

    #[tokio::test]
    async fn a_hung_app_has_a_minute_and_an_unused_connection_ten() {
        let (mut connection, _app) = connected().await;
        connection.idle_timer = IdleTimer::hurried();
        let error = connection.send(&mut Request::default()).await.unwrap_err();
        assert!(matches!(error.failure, Failure::TimedOut));
        assert_eq!(connection.idle_timer.so_far.as_secs(), 60);

        let (mut connection, _app) = connected().await;
        connection.idle_timer = IdleTimer::hurried();
        while connection.is_alive() {
            sleep(Duration::from_millis(1)).await;
        }
        assert_eq!(connection.idle_timer.so_far.as_secs(), 600);
    }

    #[tokio::test]
    async fn a_body_that_stalls_at_either_end_fails_and_never_passes_for_whole() {
        for chunks in ["1\r\na\r\n", "1\r\na\r\n1\r\nb\r\n1\r\nc\r\n0\r\n\r\n"] {
            let (mut connection, mut app) = connected().await;
            let answer = format!("HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n{chunks}");
            let unread = exchange(&mut connection, &mut app, &answer).await;
            connection.idle_timer = IdleTimer::hurried();
            connection.finish().await;
            assert_eq!(
                (connection.is_free(), connection.idle_timer.so_far.as_secs()),
                (false, 600)
            );
            drop(connection);
            assert!(unread.collect().await.is_err());
        }
    }
}
