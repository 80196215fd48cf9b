use std::{
    io::{self, Write},
    process::ExitCode,
};

use anyhow::bail;
use loggia_database::Database;
use serde_json::Value;

use super::{ConfigFile, count, print_json, printable, user};
use crate::{
    config::Flow,
    relay::{self, Progress, skips},
};

/// See what holds up a flow of events, or skip an event
#[derive(clap::Args)]
pub struct Flows {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    config: ConfigFile,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print each flow, as the gateway that carries it last recorded it
    List {
        /// Print [{from, type, to, waiting, lag_seconds, problem}]
        #[arg(long)]
        json: bool,
    },
    /// Give up on the event that holds up a flow, so that the later ones are delivered
    ///
    /// The receiver never gets it, and this cannot be undone. It stays in the sender's outbox, and
    /// other flows still carry it. The audit log records the skip.
    Skip(Skip),
}

#[derive(clap::Args)]
struct Skip {
    /// The event's id, as `loggia flows list` and Status show it
    #[arg(allow_hyphen_values = true)]
    event: String,
    /// The sender, if that id holds up several flows
    #[arg(long, value_name = "APP")]
    from: Option<String>,
    /// The event's type, likewise
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<String>,
    /// The receiver, likewise
    #[arg(long, value_name = "APP")]
    to: Option<String>,
    /// Why, for the audit log
    #[arg(long, short = 'm', value_name = "TEXT")]
    reason: Option<String>,
}

impl Flows {
    #[tokio::main(flavor = "current_thread")]
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let (flows, database) = (self.config.load()?.flows, self.config.open_store().await?);
        let flows = Vec::from_iter(flows.iter().zip(relay::progress_of(&database, &flows).await?));
        match self.action {
            Action::List { json: true } => {
                print_json(&Value::from_iter(flows.iter().map(|(flow, it)| it.summary(flow))))?;
            }
            Action::List { json: false } if flows.is_empty() => println!("No flow is configured."),
            Action::List { json: false } => {
                for (flow, progress) in &flows {
                    writeln!(io::stdout(), "{flow}: {}", printable(&describe(progress)))?;
                }
            }
            Action::Skip(skip) => skip.run(&database, &flows).await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Skip {
    /// Only an event that holds a flow up can be skipped, so a slip of the hand loses none.
    async fn run(&self, database: &Database, flows: &[(&Flow, Progress)]) -> anyhow::Result<()> {
        let held_up =
            flows.iter().filter(|(flow, _)| self.allows(flow)).filter_map(|(flow, it)| {
                Some((
                    flow,
                    it.problem.as_ref().filter(|it| it.event.as_ref() == Some(&self.event))?,
                ))
            });
        let event = printable(&self.event);
        let (flow, problem) = match Vec::from_iter(held_up)[..] {
            [only] => only,
            [] => bail!("the event {event} holds up no flow; `loggia flows list` shows which do"),
            ref several => {
                let names = Vec::from_iter(several.iter().map(|(flow, _)| flow.to_string()));
                bail!(
                    "{event} holds up {}; choose with --from, --type or --to",
                    names.join(", and ")
                )
            }
        };
        match skips::skip(database, flow, problem, &user(), self.reason.as_deref()).await? {
            true => println!("skipped {event}: {} will not get it", flow.to),
            false => println!("{event} was skipped before; the flow moves once a gateway runs"),
        }
        Ok(())
    }

    fn allows(&self, Flow { from, kind, to }: &Flow) -> bool {
        let pairs = [(&self.from, from), (&self.kind, kind), (&self.to, to)];
        pairs.iter().all(|(wanted, own)| wanted.as_ref().is_none_or(|it| it == *own))
    }
}

fn describe(progress: &Progress) -> String {
    let waiting = count(progress.waiting, "event");
    match &progress.problem {
        None if progress.waiting == 0 => "up to date".into(),
        None => format!("catching up, with {waiting} waiting"),
        Some(problem) => {
            let by = problem.event.as_ref().map(|id| format!(" by {id}")).unwrap_or_default();
            format!("held up{by} ({}), with {waiting} waiting. {}", problem.code, problem.message)
        }
    }
}
