//! An approval console. An agent asks for a triage and the server decides it, from structured
//! fields alone; what the rules flag waits for a manager.
//!
//! `actions` lists everything that can be done and by whom, `engine` has the rules, and
//! `payments` pays what was approved.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod actions;
mod decide;
mod engine;
mod inbox;
mod pages;
mod payments;
mod store;

use axum::Router;
use loggia_kit::{Action, App, Asset, Claims, Db, Event, Kit, Result, Tx};
use serde::Deserialize;

use crate::engine::Policy;
pub use crate::store::{
    Flag,
    new_items::{NewItem, add},
};

const MANAGERS: &[&str] = &["manager"];
const REVIEWERS: &[&str] = &["analyst", "manager"];

/// The app, as its data file describes it.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Approvals {
    policy: Policy,
}

impl App for Approvals {
    const ID: &str = "approvals";
    const TITLE: &str = "Approvals";
    const PORT: u16 = 9102;
    const MIGRATIONS: &[&str] = store::MIGRATIONS;
    const ASSETS: &[Asset] = &[
        ("approvals.css", include_str!("../web/approvals.css")),
        ("approvals.js", include_str!("../web/approvals.js")),
    ];

    /// Tools depend on roles alone.
    type State = ();

    async fn state(&self, _: &mut Db, _: &Claims) -> Result<()> {
        Ok(())
    }

    fn actions(&self) -> Vec<Action<Self>> {
        actions::all()
    }

    fn pages() -> Router<Kit<Self>> {
        pages::router()
    }

    fn navigation(&self, who: &Claims) -> Vec<(&'static str, &'static str)> {
        let mut links = vec![("Queue", "/"), ("Policy", "/policy")];
        if is_manager(who) {
            links.extend([("Payments", "/payments"), ("Disclosures", "/disclosures")]);
        }
        links
    }

    async fn receive(&self, tx: &mut Tx, event: &Event) -> Result<()> {
        inbox::receive(&self.policy, tx, event).await
    }
}

fn is_manager(who: &Claims) -> bool {
    MANAGERS.iter().any(|role| who.has_role(role))
}
