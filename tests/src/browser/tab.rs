//! One tab: navigation, its frames, and what surrounds the page.

use std::ops::Deref;

use serde_json::{Value, json};

use super::{
    Frame,
    connection::{BROWSER, Connection},
    observed::text,
};
use crate::eventually;

const LOADED: &str = "document.readyState === 'complete'";

/// It dereferences to its top [`Frame`].
#[derive(Clone)]
pub struct Tab(Frame);

impl Tab {
    pub(super) async fn attach(connection: Connection, id: String) -> Self {
        let tab = Self(Frame { connection, id });
        tab.wait_for(LOADED).await;
        tab.send("Emulation.setFocusEmulationEnabled", json!({"enabled": true})).await;
        tab
    }

    /// Loads an address, as if typed.
    pub async fn goto(&self, url: &str) {
        self.load("Page.navigate", json!({"url": url})).await;
    }

    pub async fn reload(&self) {
        self.load("Page.reload", json!({})).await;
    }

    /// Presses Back. What that leads to is the test's to wait for.
    pub async fn back(&self) {
        self.step_through_history(-1).await;
    }

    pub async fn forward(&self) {
        self.step_through_history(1).await;
    }

    pub async fn close(self) {
        self.connection.send(BROWSER, "Target.closeTarget", json!({"targetId": self.id})).await;
    }

    /// An app's loaded frame, on its own host or under its path.
    pub async fn app(&self, id: &str) -> Frame {
        let (host, mount) = (format!("://{id}."), format!("/apps/{id}/"));
        self.frame(|url| {
            (url.contains(&host) || url.contains(&mount)) && !url.contains("/_loggia/")
        })
        .await
    }

    /// The loaded frame, below the top, whose URL is the wanted one.
    pub async fn frame(&self, is_wanted: impl Fn(&str) -> bool) -> Frame {
        eventually("a frame", async || {
            let frames = self.frames();
            let urls: Vec<_> =
                frames.iter().map(|frame| frame.state().unwrap_or_default().url).collect();
            let found = urls.iter().position(|url| is_wanted(url));
            let frame = &frames[found.ok_or(format!("the frames are at {urls:?}"))?];
            let loaded = frame.try_eval(LOADED).await? == true;
            if loaded { Ok(frame.clone()) } else { Err("it is still loading".into()) }
        })
        .await
    }

    /// Every frame below the top that has a document. A reload drops frames without saying so.
    pub fn frames(&self) -> Vec<Frame> {
        let observed = self.connection.observed();
        let below =
            observed.frames.iter().filter(|(id, frame)| frame.tab == self.id && **id != self.id);
        let below = below.filter(|(_, frame)| frame.context().is_some());
        below.map(|(id, _)| self.other(id.clone())).collect()
    }

    /// A window that this tab opened.
    pub async fn popup(&self) -> Self {
        let id = eventually("a pop-up", async || {
            let all = self.connection.send(BROWSER, "Target.getTargets", json!({})).await;
            let mut targets = all["targetInfos"].as_array().into_iter().flatten();
            let popup = targets.find(|target| target["openerId"] == self.id.as_str());
            popup.map(|target| text(&target["targetId"])).ok_or("none is open".into())
        })
        .await;
        Self::attach(self.connection.clone(), id).await
    }

    /// The parameters of each DevTools event of this kind so far, from the tab and its frames.
    pub fn events(&self, method: &str) -> Vec<Value> {
        let observed = self.connection.observed();
        let is_ours =
            |event: &&Value| observed.tabs.get(&text(&event["sessionId"])) == Some(&self.id);
        let events = observed.events.iter().filter(|event| event["method"] == method);
        events.filter(is_ours).map(|event| event["params"].clone()).collect()
    }

    /// Gives the tab a passkey device that verifies its user unasked, and returns its id.
    pub async fn add_authenticator(&self) -> String {
        crate::storage::note("passkey");
        self.send("WebAuthn.enable", json!({})).await;
        let options = json!({
            "protocol": "ctap2", "transport": "internal", "hasResidentKey": true,
            "hasUserVerification": true, "isUserVerified": true,
        });
        let added =
            self.send("WebAuthn.addVirtualAuthenticator", json!({"options": options})).await;
        text(&added["authenticatorId"])
    }

    pub async fn resize(&self, width: u32, height: u32) {
        let size =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.send("Emulation.setDeviceMetricsOverride", size).await;
    }

    async fn load(&self, method: &str, params: Value) {
        let document = || self.state().unwrap_or_default().context().map(String::from);
        let before = document();
        let started = self.send(method, params.clone()).await;
        if let Some(cause) = started["errorText"].as_str() {
            assert_eq!(cause, "net::ERR_HTTP_RESPONSE_CODE_FAILURE", "loading {params}");
        }
        eventually("a new document", async || {
            if document() == before { Err("the old one is still there".into()) } else { Ok(()) }
        })
        .await;
        self.wait_for(LOADED).await;
    }

    async fn step_through_history(&self, step: i64) {
        let history = self.send("Page.getNavigationHistory", json!({})).await;
        let index = history["currentIndex"].as_i64().expect("an index") + step;
        let entry = &history["entries"][usize::try_from(index).expect("an earlier entry")];
        self.send("Page.navigateToHistoryEntry", json!({"entryId": entry["id"]})).await;
    }
}

impl Deref for Tab {
    type Target = Frame;

    fn deref(&self) -> &Frame {
        &self.0
    }
}
