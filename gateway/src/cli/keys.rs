use std::{process::ExitCode, time::Duration};

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{ConfigFile, print_json};
use crate::{
    audit::{self, Entry, Kind},
    base::{
        keys,
        store::lock::{self, Lock},
    },
};

/// Every gateway has published the key by then.
const MIN_LEAD: Duration = Duration::from_secs(2);
const MAX_LEAD: Duration = Duration::from_secs(7 * 24 * 3600);

/// Manage the keys that sign assertions
#[derive(clap::Subcommand)]
pub enum Keys {
    /// Add a key that every gateway publishes now and signs with later
    ///
    /// The key that it replaces stays published for another hour, so no request fails.
    Rotate(Rotate),
}

#[derive(clap::Args)]
pub struct Rotate {
    /// How long until it signs, from 2s to 168h: longer than any app caches the key set
    #[arg(long, value_name = "TIME", default_value = "15m", value_parser = lead)]
    lead: Duration,
    /// Print {kid, signs_from}
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    config: ConfigFile,
}

impl Keys {
    #[tokio::main(flavor = "current_thread")]
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let Self::Rotate(Rotate { lead, json, config }) = self;
        let database = config.open_store().await?;
        let mut transaction = lock::begin(&database, Lock::SigningKeys).await?;
        let kid = keys::insert_key(&mut transaction, lead).await?;
        let now = Timestamp::from_millisecond(loggia_database::now_ms(&mut transaction).await?)?;
        let signs_from = now + lead;
        let added = json!({ "kid": kid, "signs_from": signs_from });
        let entry = Entry::new(Kind::Command, "keys_rotate").with_detail(added.clone());
        audit::append(&mut transaction, &entry).await?;
        transaction.commit().await?;
        match json {
            true => print_json(&added)?,
            false => println!("key {kid} is published now, and signs from {signs_from:.0}"),
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn lead(text: &str) -> Result<Duration, &'static str> {
    let lead = text.parse::<SignedDuration>().ok().and_then(|lead| lead.try_into().ok());
    let lead = lead.filter(|lead| (MIN_LEAD..=MAX_LEAD).contains(lead));
    lead.ok_or("write a time from 2s to 168h, such as 90s, 15m or 12h")
}
