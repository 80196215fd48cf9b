//! A gateway that puts web apps behind one origin and composes their tools on one page.
//!
//! Start with `server/route/mod.rs`, the life of a request, and `calls/mod.rs`, the life of a tool
//! call. Each module is a layer, and imports only those below it: `tests/layers.rs` has the order.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod apps;
mod audit;
mod base;
mod calls;
pub mod cli;
pub mod config;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod identity;
mod policy;
mod proxy;
mod relay;
mod server;
mod tools;

// Only `main.rs` uses it.
use mimalloc as _;

pub use self::server::{
    Gateway, bind,
    endpoints::{SignedIn, assets::files},
    reply::Refused,
    serve,
};
