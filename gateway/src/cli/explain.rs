use std::{
    io::{self, Write},
    path::Path,
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, bail};
use loggia_database::{Database, with_timeout};
use loggia_protocol::{Caller, strict_json};
use serde_json::Value;

use super::{ConfigFile, print_json};
use crate::{
    calls::pauses,
    config::{
        Question,
        rules::{Hint, Pause},
    },
    policy::Explanation,
};

const STORE_TIMEOUT: Duration = Duration::from_secs(2);

/// Say what would happen to a call, and which rule decides
///
/// The answer comes from the config, and from the store's pauses if there is a store. The app is not
/// asked whether the tool exists, and may still refuse by its own roles, schema or state. Exits with 0
/// whatever the decision.
#[derive(clap::Args)]
#[command(after_help = r#"Example:
  loggia explain --roles employee --tool expense_add_expense_line --args '{"amount": 1200}'"#)]
pub struct Explain {
    #[command(flatten)]
    config: ConfigFile,
    /// The person's roles, separated by commas
    #[arg(long, alias = "role", value_delimiter = ',', required = true)]
    roles: Vec<String>,
    /// The tool as the page registers it, with its app's prefix
    #[arg(long)]
    tool: String,
    /// The call's arguments, as a JSON object
    #[arg(long, value_name = "JSON", default_value = "{}")]
    args: String,
    /// The annotations that the app gives the tool
    #[arg(long, alias = "hint", value_delimiter = ',')]
    hints: Vec<Hint>,
    /// Apps from which the session has had untrusted content
    #[arg(long, value_name = "APPS", value_delimiter = ',')]
    after_untrusted: Vec<String>,
    /// Who the call says made it
    #[arg(long, value_parser = ["agent", "person"], default_value = "agent")]
    caller: String,
    /// The MCP client that calls. Without one, the call comes from the page
    #[arg(long, value_name = "ID", conflicts_with = "caller")]
    client: Option<String>,
    /// `user.sub` in conditions
    #[arg(long)]
    sub: Option<String>,
    /// `user.name` in conditions
    #[arg(long)]
    name: Option<String>,
    /// `user.email` in conditions
    #[arg(long)]
    email: Option<String>,
    /// Leave the store unread, and answer as if nothing were paused
    #[arg(long)]
    ignore_pauses: bool,
    /// Print {decision, decision_if_enforced, code, rule, reason, own_approval,
    /// approvers: [{rule, roles}], listed, rules: [{name, effect, observe, applies, detail}]}
    #[arg(long)]
    json: bool,
}

impl Explain {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let config = self.config.load()?;
        let Value::Object(args) = strict_json::parse(self.args.as_bytes()).context("--args")?
        else {
            bail!(r#"--args: write a JSON object, like '{{"amount": 1200}}'"#);
        };
        for id in &self.after_untrusted {
            config.app_named(id).context("--after-untrusted")?;
        }
        let question = Question {
            sub: self.sub.unwrap_or_default(),
            name: self.name.unwrap_or_default(),
            email: self.email.unwrap_or_default(),
            roles: self.roles.iter().map(|role| role.trim().into()).collect(),
            tool: self.tool.as_str().into(),
            hints: self.hints,
            args,
            caller: serde_json::from_value::<Caller>(self.caller.into())?,
            client: self.client,
            after_untrusted: self.after_untrusted,
            pauses: if self.ignore_pauses { Vec::new() } else { stored_pauses(&config.store) },
        };
        let explanation = question.explain(&config);
        if self.json { print_json(&explanation) } else { print(&explanation) }?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Neither creates nor migrates the store, which a laptop or a CI job may well lack.
#[tokio::main(flavor = "current_thread")]
async fn stored_pauses(url: &str) -> Vec<Pause> {
    if url.strip_prefix("sqlite:").is_some_and(|file| !Path::new(file).is_file()) {
        return Vec::new();
    }
    let read = async {
        let database = Database::open(url).await.map_err(|_| loggia_database::no_answer())?;
        let listed = pauses::store::list(&database).await;
        database.close().await;
        listed
    };
    let listed = with_timeout(STORE_TIMEOUT, read).await.unwrap_or_else(|_| {
        eprintln!("warning: the store cannot be read, so this answer leaves out any pause");
        Vec::new()
    });
    listed.into_iter().map(|it| it.pause).collect()
}

fn print(explanation: &Explanation) -> io::Result<()> {
    let mut out = io::stdout();
    writeln!(out, "{explanation}")?;
    if !explanation.listed {
        writeln!(out, "The tool is not listed for this person.")?;
    }
    for rule in &explanation.rules {
        let state = match (rule.applies, rule.observe) {
            (true, false) => "applies",
            (true, true) => "observes",
            (false, _) => "skipped",
        };
        writeln!(out, "  {state}  {} ({}): {}", rule.name, rule.effect, rule.detail)?;
    }
    Ok(())
}
