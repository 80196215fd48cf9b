//! The script that is injected: the bridge, and the stand-in for WebMCP from `web/frame/`.

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use loggia_protocol::Digest;

use crate::config::PublicUrl;

pub const PATH: &str = "/_loggia/webmcp.js";

macro_rules! scripts {
    ($($name:literal),*) => {
        concat!($(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/web/", $name))),*)
    };
}

/// Classic scripts, since a module would run after the app's own. They share one private scope,
/// and each comes after those that it uses.
const SOURCE: &str = concat!(
    "(() => {\n\"use strict\";\n",
    // Copied before the app's scripts run, whose own `var parent` or `class Map` would replace them.
    "const { addEventListener, dispatchEvent, navigation, open, origin, parent, performance, \
     setTimeout, Element, Event, Map, Promise, Set, Text, URL } = window;\n",
    scripts!(
        "bridge.js",
        "frame/environment.js",
        "frame/cookies.js",
        "frame/tools.js",
        "frame/model-context.js",
        "frame/form-schema.js",
        "frame/form-fill.js",
        "frame/form-call.js",
        "frame/form-tools.js",
        "frame/message-filter.js",
        "frame/own-login.js",
        "frame/report.js",
        "frame/main.js"
    ),
    "})();\n"
);

#[derive(Clone)]
pub struct Script {
    pub text: Bytes,
    /// Without the query that names the version.
    pub url: String,
    pub version: String,
    /// As `integrity` and a content security policy write it.
    pub hash: String,
}

impl Script {
    pub fn served_on(&self, origin: &str) -> Self {
        Self { url: format!("{origin}{PATH}"), ..self.clone() }
    }

    pub fn new(page: &PublicUrl) -> Self {
        let text = SOURCE.replace("__PAGE_ORIGIN__", page.origin());
        let digest = Digest::of_bytes(&text);
        Self {
            text: text.into(),
            url: format!("{page}{PATH}"),
            version: hex::encode(&digest.0[..6]),
            hash: format!("sha256-{}", BASE64_STANDARD.encode(digest.0)),
        }
    }
}
