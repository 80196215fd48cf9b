use std::{
    io::{self, Write},
    process::ExitCode,
};

use anyhow::ensure;

use super::{ConfigFile, print_json};
use crate::identity::session::admin::{self as sessions, SessionInfo};

/// List or end people's sessions
#[derive(clap::Subcommand)]
pub enum Sessions {
    /// Print the live sessions, oldest first
    List(Selection),
    /// End sessions, on every gateway within two seconds
    ///
    /// Their sockets close, and the audit log records it. Exits with 1 if WHO has no session. It
    /// does not stop the person signing in again: disable them at the provider first.
    #[command(group = clap::ArgGroup::new("which").args(["who", "all"]).required(true))]
    Revoke {
        /// End everybody's sessions
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        selection: Selection,
    },
}

#[derive(clap::Args)]
pub struct Selection {
    /// A session's id, or a person's `sub`, subject at the provider or email address
    #[arg(allow_hyphen_values = true)]
    who: Option<String>,
    /// Print [{id, sub, name, email, roles, subject, username, signed_in, expires}]
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    config: ConfigFile,
}

impl Sessions {
    #[tokio::main(flavor = "current_thread")]
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let (Self::List(selection) | Self::Revoke { selection, .. }) = &self;
        let database = selection.config.open_store().await?;
        let found = sessions::list(&database, selection.who.as_deref()).await?;
        let mut state = "live";
        if let Self::Revoke { all, .. } = self {
            let advice = "`loggia sessions list` shows who has one";
            ensure!(all || !found.is_empty(), "no live session matches; {advice}");
            sessions::revoke(&database, &found).await?;
            state = "revoked";
        }
        match selection.json {
            true => print_json(&found)?,
            false => print(&found, state)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn print(sessions: &[SessionInfo], state: &str) -> io::Result<()> {
    let mut out = io::BufWriter::new(io::stdout());
    for SessionInfo { id, person, signed_in, .. } in sessions {
        let (sub, name, email, roles) = (&person.sub, &person.name, &person.email, &person.roles);
        writeln!(out, "{id}  {signed_in:.0}  {sub}  {name} <{email}>  [{}]", roles.join(", "))?;
    }
    writeln!(out, "{} {state}", sessions.len())?;
    out.flush()
}
