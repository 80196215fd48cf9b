//! The harness of the end-to-end tests: real processes, real sockets and a real Chromium.
//!
//! Everything here panics with a message that says what it was waiting for, so a test reads as a
//! journey, and everything stops when it is dropped.
//!
//! ```no_run
//! use loggia_tests::{Browser, Stack, button};
//! use serde_json::json;
//!
//! # async fn journey() {
//! let stack = Stack::demo(&[]).await;
//! let browser = Browser::start().await;
//! let tab = stack.open_as(&browser, "chen", "/apps/expense/").await;
//!
//! tab.wait_for_tool("expense_create_expense_report").await;
//! let report = json!({"title": "Berlin", "project": "FALCON"});
//! tab.call_ok("expense_create_expense_report", report).await;
//! tab.app("expense").await.wait_for_text("Berlin").await;
//! tab.click(button("Sign out")).await;
//! # }
//! ```

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod agent;
mod browser;
mod certificates;
mod client;
mod mock;
mod pgbouncer;
mod port;
mod postgres;
mod process;
mod slow_link;
mod stack;
mod storage;
mod tcp_proxy;
mod wait;
mod wire;
mod workspace;

pub use self::{
    agent::{Agent, OAuthClient},
    browser::{Browser, Frame, Locator, Profile, RegisteredTool, Tab, button, field, link, role},
    certificates::Authority,
    client::{Answer, Client, http, http_builder},
    mock::Mock,
    pgbouncer::PgBouncer,
    port::Port,
    postgres::Postgres,
    process::{Finished, Process},
    slow_link::SlowLink,
    stack::{APPS, Stack},
    storage::skip_postgres_pass,
    tcp_proxy::TcpProxy,
    wait::{WAIT_TIMEOUT, eventually, eventually_eq},
    wire::{Head, Wire, WireServer},
    workspace::{binary, workspace},
};
