use std::{collections::BTreeMap, process::ExitCode, time::Duration};

use anyhow::{Context, bail, ensure};
use jiff::SignedDuration;
use loggia_database::Database;
use serde_json::json;

use super::{ConfigFile, count, print_json, printable};
use crate::{
    base::store,
    config::Config,
    identity::{
        oidc,
        passkey::{invitation, manage},
        session::{admin as sessions, personas},
    },
};

const MAX_LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);

/// Manage people's passkeys
#[derive(clap::Subcommand)]
pub enum Passkeys {
    /// Print a one-time link with which one person adds their first passkey
    ///
    /// It stands in for a forced sign-in, which some providers lack. It works only for that person,
    /// once they are signed in. Send it by a way that their agent cannot read. It replaces any
    /// earlier link of theirs, and the audit log records it.
    Invite(Invite),
    /// Remove all of a person's passkeys, when they have lost them
    ///
    /// Whoever next signs in as that person can add a new one, so check who is asking first. It
    /// takes effect at once on every gateway, and the audit log records it.
    Reset(Reset),
}

#[derive(clap::Args)]
pub struct Invite {
    /// The person's `sub` or, while they are signed in, their email address or provider's subject
    #[arg(allow_hyphen_values = true)]
    who: String,
    /// How long the link works, up to 168h
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = lifetime)]
    expires: Duration,
    /// Print {url, sub, expires}
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    config: ConfigFile,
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
        match self {
            Self::Invite(command) => command.run().await?,
            Self::Reset(command) => command.run().await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Invite {
    async fn run(self) -> anyhow::Result<()> {
        let (config, _) = Config::load_for_serving(&self.config.path)?;
        let database = store::open_existing(&config.store).await?;
        let (sub, name) = person_named(&self.who, &config, &database).await?;
        let created = invitation::create(&database, &sub, self.expires).await?;
        let invitation::Invitation { code, expires } = created.with_context(|| {
            format!("{name} has a passkey; if it is lost, run `loggia passkeys reset {sub}` first")
        })?;
        let url = format!("{}{}?code={code}", config.public_url.origin(), invitation::PATH);
        if self.json {
            return Ok(print_json(&json!({ "url": url, "sub": sub, "expires": expires }))?);
        }
        eprintln!("for {name} alone, once, until {expires:.0}:");
        println!("{url}");
        Ok(())
    }
}

impl Reset {
    async fn run(self) -> anyhow::Result<()> {
        let sub = self.sub;
        let removed = manage::reset(&self.config.open_store().await?, &sub).await?;
        ensure!(
            removed > 0,
            "`{sub}` has no passkeys; name the person by the `sub` that `loggia sessions list` shows"
        );
        println!("removed {} of {sub}", count(removed, "passkey"));
        Ok(())
    }
}

/// Their `sub`, and what to call them.
async fn person_named(
    who: &str,
    config: &Config,
    database: &Database,
) -> anyhow::Result<(String, String)> {
    if oidc::is_sub(who) || personas::of(config).iter().any(|persona| persona.sub == who) {
        return Ok((who.into(), who.into()));
    }
    let signed_in = sessions::list(database, Some(who)).await?.into_iter();
    let people: BTreeMap<_, _> = signed_in.map(|it| (it.person.sub, it.person.name)).collect();
    match Vec::from_iter(people).as_slice() {
        [(sub, name)] => Ok((sub.clone(), format!("{} ({sub})", printable(name)))),
        [] => bail!(
            "nobody who is signed in is `{who}`; have them sign in, or give their `sub` from the \
             audit log"
        ),
        _ => bail!("several people are `{who}`; give a `sub` from `loggia sessions list {who}`"),
    }
}

fn lifetime(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse::<SignedDuration>().ok().and_then(|time| time.try_into().ok());
    let time = time.filter(|time: &Duration| !time.is_zero() && *time <= MAX_LIFETIME);
    time.ok_or("write a time of up to 168h, such as 15m or 12h")
}
