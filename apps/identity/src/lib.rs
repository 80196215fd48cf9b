//! An identity desk: account recovery with its policy lab, security changes, and a disclosure in
//! which the agent never sees a value.
//!
//! `actions` lists everything that can be done and when. Each job is a module, whose rules are
//! in files that know neither routes nor SQL.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod actions;
mod data;
mod desk;
mod disclosure;
mod handoff;
mod lab;
mod pages;
mod recovery;
mod security;

use std::time::Duration;

use axum::Router;
use loggia_kit::{Action, App, Asset, Claims, Db, Kit, Result, Traffic, Tx};

pub use crate::{data::Identity, desk::Desk};

const ROLES: &[&str] = &["employee"];

impl Identity {
    /// Adds a tool of your own. The privacy receipt inspects it like any other.
    #[must_use]
    pub fn with_action(mut self, declare: fn() -> Action<Self>) -> Self {
        self.added_actions.push(declare);
        self
    }
}

impl App for Identity {
    const ID: &'static str = "identity";
    const TITLE: &'static str = "Identity desk";
    const PORT: u16 = 9103;
    const MIGRATIONS: &'static [&'static str] = &[include_str!("schema.sql")];
    const ASSETS: &'static [Asset] = &[
        ("identity.css", include_str!("../web/identity.css")),
        ("lab.js", include_str!("../web/lab.js")),
    ];
    const OBSERVES: bool = true;

    type State = Desk;

    async fn state(&self, db: &mut Db, who: &Claims) -> Result<Desk> {
        let mut desk = Desk::load(db, &who.sub).await?;
        // The data file may have lost the pack since it was loaded.
        desk.lab.take_if(|lab| self.pack(&lab.pack).is_none());
        Ok(desk)
    }

    fn actions(&self) -> Vec<Action<Self>> {
        actions::all(self)
    }

    fn pages() -> Router<Kit<Self>> {
        pages::router()
    }

    fn navigation(&self, _: &Claims) -> Vec<(&'static str, &'static str)> {
        pages::NAVIGATION.into()
    }

    fn event_retention(&self) -> Vec<(&'static str, Duration)> {
        let hours = u64::from(self.form.erase_after_days) * 24;
        vec![(disclosure::APPROVED_EVENT, Duration::from_secs(hours * 3600))]
    }

    async fn notices(&self, db: &mut Db, who: &Claims, traffic: Traffic<'_>) -> Result<bool> {
        let is_attempt = recovery::refused_action(traffic).is_some();
        Ok(is_attempt || disclosure::inspection::would_count(self, db, who, traffic).await?)
    }

    async fn observe(&self, tx: &mut Tx, who: &Claims, traffic: Traffic<'_>) -> Result<()> {
        recovery::count_unauthorized_attempt(self, tx, who, traffic).await?;
        disclosure::inspection::inspect(self, tx, who, traffic).await
    }
}
