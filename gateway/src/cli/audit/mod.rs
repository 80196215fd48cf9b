mod export;

use std::{
    fs::File,
    io::{self, BufReader},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, bail};
use loggia_database::Database;
use serde_json::json;

use super::{ConfigFile, print_json, progress};
use crate::{
    audit::{
        self,
        checkpoint::Checkpoint,
        erase, people, status,
        verify::{self, Report},
    },
    base::keys::Keys,
    config::is_service_id,
};

const MAX_CHECKPOINT_BYTES: u64 = 64 * 1024;

/// Verify, export, sign or prune the audit log, or erase a person from it
#[derive(clap::Args)]
pub struct Audit {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    config: ConfigFile,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Check the chain, and name the first entry that was altered, removed or reordered
    ///
    /// Exits with 1 if the chain is damaged or cannot be read.
    Verify {
        /// Check this export instead of the store; `-` is standard input
        export: Option<PathBuf>,
        /// Also check against a checkpoint that was kept elsewhere
        #[arg(long, value_name = "FILE")]
        checkpoint: Option<PathBuf>,
        /// Print {ok, first, verified, head: {seq, hash}, fault: {code, seq, message}}
        #[arg(long)]
        json: bool,
    },
    /// Print the log as JSON Lines
    Export(export::Options),
    /// Print a signed checkpoint of the chain's head, as JSON, to keep away from the store
    Checkpoint,
    /// Delete the entries up to a checkpoint, once an export of them has been verified
    Prune {
        /// What `loggia audit checkpoint` printed
        #[arg(long, value_name = "FILE")]
        checkpoint: PathBuf,
        /// Prune although the chain is damaged, which destroys the evidence
        #[arg(long)]
        damaged: bool,
        /// Print {pruned, first}
        #[arg(long)]
        json: bool,
    },
    /// Delete a person's name, email address and arguments. Their entries stay, and verify
    ///
    /// If they sign in again, the log has their name again.
    Erase {
        /// Their `sub`, email address or whole name
        #[arg(allow_hyphen_values = true)]
        who: String,
        /// Print {sub, arguments}
        #[arg(long)]
        json: bool,
    },
}

impl Audit {
    #[tokio::main(flavor = "current_thread")]
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let Self { action, config } = self;
        match action {
            Action::Verify { export, checkpoint, json } => {
                let kept = checkpoint.as_deref().map(read_checkpoint).transpose()?;
                let report = match export {
                    Some(file) => verify_export(&file, kept.as_ref())
                        .with_context(|| format!("cannot read {}", file.display()))?,
                    None => {
                        let (database, keys) = open(&config).await?;
                        let report = verify_store(&database, &keys, kept.as_ref()).await?;
                        // These say more of the checkpoint that was given than of the log.
                        let code = report.fault.as_ref().map(|fault| fault.code);
                        if kept.is_none() || !matches!(code, Some("checkpoint_too_old" | "forged"))
                        {
                            status::record(&database, &report).await;
                        }
                        report
                    }
                };
                match json {
                    true => print_json(&report)?,
                    false => println!("{}", describe(&report, kept.as_ref())),
                }
                return Ok(ExitCode::from(u8::from(!report.ok)));
            }
            Action::Export(options) => return options.run(&config).await,
            Action::Checkpoint => {
                let (database, keys) = open(&config).await?;
                print_json(&Checkpoint::make(&database, &keys).await?)?;
            }
            Action::Prune { checkpoint, damaged, json } => {
                let through = read_checkpoint(&checkpoint)?;
                let pruned = prune(&config, &through, damaged).await?;
                let first = through.head.seq + 1;
                let entries = if pruned == 1 { "entry" } else { "entries" };
                match json {
                    true => print_json(&json!({ "pruned": pruned, "first": first }))?,
                    false => println!("pruned {pruned} {entries}; the log starts at entry {first}"),
                }
            }
            Action::Erase { who, json } => {
                let database = config.open_store().await?;
                let sub = one_person(&database, &who).await?;
                let erased = erase::person(&database, &sub).await?;
                let entries = if erased == 1 { "entry" } else { "entries" };
                match json {
                    true => print_json(&json!({ "sub": sub, "arguments": erased }))?,
                    false => println!(
                        "erased the name of {sub}, and the arguments of {erased} {entries}"
                    ),
                }
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn one_person(database: &Database, who: &str) -> anyhow::Result<String> {
    match &people::find_exactly(database, who).await?[..] {
        [sub] => Ok(sub.clone()),
        // A service has arguments, and no name.
        [] if is_service_id(who) => Ok(who.into()),
        [] => {
            bail!("the log knows nobody as {who:?}; give a `sub`, an email address or a whole name")
        }
        subs => bail!(
            "nothing was erased: that is more than one person. Give one of {}",
            subs.join(", ")
        ),
    }
}

async fn prune(config: &ConfigFile, through: &Checkpoint, damaged: bool) -> anyhow::Result<u64> {
    let (database, keys) = open(config).await?;
    match verify_store(&database, &keys, Some(through)).await?.fault {
        Some(fault) if fault.code == "checkpoint_too_old" => bail!("nothing was pruned: {fault}"),
        Some(fault) if !damaged => bail!(
            "nothing was pruned: {fault}. Export the log as evidence; then --damaged prunes it"
        ),
        _ => {
            let line = progress::entries("pruning");
            audit::prune(&database, &keys, through, |deleted| line.set_position(deleted)).await
        }
    }
}

async fn verify_store(
    database: &Database,
    keys: &Keys,
    kept: Option<&Checkpoint>,
) -> sqlx::Result<Report> {
    let line = progress::entries("verifying");
    verify::store(database, &keys.all_public(), kept, |count| line.set_position(count)).await
}

async fn open(config: &ConfigFile) -> anyhow::Result<(Database, Keys)> {
    let database = config.open_store().await?;
    audit::catch_up_or_warn(&database).await;
    Ok((database.clone(), Keys::open(database).await?))
}

fn read_checkpoint(file: &Path) -> anyhow::Result<Checkpoint> {
    let read = || {
        let start = io::Read::take(File::open(file)?, MAX_CHECKPOINT_BYTES);
        Checkpoint::parse(&io::read_to_string(start)?)
    };
    read().with_context(|| format!("cannot use the checkpoint {}", file.display()))
}

fn verify_export(file: &Path, kept: Option<&Checkpoint>) -> io::Result<Report> {
    let line = progress::bytes("verifying");
    match file == Path::new("-") {
        true => verify::export(BufReader::new(line.wrap_read(io::stdin())), kept),
        false => verify::export(BufReader::new(line.wrap_read(File::open(file)?)), kept),
    }
}

fn describe(report: &Report, kept: Option<&Checkpoint>) -> String {
    let Report { first, head, fault, .. } = report;
    if let Some(fault) = fault {
        return format!("FAILED: {fault}");
    }
    let tail = match kept {
        Some(kept) => format!("entry {} matches the checkpoint of {:.0}", kept.head.seq, kept.at),
        None => "only --checkpoint shows that the log was not cut short or replaced".into(),
    };
    format!(
        "ok: entries {first} to {} form one chain, with the head {}\n{tail}",
        head.seq, head.hash
    )
}
