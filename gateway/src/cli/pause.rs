use std::{
    io::{self, Write},
    process::ExitCode,
    sync::Arc,
};

use anyhow::{anyhow, ensure};
use glob::Pattern;
use loggia_database::Database;

use super::{ConfigFile, print_json, user};
use crate::{
    apps::App,
    base::{keys::Keys, tool_name::ToolName},
    calls::pauses::{
        self,
        store::{self, Operator, StoredPause},
    },
    config::{Config, ToolSource, nearest},
    tools::names,
};

/// Refuse calls, on every gateway within two seconds
///
/// With no TOOL it refuses /mcp, and every call but a button's. An agent that drives the browser can
/// still press a button, so name a tool to stop it for everyone. A pause lasts until `loggia resume`,
/// across restarts, and the audit log records it.
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  loggia pause --reason "Investigating INC-204."
  loggia pause 'approvals_*' expense_submit_expense_report"#)]
pub struct Pause {
    #[command(flatten)]
    selection: Selection,
    /// What each caller is told
    #[arg(long, short = 'm', value_name = "TEXT")]
    reason: Option<String>,
    /// Print what is paused, and change nothing
    #[arg(long, conflicts_with_all = ["tools", "reason"])]
    list: bool,
}

/// Lift a pause, on every gateway within two seconds
///
/// Name it as it was paused. With no TOOL it lifts the pause of every agent, and leaves those of
/// tools. Exits with 1 if it lifts nothing while something else is paused.
#[derive(clap::Args)]
pub struct Resume {
    #[command(flatten)]
    selection: Selection,
    /// Lift every pause
    #[arg(long, conflicts_with = "tools")]
    all: bool,
}

#[derive(clap::Args)]
struct Selection {
    /// A tool's name, with `*` for any text and `?` for one character
    #[arg(value_name = "TOOL")]
    tools: Vec<String>,
    /// Print the pauses that are then in force, as [{tools, reason, by, since}]
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    config: ConfigFile,
}

impl Pause {
    #[tokio::main(flavor = "current_thread")]
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let Selection { tools, config, .. } = &self.selection;
        let database = config.open_store().await?;
        if self.list {
            return self.selection.print(&database).await.map(|_| ExitCode::SUCCESS);
        }
        // A mistake elsewhere in the config must not stand in the way of a pause.
        let whole = config.load().ok();
        let asked = pauses::parse(tools, self.reason.as_deref(), whole.as_ref());
        let asked = asked.map_err(|refusal| anyhow!(refusal.message))?;
        store::pause(&database, &asked, Operator::Shell(&user())).await?;
        self.selection.print(&database).await?;
        for glob in asked.iter().flat_map(|pause| &pause.tools) {
            if let Some(spelling_warning) = spelling_warning(glob, whole.as_ref(), &database).await
            {
                eprintln!("warning: {spelling_warning}");
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Resume {
    #[tokio::main(flavor = "current_thread")]
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let Selection { tools, config, .. } = &self.selection;
        let (database, user) = (config.open_store().await?, user());
        let lifted = if self.all {
            store::resume_all(&database, Operator::Shell(&user)).await?
        } else {
            let named = pauses::parse(tools, None, None).map_err(|it| anyhow!(it.message))?;
            store::resume(&database, &named, Operator::Shell(&user)).await?
        };
        let left = self.selection.print(&database).await?;
        let advice = "name a pause as it is listed, or use --all";
        ensure!(lifted > 0 || left.is_empty(), "nothing was resumed; {advice}");
        Ok(ExitCode::SUCCESS)
    }
}

impl Selection {
    async fn print(&self, database: &Database) -> anyhow::Result<Vec<StoredPause>> {
        let in_force = store::list(database).await?;
        if self.json {
            print_json(&in_force)?;
            return Ok(in_force);
        }
        let mut out = io::stdout();
        for StoredPause { pause, by, since } in &in_force {
            let what = pause.pattern().unwrap_or("every agent");
            let why = pause.reason.as_ref().map_or(String::new(), |it| format!(": {it}"));
            writeln!(out, "paused  {what}  since {since:.0}  by {by}{why}")?;
        }
        if in_force.is_empty() {
            writeln!(out, "Nothing is paused.")?;
        }
        Ok(in_force)
    }
}

/// A misspelt name would leave its tool running while the operator thinks that it is stopped.
async fn spelling_warning(
    glob: &Pattern,
    config: Option<&Config>,
    database: &Database,
) -> Option<String> {
    let name = ToolName::from(glob.as_str());
    if name.local() == "*" || pauses::matches_builtin(glob) {
        return None;
    }
    let listed = async {
        let config = config?;
        let app = config.app(name.app()).filter(|app| app.tools == ToolSource::Server)?;
        let keys = Arc::new(Keys::open(database.clone()).await.ok()?);
        names::ask(&App::new(app.clone(), &config.public_url, keys)).await
    };
    let Some(listed) = listed.await else {
        return Some(format!(
            "`{glob}` was not checked against its app's tools, so check its spelling"
        ));
    };
    if listed.iter().any(|tool| glob.matches(tool)) {
        return None;
    }
    let meant = nearest(&name, listed.iter().map(String::as_str));
    let guess = meant.map_or(String::new(), |tool| format!("; did you mean `{tool}`?"));
    Some(format!("`{glob}` matches no tool that its app lists, so it stops nothing{guess}"))
}
