use std::process::ExitCode;

use super::print_json;
use crate::config::schema;

/// Print a JSON Schema of the config or of the protocol
///
/// An editor can complete and check a config with it. `loggia check` finds much that it cannot.
#[derive(clap::Args)]
#[command(after_help = "Example:
  loggia schema config > loggia.schema.json")]
pub struct Schema {
    /// What the schema describes
    of: Subject,
}

#[derive(Clone, clap::ValueEnum)]
enum Subject {
    /// The central config file
    Config,
    /// An included file, which holds one app
    App,
    /// Every message between the gateway and an app, under `$defs`
    Protocol,
}

impl Schema {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        print_json(&match self.of {
            Subject::Config => schema::central(),
            Subject::App => schema::included(),
            Subject::Protocol => loggia_protocol::schema(),
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
