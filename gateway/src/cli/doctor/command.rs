use std::{net::Ipv4Addr, path::Path, process::ExitCode};

use anyhow::{Context, ensure};
use serde_json::json;

use super::{
    Finding, Level, Listed, Report, Signer,
    provider::{self, ProviderReport},
};
use crate::{
    cli::{
        ConfigFile, DEFAULT_CONFIG,
        ad_hoc::{self, Address, DEFAULT_PORT},
        count, doctor, print_json, printable,
    },
    config::{AppConfig, Config, Mistakes, PublicUrl, ToolSource},
};

/// Check running apps and the sign-in provider, and say what to fix
///
/// It signs assertions with the keys in the config's store. With no store it stands in for the
/// gateway, if the app trusts a loopback address where none is running. It never runs a tool that
/// changes anything. Exits with 1 if there is a fault, or if it cannot sign.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  loggia doctor                               the provider, and every app in the config
  loggia doctor expense                       one of them
  loggia doctor expense=http://10.0.4.9:9101  a new replica of it
  loggia doctor http://127.0.0.1:9100         an app that no config names yet")]
pub struct Doctor {
    /// An app's id in the config, its origin, or both as ID=URL [default: every app]
    app: Option<String>,
    /// Roles to list tools for [default: the app's in the config, or employee]
    #[arg(long, alias = "role", value_delimiter = ',')]
    roles: Vec<String>,
    /// The gateway that an app outside the config trusts, if its 401 does not say
    #[arg(long, value_name = "URL")]
    issuer: Option<PublicUrl>,
    /// Print {ok, apps: [{app, url, tools, findings: [{level, code, problem, fix}]}], provider}
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    config: ConfigFile,
}

impl Doctor {
    #[tokio::main(flavor = "current_thread")]
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let (mut apps, signer) = match self.app.as_deref() {
            Some(text) if text.contains([':', '=', '.']) => {
                self.by_address(text.parse().map_err(anyhow::Error::msg)?).await?
            }
            id => {
                let config = self.config()?.context(
                    "there is no loggia.toml here; give the app's URL, or --config FILE",
                )?;
                (by_id(&config, id)?, signer_of(&config).await?)
            }
        };
        let mut reports = Vec::new();
        for app in &mut apps {
            if !self.roles.is_empty() {
                app.roles.clone_from(&self.roles);
            }
            for url in &app.upstreams {
                reports.push(doctor::examine(app, url, &signer).await);
            }
        }
        // Other roles than the app's own may be shown only some of its tools.
        if let Some(config) = self.config()?.filter(|_| self.roles.is_empty()) {
            doctor::check_rules(&config, &mut reports);
        }
        let mut provider = None;
        if let Some(config) = self.config()?.filter(|_| self.app.is_none())
            && let Some(settings) = &config.signin.oidc
        {
            provider = Some(provider::examine(&config, settings).await);
        }
        let ok = reports.iter().all(Report::passed) && provider.iter().all(ProviderReport::passed);
        if self.json {
            print_json(&json!({ "ok": ok, "apps": reports, "provider": provider }))?;
        } else {
            if let Some(report) = &provider {
                let verdict = if report.passed() { "ok" } else { "FAILED" };
                println!("the sign-in provider at {}: {verdict}", report.issuer);
                print_findings(&report.findings);
            }
            for app in &apps {
                reports.iter().filter(|it| it.app == app.id).for_each(|it| print(it, &app.tools));
            }
        }
        Ok(ExitCode::from(u8::from(!ok)))
    }

    /// Only the default file may be absent. A named app is examined despite another team's mistake.
    fn config(&self) -> Result<Option<Config>, Mistakes> {
        let path = &self.config.path;
        let load = || match (Config::load_for_serving(path)?, &self.app) {
            ((config, _), Some(id)) if config.app(id).is_some() => Ok(config),
            ((config, mistakes), _) => Mistakes::refuse(mistakes).map(|()| config),
        };
        (path.exists() || path != Path::new(DEFAULT_CONFIG)).then(load).transpose()
    }

    /// The store's keys sign only for an app that the config or the user names. Otherwise whatever
    /// answers at the URL could claim another app's id, and be handed that app's assertions.
    async fn by_address(&self, address: Address) -> anyhow::Result<(Vec<AppConfig>, Signer)> {
        if let Some(config) = self.config()? {
            let known = config.apps.iter().find(|app| match &address.id {
                Some(id) => app.id == *id,
                None => app.upstreams.contains(&address.url),
            });
            if let Some(app) = known {
                let replica = AppConfig { upstreams: vec![address.url], ..app.clone() };
                return Ok((vec![replica], signer_of(&config).await?));
            }
        }
        let ad_hoc_app = address.discover().await?;
        let usual = ad_hoc::loopback_url(DEFAULT_PORT);
        let issuer = self.issuer.clone().or(ad_hoc_app.issuer.clone()).unwrap_or(usual.clone());
        let listen = (Ipv4Addr::LOCALHOST, DEFAULT_PORT).into();
        let mut config =
            ad_hoc::config(&[ad_hoc_app], &["employee".into()], &usual, listen, "sqlite:unused")?;
        let signer = Signer::new(issuer, Err("no config names this app")).await?;
        let app = &mut config.apps[0];
        if let Ok(Listed::Other(_)) = doctor::listed(app, &signer).await
            && let Some((found, ..)) = doctor::import::discover(app, &signer).await
        {
            app.tools = found;
        }
        Ok((config.apps, signer))
    }
}

fn by_id(config: &Config, id: Option<&str>) -> anyhow::Result<Vec<AppConfig>> {
    let has_work = !config.apps.is_empty() || id.is_none() && config.signin.oidc.is_some();
    ensure!(has_work, "the config has no app; add one, or give an app's URL");
    let Some(id) = id else { return Ok(config.apps.clone()) };
    Ok(vec![config.app_named(id)?.clone()])
}

async fn signer_of(config: &Config) -> anyhow::Result<Signer> {
    Signer::new(config.public_url.clone(), Ok(&config.store)).await.context("cannot get a key")
}

fn print(report: &Report, tools: &ToolSource) {
    let verdict = match tools {
        _ if !report.passed() => "FAILED".into(),
        ToolSource::Server | ToolSource::OpenApi(_) | ToolSource::Mcp(_) => {
            format!("ok, with {}", count(report.tools, "tool"))
        }
        ToolSource::Page | ToolSource::None => {
            "ok: it answers, and has no server tools to check".into()
        }
    };
    println!("{} at {}: {verdict}", report.app, report.url);
    for line in report.operations.iter().flat_map(|operations| operations.lines()) {
        println!("  {}", printable(&line));
    }
    print_findings(&report.findings);
}

fn print_findings(findings: &[Finding]) {
    for finding in findings {
        let level = match finding.level {
            Level::Fault => "fault",
            Level::Unchecked => "unchecked",
            Level::Warning => "warning",
        };
        println!(
            "  {level}: {}\n    fix: {}",
            printable(&finding.problem),
            printable(&finding.fix)
        );
    }
}
