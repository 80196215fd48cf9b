//! Measures Loggia beside its peers. `bench/run` builds and starts this.
//!
//! The server under test has core 0 to itself; the load and the upstream share core 1. Each ratio
//! is a median of rounds that alternate between the contenders.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod agents;
mod apps;
mod audit;
mod browser;
mod calls;
mod fleet;
mod gateway;
mod growth;
mod latency;
mod load;
mod mcp;
mod measure;
mod openapi;
mod peers;
mod postgres;
mod provider;
mod proxy;
mod scale;
mod sizes;
mod sockets;
mod stopwatch;
mod surface;

use std::process::ExitCode;

use futures_util::{FutureExt, future::LocalBoxFuture};

type Benchmark = (&'static str, fn() -> LocalBoxFuture<'static, ()>);

const BENCHMARKS: &[Benchmark] = &[
    ("proxy", || proxy::signed_in().boxed_local()),
    ("tls", || proxy::over_http2().boxed_local()),
    ("body", || proxy::large_body().boxed_local()),
    ("latency", || latency::at_half_load().boxed_local()),
    ("call", || calls::read_only().boxed_local()),
    ("openapi", || openapi::read_only().boxed_local()),
    ("document", || openapi::large_document().boxed_local()),
    ("search", || openapi::search().boxed_local()),
    ("mcp", || mcp::read_only().boxed_local()),
    ("endpoint", || agents::read_only().boxed_local()),
    ("sizes", || sizes::each_way().boxed_local()),
    ("agents", || agents::ten_thousand().boxed_local()),
    ("commit", || calls::group_commit().boxed_local()),
    ("arguments", || audit::kept_arguments().boxed_local()),
    ("names", || audit::search_by_name().boxed_local()),
    ("browser", || browser::execute_tool().boxed_local()),
    ("surface", || surface::fifty_apps().boxed_local()),
    ("sockets", || sockets::ten_thousand().boxed_local()),
    ("scale", || scale::full_store().boxed_local()),
    ("pg-calls", || postgres::changing_calls().boxed_local()),
    ("pg-people", || postgres::twelve_people().boxed_local()),
    ("pg-refresh", || postgres::refreshes().boxed_local()),
    ("pg-tabs", || postgres::returning_tabs().boxed_local()),
    ("many-apps", || growth::many_apps().boxed_local()),
    ("injection", || growth::injection().boxed_local()),
    ("audit", || growth::audit().boxed_local()),
    ("apps", || apps::large_books().boxed_local()),
];

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let wanted: Vec<_> = std::env::args().skip(1).collect();
    let names: Vec<_> = BENCHMARKS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!("there is no benchmark `{unknown}`; there are: {}", names.join(" "));
        return ExitCode::FAILURE;
    }
    for (name, run) in BENCHMARKS {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            println!("\n{name}");
            run().await;
        }
    }
    ExitCode::SUCCESS
}
