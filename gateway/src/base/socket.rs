//! A TCP stream, with something that watches its bytes move.

use std::{
    cell::RefCell,
    io::{self, IoSlice},
    pin::Pin,
    task::{Context, Poll},
};

use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
};

use super::open_files::OpenFile;

const SMALL_BYTES: usize = 8 * 1024;

thread_local! {
    static JOINED: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

pub trait Watcher: Unpin {
    fn on_read(&mut self) {}

    fn on_write(&mut self);

    /// The peer takes no more for now. An error gives up on it.
    fn on_blocked_write(&mut self, _: &mut Context<'_>) -> Poll<io::Error> {
        Poll::Pending
    }
}

pub struct Socket<W> {
    stream: TcpStream,
    watcher: W,
    /// Here, so that it still counts once the connection has become a tunnel.
    _file: OpenFile,
}

impl<W: Watcher> Socket<W> {
    pub fn new(stream: TcpStream, file: OpenFile, watcher: W) -> Self {
        // It fails only for a peer that is already gone, which the first read will report.
        _ = stream.set_nodelay(true);
        Self { stream, watcher, _file: file }
    }
}

impl<W: Watcher> AsyncRead for Socket<W> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer).map_ok(|()| self.watcher.on_read())
    }
}

impl<W: Watcher> AsyncWrite for Socket<W> {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = match slices {
            [only] => Pin::new(&mut self.stream).poll_write(context, only),
            // Joining a small head and body for a plain `send` saves 3% of a tool call's CPU.
            [head, body] if head.len() + body.len() <= SMALL_BYTES => {
                JOINED.with_borrow_mut(|joined| {
                    joined.clear();
                    joined.extend_from_slice(head);
                    joined.extend_from_slice(body);
                    Pin::new(&mut self.stream).poll_write(context, joined)
                })
            }
            _ => Pin::new(&mut self.stream).poll_write_vectored(context, slices),
        };
        if written.is_pending() {
            return self.watcher.on_blocked_write(context).map(Err);
        }
        self.watcher.on_write();
        written
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
