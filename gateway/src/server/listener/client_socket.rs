//! What goes with a client's socket for as long as it is open, as a WebSocket too: its place among
//! the gateway's connections, and the gateway's patience when the client stops reading.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use tokio::time::{Sleep, sleep};

use crate::base::{open_files::OpenFile, socket::Watcher};

/// How long a client may leave what it was sent unread.
pub const WRITE_TIMEOUT: Duration = Duration::from_secs(60);

pub struct ClientSocket {
    write_timeout: Duration,
    /// Runs only while a write waits, so that other requests cost no timer.
    stall: Option<Pin<Box<Sleep>>>,
    _place: OpenFile,
}

impl ClientSocket {
    pub fn new(place: OpenFile, write_timeout: Duration) -> Self {
        Self { write_timeout, stall: None, _place: place }
    }
}

impl Watcher for ClientSocket {
    fn on_write(&mut self) {
        self.stall = None;
    }

    fn on_blocked_write(&mut self, context: &mut Context<'_>) -> Poll<io::Error> {
        let stall = self.stall.get_or_insert_with(|| Box::pin(sleep(self.write_timeout)));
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

    fn admitted() -> ClientSocket {
        ClientSocket::new(Share::default().open(), Duration::from_millis(10))
    }

    #[tokio::test]
    async fn each_byte_that_is_read_renews_the_patience() {
        let mut client = admitted();
        poll_fn(|context| client.on_blocked_write(context)).await;
        client.on_write();
        assert!(client.on_blocked_write(&mut Context::from_waker(Waker::noop())).is_pending());
    }

    #[tokio::test]
    async fn a_client_that_stops_reading_is_cut() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let stream = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let written = Socket::new(stream, admitted()).write_all(&vec![0; 1 << 26]).await;
        assert_eq!(written.unwrap_err().kind(), io::ErrorKind::TimedOut);
    }
}
