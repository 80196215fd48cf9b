//! One module for each subcommand.

mod ad_hoc;
mod audit;
mod check;
mod completions;
mod doctor;
mod explain;
mod flows;
mod init;
mod keys;
pub mod log;
mod passkeys;
mod pause;
mod progress;
mod schema;
mod serve;
mod sessions;
mod store;
mod r#try;

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use loggia_database::Database;

use crate::config::{Config, Mistakes};

const DEFAULT_CONFIG: &str = "loggia.toml";

/// Puts web apps behind one origin and composes their WebMCP tools on one page.
#[derive(clap::Parser)]
#[command(name = "loggia", version)]
#[command(after_help = "Start with `loggia try URL` to see an app on the page, or `loggia init`.")]
pub enum Command {
    Try(r#try::Try),
    Init(init::Init),
    Serve(serve::Serve),
    Check(check::Check),
    Doctor(Box<doctor::command::Doctor>),
    Explain(Box<explain::Explain>),
    Pause(pause::Pause),
    Resume(pause::Resume),
    Audit(audit::Audit),
    #[command(subcommand)]
    Passkeys(passkeys::Passkeys),
    #[command(subcommand)]
    Sessions(sessions::Sessions),
    #[command(subcommand)]
    Keys(keys::Keys),
    Flows(flows::Flows),
    #[command(subcommand)]
    Store(store::Store),
    Schema(schema::Schema),
    Completions(completions::Completions),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Try(command) => command.run(),
            Self::Init(command) => command.run(),
            Self::Doctor(command) => command.run(),
            Self::Schema(command) => command.run(),
            Self::Completions(command) => command.run(),
            Self::Serve(command) => command.run(),
            Self::Audit(command) => command.run(),
            Self::Check(command) => command.run(),
            Self::Explain(command) => command.run(),
            Self::Pause(command) => command.run(),
            Self::Resume(command) => command.run(),
            Self::Sessions(command) => command.run(),
            Self::Flows(command) => command.run(),
            Self::Store(command) => command.run(),
            Self::Keys(command) => command.run(),
            Self::Passkeys(command) => command.run(),
        }
    }
}

/// The `--config` flag, for `#[command(flatten)]`.
#[derive(clap::Args)]
struct ConfigFile {
    /// The central config file
    #[arg(long = "config", short = 'c', value_name = "FILE", global = true)]
    #[arg(env = "LOGGIA_CONFIG", default_value = DEFAULT_CONFIG)]
    path: PathBuf,
}

impl ConfigFile {
    fn load(&self) -> Result<Config, Mistakes> {
        Config::load(&self.path)
    }

    async fn open_store(&self) -> anyhow::Result<Database> {
        crate::base::store::open_existing(&Config::load_store(&self.path)?).await
    }
}

/// Who runs the command, for the audit log.
fn user() -> String {
    let named = ["SUDO_USER", "USER"].iter().find_map(|name| std::env::var(name).ok());
    named.unwrap_or("unknown".into())
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// An app's own words, with nothing in them that a terminal would obey.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn print_json(value: &impl serde::Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string_pretty(value)?)
}
