use std::{net::Ipv4Addr, process::ExitCode};

use anyhow::Context;
use http::HeaderName;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::{
    ad_hoc::{self, Address, DEFAULT_PORT},
    doctor::{self, Listed, Signer},
    log::{LevelFilter, Log},
    serve::stop_signal,
};
use crate::{
    config::{AppConfig, Claim, ToolSource},
    server::{self, Gateway},
};

/// Put running apps on one page, on loopback, with no config
///
/// It looks for tools at /_loggia/tools, then for an MCP server or an OpenAPI document at the
/// usual paths. Any other app is treated as one whose script registers its own. One person signs
/// in, with a click. No file is left behind.
#[derive(clap::Args)]
#[command(after_help = "Example:
  loggia try http://127.0.0.1:9100 wiki=localhost:3000 --roles employee,manager")]
pub struct Try {
    /// Each app's origin. Its id is the one that it expects, or comes from its host or port
    #[arg(value_name = "[ID=]URL", required = true)]
    apps: Vec<Address>,
    /// The person's roles, separated by commas
    #[arg(long, alias = "role", value_delimiter = ',', default_value = "employee")]
    roles: Vec<String>,
    /// A header in which the apps expect the person's username, such as Remote-User
    #[arg(long, value_name = "NAME")]
    user_header: Option<HeaderName>,
    /// The port on 127.0.0.1; 0 takes a free one [default: the one that an app expects, or 8080]
    #[arg(long)]
    port: Option<u16>,
}

impl Try {
    #[tokio::main]
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let _log = Log::start(false, LevelFilter::WARN);
        let mut ad_hoc_apps = Vec::new();
        for address in self.apps {
            ad_hoc_apps.push(address.discover().await?);
        }
        let expected =
            ad_hoc_apps.iter().filter_map(|ad_hoc_app| ad_hoc_app.issuer.clone()).find(|issuer| {
                issuer.is_loopback() && !issuer.is_https() && issuer.can_have_app_hosts()
            });
        let expected = expected.filter(|_| self.port.is_none());
        let port = self.port.or(expected.as_ref().and_then(|issuer| issuer.url().port()));
        let listener = server::bind((Ipv4Addr::LOCALHOST, port.unwrap_or(DEFAULT_PORT)).into())?;
        let listen = listener.local_addr()?;
        let url =
            expected.filter(|_| port.is_some()).unwrap_or(ad_hoc::loopback_url(listen.port()));

        // From here on a signal must not end the process before the folder is removed.
        let (stop, mut hangup) = (stop_signal()?, signal(SignalKind::hangup())?);
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let store = format!("sqlite:{}", folder.path().join("loggia.db").display());
        let mut config = ad_hoc::config(&ad_hoc_apps, &self.roles, &url, listen, &store)?;

        // An app fetches the gateway's keys before it answers, so the gateway starts without them.
        let mut apps = std::mem::take(&mut config.apps);
        let gateway = Gateway::open(config.clone(), None).await?;
        let stopping = CancellationToken::new();
        let serving = server::serve(gateway.clone(), listener, stopping.clone().cancelled_owned());
        let serving = tokio::spawn(serving);
        let signer = Signer::new(url.clone(), Ok(&store)).await?;
        for app in &mut apps {
            app.claim_headers
                .extend(self.user_header.iter().map(|it| (it.to_string(), Claim::Username)));
            let found = find_tools(app, &signer, url.origin()).await?;
            println!("  {}  {}  {found}", app.id, app.upstreams[0]);
        }
        config.apps = apps;
        gateway.apply(config);
        println!("\nOpen {url} and sign in as You ({}). Ctrl-C stops it.", self.roles.join(", "));
        println!("Agents connect to {}; {url}/agents says how.", url.for_mcp_clients());

        tokio::select! { () = stop => {}, _ = hangup.recv() => {} }
        stopping.cancel();
        serving.await?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Sets where the app's tools come from, and says so.
async fn find_tools(app: &mut AppConfig, signer: &Signer, issuer: &str) -> anyhow::Result<String> {
    let listed = doctor::listed(app, signer).await;
    Ok(match listed.with_context(|| format!("{} stopped answering", app.upstreams[0]))? {
        Listed::Tools(_) => "server tools".into(),
        Listed::Refused(refusal) => format!(
            "server tools, but it refuses: {}\n    fix: start it with the issuer {issuer} and the \
             id `{}`; if it has both, restart it, so that it fetches this run's key",
            super::printable(&refusal.message),
            app.id
        ),
        Listed::Other(_) => {
            if let Some((tools, found, operations)) = doctor::import::discover(app, signer).await {
                let lines = operations.lines().into_iter();
                let lines = lines.map(|line| format!("\n    {}", super::printable(&line)));
                app.tools = tools;
                return Ok(found + &String::from_iter(lines));
            }
            app.tools = ToolSource::Page;
            "page tools, if its script registers any".into()
        }
    })
}
