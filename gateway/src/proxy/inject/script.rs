//! The scripts that are injected, made of the files in `web/frame/`.

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use loggia_protocol::Digest;

use crate::{apps::App, config::PublicUrl};

pub const PLAIN_PATH: &str = "/_loggia/frame.js";
pub const WITH_TOOLS_PATH: &str = "/_loggia/webmcp.js";

macro_rules! scripts {
    ($($name:literal),*) => {
        concat!($(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/web/", $name))),*)
    };
}

/// Classic scripts, since a module would run after the app's own. They share one private scope,
/// and each comes after those that it uses.
const COMMON: &str = concat!(
    // Copied before the app's scripts run, whose own `var parent` or `class Map` would replace them.
    "const { addEventListener, dispatchEvent, history, navigation, open, origin, parent, \
     performance, setTimeout, Element, Event, Map, Promise, Set, Text, URL } = window;\n",
    scripts!(
        "frame/environment.js",
        "frame/cookies.js",
        "frame/credentials.js",
        "frame/presence.js",
        "frame/history.js",
        "frame/targets.js",
        "frame/windows.js",
        "frame/leaving.js",
        "frame/pdf.js",
        "frame/blocked.js",
        "frame/start.js"
    )
);
const PLAIN: &str = scripts!("frame/main.js");
const WITH_TOOLS: &str = scripts!(
    "frame/tools.js",
    "frame/model-context.js",
    "frame/form-schema.js",
    "frame/form-fill.js",
    "frame/form-call.js",
    "frame/form-tools.js",
    "frame/message-filter.js",
    "frame/own-login.js",
    "frame/report.js",
    "frame/main-with-tools.js",
    "bridge.js"
);

pub struct Scripts {
    pub plain: Script,
    /// It also stands in for WebMCP.
    pub with_tools: Script,
}

impl Scripts {
    pub fn new(page: &PublicUrl) -> Self {
        Self {
            plain: Script::new(page, PLAIN_PATH, PLAIN),
            with_tools: Script::new(page, WITH_TOOLS_PATH, WITH_TOOLS),
        }
    }

    pub fn of(&self, app: &App) -> &Script {
        if app.config.tools.runs_in_page() { &self.with_tools } else { &self.plain }
    }

    pub fn at(&self, path: &str) -> &Script {
        if path == WITH_TOOLS_PATH { &self.with_tools } else { &self.plain }
    }
}

#[derive(Clone)]
pub struct Script {
    pub text: Bytes,
    pub path: &'static str,
    /// Without the query that names the version.
    pub url: String,
    pub version: String,
    /// As `integrity` and a content security policy write it.
    pub hash: String,
}

impl Script {
    pub fn served_on(&self, origin: &str) -> Self {
        Self { url: format!("{origin}{}", self.path), ..self.clone() }
    }

    fn new(page: &PublicUrl, path: &'static str, own: &str) -> Self {
        let text = format!("(() => {{\n\"use strict\";\n{COMMON}{own}}})();\n")
            .replace("__PAGE_ORIGIN__", page.origin());
        let digest = Digest::of_bytes(&text);
        Self {
            text: text.into(),
            path,
            url: format!("{page}{path}"),
            version: hex::encode(&digest.0[..6]),
            hash: format!("sha256-{}", BASE64_STANDARD.encode(digest.0)),
        }
    }
}
