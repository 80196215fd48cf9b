use std::{
    fs::File,
    io::{self, BufReader, BufWriter, IsTerminal},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, bail};
use indicatif::ProgressBar;
use loggia_database::Database;
use serde_json::json;

use super::{ConfigFile, print_json, progress};
use crate::{
    audit::{
        self,
        checkpoint::Checkpoint,
        export,
        verify::{self, Report},
    },
    base::keys::Keys,
};

const MAX_CHECKPOINT_BYTES: u64 = 64 * 1024;

/// Verify, export, sign or prune the audit log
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
    Export {
        /// Start after this entry, such as the last one of an earlier export
        #[arg(long, value_name = "SEQ", value_parser = clap::value_parser!(i64).range(0..))]
        after: Option<i64>,
    },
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
                        verify_store(&database, &keys, kept.as_ref()).await?
                    }
                };
                match json {
                    true => print_json(&report)?,
                    false => println!("{}", describe(&report, kept.as_ref())),
                }
                return Ok(ExitCode::from(u8::from(!report.ok)));
            }
            Action::Export { after } => {
                let (database, keys) = open(&config).await?;
                // On one terminal, the count would be drawn over the entries.
                let line = match io::stdout().is_terminal() {
                    true => ProgressBar::hidden(),
                    false => progress::bytes("exporting"),
                };
                let mut out = BufWriter::with_capacity(64 * 1024, line.wrap_write(io::stdout()));
                let written = export::write(&database, &keys, after, &mut out).await;
                written
                    .or_else(|error| if is_broken_pipe(&error) { Ok(()) } else { Err(error) })?;
            }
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
        }
        Ok(ExitCode::SUCCESS)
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

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe)
}
