//! An expense app for the Loggia gateway: an agent prepares a report, and the person signs it.
//!
//! `actions` lists everything that can be done and when, and `rules` decides what is clean.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod actions;
mod events;
mod pages;
mod rules;
mod session;
mod store;

use axum::Router;
use loggia_kit::{Action, App, Asset, Claims, Db, Event, Kit, Result, Tx};

pub use crate::session::Session;

const EMPLOYEE: &str = "employee";
const AUDITOR: &str = "auditor";
const MANAGER: &str = "manager";

/// The app, as read from its data file.
#[derive(Debug, serde::Deserialize)]
#[serde(transparent)]
pub struct Expense {
    data: rules::Data,
}

impl App for Expense {
    const ID: &str = "expense";
    const TITLE: &str = "Expenses";
    const PORT: u16 = 9101;
    const MIGRATIONS: &[&str] = store::MIGRATIONS;
    const ASSETS: &[Asset] = &[
        ("expense.css", include_str!("../web/expense.css")),
        ("expense.js", include_str!("../web/expense.js")),
        ("line-form.js", include_str!("../web/line-form.js")),
    ];

    type State = Session;

    async fn state(&self, db: &mut Db, who: &Claims) -> Result<Session> {
        self.session(db, who).await
    }

    async fn backfill(&self, db: &mut Db) -> sqlx::Result<()> {
        store::lines::add_missing_fingerprints(db).await
    }

    fn actions(&self) -> Vec<Action<Self>> {
        actions::all()
    }

    fn pages() -> Router<Kit<Self>> {
        pages::router()
    }

    fn navigation(&self, who: &Claims) -> Vec<(&'static str, &'static str)> {
        pages::navigation(who)
    }

    async fn receive(&self, tx: &mut Tx, event: &Event) -> Result<()> {
        events::receive(tx, event).await
    }
}
