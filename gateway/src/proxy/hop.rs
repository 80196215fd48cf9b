//! Headers that concern one connection and go no further.

use http::{HeaderMap, HeaderName, HeaderValue, header};

use crate::base::headers::is_hop_by_hop;

/// Removes the hop-by-hop headers, those that `Connection` names, and any that are `unwanted`.
pub fn strip(headers: &mut HeaderMap, unwanted: impl Fn(&str) -> bool) {
    let mut removed = Vec::new();
    for (name, value) in &*headers {
        if name == header::CONNECTION {
            let named = value.as_bytes().split(|byte| *byte == b',').map(<[u8]>::trim_ascii);
            let named = named.filter(|name| !name.eq_ignore_ascii_case(b"keep-alive"));
            removed.extend(named.filter_map(|name| HeaderName::from_bytes(name).ok()));
        } else if name == header::TRANSFER_ENCODING {
            // The encoding framed the body, so a length beside it is not to be passed on.
            removed.push(header::CONTENT_LENGTH);
        }
        if is_hop_by_hop(name.as_str()) || unwanted(name.as_str()) {
            removed.push(name.clone());
        }
    }
    for name in removed {
        headers.remove(name);
    }
}

pub fn upgrade_to_websocket(headers: &mut HeaderMap) {
    headers.insert(header::CONNECTION, HeaderValue::from_static("upgrade"));
    headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
}
