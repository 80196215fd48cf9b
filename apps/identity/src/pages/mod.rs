//! The pages, and what they share. Every button runs a declared action.

mod lab;
mod overview;
mod recovery;
mod scholarship;
mod scholarship_receipt;
mod security;

use axum::{Router, extract::FromRequestParts, http::request::Parts, routing::get};
use loggia_kit::{App, Error, Kit, Page, Result, ui::heading_with};
use maud::{Markup, html};

use crate::{
    Desk, Identity, ROLES,
    data::DirectoryEntry,
    disclosure::{self, application::Scope, inspection::InspectionCounts},
};

pub const NAVIGATION: [(&str, &str); 5] = [
    ("Overview", "/"),
    ("Recovery", "/recovery"),
    ("Security", "/security"),
    ("Scholarship", "/scholarship"),
    ("Policy lab", "/lab"),
];

pub fn router() -> Router<Kit<Identity>> {
    Router::new()
        .route("/", get(async |view: View| overview::show(&view)))
        .route("/recovery", get(async |view: View| recovery::show(&view)))
        .route("/security", get(async |view: View| security::show(&view)))
        .route("/scholarship", get(async |view: View| scholarship::show(&view)))
        .route("/lab", get(async |view: View| lab::show(&view)))
}

/// One employee's desk at one moment.
struct View {
    page: Page<Identity>,
    desk: Desk,
    counts: InspectionCounts,
    now_ms: i64,
}

impl FromRequestParts<Kit<Identity>> for View {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, kit: &Kit<Identity>) -> Result<Self> {
        let page = Page::from_request_parts(parts, kit).await?;
        page.require_role(ROLES)?;
        let mut tx = page.read().await?;
        Ok(Self {
            desk: page.app.state(&mut tx, &page.who).await?,
            counts: InspectionCounts::load(&mut tx, &page.who.sub).await?,
            now_ms: tx.now_ms().await?,
            page,
        })
    }
}

impl View {
    fn entry(&self) -> &DirectoryEntry {
        self.page.app.entry(&self.page.who.email)
    }

    fn scope(&self) -> Scope<'_> {
        disclosure::scope(&self.page.app, &self.page.who, self.now_ms)
    }

    fn offers(&self, action: &str) -> bool {
        self.page.offers(action, &self.desk).is_ok()
    }

    /// A page with its heading. While a pack is loaded, it says why its buttons are off.
    fn render(&self, title: &str, lead: &str, actions: Markup, content: Markup) -> Markup {
        let pack = self.desk.lab.as_ref().and_then(|lab| self.page.app.pack(&lab.pack));
        let content = html! {
            (heading_with(title, lead, actions))
            @if let Some(pack) = pack {
                #lab-loaded.notice.warn.row.between role="status" {
                    p {
                        strong { (pack.title) " is loaded in the policy lab." }
                        " The desk's other tools are paused."
                    }
                    button.small data-action="unload_policy_pack" { "Unload" }
                }
            }
            (content)
        };
        self.page.render(title, content)
    }
}

/// A value as the tools spell it.
fn serialized_name(value: impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().into()
}
