//! Writes a stream that stays open for hours and says little, such as an agent's.
//!
//! hyper would keep 25 KB of buffers for each over HTTP/1.1. This takes the socket from it, and
//! ends the body by closing that.

use std::{io, mem};

use axum::response::Response;
use bytes::Bytes;
use futures_util::StreamExt;
use jiff::{Timestamp, fmt::rfc2822::DateTimePrinter};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

/// Marks such a response, in its extensions.
#[derive(Clone)]
pub struct Lasting;

pub async fn write(
    mut socket: impl AsyncRead + AsyncWrite + Unpin,
    response: Box<Response>,
) -> io::Result<()> {
    let (head, mut body) = (head_of(&response), response.into_body().into_data_stream());
    let mut next = Bytes::from(head);
    loop {
        socket.write_all(&mem::take(&mut next)).await?;
        socket.flush().await?;
        next = tokio::select! {
            chunk = body.next() => match chunk {
                Some(Ok(chunk)) => chunk,
                _ => return socket.shutdown().await,
            },
            // The client sends nothing more, so this is it hanging up.
            _ = socket.read_u8() => return Ok(()),
        };
    }
}

fn head_of(response: &Response) -> Vec<u8> {
    let date =
        DateTimePrinter::new().timestamp_to_rfc9110_string(&Timestamp::now()).unwrap_or_default();
    let mut head =
        format!("HTTP/1.1 {}\r\nconnection: close\r\ndate: {date}\r\n", response.status())
            .into_bytes();
    for (name, value) in response.headers() {
        head.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
    }
    head.extend(b"\r\n");
    head
}
