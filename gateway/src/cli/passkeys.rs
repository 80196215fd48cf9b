use std::process::ExitCode;

use anyhow::ensure;

use super::{ConfigFile, count};
use crate::identity::passkey;

/// Manage people's passkeys
#[derive(clap::Subcommand)]
pub enum Passkeys {
    /// Remove all of a person's passkeys, when they have lost them
    ///
    /// Whoever next signs in as that person can add a new one, so check who is asking first. It
    /// takes effect at once on every gateway, and the audit log records it.
    Reset(Reset),
}

#[derive(clap::Args)]
pub struct Reset {
    /// The person's `sub`, as `loggia sessions list` and the audit log show it
    sub: String,
    #[command(flatten)]
    config: ConfigFile,
}

impl Passkeys {
    #[tokio::main(flavor = "current_thread")]
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let Self::Reset(Reset { sub, config }) = self;
        let store = config.open_store().await?;
        let removed = passkey::manage::reset(&store, &sub).await?;
        ensure!(
            removed > 0,
            "`{sub}` has no passkeys; name the person by the `sub` that `loggia sessions list` shows"
        );
        println!("removed {} of {sub}", count(removed, "passkey"));
        Ok(ExitCode::SUCCESS)
    }
}
