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
}

impl<W: Watcher> Socket<W> {
    pub fn new(stream: TcpStream, watcher: W) -> Self {
        // It fails only for a peer that is already gone, which the first read will report.
        _ = stream.set_nodelay(true);
        Self { stream, watcher }
    }

    fn watched(
        &mut self,
        context: &mut Context<'_>,
        written: Poll<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        if written.is_pending() {
            return self.watcher.on_blocked_write(context).map(Err);
        }
        self.watcher.on_write();
        written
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
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.watched(context, written)
    }

    /// hyper hands over a head and a body as separate slices. `writev` goes through the kernel's
    /// file layer, which for a small message costs more than joining them for a plain `send`.
    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        match slices {
            [only] => self.poll_write(context, only),
            _ if slices.iter().map(|slice| slice.len()).sum::<usize>() <= SMALL_BYTES => JOINED
                .with_borrow_mut(|joined| {
                    joined.clear();
                    slices.iter().for_each(|slice| joined.extend_from_slice(slice));
                    self.poll_write(context, joined)
                }),
            _ => {
                let written = Pin::new(&mut self.stream).poll_write_vectored(context, slices);
                self.watched(context, written)
            }
        }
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
