//! The gateway as an OAuth server: how a person lets an agent use `/mcp`.

mod cache;
mod client;
mod connection;
pub mod consents;
mod metadata_document;
pub mod tokens;

use std::borrow::Cow;

use http::StatusCode;
use loggia_protocol::Refusal;

pub use self::{
    cache::{Bearer, Connections},
    client::{Client, Metadata},
    connection::{Agent, Connection, Scope},
};

/// `code` is one of OAuth's.
pub fn error(code: &'static str, description: impl Into<Cow<'static, str>>) -> Refusal {
    Refusal::new(StatusCode::BAD_REQUEST, code, description.into())
}
