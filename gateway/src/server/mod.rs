//! HTTP: the listeners, routing and every handler, and the struct that wires the other layers together.

pub mod admin;
pub mod endpoints;
mod gateway;
mod listener;
mod mcp;
pub mod oauth;
pub mod reload;
pub mod reply;
mod route;
mod upkeep;

pub use self::{
    gateway::Gateway,
    listener::{bind, serve},
};
