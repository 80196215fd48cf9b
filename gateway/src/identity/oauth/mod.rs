//! The gateway as an OAuth server: how a person lets an agent use `/mcp`.

mod connection;

pub use self::connection::{Agent, Connection, Scope};
