//! A copy of a request that is safe to send twice.
//!
//! Nearly every request needs one and nearly none uses it, so the headers are copied as flat bytes.
//! Cloning the map allocates for each unusual name and counts a reference for each value.

use axum::body::Body;
use http::{Method, Request, Uri};
use hyper::body::Body as _;

use super::ResponseTimeout;

/// A request with this extension changes something, whatever its method says.
#[derive(Clone)]
pub struct SendOnce;

pub struct RequestCopy {
    method: Method,
    uri: Uri,
    /// Names and values in turn, each ended by a newline, which neither can contain.
    headers: Vec<u8>,
    timeout: Option<ResponseTimeout>,
}

impl RequestCopy {
    pub fn if_safe(request: &Request<Body>) -> Option<Self> {
        let is_safe =
            request.method().is_safe() && request.extensions().get::<SendOnce>().is_none();
        if !is_safe || !request.body().is_end_stream() {
            return None;
        }
        let mut headers = Vec::with_capacity(2048);
        for (name, value) in request.headers() {
            for part in [name.as_str().as_bytes(), value.as_bytes()] {
                headers.extend_from_slice(part);
                headers.push(b'\n');
            }
        }
        let (method, uri) = (request.method().clone(), request.uri().clone());
        Some(Self { method, uri, headers, timeout: request.extensions().get().copied() })
    }

    pub fn into_request(self) -> Request<Body> {
        let mut request = Request::builder().method(self.method).uri(self.uri);
        let mut parts = self.headers.split(|byte| *byte == b'\n');
        while let (Some(name), Some(value)) = (parts.next(), parts.next()) {
            request = request.header(name, value);
        }
        if let Some(timeout) = self.timeout {
            request = request.extension(timeout);
        }
        request.body(Body::empty()).expect("its parts were a request's")
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_copy_has_every_header_and_the_timeout() {
        let request = Request::get("/a?b").header("a", "").header("b", &b"\xff\t1"[..]);
        let request = request.header("a", "2").extension(ResponseTimeout(Duration::from_secs(3)));
        let request = request.body(Body::empty()).unwrap();
        let copy = RequestCopy::if_safe(&request).unwrap().into_request();
        assert_eq!((copy.uri(), copy.headers()), (request.uri(), request.headers()));
        assert_eq!(copy.extensions().get::<ResponseTimeout>().unwrap().0.as_secs(), 3);
    }
}
