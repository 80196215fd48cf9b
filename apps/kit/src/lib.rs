//! Build an app for the Loggia gateway: claims, typed actions, transactions, events and pages.
//!
//! Implement [`App`], declare each [`Action`] once, and hand the type to [`main`]. The kit verifies
//! every request, lists the tools that each person has now, checks each call against the same
//! declaration, and runs it in a transaction. [`testing`] calls an app with no gateway or browser.
//!
//! ```
//! use loggia_kit::{Action, App, Call, Claims, Db, NoInput, Result};
//!
//! #[derive(serde::Deserialize)]
//! struct Greeter {}
//!
//! impl App for Greeter {
//!     const ID: &str = "greeter";
//!     const TITLE: &str = "Greeter";
//!     type State = ();
//!
//!     async fn state(&self, _: &mut Db, _: &Claims) -> Result<()> {
//!         Ok(())
//!     }
//!
//!     fn actions(&self) -> Vec<Action<Self>> {
//!         vec![Action::new("greet", "Greets the person.", greet).read_only().roles(&["employee"])]
//!     }
//! }
//!
//! async fn greet(call: &mut Call<Greeter>, _: NoInput) -> Result<String> {
//!     Ok(format!("Hello, {}.", call.who.name))
//! }
//!
//! fn run() -> std::process::ExitCode {
//!     loggia_kit::main::<Greeter>()
//! }
//! ```
//!
//! `examples/notes` in the repository adds a table, typed input and a page.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod action;
mod app;
mod assertion;
mod assets;
mod call;
mod changes;
mod command;
pub mod data;
mod dispatch;
mod error;
pub mod format;
mod grant;
mod input;
mod keys;
mod kit;
mod page;
mod paging;
mod relay;
mod retention;
mod routes;
pub mod testing;
mod transaction;
pub mod ui;

pub use action::{Action, Handler};
pub use app::{App, Traffic};
pub use assets::Asset;
pub use call::Call;
pub use command::main;
pub use error::{Error, Result};
pub use input::NoInput;
pub use kit::{Kit, Settings};
pub use loggia_protocol::{
    self as protocol, Caller, Change, Claims, Digest, Event, Grant, Outcome, Refusal, Review,
    random_id,
};
pub use page::Page;
pub use paging::Paging;
pub use relay::{event_data, unknown_event};
pub use transaction::Tx;

/// A connection inside a transaction. `&mut Tx` coerces to `&mut Db`.
pub type Db = sqlx::AnyConnection;
