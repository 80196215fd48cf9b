use std::process::ExitCode;

use serde_json::{Value, json};

use super::print_json;

const CONFIG: &str = include_str!("../../schemas/config.json");

/// Print a JSON Schema of the config or of the protocol
///
/// An editor can complete and check a config with it. `loggia check` finds much that it cannot.
#[derive(clap::Args)]
#[command(after_help = "Example:
  loggia schema config > loggia.schema.json")]
pub struct Schema {
    /// What the schema describes
    of: Subject,
}

#[derive(Clone, clap::ValueEnum)]
enum Subject {
    /// The central config file
    Config,
    /// An included file, which holds one app
    App,
    /// Every message between the gateway and an app, under `$defs`
    Protocol,
}

impl Schema {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        print_json(&match self.of {
            Subject::Config => serde_json::from_str(CONFIG)?,
            Subject::App => one_app(serde_json::from_str(CONFIG)?),
            Subject::Protocol => loggia_protocol::schema(),
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

/// A team's file has one entry of the central file's `apps`, without the keys that only that may set.
fn one_app(mut central: Value) -> Value {
    let mut app = central["properties"]["apps"]["additionalProperties"].take();
    app["anyOf"] = json!([app["anyOf"][0]]);
    for key in ["shared_origin", "allow"] {
        app["properties"].as_object_mut().map(|keys| keys.shift_remove(key));
    }
    let about = "One app, whose id is this file's name without `.toml`.";
    json!({
        "$schema": central["$schema"], "title": "One app's file in a Loggia config",
        "type": "object", "required": ["apps"], "additionalProperties": false,
        "properties": { "apps": {
            "description": about, "type": "object", "minProperties": 1, "maxProperties": 1,
            "additionalProperties": app,
        } },
    })
}
