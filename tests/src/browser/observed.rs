//! The state built from Chromium's events: frames, their tools, and errors.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

#[derive(Default)]
pub struct Observed {
    /// By frame id. A tab's id is that of its top frame.
    pub frames: BTreeMap<String, FrameState>,
    /// The tab that each session belongs to.
    pub tabs: BTreeMap<String, String>,
    pub errors: Vec<String>,
    pub events: Vec<Value>,
}

#[derive(Clone, Default)]
pub struct FrameState {
    pub tab: String,
    pub parent: Option<String>,
    pub url: String,
    /// The session that first reported the frame, or its own.
    session: String,
    /// While a frame moves to another process it has a document in each, and the two processes'
    /// events come in any order.
    documents: Vec<Document>,
    pub tools: BTreeSet<String>,
}

#[derive(Clone)]
struct Document {
    session: String,
    context: String,
}

impl FrameState {
    /// The session of the process that holds the frame's document.
    pub fn session(&self) -> &str {
        self.documents.last().map_or(&self.session, |document| &document.session)
    }

    /// The document's script context, while it has one.
    pub fn context(&self) -> Option<&str> {
        self.documents.last().map(|document| &*document.context)
    }
}

impl Observed {
    pub fn record(&mut self, event: Value) {
        let (session, params) = (text(&event["sessionId"]), &event["params"]);
        match event["method"].as_str().unwrap_or_default() {
            "Target.attachedToTarget" => {
                let (id, own) = (&params["targetInfo"]["targetId"], text(&params["sessionId"]));
                let tab = self.tabs.get(&session).cloned().unwrap_or_else(|| text(id));
                self.tabs.insert(own.clone(), tab);
                self.frame(&own, id).session = own.clone();
            }
            "Target.detachedFromTarget" => {
                let gone = text(&params["sessionId"]);
                self.forget_documents(|document| document.session == gone);
                self.frames.retain(|_, frame| frame.session() != gone);
            }
            "Page.frameAttached" => {
                self.frame(&session, &params["frameId"]).parent =
                    Some(text(&params["parentFrameId"]));
            }
            "Page.frameDetached" if params["reason"] == "remove" => {
                self.frames.remove(&text(&params["frameId"]));
            }
            "Page.frameNavigated" => {
                let frame = self.frame(&session, &params["frame"]["id"]);
                frame.parent = params["frame"]["parentId"].as_str().map(String::from);
                frame.url = text(&params["frame"]["url"]);
                frame.tools.clear();
            }
            "Page.navigatedWithinDocument" => {
                self.frame(&session, &params["frameId"]).url = text(&params["url"]);
            }
            "Runtime.executionContextCreated"
                if params["context"]["auxData"]["isDefault"] == true =>
            {
                let frame = self.frame(&session, &params["context"]["auxData"]["frameId"]);
                let context = text(&params["context"]["uniqueId"]);
                frame.documents.push(Document { session, context });
            }
            "Runtime.executionContextDestroyed" => {
                let gone = text(&params["executionContextUniqueId"]);
                self.forget_documents(|document| document.context == gone);
            }
            "Runtime.executionContextsCleared" => {
                self.forget_documents(|document| document.session == session);
            }
            change @ ("WebMCP.toolsAdded" | "WebMCP.toolsRemoved") => {
                for tool in params["tools"].as_array().into_iter().flatten() {
                    let tools = &mut self.frame(&session, &tool["frameId"]).tools;
                    match change {
                        "WebMCP.toolsAdded" => tools.insert(text(&tool["name"])),
                        _ => tools.remove(&text(&tool["name"])),
                    };
                }
            }
            "Runtime.exceptionThrown" => self.errors.push(describe(&params["exceptionDetails"])),
            "Log.entryAdded" => {
                let message = text(&params["entry"]["text"]);
                if params["entry"]["level"] == "error"
                    && message.contains("Content Security Policy")
                {
                    self.errors.push(message);
                }
            }
            _ => {}
        }
        self.events.push(event);
    }

    fn frame(&mut self, session: &str, id: &Value) -> &mut FrameState {
        let tab = self.tabs.get(session).cloned().unwrap_or_default();
        let new = FrameState { tab, session: session.to_owned(), ..FrameState::default() };
        self.frames.entry(text(id)).or_insert(new)
    }

    fn forget_documents(&mut self, is_gone: impl Fn(&Document) -> bool) {
        for frame in self.frames.values_mut() {
            frame.documents.retain(|document| !is_gone(document));
            if frame.documents.is_empty() {
                frame.tools.clear();
            }
        }
    }
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// The message and stack of a thrown value.
pub fn describe(exception_details: &Value) -> String {
    let description = exception_details["exception"]["description"].as_str();
    description.map_or_else(|| exception_details.to_string(), String::from)
}
