//! Headless Chromium, driven over the DevTools protocol.

mod connection;
mod frame;
mod input;
mod locator;
mod observed;
mod tab;
mod tools;

use std::{
    env, ffi::OsString, ops::Deref, os::unix::fs::symlink, path::Path, process::Command, thread,
};

use serde_json::{Value, json};
use tempfile::TempDir;

use self::{
    connection::{BROWSER, Connection},
    observed::text,
};
pub use self::{
    frame::Frame,
    locator::{Locator, button, field, link, role},
    tab::Tab,
    tools::RegisteredTool,
};
use crate::Process;

const FLAGS: &[&str] = &[
    "--headless",
    "--remote-debugging-port=0",
    "--window-size=1400,1000",
    "--no-startup-window",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--disable-extensions",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    "--disable-dev-shm-usage",
    // Each window would otherwise load these pages of the browser's own, which doubles its cost.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI",
    "--password-store=basic",
    "--log-level=3",
    // No test needs a host beyond this machine.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE *.localhost, EXCLUDE localhost, EXCLUDE 127.0.0.1",
];

/// One Chromium, from `$CHROMIUM` or else `PATH`. It dereferences to its first [`Profile`].
pub struct Browser {
    /// Where another DevTools client can connect.
    pub endpoint: String,
    profile: Profile,
    _process: Process,
    _directory: TempDir,
}

/// Cookies and storage that its tabs share: one person's browser.
pub struct Profile {
    connection: Connection,
    id: Option<String>,
}

impl Browser {
    /// With native WebMCP.
    pub async fn start() -> Self {
        Self::with_flags(&["--enable-features=WebMCP"]).await
    }

    pub async fn without_webmcp() -> Self {
        Self::with_flags(&[]).await
    }

    pub async fn with_flags(flags: &[&str]) -> Self {
        crate::storage::note("browser");
        let directory = TempDir::new().expect("a temporary folder");
        let mut command = Command::new(env::var_os("CHROMIUM").unwrap_or("chromium".into()));
        command.args(FLAGS).args(flags).env("TMPDIR", directory.path());
        command.env("PATH", path_without_desktop(directory.path()));
        command.arg(format!("--user-data-dir={}", directory.path().display()));
        if nix::unistd::geteuid().is_root() {
            command.arg("--no-sandbox");
        }
        let mut process = Process::spawn(command);
        let announcement = "DevTools listening on ";
        let line = process.wait_for_line(announcement).await;
        let endpoint = line.trim_start_matches(announcement).to_owned();
        let connection = Connection::open(&endpoint).await;
        connection.watch_targets(BROWSER).await.expect("Chromium reports its tabs");
        let profile = Profile { connection, id: None };
        Self { endpoint, profile, _process: process, _directory: directory }
    }

    /// Another person's browser, at a fraction of the cost.
    pub async fn new_profile(&self) -> Profile {
        let created = self.send("Target.createBrowserContext", json!({})).await;
        let id = Some(text(&created["browserContextId"]));
        Profile { connection: self.connection.clone(), id }
    }

    /// Sends any command to the browser itself.
    pub async fn send(&self, method: &str, params: Value) -> Value {
        self.connection.send(BROWSER, method, params).await
    }

    /// Uncaught exceptions, unhandled rejections and CSP violations, of every tab and frame.
    pub fn errors(&self) -> Vec<String> {
        self.connection.observed().errors.clone()
    }

    #[track_caller]
    pub fn assert_no_errors(&self) {
        assert!(self.errors().is_empty(), "a page had errors");
    }
}

/// Chromium hands `mailto:` to these programs, which must not open a real mail client.
fn path_without_desktop(directory: &Path) -> OsString {
    for name in ["xdg-email", "xdg-open"] {
        symlink("/bin/true", directory.join(name)).expect("a link in the temporary folder");
    }
    let path = env::var_os("PATH").unwrap_or_default();
    env::join_paths([directory.into()].into_iter().chain(env::split_paths(&path))).expect("a PATH")
}

impl Deref for Browser {
    type Target = Profile;

    fn deref(&self) -> &Profile {
        &self.profile
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if thread::panicking() {
            self.errors().iter().for_each(|error| eprintln!("--- error in a page: {error}"));
        }
    }
}

impl Profile {
    /// Opens a tab, and waits for its document to load.
    pub async fn open(&self, url: &str) -> Tab {
        // In a window of its own, since a background tab is not rendered and takes no clicks.
        let target = json!({"url": "about:blank", "newWindow": true});
        let created = self.send_scoped("Target.createTarget", target).await;
        let tab = Tab::attach(self.connection.clone(), text(&created["targetId"])).await;
        tab.goto(url).await;
        tab
    }

    /// Sets `name=value` for the host of `url` alone, as the gateway sets its session cookie.
    pub async fn set_cookie(&self, url: &str, pair: &str) {
        let (name, value) = pair.split_once('=').expect("name=value");
        let cookie = json!({
            "name": name, "value": value, "url": url, "path": "/",
            "secure": true, "httpOnly": true, "sameSite": "Lax",
        });
        self.send_scoped("Storage.setCookies", json!({"cookies": [cookie]})).await;
    }

    /// Every cookie, with its `name`, `value`, `domain` and the rest.
    pub async fn cookies(&self) -> Vec<Value> {
        let mut found = self.send_scoped("Storage.getCookies", json!({})).await;
        serde_json::from_value(found["cookies"].take()).expect("a list of cookies")
    }

    async fn send_scoped(&self, method: &str, mut params: Value) -> Value {
        if let Some(id) = &self.id {
            params["browserContextId"] = id.as_str().into();
        }
        self.connection.send(BROWSER, method, params).await
    }
}
