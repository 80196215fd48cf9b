//! What an app tells the kit about itself.

use std::time::Duration;

use axum::Router;
use loggia_protocol::{Caller, Claims, Event, Outcome};
use serde_json::Value;

use crate::{Action, Asset, Db, Kit, Result, Tx};

/// An app. The value holds its settings: [`main`](crate::main) reads it from the data file.
pub trait App: Sized + Send + Sync + 'static {
    /// Names the app in its database, and is the default audience of its assertions.
    const ID: &'static str;
    /// For people.
    const TITLE: &'static str;
    /// The default port on loopback.
    const PORT: u16 = 9100;
    /// SQL scripts, oldest first. A released script never changes: a later one follows it.
    const MIGRATIONS: &'static [&'static str] = &[];
    /// The app's own style sheets and scripts.
    const ASSETS: &'static [Asset] = &[];
    /// Whether the kit calls [`notices`](App::notices) and [`observe`](App::observe).
    const OBSERVES: bool = false;

    /// What decides which actions a person has now. It is loaded once and shared by them all.
    type State: Send + Sync;

    fn state(&self, db: &mut Db, who: &Claims) -> impl Future<Output = Result<Self::State>> + Send;

    /// Fills in what a migration's SQL cannot compute. It runs in a transaction at every start,
    /// after the migrations, so it must find only what is still missing.
    fn backfill(&self, _db: &mut Db) -> impl Future<Output = sqlx::Result<()>> + Send {
        async { Ok(()) }
    }

    /// Every action, in the order in which tools are listed. The kit asks once.
    fn actions(&self) -> Vec<Action<Self>>;

    /// Routes for a browser. Their handlers take a [`Page`](crate::Page).
    fn pages() -> Router<Kit<Self>> {
        Router::new()
    }

    /// The label and path of each link at the top of this person's pages.
    fn navigation(&self, _who: &Claims) -> Vec<(&'static str, &'static str)> {
        Vec::new()
    }

    /// Takes another app's event, once. An error undoes this event alone, and the gateway offers
    /// it again later.
    fn receive(&self, _tx: &mut Tx, event: &Event) -> impl Future<Output = Result<()>> + Send {
        async { Err(crate::unknown_event(event)) }
    }

    /// The types of event whose data is erased from the outbox, each with how long after its
    /// delivery. A receiver that is restored from an older backup does not get the event again.
    fn event_retention(&self) -> Vec<(&'static str, Duration)> {
        Vec::new()
    }

    /// Whether [`observe`](App::observe) would write anything about a page, a review or a
    /// read-only call. It runs on a snapshot, and `false` spares the request the write lock.
    fn notices(
        &self,
        _db: &mut Db,
        _who: &Claims,
        _traffic: Traffic<'_>,
    ) -> impl Future<Output = Result<bool>> + Send {
        async { Ok(true) }
    }

    /// Sees what a person or their agent is about to be sent, if [`OBSERVES`](App::OBSERVES) is
    /// set. What it writes is kept even when the call was refused. If it fails, nothing is sent.
    fn observe(
        &self,
        _tx: &mut Tx,
        _who: &Claims,
        _traffic: Traffic<'_>,
    ) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }
}

/// One exchange with a person or their agent.
#[derive(Clone, Copy, Debug)]
pub enum Traffic<'a> {
    Call {
        action: &'a str,
        caller: Caller,
        arguments: &'a Value,
        result: &'a Outcome,
        /// The action was not on offer, so its handler did not run.
        withheld: bool,
    },
    Review {
        action: &'a str,
        arguments: &'a Value,
        result: &'a Outcome,
    },
    /// The body of any answer to a browser, error pages included, except the app's assets.
    Page {
        path: &'a str,
        body: &'a str,
    },
}
