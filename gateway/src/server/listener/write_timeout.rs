//! Cuts off a client that stops reading, on a WebSocket too.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use tokio::time::{Sleep, sleep};

use crate::base::socket::Watcher;

/// How long a client may leave what it was sent unread.
const LIMIT: Duration = Duration::from_secs(60);

pub struct WriteTimeout {
    limit: Duration,
    /// Runs only while a write waits, so that other requests cost no timer.
    stall: Option<Pin<Box<Sleep>>>,
}

pub const WRITE_TIMEOUT: WriteTimeout = WriteTimeout { limit: LIMIT, stall: None };

impl Watcher for WriteTimeout {
    fn on_write(&mut self) {
        self.stall = None;
    }

    fn on_blocked_write(&mut self, context: &mut Context<'_>) -> Poll<io::Error> {
        let stall = self.stall.get_or_insert_with(|| Box::pin(sleep(self.limit)));
        stall.as_mut().poll(context).map(|()| io::ErrorKind::TimedOut.into())
    }
}

#[cfg(test)]
mod tests {
    use std::{future::poll_fn, task::Waker};

    use tokio::{
        io::AsyncWriteExt,
        net::{TcpListener, TcpStream},
    };

    use super::*;
    use crate::base::{open_files::Share, socket::Socket};

    fn brief() -> WriteTimeout {
        WriteTimeout { limit: Duration::from_millis(10), stall: None }
    }

    #[tokio::test]
    async fn each_byte_that_is_read_restarts_the_timeout() {
        let mut client = brief();
        poll_fn(|context| client.on_blocked_write(context)).await;
        client.on_write();
        assert!(client.on_blocked_write(&mut Context::from_waker(Waker::noop())).is_pending());
    }

    #[tokio::test]
    async fn a_client_that_stops_reading_is_cut() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let stream = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let written = Socket::new(stream, Share::default().open(), brief())
            .write_all(&vec![0; 1 << 26])
            .await;
        assert_eq!(written.unwrap_err().kind(), io::ErrorKind::TimedOut);
    }
}
