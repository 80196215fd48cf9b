//! A gateway that puts web apps behind one origin and composes their WebMCP tools on one page.
//!
//! Two files tell the story, and the rest are their steps:
//!
//! - `route/mod.rs` is the life of a request: address, origin, session, entry, proxy.
//! - `call/mod.rs` is the life of a tool call: session, entry, tool, schema, rules, approval,
//!   audit, forward.

mod admin;
mod alarm;
mod approval;
pub mod audit;
mod call;
pub mod config;
pub mod doctor;
mod endpoints;
mod estate;
mod gateway;
mod json;
pub mod keys;
mod listener;
mod live;
mod oidc;
mod passkey;
mod per_person;
pub mod policy;
mod proxy;
mod relay;
mod reload;
mod reply;
mod route;
mod search;
mod session;
mod socket;
mod status;
pub mod store;
mod surface;
mod tool_result;
mod upkeep;
mod upstream;
mod usage;
pub mod web;

pub use self::{
    admin::serve as serve_admin,
    gateway::Gateway,
    listener::{bind, serve},
    passkey::manage::reset as reset_passkeys,
    reload::follow as follow_config,
    reply::Refused,
    session::{SignedIn, admin as sessions},
};
