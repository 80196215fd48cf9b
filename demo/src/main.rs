//! The gateway and the three apps in one process, speaking real HTTP to each other on loopback.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod apps;
mod fixtures;
mod flags;
mod routes;
mod welcome;

use std::{fs::DirBuilder, os::unix::fs::DirBuilderExt, process::ExitCode, sync::Arc};

use anyhow::{Context, anyhow};
use clap::Parser;
use loggia::{
    Gateway,
    cli::log::{LevelFilter, Log},
};
use tokio::signal::unix::{SignalKind, signal};

use crate::{apps::Apps, flags::Flags};

fn main() -> ExitCode {
    let flags = Flags::parse();
    let _log = Log::start(false, LevelFilter::WARN);
    if let Err(error) = run(flags) {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

#[tokio::main]
async fn run(flags: Flags) -> anyhow::Result<()> {
    let listener = loggia::bind(flags.listen()?)
        .map_err(|cause| anyhow!("{cause}\nWith --port 0 the demo finds a free one."))?;
    let mut config = flags.config(listener.local_addr()?)?;
    let welcome = welcome::text(&config.public_url, &flags.data);

    // Private, since the gateway's database holds its signing keys.
    let folder = DirBuilder::new().recursive(true).mode(0o700).create(&flags.data);
    folder.with_context(|| format!("cannot make the folder {}", flags.data.display()))?;
    let apps = Arc::new(Apps::start(&flags.data, &mut config).await?);
    let gateway = Gateway::open(config, Some(routes::router(apps.clone()))).await?;

    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    println!("{welcome}");
    loggia::serve(gateway, listener, async {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    })
    .await;
    apps.stop().await;
    Ok(())
}
