use std::{
    io::{self, Write},
    process::ExitCode,
};

use anyhow::{Context, bail};
use loggia_protocol::{Caller, strict_json};
use serde_json::Value;

use super::{ConfigFile, print_json};
use crate::{
    config::{Question, rules::Hint},
    policy::Explanation,
};

/// Say what would happen to a call, and which rule decides
///
/// The answer comes from the config alone. The app is not asked whether the tool exists, and may
/// still refuse by its own roles, schema or state. Exits with 0 whatever the decision.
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
    /// Print {decision, code, rule, reason, listed, rules: [{name, effect, applies, detail}]}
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
        };
        let explanation = question.explain(&config);
        if self.json { print_json(&explanation) } else { print(&explanation) }?;
        Ok(ExitCode::SUCCESS)
    }
}

fn print(explanation: &Explanation) -> io::Result<()> {
    let mut out = io::stdout();
    writeln!(out, "{explanation}")?;
    if !explanation.listed {
        writeln!(out, "The tool is not listed for this person.")?;
    }
    for rule in &explanation.rules {
        let state = if rule.applies { "applies" } else { "skipped" };
        writeln!(out, "  {state}  {} ({}): {}", rule.name, rule.effect, rule.detail)?;
    }
    Ok(())
}
