//! The gateway as an OAuth server: how a person lets an agent use `/mcp`.

mod cache;
mod client;
mod connection;
pub mod consents;
mod metadata_document;
pub mod tokens;

pub use self::{
    cache::{Bearer, Connections},
    client::{Client, Metadata},
    connection::{Agent, Connection, Scope},
};
