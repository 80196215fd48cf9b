use std::{io, process::ExitCode};

use futures_util::stream;
use tokio::{
    signal::unix::{SignalKind, signal},
    time::timeout,
};

use super::{
    ConfigFile,
    log::{LevelFilter, Log},
};
use crate::{
    config::Config,
    server::{self, Gateway},
};

/// Run the gateway
///
/// Prints `listening on ADDR` when it is ready, and logs to standard error at the level in
/// RUST_LOG (info by default). It follows changes to its files, and SIGHUP reads them at once.
/// SIGTERM or Ctrl-C lets calls in flight finish, then stops it.
#[derive(clap::Args)]
pub struct Serve {
    #[command(flatten)]
    config: ConfigFile,
}

impl Serve {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        // On one core, a scheduler that can share work between threads only costs.
        let mut runtime = match std::thread::available_parallelism()?.get() {
            1 => tokio::runtime::Builder::new_current_thread(),
            _ => tokio::runtime::Builder::new_multi_thread(),
        };
        runtime.enable_all().build()?.block_on(self.serve())
    }

    async fn serve(self) -> anyhow::Result<ExitCode> {
        let (config, left_out) = Config::load_for_serving(&self.config.path)?;
        let log = Log::start(config.log.json, LevelFilter::INFO);
        for loose_end in &config.loose_ends {
            tracing::warn!("{loose_end}");
        }
        let (stop, mut interrupts) = (stop_signal()?, signal(SignalKind::interrupt())?);
        let mut hangups = signal(SignalKind::hangup())?;
        let listener = server::bind(config.listen)?;
        let admin = config.admin.map(server::bind).transpose()?;
        let public_url = config.public_url.to_string();
        let gateway = Gateway::open(config, None).await?;
        gateway.report_unapplied(left_out);
        let reloads = stream::poll_fn(move |context| hangups.poll_recv(context));
        tokio::spawn(server::reload::follow(gateway.clone(), reloads));
        if let Some(admin) = admin {
            tracing::info!(address = %admin.local_addr()?, "serving health and metrics");
            tokio::spawn(server::admin::serve(gateway.clone(), admin));
        }
        tracing::info!(public_url, "serving");
        log.flush();
        println!("listening on {}", listener.local_addr()?);
        let stop = async {
            stop.await;
            // Whoever presses Ctrl-C is waiting for no balancer.
            _ = timeout(gateway.announce_shutdown(), interrupts.recv()).await;
        };
        server::serve(gateway.clone(), listener, stop).await;
        Ok(ExitCode::SUCCESS)
    }
}

/// Listens from now on, so that a signal just after the start still drains.
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
