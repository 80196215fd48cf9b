//! The id of a request, and the W3C trace context that came with it.
//!
//! The gateway exports no spans, so it neither starts a trace nor names itself in one. An invented
//! parent would decide an app's sampling for it, and leave its spans under one that nobody recorded.

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};

pub const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");
const TRACESTATE: HeaderName = HeaderName::from_static("tracestate");

#[derive(Clone)]
pub struct Trace {
    request_id: HeaderValue,
    /// As the client sent it.
    context: Option<Box<HeaderMap>>,
}

impl Trace {
    pub fn begin(headers: &HeaderMap) -> Self {
        let mut digits = [0; 16];
        hex::encode_to_slice(rand::random::<[u8; 8]>(), &mut digits).expect("two digits a byte");
        let mut request_id = HeaderValue::from_maybe_shared(Bytes::from_owner(digits))
            .expect("hex digits fit in a header");
        // This keeps it out of HTTP/2's table, where each new id would push out a header that recurs.
        request_id.set_sensitive(true);

        let context = headers.contains_key(TRACEPARENT).then(|| {
            let own = headers.iter().filter(|(name, _)| [TRACEPARENT, TRACESTATE].contains(name));
            Box::new(own.map(|(name, value)| (name.clone(), value.clone())).collect())
        });
        Self { request_id, context }
    }

    pub fn request_id(&self) -> &str {
        self.request_id.to_str().unwrap_or_default()
    }

    /// The second field of `{version}-{trace}-{parent}-{flags}`, if it is a trace's id.
    pub fn trace_id(&self) -> Option<&str> {
        let id = self.context.as_ref()?.get(TRACEPARENT)?.to_str().ok()?.split('-').nth(1)?;
        (id.len() == 32 && id.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(id)
    }

    pub fn request_id_header(&self) -> HeaderValue {
        self.request_id.clone()
    }

    /// Marks a request to an app.
    pub fn pass_on(&self, headers: &mut HeaderMap) {
        if let Some(context) = &self.context {
            headers.extend(HeaderMap::clone(context));
        }
        headers.insert(REQUEST_ID, self.request_id_header());
    }
}
