//! A copy of a request that is safe to send twice.
//!
//! Nearly every request needs one and nearly none uses it, so the headers are copied as flat bytes.
//! Cloning the map would count a reference for each name and value, up and down again.

use axum::body::Body;
use http::{Method, Request, Uri};
use hyper::body::Body as _;

pub struct Spare {
    method: Method,
    uri: Uri,
    /// Names and values in turn, each ended by a newline, which neither can contain.
    headers: Vec<u8>,
}

impl Spare {
    pub fn if_safe(request: &Request<Body>) -> Option<Self> {
        if !request.method().is_safe() || !request.body().is_end_stream() {
            return None;
        }
        let mut headers = Vec::with_capacity(2048);
        for (name, value) in request.headers() {
            for part in [name.as_str().as_bytes(), value.as_bytes()] {
                headers.extend_from_slice(part);
                headers.push(b'\n');
            }
        }
        Some(Self { method: request.method().clone(), uri: request.uri().clone(), headers })
    }

    pub fn into_request(self) -> Option<Request<Body>> {
        let mut request = Request::builder().method(self.method).uri(self.uri);
        let mut parts = self.headers.split(|byte| *byte == b'\n');
        while let (Some(name), Some(value)) = (parts.next(), parts.next()) {
            request = request.header(name, value);
        }
        request.body(Body::empty()).ok()
    }
}
