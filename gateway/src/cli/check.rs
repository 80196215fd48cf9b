use std::process::ExitCode;

use serde_json::json;

use super::{ConfigFile, count, print_json};
use crate::policy;

/// Report every mistake in a config, and run its [[cases]]
///
/// Exits with 1 if there is a mistake or a case fails. It opens no connection and no database.
#[derive(clap::Args)]
pub struct Check {
    #[command(flatten)]
    config: ConfigFile,
    /// Print {ok, mistakes: [{file, line, key, problem, fix}]}
    #[arg(long)]
    json: bool,
}

impl Check {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let checked = self.config.load().and_then(|config| policy::check(&config).map(|()| config));
        if self.json {
            let mistakes = checked.err().map_or(Vec::new(), |mistakes| mistakes.0);
            print_json(&json!({ "ok": mistakes.is_empty(), "mistakes": mistakes }))?;
            return Ok(ExitCode::from(u8::from(!mistakes.is_empty())));
        }
        let config = checked?;
        println!(
            "ok: {} with {} and {}, from {}; {} passed",
            config.public_url,
            count(config.apps.len(), "app"),
            count(config.rules.len(), "rule"),
            count(config.sources.files.len(), "file"),
            count(config.cases.len(), "case"),
        );
        Ok(ExitCode::SUCCESS)
    }
}
