//! Tools that an app's script registers in its frame. The tab says what they are, and runs them.
//!
//! The gateway keeps none of this. Tabs differ, and the next request may reach another gateway, so
//! each request that needs the lists brings them.

use std::collections::HashMap;

use loggia_protocol::Refusal;
use serde::Deserialize;
use serde_json::{json, value::RawValue};

use crate::{
    apps::App,
    base::{json, tool_name::ToolName},
    identity::session::Session,
    tools::{AppTools, Catalog, Listing, Status, ToolResult},
};

/// What one tab's frames have registered, by app id.
#[derive(Default)]
pub struct Frames(HashMap<String, Listing>);

#[derive(Deserialize)]
pub struct Report<'a> {
    #[serde(borrow)]
    pub tools: Vec<&'a RawValue>,
    #[serde(default)]
    pub needs_signin: bool,
}

impl Frames {
    /// A report counts only for a page app that the person may enter.
    pub fn vet(catalog: &Catalog, session: &Session, reports: HashMap<String, Report>) -> Self {
        let vetted = reports.into_iter().filter_map(|(id, report)| {
            let AppTools { app, vetted, .. } = &**catalog.app(&id)?;
            if !app.config.tools.runs_in_page() || !app.config.admits(&session.person.roles) {
                return None;
            }
            let mut listing = Listing::of(vetted.page_list(&session.person.sub, report.tools));
            if report.needs_signin {
                (listing.status, listing.refusal) = (Status::NeedsSignin, Some(needs_signin(app)));
            }
            Some((id, listing))
        });
        Self(vetted.collect())
    }

    pub fn has(&self, name: &ToolName) -> bool {
        self.0.get(name.app()).and_then(|it| it.tools.as_ref()?.get(name)?.tool()).is_some()
    }

    pub fn apps(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}

pub(super) fn list(app: &App, frames: &Frames) -> Listing {
    frames.0.get(app.id()).cloned().unwrap_or_else(|| {
        let message =
            format!("The tools of {} exist only in a browser, on the page.", app.config.title);
        Listing {
            status: Status::Up,
            tools: None,
            refusal: Some(Refusal::not_found("unknown_tool", message)),
        }
    })
}

/// The page gives the agent the tool's own result in place of this.
pub(super) fn permit() -> ToolResult {
    let message = "The call was handed to the app's page, whose result the gateway does not see.";
    ToolResult::done(json::raw(&json!({ "message": message })))
}

fn needs_signin(app: &App) -> Refusal {
    let message =
        format!("{} has a login of its own. Ask the person to sign in to it.", app.config.title);
    Refusal::forbidden("needs_signin", message).with_next("open_app", json!({ "app": app.id() }))
}
