//! The bodies of apps that compress although they were not asked to.

use std::{io, pin::Pin};

use async_compression::tokio::bufread::{BrotliDecoder, GzipDecoder, ZlibDecoder, ZstdDecoder};
use axum::body::Body;
use futures_util::TryStreamExt;
use http::{HeaderMap, header};
use hyper::body::{Body as _, Incoming};
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, BufReader},
    sync::Semaphore,
};
use tokio_util::io::StreamReader;

use super::{Failure, MAX_ANSWER_BYTES};

type Reader = Pin<Box<dyn AsyncBufRead + Send>>;

pub fn decoded(headers: &HeaderMap, body: Body) -> Result<Reader, Failure> {
    let mut reader: Reader =
        Box::pin(StreamReader::new(body.into_data_stream().map_err(io::Error::other)));
    let codings = headers.get(header::CONTENT_ENCODING).map_or(&[][..], |it| it.as_bytes());
    let codings = String::from_utf8_lossy(codings).to_ascii_lowercase();
    for (count, coding) in codings.rsplit(',').map(str::trim).enumerate() {
        reader = match coding {
            // Each decoder has a window of its own.
            _ if count == 4 => return Err(Failure::Invalid("has too many encodings".into())),
            "" | "identity" => reader,
            "gzip" | "x-gzip" => Box::pin(BufReader::new(GzipDecoder::new(reader))),
            "deflate" => Box::pin(BufReader::new(ZlibDecoder::new(reader))),
            "br" => Box::pin(BufReader::new(BrotliDecoder::new(reader))),
            "zstd" => Box::pin(BufReader::new(ZstdDecoder::new(reader))),
            _ => return Err(Failure::Invalid(format!("is in the unknown encoding `{coding}`"))),
        };
    }
    Ok(reader)
}

/// The whole body, or `None` if it is longer than `limit` once decoded. Past the size of an
/// ordinary answer, it is read only with one of the permits in `large`.
pub async fn read_decoded(
    headers: &HeaderMap,
    body: Incoming,
    limit: usize,
    large: &Semaphore,
) -> Result<Option<Vec<u8>>, Failure> {
    let (mut bytes, mut permit) = (Vec::new(), None);
    // An answer to HEAD names the encoding of a body that it does not have.
    if body.is_end_stream() {
        return Ok(Some(bytes));
    }
    let announced = body.size_hint().lower().min(limit as u64) as usize;
    let mut reader = decoded(headers, Body::new(body))?;
    loop {
        let chunk = reader.fill_buf().await.map_err(|cause| Failure::Broken(cause.into()))?;
        let length = chunk.len();
        if length == 0 || bytes.len() + length > limit {
            return Ok((length == 0).then_some(bytes));
        }
        bytes.extend_from_slice(chunk);
        reader.consume(length);
        if bytes.len() > MAX_ANSWER_BYTES && permit.is_none() {
            permit = Some(large.acquire().await);
            // Growing by doubling would leave as much again behind.
            bytes.reserve_exact(announced.saturating_sub(bytes.len()));
        }
    }
}
